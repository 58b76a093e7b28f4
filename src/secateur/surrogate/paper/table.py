"""The feature table: a row for each step of each episode, with the action that the agent chose.

A row holds only the sprites that its frame shows, so the table is sparse.
"""

from array import array
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.environments.atari import NOOP, Episode, Game
from secateur.environments.outcomes import Outcome, collect
from secateur.errors import require_one_of
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.sprites.scene import Sprite, draw, find_sprites
from secateur.sprites.screens import small_frame
from secateur.surrogate.paper.vocabulary import Features, Sighting, Vocabulary
from secateur.surrogate.recording import Recording
from secateur.surrogate.replay import screen_hash
from secateur.surrogate.rollouts import SIDE_BY_SIDE, play
from secateur.workers.pieces import Piece

_COLUMNS = ("chosen", "last_action", "screen", "background", "counts", "slots", "values")


@dataclass(frozen=True, eq=False)
class Table(Recording):
    """Rows are in order of episode and step. Row r has the `sightings` from `first_sprite[r]`.

    `screen` is a hash of a step's raw screens, and `shape` the size of its small frame.
    """

    game: Game
    agent: str
    restarts: bool
    outcomes: tuple[Outcome, ...]
    vocabulary: Vocabulary
    shape: tuple[int, int]
    action: Ints
    last_action: Ints
    screen: Ints
    background: Ints
    first_sprite: Ints
    sightings: Sighting

    @cached_property
    def columns(self) -> list[str]:
        return [self.vocabulary.column_name(column) for column in range(self.vocabulary.width)]

    @cached_property
    def features(self) -> Features:
        """A sparse matrix of (rows, columns)."""
        return self.vocabulary.features(self.first_sprite, self.sightings, self.last_action)

    def values(self, row: int) -> Floats:
        """One row of `features`, with its zeros."""
        return self.features[row : row + 1].toarray().ravel()

    def sighting(self, row: int) -> Sighting:
        return Sighting._make(
            part[slice(*self.first_sprite[row : row + 2])] for part in self.sightings
        )

    def sprites(self, row: int) -> dict[int, Sprite]:
        """The sprites of a row by slot, each at its place in the small frame."""
        seen = zip(*(part.tolist() for part in self.sighting(row)), strict=True)
        return {slot: self.vocabulary.look(slot).at(x - 1, y - 1) for slot, (x, y, _, _) in seen}

    def sprite(self, column: str) -> Sprite:
        """The sprite that a column such as `white2#1.dy` is about."""
        name = column.partition("#")[0]
        require_one_of("sprite", name, self.vocabulary.looks)
        return self.vocabulary.looks[name]

    def frame(self, row: int) -> Array:
        """The small frame of a row, drawn again from its sprites."""
        return draw(self.shape, tuple(self.background[row]), self.sprites(row).values())


class _Log:
    """An episode's rows so far, in buffers that grow in place. Thousands of small arrays, made
    between the agent's large ones, would keep the heap from reusing those."""

    def __init__(self, episode: Episode, vocabulary: Vocabulary) -> None:
        self._vocabulary, self.chosen = vocabulary, episode.chosen
        self.last_action, self.screen, self.background = array("b"), array("Q"), array("B")
        self.counts, self.slots, self.values = array("q"), array("i"), array("h")
        self._before: Sighting | None = None

    def add(self, episode: Episode) -> None:
        scene = find_sprites(small_frame(episode.screens))
        self.shape = scene.shape
        self._before = self._vocabulary.sight(scene, None if episode.fresh else self._before)
        self.last_action.append(NOOP if episode.fresh else self.chosen[-1])
        self.screen.append(screen_hash(episode.screens))
        self.background.extend(scene.background)
        self.counts.append(len(scene))
        self.slots.frombytes(self._before.slots.tobytes())
        self.values.frombytes(self._before.values.tobytes())


def record(game: Game, agent: CheckedAgent, episodes: int) -> Table:
    """Let the agent play. With sticky actions, its last action is a feature too."""
    numbers, vocabulary = range(episodes), Vocabulary(game.actions if game.sticky else ())
    played = collect(partial(_record, game), agent, numbers, SIDE_BY_SIDE, agent.name, ["sprites"])
    slots = [
        vocabulary.absorb(Vocabulary.from_dict(piece["vocabulary"]))[piece["slots"]]
        for piece in played.pieces
    ]
    height, width = played.pieces[0]["shape"]
    return Table(
        *(game, agent.name, agent.restarts, played.outcomes, vocabulary, (height, width)),
        action=played.joined("chosen").astype(np.int8),
        last_action=played.joined("last_action"),
        screen=played.joined("screen"),
        background=played.joined("background").reshape(-1, 3),
        first_sprite=np.append(0, played.joined("counts").cumsum()),
        sightings=Sighting(np.concatenate(slots), played.joined("values").reshape(-1, 4)),
    )


def _record(game: Game, agent: CheckedAgent, numbers: range) -> Piece:
    vocabulary, logs = Vocabulary(()), dict[int, _Log]()

    def watch(episode: Episode) -> None:
        if episode.number not in logs:
            logs[episode.number] = _Log(episode, vocabulary)
        logs[episode.number].add(episode)

    outcomes = play(game, agent, numbers, watch)
    return {
        "outcomes": outcomes,
        "vocabulary": vocabulary.to_dict(),
        "shape": logs[numbers.start].shape,
        **{key: np.concatenate([vars(log)[key] for log in logs.values()]) for key in _COLUMNS},
    }
