"""An object moved in a step: where it may go, and what the tree and the agent then see.

A moved object keeps its velocity, so it is moved as far in each of the last few steps.
"""

from collections.abc import Sequence

import numpy as np

from secateur.arrays import Array, Floats, Ints
from secateur.policies.tree import Tree
from secateur.sprites.blobs import X, Y
from secateur.sprites.cast import KIND
from secateur.sprites.editing import shift_object
from secateur.sprites.tracking import ID
from secateur.surrogate.replay import Moment
from secateur.surrogate.small.columns import with_last_action
from secateur.surrogate.small.objects import ObjectTable


def stays_in_play(data: ObjectTable, thing: Floats, moves: Ints) -> Array:
    """Whether it would be where its kind goes, or at least no further from there."""
    place, zone = thing[[X, Y]], np.array(data.cast.kinds[int(thing[KIND])].zone)
    if not zone.any():
        zone = np.array([0, 0, *data.cast.scenery.colours.shape[::-1]])
    low, high = np.minimum(zone[:2] + 2, place), np.maximum(zone[2:] - 2, place)
    return np.asarray(((place + moves >= low) & (place + moves <= high)).all(axis=1))


def leaves_after(data: ObjectTable, tree: Tree, row: int, index: int, moves: Ints) -> Ints:
    """The tree's leaf after each move of one of the row's objects."""
    if not len(moves):
        return np.zeros(0, int)
    scenes = np.repeat(data.objects_in(row)[None], len(moves), axis=0)
    scenes[:, index, X : Y + 1] += moves
    first, last = np.arange(len(moves) + 1) * scenes.shape[1], data.last_action[[row] * len(moves)]
    features = data.relations.features(first, scenes.reshape(-1, KIND + 1))
    return tree.arrivals(with_last_action(features, last, len(data.actions)))


def with_object_moved(
    data: ObjectTable, window: Sequence[Moment], thing: Floats, move: Ints
) -> list[Array]:
    version = [moment.screens.copy() for moment in window]
    for moment, screens in zip(window, version, strict=True):
        earlier = data.objects_in(moment.row)
        for then in earlier[earlier[:, ID] == thing[ID]]:
            shift_object(data.cast, screens, then, move)
    return version
