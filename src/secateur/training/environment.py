"""A PRISM model as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from secateur.arrays import Floats
from secateur.training.dynamics import Dynamics, Place

_TRIES = 20


class ModelEnv(gymnasium.Env[Floats, np.int64]):
    """Observations and actions are as in `binding`. `info["action_mask"]` has the enabled actions.

    A share `exploring` of the episodes starts from any known reachable state. The aim of the
    objective pays `bonus`. Under the rule `mask`, which needs scores, a disabled action is
    replaced by a random enabled one: that is never worth more than the best of them.
    """

    def __init__(
        self, dynamics: Dynamics, max_steps: int, exploring: float = 0.0, bonus: float = 1.0
    ) -> None:
        self._dynamics, self.max_steps = dynamics, max_steps
        self._exploring, self._bonus = exploring, bonus
        self.binding = dynamics.control.binding
        ranges = {
            v.name: (v.low, v.high) for v in dynamics.space.program.variables if v.low < v.high
        }
        ends = [
            (0, 1) if feature.one_hot else ranges.get(str(feature.to_json()), (-1e38, 1e38))
            for feature in self.binding.features
            for _ in range(feature.width)
        ]
        low, high = np.array(ends, np.float32).T
        self.observation_space = Box(low, high)
        self.action_space = Discrete(len(self.binding.actions))
        self._place, self._steps = dynamics.place(0), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        random, space = self.np_random, self._dynamics.space
        among = len(space) if random.random() < self._exploring else space.initial_count
        for _ in range(_TRIES):
            self._place, self._steps = self._dynamics.place(int(random.integers(among))), 0
            if not self._place.final:
                break
        return self._place.observation.copy(), self._info()

    def step(self, action: np.int64) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        choices = self._place.choices[self._pick(self._place, int(action))]
        choice = choices[self.np_random.integers(len(choices)) if len(choices) > 1 else 0]
        target = choice.targets[choice.cumulative.searchsorted(self.np_random.random())]
        self._place = place = self._dynamics.place(int(target))
        self._steps += 1
        reward = choice.reward + place.last_reward + self._bonus * place.bonus
        truncated = self._steps >= self.max_steps and not place.final
        return place.observation.copy(), reward, place.final, truncated, self._info()

    def _pick(self, place: Place, action: int) -> int:
        if place.enabled[action]:
            return action
        if not place.enabled.any():
            return self._dynamics.space.no_pick
        if self.binding.disabled == "mask":
            return int(self.np_random.choice(np.flatnonzero(place.enabled)))
        return int(self._dynamics.control.instead(place.enabled))

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self._place.enabled.astype(np.int8)}
