"""A decision tree over feature columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from secateur.arrays import Array, Bools, Floats, Ints
from secateur.kernels import inner, kernel
from secateur.policies.black_box import BlackBox
from secateur.policies.network import Signal

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LEAF = -1


class Turn(NamedTuple):
    """The way from a node to one of its children."""

    node: int
    above: bool


@dataclass(frozen=True, eq=False)
class Tree:
    """Node 0 is the root, and children come after their parent. A row goes to `children[node, 0]`
    if its `column` is at most the `threshold`. `counts` is (nodes, actions): the training rows."""

    children: Ints
    column: Ints
    threshold: Floats
    counts: Ints

    @classmethod
    def from_lists(cls, nodes: Mapping[str, Any]) -> Self:
        types = {"children": np.int64, "column": np.int64, "threshold": float, "counts": np.int64}
        return cls(**{key: np.array(nodes[key], kind) for key, kind in types.items()})

    def to_lists(self) -> dict[str, Any]:
        return {key: getattr(self, key).tolist() for key in Tree.__dataclass_fields__}

    @cached_property
    def is_leaf(self) -> Bools:
        return np.asarray(self.children[:, 0] == LEAF)

    @property
    def leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @cached_property
    def actions(self) -> Ints:
        """The commonest one at each node."""
        return np.asarray(self.counts.argmax(axis=1))

    @cached_property
    def depth(self) -> int:
        level, depth = self.children[0], 0
        while len(level := level[level != LEAF]):
            level, depth = self.children[level].ravel(), depth + 1
        return depth

    @cached_property
    def cover(self) -> Floats:
        """How many training rows pass through each node."""
        return np.asarray(self.counts.sum(axis=1), float)

    @cached_property
    def shares(self) -> Floats:
        """`counts` as probabilities."""
        return self.counts / self.cover[:, None]

    def walk(self) -> Iterator[tuple[int, tuple[Turn, ...]]]:
        """Each node with the way to it, in the order of reading."""
        pending: list[tuple[int, tuple[Turn, ...]]] = [(0, ())]
        while pending:
            yield (visit := pending.pop())
            node, way = visit
            if not self.is_leaf[node]:
                below, above = self.children[node].tolist()
                pending += (above, (*way, Turn(node, True))), (below, (*way, Turn(node, False)))

    def is_whole(self, columns: int, actions: int) -> bool:
        """The kernels trust these indices."""
        nodes = len(self.column)
        shapes = [part.shape for part in (self.children, self.column, self.threshold, self.counts)]
        if not nodes or shapes != [(nodes, 2), (nodes,), (nodes,), (nodes, actions)]:
            return False
        splits = np.flatnonzero((self.children != LEAF).any(axis=1))
        return bool(
            np.array_equal(np.sort(self.children[splits], axis=None), np.arange(1, nodes))
            and (self.children[splits] > splits[:, None]).all()
            and ((self.column[splits] >= 0) & (self.column[splits] < columns)).all()
            and (self.cover > 0).all()
        )

    def arrivals(self, rows: Floats) -> Ints:
        """The leaf of each row."""
        leaves = np.empty(len(rows), np.int64)
        _descend_dense(
            self.children, self.column, self.threshold, np.ascontiguousarray(rows), leaves
        )
        return leaves

    def act(self, rows: Floats) -> Ints:
        return self.actions[self.arrivals(rows)]

    def probabilities(self, features: "csr_array[np.float32]") -> Floats:
        """(rows, actions)."""
        leaves, row = np.empty(features.shape[0], np.int64), np.zeros(features.shape[1], np.float32)
        rows = (features.indptr, features.indices, features.data)
        _descend(self.children, self.column, self.threshold, *rows, row, leaves)
        return self.shares[leaves]


@dataclass(frozen=True, eq=False)
class TreeNetwork(BlackBox):
    """A tree in a network's place. Its action scores 1, and the others 0."""

    tree: Tree = field(kw_only=True)

    def run(self, observations: Floats) -> list[Array]:
        return [np.eye(self.outputs)[self.tree.act(observations)]]

    def scores(self, observations: Floats, precise: bool = False) -> Signal:
        return Signal.of(self.run(observations)[0], precise)

    def fitted(self, inputs: int, outputs: int) -> Self:
        return self

    def without_inputs(self, fills: Mapping[int, float]) -> Self:
        """Each test of those inputs always goes the same way."""
        tree = self.tree
        threshold = tree.threshold.copy()
        for column, fill in fills.items():
            tests = (tree.column == column) & ~tree.is_leaf
            threshold[tests] = np.where(np.float32(fill) > threshold[tests], -np.inf, np.inf)
        return replace(self, tree=replace(tree, threshold=threshold))


def tree_network(tree: Tree, inputs: int) -> TreeNetwork:
    return TreeNetwork((), sizes=(inputs, tree.counts.shape[1]), tree=tree)


@inner
def _leaf(children: Ints, column: Ints, threshold: Floats, row: Floats) -> int:
    node = 0
    while children[node, 0] != LEAF:
        node = children[node, np.int64(row[column[node]] > threshold[node])]
    return node


@kernel
def _descend_dense(
    children: Ints, column: Ints, threshold: Floats, rows: Floats, leaves: Ints
) -> None:
    for k in range(len(leaves)):
        leaves[k] = _leaf(children, column, threshold, rows[k])


@kernel
def _descend(
    children: Ints,
    column: Ints,
    threshold: Floats,
    start: Ints,
    columns: Ints,
    values: Floats,
    row: Floats,
    leaves: Ints,
) -> None:
    """`row` is zeros, into which each sparse row is unpacked in turn."""
    for k in range(len(leaves)):
        for entry in range(start[k], start[k + 1]):
            row[columns[entry]] = values[entry]
        leaves[k] = _leaf(children, column, threshold, row)
        for entry in range(start[k], start[k + 1]):
            row[columns[entry]] = 0
