"""How episodes went, and the groups in which they are played."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from secateur.arrays import Array
from secateur.workers import spreading
from secateur.workers.pieces import Piece

Shared = TypeVar("Shared")


class Outcome(NamedTuple):
    """An episode that is not `finished` was cut short at the limit on steps."""

    score: float
    steps: int
    finished: bool


class Collection(NamedTuple):
    """A piece for each group of episodes, which has at least their "outcomes"."""

    pieces: list[Piece]

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return tuple(Outcome(*each) for piece in self.pieces for each in piece["outcomes"])

    def joined(self, name: str) -> Array:
        return np.concatenate([piece[name] for piece in self.pieces])


def collect(
    play: Callable[[Shared, range], Piece],
    shared: Shared,
    numbers: range,
    together: int,
    player: str,
    name: Sequence[object],
) -> Collection:
    """Play in equal groups of at most `together`. A network's rounding depends on its batch, so the
    groups are the same wherever they run. The `name` is that of `spreading.map`."""
    count = -(-len(numbers) // together)
    ends = [len(numbers) * k // count for k in range(count + 1)]
    groups = [numbers[first:end] for first, end in pairwise(ends)]
    return Collection(spreading.map(play, shared, groups, name, f"{player} plays", "episodes", len))
