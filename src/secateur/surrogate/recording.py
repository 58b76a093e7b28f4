"""Episodes as rows: one for each step, in order of episode and step."""

from functools import cached_property
from typing import Any

import numpy as np

from secateur.arrays import Ints
from secateur.checking.results import plain
from secateur.environments.outcomes import Outcome
from secateur.errors import InputError

LAST_ACTION = "last action"
TOO_LITTLE = "too little was played to fit a tree. Raise --episodes or --max-steps."

_TESTED_ONE_IN = 6


class Recording:
    """`action` is what the agent chose, and `screen` a hash of what it saw."""

    agent: str
    outcomes: tuple[Outcome, ...]
    action: Ints
    screen: Ints

    def __len__(self) -> int:
        return len(self.action)

    @cached_property
    def first_row(self) -> Ints:
        """Where each episode begins, and then the number of rows."""
        return np.cumsum([0, *(outcome.steps for outcome in self.outcomes)])

    @property
    def test_episodes(self) -> range:
        return held_out(len(self.outcomes))

    @property
    def training_rows(self) -> int:
        """The test rows come after these."""
        return int(self.first_row[self.test_episodes.start])

    @property
    def test_outcomes(self) -> tuple[Outcome, ...]:
        return self.outcomes[self.test_episodes.start :]

    def account(self) -> dict[str, Any]:
        """Its part of a result's JSON."""
        return {
            "agent": self.agent,
            "episodes": plain(self.outcomes),
            "test_episodes": list(self.test_episodes),
            "rows": len(self),
        }

    def row(self, episode: int, step: int) -> int:
        if episode not in range(len(self.outcomes)):
            raise InputError(f"episodes count from 0 to {len(self.outcomes) - 1}, not {episode}")
        if step not in range(steps := self.outcomes[episode].steps):
            raise InputError(f"episode {episode} has the steps 0 to {steps - 1}, not {step}")
        return int(self.first_row[episode] + step)


def held_out(episodes: int) -> range:
    """The episodes that no surrogate is fitted on: the last sixth."""
    return range(episodes - max(1, episodes // _TESTED_ONE_IN), episodes)
