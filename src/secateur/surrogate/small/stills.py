"""A game's steps played again, each with its screen, its reasons and its counterfactual."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.tree import Tree
from secateur.sprites.blobs import BOTTOM, LEFT
from secateur.sprites.cast import KIND
from secateur.surrogate.replay import Moment, replay, scores_of
from secateur.surrogate.rollouts import random_player
from secateur.surrogate.small.counterfactuals import Counterfactual, Still, confirms
from secateur.surrogate.small.moves import leaves_after, stays_in_play, with_object_moved
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.reasons import Reasoner

_RADII = (4, 12, 28, 60)  # Of the rings in which a counterfactual is sought, in pixels.


def stills(
    data: ObjectTable,
    agent: CheckedAgent | None,
    reasoner: Reasoner,
    episode: int,
    steps: Sequence[int],
) -> Iterator[Still]:
    step_of = {data.row(episode, step): step for step in steps}
    watcher = agent or random_player(data.game, data.restarts)
    for window in replay(data, watcher, episode, max(step_of)):
        if (row := window[-1].row) not in step_of:
            continue
        why, things = reasoner.why(episode, step_of[row]), data.objects_in(row)
        names = [data.cast.names[int(kind)] for kind in things[:, KIND]]
        objects = zip(names, map(_box, things), data.credits(why.values, row).tolist(), strict=True)
        found = _counterfactual(data, reasoner.tree, window, agent)
        yield Still(why, found, window[-1].screens[1], list(objects))


def _counterfactual(
    data: ObjectTable, tree: Tree, window: Sequence[Moment], agent: CheckedAgent | None
) -> Counterfactual | None:
    if not (found := _smallest_move(data, tree, row := window[-1].row)):
        return None
    thing, move, action = found
    version = with_object_moved(data, window, thing, move)
    answer = int(scores_of(data, agent, window, [version])[1].argmax()) if agent else None
    return Counterfactual(
        name=data.cast.names[int(thing[KIND])],
        move=tuple(move.tolist()),
        tree_action=data.actions[action],
        agent_action=None if answer is None else data.actions[answer],
        confirmed=None if answer is None else confirms(data.action[row], answer, action),
        box=tuple(np.add(_box(thing), np.tile(move, 2)).tolist()),
        frame=version[-1][1],
    )


def _smallest_move(data: ObjectTable, tree: Tree, row: int) -> tuple[Floats, Ints, int] | None:
    """The object, its move, and the tree's action after it."""
    objects, before = data.objects_in(row), tree.act(data.features[row : row + 1])[0]
    slots = data.slots_in(row)
    for ring in _rings():
        found = []
        for index in slots[slots >= 0]:
            moves = ring[stays_in_play(data, objects[index], ring)]
            actions = tree.actions[leaves_after(data, tree, row, index, moves)]
            if len(changed := np.flatnonzero(actions != before)):
                found.append((objects[index], moves[changed[0]], int(actions[changed[0]])))
        if found:
            return min(found, key=lambda each: float(np.hypot(*each[1])))
    return None


@cache
def _rings() -> list[Ints]:
    """Every move up to the last radius, the shortest first."""
    grid = np.mgrid[-_RADII[-1] : _RADII[-1] + 1, -_RADII[-1] : _RADII[-1] + 1].reshape(2, -1).T
    grid = grid[np.argsort(np.hypot(*grid.T), kind="stable")]
    return np.split(grid, np.searchsorted(np.hypot(*grid.T), (0, *_RADII), side="right"))[1:-1]


def _box(thing: Floats) -> tuple[int, ...]:
    return tuple(map(round, thing[LEFT : BOTTOM + 1].tolist()))
