"""A tree over sprites as a pixel agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from secateur.arrays import Array, Floats
from secateur.environments.atari import NOOP
from secateur.policies.pixels.protocol import Memory
from secateur.policies.tree import Tree
from secateur.sprites.scene import find_sprites
from secateur.sprites.screens import small_frame
from secateur.surrogate.paper.vocabulary import Sighting, Vocabulary


@dataclass(frozen=True, eq=False)
class TreeAgent:
    """Its scores are the tree's probabilities. It remembers its last action and its sprites."""

    tree: Tree
    vocabulary: Vocabulary
    game: str
    actions: tuple[str, ...]
    restarts: bool

    def start(self, episodes: int) -> Memory:
        return np.full(episodes, NOOP), np.full(episodes, None)

    def act(self, frames: Array, memory: Memory) -> tuple[Floats, Memory]:
        last_action, before = memory
        sightings = np.full(len(frames), None)
        for row, screens in enumerate(frames):
            sightings[row] = self._seen.sight(find_sprites(small_frame(screens)), before[row])
        first_sprite = np.cumsum([0, *(len(each.slots) for each in sightings)])
        together = Sighting._make(map(np.concatenate, zip(*sightings, strict=True)))
        scores = self.tree.probabilities(self._seen.features(first_sprite, together, last_action))
        return scores, (scores.argmax(axis=1), sightings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "game": self.game,
            "actions": self.actions,
            "restarts": self.restarts,
            "nodes": self.tree.to_lists(),
            "vocabulary": self.vocabulary.to_dict(),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        tree = Tree.from_lists(data["nodes"])
        vocabulary, actions = Vocabulary.from_dict(data["vocabulary"]), tuple(data["actions"])
        if not tree.is_whole(vocabulary.width, len(actions)):
            raise ValueError("its nodes do not form a tree over its columns")
        return cls(tree, vocabulary, data["game"], actions, data["restarts"])

    @cached_property
    def _seen(self) -> Vocabulary:
        """A copy, which the sprites that only the tree's own play brings about may enlarge."""
        return Vocabulary.from_dict(self.vocabulary.to_dict())
