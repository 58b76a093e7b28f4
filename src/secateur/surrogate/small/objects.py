"""A game's steps as objects, and as the features that relate them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.environments.atari import Game
from secateur.sprites.cast import Cast
from secateur.surrogate.small.columns import Column, last_action_columns, with_last_action
from secateur.surrogate.small.datasets import Dataset
from secateur.surrogate.small.relations import Relations


@dataclass(frozen=True, eq=False)
class ObjectTable(Dataset):
    """Row r has the `objects` from `first_object[r]`. The last columns are the last action."""

    game: Game
    restarts: bool
    cast: Cast
    first_object: Ints
    objects: Floats

    @cached_property
    def relations(self) -> Relations:
        return Relations(self.cast)

    @cached_property
    def columns(self) -> list[Column]:
        return self.relations.columns + last_action_columns(self.actions)

    @cached_property
    def features(self) -> Floats:
        starts = [self.first_object[k : k + 4097] for k in range(0, len(self), 4096)]
        parts = (self.relations.features(s - s[0], self.objects[s[0] : s[-1]]) for s in starts)
        return with_last_action(np.concatenate(list(parts)), self.last_action, len(self.actions))

    def objects_in(self, row: int) -> Floats:
        return self.objects[slice(*self.first_object[row : row + 2])]
