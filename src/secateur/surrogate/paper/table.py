"""The feature table: a row for each step of each episode, with the action that the agent chose.

A row holds only the sprites that its frame shows, so the table is sparse.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.environments.atari import Episode, Game
from secateur.environments.outcomes import Outcome, collect
from secateur.errors import require_one_of
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.sprites.scene import Sprite, draw, find_sprites
from secateur.sprites.screens import small_frame
from secateur.surrogate.logs import Log
from secateur.surrogate.paper.vocabulary import Features, Sighting, Vocabulary
from secateur.surrogate.recording import Recording
from secateur.surrogate.rollouts import SIDE_BY_SIDE, play
from secateur.workers.pieces import Piece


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
        own = slice(*self.first_sprite[row : row + 2])
        return Sighting(self.sightings.slots[own], self.sightings.values[own])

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
        game=game,
        agent=agent.name,
        restarts=agent.restarts,
        outcomes=played.outcomes,
        vocabulary=vocabulary,
        shape=(height, width),
        action=played.joined("chosen").astype(np.int8),
        last_action=played.joined("last_action"),
        screen=played.joined("screen"),
        background=played.joined("background").reshape(-1, 3),
        first_sprite=np.append(0, played.joined("counts").cumsum()),
        sightings=Sighting(np.concatenate(slots), played.joined("values").reshape(-1, 4)),
    )


def _record(game: Game, agent: CheckedAgent, numbers: range) -> Piece:
    log = Log(chosen="q", background="B", counts="q", slots="i", values="h")
    vocabulary, latest, shape = Vocabulary(()), dict[int, Sighting](), (0, 0)

    def watch(episode: Episode) -> None:
        nonlocal shape
        scene = find_sprites(small_frame(episode.screens))
        seen = vocabulary.sight(scene, None if episode.fresh else latest[episode.number])
        latest[episode.number], shape = seen, scene.shape
        log.begin_row(episode, background=scene.background, counts=len(scene), **seen._asdict())

    def steer(episodes: Sequence[Episode], scores: Floats) -> Ints:
        actions: Ints = scores.argmax(axis=1)
        for episode, action in zip(episodes, actions, strict=True):
            log.add(episode, chosen=action)
        return actions

    outcomes = play(game, agent, numbers, watch, steer)
    return {
        "outcomes": outcomes,
        "vocabulary": vocabulary.to_dict(),
        "shape": shape,
    } | log.columns()
