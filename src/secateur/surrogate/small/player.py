"""A tree over objects as a pixel agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.environments.atari import NOOP
from secateur.policies.pixels.protocol import Memory
from secateur.policies.tree import Tree
from secateur.sprites.cast import Cast
from secateur.sprites.tracking import new_tracks
from secateur.surrogate.small.columns import last_action_columns, with_last_action
from secateur.surrogate.small.relations import Relations


@dataclass(frozen=True, eq=False)
class ObjectTree:
    """Its scores are the tree's probabilities. It remembers its last action and its tracks.

    After the relations, the tree has a column for each last action, which it need not test.
    """

    tree: Tree
    cast: Cast
    game: str
    actions: tuple[str, ...]
    restarts: bool

    def start(self, episodes: int) -> Memory:
        return np.full(episodes, NOOP), new_tracks(episodes)

    def act(self, frames: Array, memory: Memory) -> tuple[Floats, Memory]:
        tracks = memory[1].copy()
        scores = self.scores(list(map(self.cast.see, frames, tracks)), memory[0])
        return scores, (scores.argmax(axis=1), tracks)

    def scores(self, scenes: Sequence[Floats], last_action: Ints) -> Floats:
        first = np.cumsum([0, *map(len, scenes)])
        features = self._relations.features(first, np.concatenate(scenes))
        rows = with_last_action(features, last_action, len(self.actions))
        return self.tree.shares[self.tree.arrivals(rows)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "game": self.game,
            "actions": self.actions,
            "restarts": self.restarts,
            "columns": self._column_names,
            "nodes": self.tree.to_lists(),
            "cast": self.cast.to_dict(),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        tree, cast = Tree.from_lists(data["nodes"]), Cast.from_dict(data["cast"])
        agent = cls(tree, cast, data["game"], tuple(data["actions"]), data["restarts"])
        names = agent._column_names
        if names != data["columns"] or not tree.is_whole(len(names), len(agent.actions)):
            raise ValueError("its nodes do not form a tree over its columns")
        return agent

    @cached_property
    def _relations(self) -> Relations:
        return Relations(self.cast)

    @property
    def _column_names(self) -> list[str]:
        return [each.name for each in self._relations.columns + last_action_columns(self.actions)]
