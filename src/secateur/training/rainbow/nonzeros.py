"""Rows of float32 without their zeros, and their products with strips."""

from typing import Any, NamedTuple

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.kernels import inner
from secateur.training.rainbow.strips import Strips, load, plus

_GROUP = 4  # Terms are added that many at a time, as the end of a short loop is hard to predict.


class Nonzeros(NamedTuple):
    """For each row: the values that are not 0, their places in it, and their count.
    Zeros follow them, to fill a group."""

    values: Floats
    places: Ints
    counts: Ints


def room_for(rows: int, length: int) -> Nonzeros:
    shape = rows, length + _GROUP
    return Nonzeros(np.empty(shape, np.float32), np.empty(shape, np.uint16), np.empty(rows, int))


@inner
def keep(x: Floats, nonzeros: Nonzeros, row: int) -> None:
    values, places, count = nonzeros.values[row], nonzeros.places[row], np.uint64(0)
    for place in range(len(x)):
        values[count], places[count] = x[place], place
        count += np.uint64(x[place] != 0)
    nonzeros.counts[row] = count
    for _ in range(_GROUP):
        values[count], places[count] = 0, 0
        count += np.uint64(1)


@inner
def plus_product(strip: Any, nonzeros: Nonzeros, row: int, weights: Strips, first: int) -> Any:
    """`strip + x[row] @ weights[first:]`"""
    values, places, k = nonzeros.values[row], nonzeros.places[row], np.uint64(0)
    while k < np.uint64(nonzeros.counts[row]):
        for _ in range(_GROUP):
            strip = plus(strip, values[k], load(weights, first + places[k]))
            k += np.uint64(1)
    return strip
