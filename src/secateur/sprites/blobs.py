"""Blobs: runs that touch, or all but touch, and whose colours are of one family.

Colours that go together, as the stripes of one creature do, are a family. Any colour that has not
been met before is of the family OTHER.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.kernels import kernel, subroutine
from secateur.sprites.labelling import COLOUR, END, PARENT, ROW, START, root_of

# The columns of a blob. X and Y are its centre of mass. RIGHT and BOTTOM lie just outside it.
FAMILY, X, Y, LEFT, TOP, RIGHT, BOTTOM, AREA = range(8)
OTHER = 0

_LARGEST = 2500  # In pixels. A colour that covers more is a background that has changed.
_NEAR = 8  # How far a blob moves from one screen to the next.
_TOGETHER = 0.75


class Families(NamedTuple):
    """The known `colours` in order, and the `numbers` of their families."""

    colours: Ints
    numbers: Ints

    @classmethod
    def of(cls, screens: Sequence[Ints]) -> Self:
        """From the runs of many screens. A family whose blobs seldom stand alone joins the one
        that they touch most, until none is left."""
        from scipy.sparse.csgraph import connected_components

        colours = np.unique(np.concatenate([runs[:, COLOUR] for runs in screens]))
        found, count = cls(colours, np.arange(1, len(colours) + 1)), len(colours)
        while count:
            met, accompanied, touched = np.zeros(count), np.zeros(count), np.zeros((count, count))
            for runs in screens:
                own = np.eye(count)[(blobs := found.blobs(runs))[:, FAMILY].astype(int) - 1]
                others = (_touching(blobs) @ own > 0) * (1 - own)
                own *= blobs[:, AREA, None]
                met, accompanied = met + own.sum(axis=0), accompanied + own.T @ others.any(axis=1)
                touched += own.T @ others
            joins = np.eye(count)[touched.argmax(axis=1)] * (accompanied > _TOGETHER * met)[:, None]
            if not joins.any():
                break
            count, numbers = connected_components(joins, directed=False)
            found = cls(colours, numbers[found.numbers - 1].astype(np.int64) + 1)
        return found

    def number(self, colours: Ints) -> Ints:
        known, numbers = np.append(self.colours, -1), np.append(self.numbers, OTHER)
        places = np.searchsorted(self.colours, colours)
        return np.where(known[places] == colours, numbers[places], OTHER)

    def blobs(self, last: Ints, first: Ints | None = None) -> Floats:
        """Those of a step's last screen, and those that only its first shows, as they flicker."""
        first = last[:0] if first is None else first
        size = len(last) + len(first)
        work, blobs = np.empty((size, PARENT + 2), np.int32), np.empty((size, AREA + 1), np.float32)
        areas = np.empty(len(self.colours) + 1, np.int64)
        return blobs[: _both(last, first, self.colours, self.numbers, areas, work, blobs)]


def _touching(blobs: Floats) -> Floats:
    """Whether their boxes meet, for each pair."""
    apart = (blobs[:, None, LEFT:RIGHT] - blobs[:, RIGHT:AREA]).max(axis=2, initial=-np.inf)
    return np.asarray(np.maximum(apart, apart.T) <= 1, float)


@kernel
def _both(
    last: Ints, first: Ints, colours: Ints, numbers: Ints, areas: Ints, work: Ints, blobs: Floats
) -> int:
    shown = kept = _find(last, colours, numbers, areas, work, blobs)
    for k in range(shown, shown + _find(first, colours, numbers, areas, work, blobs[shown:])):
        blob, missing = blobs[k], True
        for other in blobs[:shown]:
            across = max(blob[LEFT] - other[RIGHT], other[LEFT] - blob[RIGHT])
            down = max(blob[TOP] - other[BOTTOM], other[TOP] - blob[BOTTOM])
            missing &= blob[FAMILY] != other[FAMILY] or max(across, down) > _NEAR
        if missing:
            for column in range(AREA + 1):
                blobs[kept, column] = blob[column]
            kept += 1
    return kept


@subroutine
def _find(runs: Ints, colours: Ints, numbers: Ints, areas: Ints, work: Ints, blobs: Floats) -> int:
    """`work` gets the runs with their family for a COLOUR, then PARENT, and last their blob."""
    areas[:] = 0
    for k in range(len(runs)):
        place = 0
        while place < len(colours) and colours[place] != runs[k, COLOUR]:
            place += 1
        work[k, COLOUR] = numbers[place] if place < len(colours) else OTHER
        work[k, PARENT], work[k, -1] = k, place
        areas[place] += runs[k, END] - runs[k, START]
    above = 0
    for k in range(len(runs)):
        if areas[work[k, -1]] > _LARGEST:
            work[k, COLOUR] = -1
            continue
        while runs[above, ROW] < runs[k, ROW] - 2:
            above += 1
        for other in range(above, k):
            near = runs[other, START] <= runs[k, END] + 1 and runs[k, START] <= runs[other, END] + 1
            if near and work[other, COLOUR] == work[k, COLOUR]:
                a, b = root_of(work, other), root_of(work, k)
                work[max(a, b), PARENT] = min(a, b)
    count = 0
    for k in range(len(runs)):
        if work[k, COLOUR] < 0:
            continue
        row, start, end = runs[k, ROW], runs[k, START], runs[k, END]
        root = work[k, PARENT] = work[work[k, PARENT], PARENT]
        if root == k:
            work[k, -1], count = count, count + 1
            blob = blobs[work[k, -1]]
            blob[:] = 0
            blob[FAMILY], blob[LEFT], blob[TOP] = work[k, COLOUR], start, row
        blob = blobs[work[root, -1]]
        blob[LEFT], blob[RIGHT] = min(blob[LEFT], start), max(blob[RIGHT], end)
        blob[BOTTOM] = row + 1
        blob[X] += (end - start) * (start + end) / 2
        blob[Y] += (end - start) * (row + 0.5)
        blob[AREA] += end - start
    for blob in blobs[:count]:
        blob[X], blob[Y] = blob[X] / blob[AREA], blob[Y] / blob[AREA]
    return count
