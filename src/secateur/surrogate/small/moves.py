"""Objects moved in a step: what the tree then does, and what the agent does.

A moved object keeps its velocity, so it is moved as far in each of the last few steps.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.checking.measures import mean_interval
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.policies.tree import Tree
from secateur.sprites.blobs import BOTTOM, LEFT, RIGHT, TOP, X, Y
from secateur.sprites.cast import KIND
from secateur.sprites.editing import shift, shift_object
from secateur.sprites.scene import find_sprites
from secateur.sprites.tracking import ID
from secateur.surrogate.fidelity import sample_rows
from secateur.surrogate.replay import Moment, replay, scores_of
from secateur.surrogate.rollouts import RandomPlayer
from secateur.surrogate.small.columns import with_last_action
from secateur.surrogate.small.counterfactuals import Counterfactual, confirms
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.reasons import Reasoner, Why
from secateur.surrogate.small.recipe import steps_around
from secateur.surrogate.small.results import Still

_RADII = (4, 12, 28, 60)  # Of the rings in which a counterfactual is sought, in pixels.
_TESTED_MOVES = 12 * np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


class Reaction(NamedTuple):
    """The share of the states where the action changed, and the mean size of a score's change."""

    action_changed: float
    score_change: float


@dataclass(frozen=True)
class MoveTest:
    """The agent's reactions when the `top` object is moved, and any `other_sprite` as far.

    In the `paired` states there is also an `other_object` to move. There, the top one changes the
    scores by `excess` more, with a 95% interval.
    """

    states: int
    top: Reaction
    other_sprite: Reaction
    paired: int
    other_object: Reaction | None
    excess: tuple[float, float, float] | None


def screen_at(data: ObjectTable, episode: int, step: int) -> Array:
    return np.asarray(_window(data, None, episode, data.row(episode, step))[-1].screens[1])


def require_same_agent(data: ObjectTable, agent: CheckedAgent) -> None:
    for window in replay(data, agent, 0, min(int(data.first_row[1]), 60) - 1):
        scores_of(data, agent, window, [])


def counterfactual(
    data: ObjectTable, tree: Tree, episode: int, step: int, agent: CheckedAgent | None
) -> Counterfactual | None:
    return _counterfactual(
        data, tree, _window(data, agent, episode, data.row(episode, step)), agent
    )


def film(
    data: ObjectTable, reasoner: Reasoner, shown: Why, agent: CheckedAgent | None
) -> Iterator[Still]:
    steps, start = steps_around(data, shown.episode, shown.step), int(data.first_row[shown.episode])
    for window in replay(data, agent or _idle(data), shown.episode, start + steps[-1]):
        if (row := window[-1].row) - start in steps:
            why = reasoner.why(shown.episode, row - start)
            pairs = zip(
                data.objects_in(row), object_credits(data, why.values, row).tolist(), strict=True
            )
            objects = [
                (data.cast.names[int(each[KIND])], _box(each), credit) for each, credit in pairs
            ]
            yield Still(
                why,
                _counterfactual(data, reasoner.tree, window, agent),
                window[-1].screens[1],
                objects,
            )


def _counterfactual(
    data: ObjectTable, tree: Tree, window: Sequence[Moment], agent: CheckedAgent | None
) -> Counterfactual | None:
    if not (found := _smallest_move(data, tree, row := window[-1].row)):
        return None
    thing, move, action = found
    version = _with_object_moved(data, window, thing, move)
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
    for ring in _rings():
        found = []
        for index in _slotted(data, row):
            moves = ring[_stays_in_play(data, objects[index], ring)]
            actions = tree.actions[_leaves(data, tree, row, index, moves)]
            found += [
                (objects[index], moves[k], int(actions[k]))
                for k in np.flatnonzero(actions != before)[:1]
            ]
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


def _idle(data: ObjectTable) -> CheckedAgent:
    return CheckedAgent(RandomPlayer(data.game, data.restarts), "chance", data.actions)


def move_test(data: ObjectTable, reasoner: Reasoner, agent: CheckedAgent) -> MoveTest | None:
    """On states of the first test episode. The tree alone chooses the object and its move."""
    episode, random = data.test_episodes.start, np.random.default_rng(data.game.seed)
    rows = sample_rows(data, data.first_row[episode], data.first_row[episode + 1], random)
    chosen = {
        row: best for row in rows.tolist() if (best := _top_move(data, reasoner, row, random))
    }
    if not chosen:
        return None
    found, paired = [], []
    for window in replay(data, agent, episode, max(chosen)):
        if (row := window[-1].row) not in chosen:
            continue
        (index, move), objects = chosen[row], data.objects_in(row)
        versions = [_with_object_moved(data, window, objects[index], move)]
        versions.append(_with_sprite_moved(data, window, index, move, random))
        paired.append(len(others := np.delete(objects, index, axis=0)) > 0)
        other = random.choice(others) if len(others) else objects[index]
        versions.append(_with_object_moved(data, window, other, _as_far(data, other, move, random)))
        found.append(scores_of(data, agent, window, versions))
    scores = np.array(found, float)
    changed = scores[:, 1:].argmax(axis=2) != scores[:, :1].argmax(axis=2)
    with np.errstate(invalid="ignore"):
        sizes = np.nan_to_num(np.abs(scores[:, 1:] - scores[:, :1]), posinf=0).mean(axis=2)
    top, sprite = (Reaction(float(changed[:, k].mean()), float(sizes[:, k].mean())) for k in (0, 1))
    if sum(paired) < 2:
        return MoveTest(len(scores), top, sprite, 0, None, None)
    excess = sizes[paired, 0] - sizes[paired, 2]
    other = Reaction(float(changed[paired, 2].mean()), float(sizes[paired, 2].mean()))
    return MoveTest(
        len(scores),
        top,
        sprite,
        len(excess),
        other,
        (float(excess.mean()), *mean_interval(excess, data.game.seed)),
    )


