"""An Atari game as the subject of a small tree."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.environments.atari import NOOP, Episode, Game
from secateur.environments.outcomes import Outcome, collect
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.tree import Tree
from secateur.sprites.cast import KIND, Cast
from secateur.sprites.tracking import new_tracks
from secateur.surrogate.replay import screen_hash
from secateur.surrogate.rollouts import SIDE_BY_SIDE, by_chance, outcomes_of, play
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.player import ObjectTree
from secateur.workers.pieces import Piece

_COLUMNS = ("last_action", "screen", "counts", "objects", "scores")


class _Log:
    """An episode's rows so far, in buffers that grow in place."""

    def __init__(self) -> None:
        self.last_action, self.screen, self.counts = array("b"), array("Q"), array("q")
        self.objects, self.scores = array("f"), array("f")

    def add(self, episode: Episode, cast: Cast) -> None:
        if episode.fresh:
            (self._tracks,) = new_tracks(1)
        self.scene = cast.see(episode.screens, self._tracks)
        self.last_action.append(NOOP if episode.fresh else episode.chosen[-1])
        self.screen.append(screen_hash(episode.screens))
        self.counts.append(len(self.scene))
        self.objects.frombytes(self.scene.tobytes())


@dataclass(frozen=True)
class GameSubject:
    """Without an agent, it can only let a tree or chance play."""

    game: Game
    cast: Cast
    agent: CheckedAgent | None
    restarts: bool

    def player(self, tree: Tree) -> ObjectTree:
        return ObjectTree(tree, self.cast, self.game.id, self.game.actions, self.restarts)

    def record(self, numbers: range, driver: Tree | None = None) -> ObjectTable:
        assert self.agent
        piece = partial(_record, self.game, self.cast, self.player(driver) if driver else None)
        name = ["objects", [kind._replace(name="") for kind in self.cast.kinds], driver]
        played = collect(piece, self.agent, numbers, SIDE_BY_SIDE, self.agent.name, name)
        return ObjectTable(
            env=self.game.id,
            actions=self.game.actions,
            agent=self.agent.name,
            outcomes=played.outcomes,
            scores=played.joined("scores").reshape(-1, len(self.game.actions)),
            last_action=played.joined("last_action"),
            screen=played.joined("screen"),
            game=self.game,
            restarts=self.restarts,
            cast=self.cast,
            first_object=np.append(0, played.joined("counts").cumsum()),
            objects=played.joined("objects").reshape(-1, KIND + 1),
        )

    def outcomes(self, numbers: range, tree: Tree | None = None) -> Sequence[Outcome]:
        player = tree and self.player(tree)
        agent = CheckedAgent(player, "the tree", self.game.actions) if player else self.agent
        assert agent
        return outcomes_of(self.game, agent, numbers, [player])

    def by_chance(self, numbers: range) -> Sequence[Outcome]:
        return by_chance(self.game, self.restarts, numbers)


def _record(
    game: Game, cast: Cast, driver: ObjectTree | None, agent: CheckedAgent, numbers: range
) -> Piece:
    logs = {number: _Log() for number in numbers}

    def steer(episodes: Sequence[Episode], scores: Floats) -> Ints:
        own = [logs[episode.number] for episode in episodes]
        for log, row in zip(own, scores, strict=True):
            log.scores.frombytes(row.tobytes())
        if driver:
            last = np.array([log.last_action[-1] for log in own])
            scores = driver.scores([log.scene for log in own], last)
        return np.asarray(scores.argmax(axis=1))

    outcomes = play(game, agent, numbers, lambda each: logs[each.number].add(each, cast), steer)
    columns = {key: np.concatenate([vars(log)[key] for log in logs.values()]) for key in _COLUMNS}
    return {"outcomes": outcomes, **columns}
