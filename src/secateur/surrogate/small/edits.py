"""The edit test: how the agent reacts when the object that the tree relies on is moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.checking.measures import mean_interval
from secateur.policies.pixels.protocol import CheckedAgent
from secateur.sprites.blobs import BOTTOM, LEFT, RIGHT, TOP, X, Y
from secateur.sprites.editing import shift
from secateur.sprites.scene import find_sprites
from secateur.surrogate.fidelity import sample_rows
from secateur.surrogate.replay import Moment, replay, scores_of
from secateur.surrogate.small.moves import leaves_after, stays_in_play, with_object_moved
from secateur.surrogate.small.objects import ObjectTable
from secateur.surrogate.small.reasons import Reasoner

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


def move_test(data: ObjectTable, reasoner: Reasoner, agent: CheckedAgent) -> MoveTest | None:
    """On states of the first test episode. The tree alone chooses the object and its move."""
    episode, random = data.test_episodes.start, np.random.default_rng(data.game.seed)
    rows = sample_rows(data, data.first_row[episode], data.first_row[episode + 1], random)
    tops = {row: _top_move(data, reasoner, row, random) for row in rows.tolist()}
    chosen = {row: top for row, top in tops.items() if top}
    if not chosen:
        return None
    found, paired = [], []
    for window in replay(data, agent, episode, max(chosen)):
        if (row := window[-1].row) not in chosen:
            continue
        (index, move), objects = chosen[row], data.objects_in(row)
        versions = [with_object_moved(data, window, objects[index], move)]
        versions.append(_with_sprite_moved(data, window, index, move, random))
        paired.append(len(others := np.delete(objects, index, axis=0)) > 0)
        other = random.choice(others) if len(others) else objects[index]
        versions.append(with_object_moved(data, window, other, _as_far(data, other, move, random)))
        found.append(scores_of(data, agent, window, versions))
    return _summary(np.array(found, float), paired, data.game.seed)


def _summary(scores: Floats, paired: list[bool], seed: int) -> MoveTest:
    """`scores` is (states, versions, actions). After the original, the versions move the top
    object, another sprite and another object."""
    changed = scores[:, 1:].argmax(axis=2) != scores[:, :1].argmax(axis=2)
    with np.errstate(invalid="ignore"):
        sizes = np.nan_to_num(np.abs(scores[:, 1:] - scores[:, :1]), posinf=0).mean(axis=2)
    top, sprite = (Reaction(float(changed[:, k].mean()), float(sizes[:, k].mean())) for k in (0, 1))
    if sum(paired) < 2:
        return MoveTest(len(scores), top, sprite, 0, None, None)
    excess = sizes[paired, 0] - sizes[paired, 2]
    other = Reaction(float(changed[paired, 2].mean()), float(sizes[paired, 2].mean()))
    low, high = mean_interval(excess, seed)
    return MoveTest(len(scores), top, sprite, len(excess), other, (float(excess.mean()), low, high))


def _top_move(
    data: ObjectTable, reasoner: Reasoner, row: int, random: np.random.Generator
) -> tuple[int, Ints] | None:
    """The object with the largest value, and the move that most lowers the chance of the action."""
    credits, tree = np.abs(data.credits(reasoner.values(row), row)), reasoner.tree
    if not credits.any():
        return None
    index, moves = int(credits.argmax()), random.permutation(_TESTED_MOVES)
    if not len(moves := moves[stays_in_play(data, data.objects_in(row)[index], moves)]):
        return None
    action = tree.act(data.features[row : row + 1])[0]
    return index, moves[tree.shares[leaves_after(data, tree, row, index, moves), action].argmin()]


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
            return with_object_moved(data, window, objects[inside.argmax()], move)
        for screen in (screen for screens in version for screen in screens):
            same = (screen[rows, columns] == sprite.colour).all(axis=1)
            shift(screen, rows[same], columns[same], np.array(scene.background), move)
        break
    return version


def _as_far(data: ObjectTable, thing: Floats, move: Ints, random: np.random.Generator) -> Ints:
    """A move of that length that keeps this object in play too, if there is one."""
    scaled = _TESTED_MOVES * np.hypot(*move) / np.hypot(*_TESTED_MOVES.T)[:, None]
    moves = random.permutation(scaled.round().astype(int))
    possible = moves[stays_in_play(data, thing, moves)]
    return np.asarray(possible[0]) if len(possible) else _on_screen(data, thing[[X, Y]], move)


def _on_screen(data: ObjectTable, centre: Floats, move: Ints) -> Ints:
    """What would leave the screen goes the other way."""
    there = centre + move
    return np.where((there < 0) | (there >= data.cast.scenery.colours.shape[::-1]), -move, move)
