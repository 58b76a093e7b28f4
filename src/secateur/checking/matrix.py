"""A transition matrix whose rows are grouped by state."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from secateur import memory
from secateur.arrays import Array, Bools, Ints
from secateur.kernels import inner, prefetch
from secateur.prism.arithmetic import Number

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SORTING_BYTES = 48  # For each entry.
_CACHED_VALUES, _AHEAD = 1 << 18, np.uint64(128)


class Matrix(NamedTuple):
    """State s has the rows from `first_row[s]`, and row r the entries from `row_start[r]`.

    `probabilities` holds doubles, or fractions in an array of objects.
    """

    first_row: Ints
    row_start: Ints
    targets: Ints
    probabilities: Array

    @property
    def states(self) -> int:
        return len(self.first_row) - 1

    @property
    def rows(self) -> int:
        return len(self.row_start) - 1

    @property
    def has_choices(self) -> bool:
        return self.rows > self.states

    @property
    def exact(self) -> bool:
        return bool(self.probabilities.dtype == object)

    def row_states(self) -> Ints:
        return np.repeat(np.arange(self.states), np.diff(self.first_row))

    def entry_rows(self) -> Ints:
        return np.repeat(np.arange(self.rows), np.diff(self.row_start))

    def sparse(self) -> "csr_array[np.float64]":
        """(rows, states), on a copy of the entries, which scipy may sort in place."""
        from scipy.sparse import csr_array

        entries = (self.probabilities, self.targets, self.row_start)
        return csr_array(entries, (self.rows, self.states), copy=True)

    def transposed(self) -> "Matrix":
        """Of a chain."""
        turned = self.sparse().tocsc()
        start, sources = turned.indptr.astype(np.int64), turned.indices.astype(np.uint32)
        return Matrix(self.first_row, start, sources, turned.data)

    def sorted(self) -> "Matrix":
        """Each row by target, with no target twice and no zero."""
        memory.require_room(_SORTING_BYTES * len(self.targets), "sorting the transitions")
        keys = self.entry_rows() * self.states + self.targets
        order = np.argsort(keys, kind="stable")
        order = order[self.probabilities[order] != 0]
        keys = keys[order]
        heads = np.flatnonzero(np.diff(keys, prepend=-1))
        row_start = np.searchsorted(keys[heads], np.arange(self.rows + 1) * self.states)
        probabilities = np.add.reduceat(self.probabilities[order], heads)
        return Matrix(self.first_row, row_start, self.targets[order[heads]], probabilities)

    def looping(self, rows: Bools) -> "Matrix":
        """The same, but the given rows lead back to their own state."""
        entry_rows = self.entry_rows()
        targets = np.where(rows[entry_rows], self.row_states()[entry_rows], self.targets)
        return self._replace(targets=targets.astype(self.targets.dtype)).sorted()

    def discounted(self, discount: Number) -> "Matrix":
        """The same, but each step may instead stop in a new last state."""
        number = (lambda x: x) if self.exact else float
        ends = np.append(self.row_start[1:], self.row_start[-1])
        stops = [number(1 - discount)] * self.rows + [1]
        return Matrix(
            np.append(self.first_row, self.rows + 1),
            np.append(0, ends + np.arange(1, self.rows + 2)),
            np.insert(self.targets, ends, self.states),
            np.insert(self.probabilities * number(discount), ends, stops),
        )


@inner
def row_product(row_start: Ints, targets: Ints, weights: Array, row: Any, values: Array) -> Any:
    """One row times a vector. Four running sums keep the processor from waiting on one."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    entry, end = np.uint64(row_start[row]), np.uint64(row_start[np.uint64(row) + one])
    a = b = c = d = 0
    uncached = len(values) > _CACHED_VALUES and end + _AHEAD <= len(targets)
    while entry + three < end:
        if uncached:
            for k in range(4):
                prefetch(values, targets[entry + _AHEAD + np.uint64(k)])
        a += weights[entry] * values[targets[entry]]
        b += weights[entry + one] * values[targets[entry + one]]
        c += weights[entry + two] * values[targets[entry + two]]
        d += weights[entry + three] * values[targets[entry + three]]
        entry += four
    while entry < end:
        a += weights[entry] * values[targets[entry]]
        entry += one
    return (a + b) + (c + d)
