"""A game's steps as objects, and as the features that relate them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.environments.atari import Game
from secateur.sprites.cast import KIND, Cast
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

    def slots_in(self, row: int) -> Ints:
        """Which of the row's objects is in each slot, or -1."""
        objects = self.objects_in(row)
        return np.asarray(self.relations.placed(np.array([0, len(objects)]), objects)[0][0])

    def credits(self, values: Floats, row: int) -> Floats:
        """From Shapley values by column, one for each of the row's objects."""
        relations, objects = self.relations, self.objects_in(row)
        halves = np.array([len(each.about) == 2 for each in relations.columns]) / 2
        values = values[: len(halves)]
        credits = np.zeros(len(objects) + 1)  # The last is for what is absent.
        np.add.at(credits, self.slots_in(row)[relations.column_slots], values * (1 - halves))
        credits[:-1][objects[:, KIND] == self.cast.player] += values @ halves
        return credits[:-1]
