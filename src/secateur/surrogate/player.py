"""A tree as a pixel agent, and its file. docs/explaining.md gives the format."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur import limits
from secateur.arrays import Array, Floats
from secateur.environments.atari import NOOP
from secateur.errors import InputError
from secateur.files import PathLike, read_bytes, write_text
from secateur.policies.binding import require_version
from secateur.policies.pixels.protocol import Memory
from secateur.policies.tree import Tree
from secateur.sprites.scene import find_sprites
from secateur.sprites.screens import small_frame
from secateur.surrogate.small.games import ObjectTree
from secateur.surrogate.small.storage import object_tree_from
from secateur.surrogate.vocabulary import Sighting, Vocabulary

FORMAT_VERSION = 1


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

    @cached_property
    def _seen(self) -> Vocabulary:
        """A copy, which the sprites that only the tree's own play brings about may enlarge."""
        return Vocabulary.from_dict(self.vocabulary.to_dict())


def save_tree(agent: TreeAgent, path: PathLike) -> None:
    data = {
        "format_version": FORMAT_VERSION,
        "game": agent.game,
        "actions": agent.actions,
        "restarts": agent.restarts,
        "nodes": agent.tree.to_lists(),
        "vocabulary": agent.vocabulary.to_dict(),
    }
    write_text(path, json.dumps(data, separators=(",", ":")))


def load_tree(path: PathLike) -> TreeAgent | ObjectTree:
    """Open a tree that `explain` wrote, as a pixel agent."""
    try:
        data = json.loads(read_bytes(path, limits.JSON_SIZE))
        require_version(data["format_version"], FORMAT_VERSION, str(path))
        if "cast" in data:
            return object_tree_from(data)
        tree = Tree.from_lists(data["nodes"])
        vocabulary, actions = Vocabulary.from_dict(data["vocabulary"]), tuple(data["actions"])
        if not tree.is_whole(vocabulary.width, len(actions)):
            raise ValueError("its nodes do not form a tree over its columns")
        return TreeAgent(tree, vocabulary, data["game"], actions, data["restarts"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a tree: {error}") from None