def object_credits(data: ObjectTable, values: Floats, row: int) -> Floats:
    """From Shapley values by column, one for each of the row's objects."""
    relations, objects = data.relations, data.objects_in(row)
    (slots,), _ = relations.placed(np.array([0, len(objects)]), objects)
    credits = np.zeros(len(objects) + 1)  # The last is for what is absent.
    halves = np.array([len(each.about) == 2 for each in relations.columns]) / 2
    np.add.at(credits, slots[relations.column_slots], values[: len(halves)] * (1 - halves))
    credits[:-1][objects[:, KIND] == data.cast.player] += values[: len(halves)] @ halves
    return credits[:-1]


def _top_move(
    data: ObjectTable, reasoner: Reasoner, row: int, random: np.random.Generator
) -> tuple[int, Ints] | None:
    """The object with the largest value, and the move that most lowers the chance of the action."""
    credits, tree = np.abs(object_credits(data, reasoner.values(row), row)), reasoner.tree
    if not credits.any():
        return None
    index, moves = int(credits.argmax()), random.permutation(_TESTED_MOVES)
    if not len(moves := moves[_stays_in_play(data, data.objects_in(row)[index], moves)]):
        return None
    action = tree.act(data.features[row : row + 1])[0]
    return index, moves[tree.shares[_leaves(data, tree, row, index, moves), action].argmin()]


def _slotted(data: ObjectTable, row: int) -> list[int]:
    (slots,), _ = data.relations.placed(
        np.array([0, len(objects := data.objects_in(row))]), objects
    )
    return list(slots[slots >= 0].tolist())


def _stays_in_play(data: ObjectTable, thing: Floats, moves: Ints) -> Array:
    """Whether it would be where its kind goes, or at least no further from there."""
    place, zone = thing[[X, Y]], np.array(data.cast.kinds[int(thing[KIND])].zone)
    if not zone.any():
        zone = np.array([0, 0, *data.cast.scenery.colours.shape[::-1]])
    low, high = np.minimum(zone[:2] + 2, place), np.maximum(zone[2:] - 2, place)
    return np.asarray(((place + moves >= low) & (place + moves <= high)).all(axis=1))


def _leaves(data: ObjectTable, tree: Tree, row: int, index: int, moves: Ints) -> Ints:
    if not len(moves):
        return np.zeros(0, int)
    scenes = np.repeat(data.objects_in(row)[None], len(moves), axis=0)
    scenes[:, index, X : Y + 1] += moves
    features = data.relations.features(
        np.arange(len(moves) + 1) * scenes.shape[1], scenes.reshape(-1, KIND + 1)
    )
    return tree.arrivals(
        with_last_action(features, data.last_action[[row] * len(moves)], len(data.actions))
    )


def _window(
    data: ObjectTable, agent: CheckedAgent | None, episode: int, row: int
) -> Sequence[Moment]:
    return deque(replay(data, agent or _idle(data), episode, row), maxlen=1)[0]


def _with_object_moved(
    data: ObjectTable, window: Sequence[Moment], thing: Floats, move: Ints
) -> list[Array]:
    version = [moment.screens.copy() for moment in window]
    for moment, screens in zip(window, version, strict=True):
        earlier = data.objects_in(moment.row)
        for then in earlier[earlier[:, ID] == thing[ID]]:
            shift_object(data.cast, screens, then, move)
    return version


def _with_sprite_moved(
    data: ObjectTable, window: Sequence[Moment], index: int, move: Ints, random: np.random.Generator
) -> list[Array]:
    """Any sprite of the last screen that is not a part of the object: scenery and digits too."""
    scene, objects = find_sprites(window[-1].screens[1]), data.objects_in(window[-1].row)
    version = [moment.screens.copy() for moment in window]
    for sprite in map(scene.__getitem__, random.permutation(len(scene)).tolist()):
        rows, columns = sprite.pixels()
        inside = (objects[:, LEFT] <= columns.min()) & (columns.max() < objects[:, RIGHT])
        inside &= (objects[:, TOP] <= rows.min()) & (rows.max() < objects[:, BOTTOM])
        if inside[index]:
            continue
        move = _on_screen(data, np.array([columns.mean(), rows.mean()]), move)
        if inside.any():
            return _with_object_moved(data, window, objects[inside.argmax()], move)
        for screen in (screen for screens in version for screen in screens):
            same = (screen[rows, columns] == sprite.colour).all(axis=1)
            shift(screen, rows[same], columns[same], np.array(scene.background), move)
        break
    return version


def _as_far(data: ObjectTable, thing: Floats, move: Ints, random: np.random.Generator) -> Ints:
    """A move of that length that keeps this object in play too, if there is one."""
    scaled = _TESTED_MOVES * np.hypot(*move) / np.hypot(*_TESTED_MOVES.T)[:, None]
    moves = random.permutation(scaled.round().astype(int))
    possible = moves[_stays_in_play(data, thing, moves)]
    return np.asarray(possible[0]) if len(possible) else _on_screen(data, thing[[X, Y]], move)


def _on_screen(data: ObjectTable, centre: Floats, move: Ints) -> Ints:
    """What would leave the screen goes the other way."""
    there = centre + move
    return np.where((there < 0) | (there >= data.cast.scenery.colours.shape[::-1]), -move, move)
