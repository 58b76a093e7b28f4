"""What an agent saw and chose, step by step, as features for a small tree."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.environments.outcomes import Outcome
from secateur.policies.tree import Tree
from secateur.surrogate.recording import Recording
from secateur.surrogate.small.columns import Column


@dataclass(frozen=True, eq=False)
class Dataset(Recording, ABC):
    """`scores` are the agent's, also where a tree took the actions. `last_action` was taken."""

    env: str
    actions: tuple[str, ...]
    agent: str
    outcomes: tuple[Outcome, ...]
    scores: Floats
    last_action: Ints
    screen: Ints

    @cached_property
    def action(self) -> Ints:  # type: ignore[override]
        return np.asarray(self.scores.argmax(axis=1))

    def taken(self, actions: Ints, rows: Ints) -> Ints:
        """What a tree takes in these rows, if it names these actions."""
        return actions

    @property
    @abstractmethod
    def columns(self) -> list[Column]: ...

    @property
    @abstractmethod
    def features(self) -> Floats:
        """(rows, columns), in single precision."""


class Subject(Protocol):
    """An environment with an agent in it. Episodes go by their numbers."""

    def record(self, numbers: range, driver: Tree | None = None) -> Dataset:
        """The agent scores every step, and takes it unless a tree drives."""

    def outcomes(self, numbers: range, tree: Tree | None = None) -> Sequence[Outcome]:
        """Of a tree that plays alone, or else of the agent."""

    def player(self, tree: Tree) -> Any:
        """The tree in the agent's place."""

    def by_chance(self, numbers: range) -> Sequence[Outcome]: ...
