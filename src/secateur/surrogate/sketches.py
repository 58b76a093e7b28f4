"""Trees in the making, over rows whose values are sorted into bins.

A *sketch* is a tree as an array of (COLUMN, CUT, SIZE), each node before its lower subtree and then
its upper one. A row goes to the lower if its bin is at most CUT. A leaf has no COLUMN, and its
action in the place of CUT.
"""

from typing import NamedTuple

import numpy as np

from secateur.arrays import Array, Bools, Floats, Ints
from secateur.kernels import kernel
from secateur.limits import deep_nesting
from secateur.policies.tree import LEAF, Tree

COLUMN, CUT, SIZE = range(3)


class Bins(NamedTuple):
    """`codes[row, column]` counts the column's `edges` below the row's value."""

    codes: Ints
    edges: list[Floats]

    @classmethod
    def of(cls, rows: Floats, edges: list[Floats]) -> "Bins":
        few = max(map(len, edges), default=0) < 256
        codes = np.empty(rows.shape, np.uint8 if few else np.uint32)
        for column, each in enumerate(edges):
            codes[:, column] = np.searchsorted(each, rows[:, column])
        return cls(codes, edges)

    def act(self, sketch: Ints) -> Ints:
        return sketch[:, CUT][self._arrivals(sketch)]

    @deep_nesting()
    def without(self, sketch: Ints, columns: Bools) -> Ints:
        """Each test of one of the `columns` gives way to the subtree that has more rows."""
        rows = subtree_sums(sketch, np.bincount(self._arrivals(sketch), minlength=len(sketch)))

        def kept(node: int) -> Ints:
            column, cut, _ = sketch[node]
            if column == LEAF:
                return sketch[node : node + 1]
            parts = children(sketch, node)
            if columns[column]:
                return kept(max(parts, key=lambda part: rows[part]))
            return joined(column, cut, *map(kept, parts))

        return kept(0)

    def tree(self, sketch: Ints, actions: int, labels: Ints | None = None) -> Tree:
        """Each leaf counts its rows by their `labels`, or else all for its own action. That action
        always has the highest count."""
        columns, cuts, sizes = sketch.T.astype(np.int64)
        splits, leaves = np.flatnonzero(columns != LEAF), np.flatnonzero(columns == LEAF)
        pairs, threshold = np.full((len(sketch), 2), LEAF), np.zeros(len(sketch))
        pairs[splits] = np.column_stack([splits + 1, splits + 1 + sizes[splits + 1]])
        threshold[splits] = [self.edges[columns[k]][cuts[k]] for k in splits]
        arrived, counts = self._arrivals(sketch), np.zeros((len(sketch), actions), np.int64)
        np.add.at(counts, (arrived, cuts[arrived] if labels is None else labels), 1)
        own = counts[leaves]
        outvoted = leaves[(own.argmax(axis=1) != cuts[leaves]) | ~own.any(axis=1)]
        counts[outvoted, cuts[outvoted]] = counts[outvoted].max(axis=1, initial=0) + 1
        return Tree(pairs, columns.clip(0), threshold, subtree_sums(sketch, counts))

    def _arrivals(self, sketch: Ints) -> Ints:
        return arrivals(sketch, self.codes, np.arange(len(self.codes)))


def leaves_of(sketch: Ints) -> int:
    return (len(sketch) + 1) // 2


def leaf(action: int | np.integer) -> Ints:
    return np.array([[LEAF, action, 1]], np.int32)


def children(sketch: Ints, node: int) -> tuple[int, int]:
    return node + 1, node + 1 + int(sketch[node + 1, SIZE])


def subtrees(sketch: Ints) -> tuple[Ints, Ints]:
    middle = 1 + sketch[1, SIZE]
    return sketch[1:middle], sketch[middle:]


def joined(column: int, cut: int, lower: Ints, upper: Ints) -> Ints:
    root = np.array([[column, cut, 1 + len(lower) + len(upper)]], np.int32)
    return np.concatenate([root, lower, upper])


def arrivals(sketch: Ints, codes: Ints, rows: Ints) -> Ints:
    """The leaf of each of the rows."""
    leaves = np.empty(len(rows), np.int64)
    _descend(sketch, codes, rows, leaves)
    return leaves


def subtree_sums(sketch: Ints, own: Array) -> Array:
    """From a row for each node, the sum of those in each node's subtree."""
    running = np.insert(own, 0, 0, axis=0).cumsum(axis=0)
    return np.asarray(running[np.arange(len(sketch)) + sketch[:, SIZE]] - running[:-1])


@kernel
def _descend(sketch: Ints, codes: Ints, rows: Ints, leaves: Ints) -> None:
    for k in range(len(rows)):
        node, row = 0, codes[rows[k]]
        while sketch[node, COLUMN] != LEAF:
            above = row[sketch[node, COLUMN]] > sketch[node, CUT]
            node += 1 + sketch[node + 1, SIZE] * above
        leaves[k] = node
