"""A Gymnasium environment with discrete actions that can only be run.

An observation is a row of values. Episode k has a seed of its own, so what happens in it does not
depend on which others are played beside it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from secateur.arrays import Bools, Floats, Ints
from secateur.environments.gym_model import action_names, formulas_of
from secateur.environments.outcomes import Outcome
from secateur.errors import InputError, UnsupportedError, users_code

SIDE_BY_SIDE = 50
_TRIAL_STEPS = 50
_SEEDS_APART = 100_000_007  # Seeds stay within 32 bits, which numpy's older generator needs.
# The names of the observation's values, and of the actions, as Gymnasium's manual has them.
_KNOWN = {
    "CartPoleEnv": ("cart_position cart_velocity pole_angle pole_velocity", "left right"),
    "MountainCarEnv": ("position velocity", "left coast right"),
    "AcrobotEnv": ("cos1 sin1 cos2 sin2 velocity1 velocity2", "negative none positive"),
    "LunarLander": ("x y vx vy angle spin left_leg right_leg", "none left main right"),
}


class View(NamedTuple):
    """Some episodes, by their numbers, with what each sees and which actions it is offered."""

    numbers: Sequence[int]
    observations: Floats
    offered: Bools | None


@dataclass
class _Episode:
    env: gymnasium.Env[Any, Any]
    number: int
    observation: Any
    info: dict[str, Any]
    outcome: Outcome = Outcome(0.0, 0, False)  # noqa: RUF009
    over: bool = False


class Simulator:
    """`make` gives further environments like the first. Without it, episodes take turns. So they do
    in an environment that ignores its seed, whose copies could all play the same episodes."""

    def __init__(
        self,
        name: str,
        env: gymnasium.Env[Any, Any],
        make: Callable[[], gymnasium.Env[Any, Any]] | None,
        max_steps: int,
        seed: int,
    ) -> None:
        self.name, self.max_steps, self.seed = name, max_steps, seed
        self._envs, self._make = [env], make
        self._original: Floats | None = None  # In a worker's copy: how the client's trial went.
        if not isinstance(space := env.action_space, spaces.Discrete):
            raise UnsupportedError(
                f"{name} has the actions {space}, and Secateur needs Discrete ones"
            )
        self._space, self._first_action = env.observation_space, int(space.start)
        width, count = len(_values(self._space, self._space.sample(), name)), int(space.n)
        self.binding = getattr(env.unwrapped, "binding", None)
        names, actions = (
            part.split() for part in _KNOWN.get(type(env.unwrapped).__name__, ("", ""))
        )
        if isinstance(self._space, spaces.Discrete):
            names = ["s"]
        if self.binding:  # An encoded value is not its variable's, so it does not get that name.
            own = [each for each in self.binding.features for _ in range(each.width)]
            names = [each.expression if each.is_plain else f"obs{k}" for k, each in enumerate(own)]
            actions = self.binding.actions
        self.names = tuple(names if len(names) == width else (f"obs{k}" for k in range(width)))
        self.actions = tuple(actions if len(actions) == count else action_names(env, count))
        self.formulas = formulas_of(env, count) if self.names == ("s",) else ""

    def __getstate__(self) -> dict[str, Any]:
        """A worker copies the one environment that it gets, as it cannot import the user's."""
        self.require_repeatable("--jobs and --cluster")
        first = self._envs[0]
        make = partial(deepcopy, first) if self._make else None
        return vars(self) | {"_envs": [first], "_make": make, "_original": self._repeated}

    def require_repeatable(self, options: str) -> None:
        if self._repeated is None:
            raise InputError(
                f"{self.name} plays other episodes when it is given the same seeds again. Let it "
                "draw from self.np_random after super().reset(seed=seed), and freeze wrappers that "
                f"keep statistics, or leave out {options}."
            )

    def play(
        self,
        numbers: Sequence[int],
        choose: Callable[[View], Ints],
        watch: Callable[[View], None] = lambda view: None,
        masked: bool = False,
    ) -> list[Outcome]:
        """`watch` sees every observation, the last one too. A view has masks if it is `masked`."""
        self._require_true_copy()
        together = self._make and self._repeated is not None
        outcomes, batch = [], min(SIDE_BY_SIDE if together else 1, len(numbers))
        with users_code(self.name):
            while self._make and len(self._envs) < batch:
                self._envs.append(self._make())
        for first in range(0, len(numbers), batch):
            with users_code(self.name):
                episodes = running = list(
                    map(self._begin, self._envs, numbers[first : first + batch])
                )
            while running:
                watch(view := self._view(running, masked))
                actions = choose(view).tolist()
                with users_code(self.name):
                    for episode, action in zip(running, actions, strict=True):
                        self._step(episode, action)
                if ended := [each for each in running if each.over]:
                    watch(self._view(ended, False))
                    running = [each for each in running if not each.over]
            outcomes += [each.outcome for each in episodes]
        if not np.isfinite([each.score for each in outcomes]).all():
            raise InputError(f"{self.name} gives rewards that are not finite numbers")
        return outcomes

    @cached_property
    def _repeated(self) -> Floats | None:
        """How a trial goes, if it goes the same way twice."""
        return trial if _alike(trial := self._trial(), self._trial()) else None

    def _require_true_copy(self) -> None:
        if self._original is not None and not _alike(self._original, self._trial()):
            raise InputError(
                f"a worker's copy of {self.name} plays otherwise than the original. Gymnasium's "
                "EzPickle, for one, copies only what the constructor was given. Give it every "
                "setting, or leave out --jobs and --cluster."
            )
        self._original = None

    def _trial(self) -> Floats:
        """What a few seeded steps of random actions show and earn."""
        env, random, found = self._envs[0], np.random.default_rng(0), list[float]()
        # It may refuse an action that no policy takes, and real play reports any other fault.
        with suppress(InputError), users_code(self.name):
            episode = self._begin(env, 0)
            for _ in range(_TRIAL_STEPS):
                masked = "action_mask" in episode.info or env.has_wrapper_attr("action_masks")
                offered = np.ravel(self._mask(episode)) != 0 if masked else 1
                self._step(episode, int(np.argmax(offered * random.random(len(self.actions)))))
                found += [*_values(self._space, episode.observation, self.name)]
                found.append(episode.outcome.score)
                if episode.over:
                    episode = self._begin(env, episode.number + 1)
        return np.array(found, float)

    def _begin(self, env: gymnasium.Env[Any, Any], number: int) -> _Episode:
        return _Episode(env, number, *env.reset(seed=(_SEEDS_APART * self.seed + number) % 2**32))

    def _step(self, episode: _Episode, action: int) -> None:
        answer = episode.env.step(action + self._first_action)
        episode.observation, reward, terminated, truncated, episode.info = answer
        score, steps, _ = episode.outcome
        episode.outcome = Outcome(score + float(reward), steps + 1, bool(terminated))
        episode.over = terminated or truncated or steps + 1 == self.max_steps

    def _view(self, episodes: Sequence[_Episode], masked: bool) -> View:
        rows = np.array(
            [_values(self._space, each.observation, self.name) for each in episodes], float
        )
        if not np.isfinite(rows).all():
            raise InputError(f"{self.name} gives an observation that is not a finite number")
        offered = np.array(list(map(self._mask, episodes))) != 0 if masked else None
        return View([each.number for each in episodes], rows, offered)

    def _mask(self, episode: _Episode) -> Any:
        """`action_masks()` comes first, as that is what MaskablePPO was trained with."""
        if "action_mask" in episode.info and not episode.env.has_wrapper_attr("action_masks"):
            return episode.info["action_mask"]
        with users_code(f"asking {self.name} for the action masks that the policy needs"):
            return episode.env.get_wrapper_attr("action_masks")()


def _alike(first: Floats, second: Floats) -> bool:
    """Another machine may round otherwise."""
    return first.shape == second.shape and np.allclose(first, second, 1e-5, 1e-6, equal_nan=True)


def _values(space: spaces.Space[Any], observation: Any, name: str) -> Any:
    """In Stable-Baselines3's order. A discrete part is its number."""
    if isinstance(space, spaces.Box) and len(space.shape) < 3:
        return observation if len(space.shape) == 1 else np.ravel(observation)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return np.ravel(observation)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return np.concatenate([_values(part, observation[key], name) for key, part in parts])
    raise UnsupportedError(f"{name} observes {space}, and Secateur needs a vector, or an ALE/ game")
