"""An Atari game as the subject of a small tree."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.environments.atari import Episode, Game
from secateur.environments.outcomes import Outcome, collect
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.tree import Tree
from secateur.sprites.cast import KIND, Cast
from secateur.sprites.tracking import new_tracks
from secateur.surrogate.logs import Log, last_action
from secateur.surrogate.replay import require_same_agent
from secateur.surrogate.rollouts import SIDE_BY_SIDE, by_chance, outcomes_of, play
from secateur.surrogate.small.edits import move_test
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.player import ObjectTree
from secateur.surrogate.small.recipe import Wishes, explain_small
from secateur.surrogate.small.results import TreeResult
from secateur.surrogate.small.stills import stills
from secateur.workers.pieces import Piece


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


def explain_objects(table: ObjectTable, agent: CheckedAgent | None, wishes: Wishes) -> TreeResult:
    if agent:
        require_same_agent(table, agent)
    subject = GameSubject(table.game, table.cast, agent, table.restarts)
    setting = asdict(table.game)
    result = explain_small(table, subject, wishes, setting, partial(stills, table, agent))
    tested = move_test(table, result.reasoner, agent) if agent else None
    return replace(result, edit_test=tested, cast=table.cast)


def _record(
    game: Game, cast: Cast, driver: ObjectTree | None, agent: CheckedAgent, numbers: range
) -> Piece:
    log = Log(counts="q", objects="f", scores="f")
    tracks, latest = dict[int, Floats](), dict[int, Floats]()

    def watch(episode: Episode) -> None:
        if episode.fresh:
            (tracks[episode.number],) = new_tracks(1)
        objects = latest[episode.number] = cast.see(episode.screens, tracks[episode.number])
        log.begin_row(episode, counts=len(objects), objects=objects)

    def steer(episodes: Sequence[Episode], scores: Floats) -> Ints:
        for episode, row in zip(episodes, scores, strict=True):
            log.add(episode, scores=row)
        if driver:
            scenes = [latest[each.number] for each in episodes]
            scores = driver.scores(scenes, np.array(list(map(last_action, episodes))))
        return np.asarray(scores.argmax(axis=1))

    return {"outcomes": play(game, agent, numbers, watch, steer), **log.columns()}
