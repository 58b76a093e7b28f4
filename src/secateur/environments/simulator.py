"""A Gymnasium environment with discrete actions that can only be run.

An observation is a row of values. Episode k has a seed of its own, so what happens in it does not
depend on which others are played beside it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from secateur.arrays import Bools, Floats, Ints
from secateur.environments.gym_model import action_names
from secateur.environments.outcomes import Outcome
from secateur.errors import InputError, UnsupportedError, users_code

SIDE_BY_SIDE = 50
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
    """`make` gives further environments like the first. Without it, episodes take turns."""

    def __init__(
        self,
        name: str,
        env: gymnasium.Env[Any, Any],
        make: Callable[[], gymnasium.Env[Any, Any]] | None,
        max_steps: int,
        seed: int,
    ) -> None:
        self.name, self.max_steps, self.seed = name, max_steps, seed
        self._first, self._make = env, make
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

    def play(
        self,
        numbers: Sequence[int],
        choose: Callable[[View], Ints],
        watch: Callable[[View], None] = lambda view: None,
        masked: bool = False,
    ) -> list[Outcome]:
        """`watch` sees every observation, the last one too. A view has masks if it is `masked`."""
        outcomes, batch = [], min(SIDE_BY_SIDE if self._make else 1, len(numbers))
        with users_code(self.name):
            while self._make and len(self._envs) < batch:
                self._envs.append(self._make())
        for first in range(0, len(numbers), batch):
            with users_code(self.name):
                episodes = running = [
                    _Episode(
                        env, number, *env.reset(seed=(_SEEDS_APART * self.seed + number) % 2**32)
                    )
                    for env, number in zip(self._envs, numbers[first : first + batch], strict=False)
                ]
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
    def _envs(self) -> list[gymnasium.Env[Any, Any]]:
        return [self._first]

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
        if "action_mask" in episode.info:
            return episode.info["action_mask"]
        with users_code(f"asking {self.name} for the action masks that the policy needs"):
            return episode.env.get_wrapper_attr("action_masks")()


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
