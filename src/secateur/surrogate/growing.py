"""Small trees for given costs: each row has one for every action, and each leaf has a price.

A *sketch* is a tree as an array of (COLUMN, CUT, SIZE), each node before its lower subtree and then
its upper one. A row goes to the lower if its bin is at most CUT. A leaf has no COLUMN, and its
action in the place of CUT.
"""

from typing import NamedTuple

import numpy as np

from secateur.arrays import Bools, Floats, Ints
from secateur.kernels import kernel, subroutine
from secateur.limits import deep_nesting
from secateur.policies.tree import LEAF, Tree

COLUMN, CUT, SIZE = range(3)
_JITTERS = 1021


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
        rows = np.arange(len(self.codes))
        return sketch[:, CUT][_arrivals(sketch, self.codes, rows)]

    @deep_nesting()
    def without(self, sketch: Ints, columns: Bools) -> Ints:
        """Each test of one of the `columns` gives way to the subtree that has more rows."""
        arrived = _arrivals(sketch, self.codes, np.arange(len(self.codes)))
        before = np.bincount(arrived + 1, minlength=len(sketch) + 1).cumsum()

        def kept(node: int) -> Ints:
            column, cut, _ = sketch[node]
            if column == LEAF:
                return sketch[node : node + 1]
            parts = node + 1, node + 1 + sketch[node + 1, SIZE]
            if columns[column]:
                return kept(max(parts, key=lambda k: before[k + sketch[k, SIZE]] - before[k]))
            return joined(column, cut, *map(kept, parts))

        return kept(0)

    def tree(self, sketch: Ints, actions: int, labels: Ints | None = None) -> Tree:
        """Each leaf counts its rows by their `labels`, or else all for its own action. That action
        always has the highest count."""
        columns, cuts, sizes = sketch.T.astype(np.int64)
        splits, leaves = np.flatnonzero(columns != LEAF), np.flatnonzero(columns == LEAF)
        children, threshold = np.full((len(sketch), 2), LEAF), np.zeros(len(sketch))
        children[splits] = np.column_stack([splits + 1, splits + 1 + sizes[splits + 1]])
        threshold[splits] = [self.edges[columns[k]][cuts[k]] for k in splits]
        arrived = _arrivals(sketch, self.codes, np.arange(len(self.codes)))
        counts = np.zeros((len(sketch) + 1, actions), np.int64)
        np.add.at(counts, (arrived + 1, cuts[arrived] if labels is None else labels), 1)
        outvoted = leaves[
            (counts[leaves + 1].argmax(axis=1) != cuts[leaves]) | ~counts[leaves + 1].any(axis=1)
        ]
        counts[outvoted + 1, cuts[outvoted]] = counts[outvoted + 1].max(axis=1, initial=0) + 1
        counts = counts.cumsum(axis=0)
        counts = counts[np.arange(len(sketch)) + sizes] - counts[:-1]
        return Tree(children, columns.clip(0), threshold, counts)


def leaves_of(sketch: Ints) -> int:
    return (len(sketch) + 1) // 2


class Grower:
    """Lowers the sum of the rows' costs and the leaves' prices. `costs` is (rows, actions)."""

    def __init__(self, bins: Bins, costs: Floats, random: np.random.Generator) -> None:
        self._codes, self._random = bins.codes, random
        costs = costs - costs.min(axis=1, keepdims=True)
        stakes = costs.max(axis=1)
        self._costs, self.rows = np.column_stack([costs, stakes]), np.flatnonzero(stakes)
        first_bin = np.cumsum([0, *(len(each) + 1 for each in bins.edges)])
        self._room = _Room(
            first_bin,
            np.zeros((first_bin[-1] + 2, max(costs.shape[1], 2) + 1)),
            np.zeros((len(bins.edges), 2), np.int64),
            np.ones(_JITTERS),
        )
        self._sides = np.zeros((len(costs), 3))

    def cost(self, sketch: Ints, rows: Ints | None = None) -> float:
        return float(self._each(sketch, self.rows if rows is None else rows).sum())

    def grown(self, price: float, rows: Ints | None = None, daring: float = 0) -> Ints:
        """Greedily, and then cut back. With `daring`, a worse test is sometimes tried."""
        rows = (self.rows if rows is None else rows).copy()
        self._room.jitter[:] = (
            np.exp(daring * self._random.standard_normal(_JITTERS)) if daring else 1
        )
        nodes = np.empty((2 * len(rows) + 1, 4), np.int32)
        stack, costs = np.empty((len(rows) + 2, 2), np.int64), np.empty(len(nodes))
        direct = bool(daring) and self._random.random() < 0.3
        count = _grow(
            self._codes, self._costs, rows, price, direct, self._room, stack, nodes, costs
        )
        return nodes[:count, :3].copy()

    @deep_nesting()
    def improved(self, sketch: Ints, price: float, daring: float = 0) -> Ints:
        """From the root down, give each node the best test for the subtrees that it has, or put
        one of those, a leaf or (with `daring`) a new subtree in its place."""
        return self._improved(sketch, self.rows, price, daring)

    def within(self, leaves: int, rounds: int, start: Ints | None = None) -> Ints:
        """A tree of at most so many leaves. In each round the price is what the last ones save."""
        price = self.cost(self.grown(np.inf)) / (20 * leaves)
        for _ in range(12 if start is None else 0):
            if leaves_of(start := self.grown(price)) >= leaves:
                break
            price /= 3
        assert start is not None
        for _ in range(rounds):
            price = self._trimmed(start, leaves)[1] or price / 2
            start = self.improved(start, price)
        return self.trimmed(start, leaves)

    def trimmed(self, sketch: Ints, leaves: int) -> Ints:
        return self._trimmed(sketch, leaves)[0]

    @deep_nesting()
    def _trimmed(self, sketch: Ints, leaves: int) -> tuple[Ints, float]:
        """The best way to cut back to so many leaves, and what some more would each have saved."""
        arrived, ends = (
            _arrivals(sketch, self._codes, self.rows),
            np.arange(len(sketch)) + sketch[:, SIZE],
        )
        sums = [
            np.bincount(arrived + 1, each, len(sketch) + 1)
            for each in self._costs[self.rows, :-1].T
        ]
        totals = (running := np.column_stack(sums).cumsum(axis=0))[ends] - running[:-1]
        least: dict[int, Floats] = {}  # A subtree's cost with at most 1, 2, ... leaves.
        for node in range(len(sketch) - 1, -1, -1):
            least[node] = own = np.full(leaves_of(sketch[node : ends[node]]), totals[node].min())
            if len(own) > 1:
                few, many = sorted((least[node + 1], least[ends[node + 1]]), key=len)
                for k, cost in enumerate(few):
                    np.minimum(
                        own[k + 1 :][: len(many)], cost + many, out=own[k + 1 :][: len(many)]
                    )
                np.minimum.accumulate(own, out=own)

        def best(node: int, most: int) -> Ints:
            if (most := int(least[node][:most].argmin()) + 1) == 1:
                return np.array([[LEAF, totals[node].argmin(), 1]], np.int32)
            lower, upper = least[node + 1], least[ends[node + 1]]
            shares = np.arange(max(1, most - len(upper)), min(len(lower), most - 1) + 1)
            share = int(shares[np.argmin(lower[shares - 1] + upper[most - shares - 1])])
            parts = best(node + 1, share), best(int(ends[node + 1]), most - share)
            return joined(sketch[node, COLUMN], sketch[node, CUT], *parts)

        costs, span = least[0], leaves // 10 + 1
        fewer = max(min(leaves, len(costs)) - span, 0)
        beyond = costs[fewer : fewer + 2 * span]
        saving = (
            (beyond[0] - beyond[-1]) / max(len(beyond) - 1, 1) * min(len(costs) / leaves, 1) ** 4
        )
        return best(0, leaves), 0.8 * float(saving)

    def _improved(self, sketch: Ints, rows: Ints, price: float, daring: float) -> Ints:
        totals = self._costs[rows].sum(axis=0)[:-1]
        if len(sketch) == 1 and totals[sketch[0, CUT]] == totals.min():
            leaf = sketch
        else:
            leaf = np.array([[LEAF, totals.argmin(), 1]], np.int32)
        if totals.min() <= price:
            return leaf
        options = [(totals.min(), leaf)]
        if len(sketch) > 1:
            options += self._rearranged(sketch, rows)
        if daring or len(sketch) == 1:
            options.append((self.cost(fresh := self.grown(price, rows, daring), rows), fresh))
        _, best = min(options, key=lambda pair: pair[0] + price * leaves_of(pair[1]))
        if len(best) == 1:
            return best
        above = self._codes[rows, best[0, COLUMN]] > best[0, CUT]
        pairs = zip(subtrees(best), (rows[~above], rows[above]), strict=True)
        return joined(*best[0, :2], *(self._improved(*each, price, daring) for each in pairs))

    def _rearranged(self, sketch: Ints, rows: Ints) -> list[tuple[float, Ints]]:
        parts = subtrees(sketch)
        costs = np.array([self._each(part, rows) for part in parts])
        options = list(zip(costs.sum(axis=1).tolist(), parts, strict=True))
        self._sides[rows, :2], self._room.jitter[:] = costs.T, 1
        tests = [
            (sketch[0, COLUMN], sketch[0, CUT]),
            _best_test(self._codes, self._sides, rows, True, self._room, 0),
        ]
        for column, cut in tests:
            if column != LEAF:
                above = self._codes[rows, column] > cut
                for low in (0, 1):
                    cost = np.where(above, costs[1 - low], costs[low]).sum()
                    options.append((cost, joined(column, cut, parts[low], parts[1 - low])))
        return options

    def _each(self, sketch: Ints, rows: Ints) -> Floats:
        return np.asarray(self._costs[rows, sketch[_arrivals(sketch, self._codes, rows), CUT]])


def subtrees(sketch: Ints) -> tuple[Ints, Ints]:
    middle = 1 + sketch[1, SIZE]
    return sketch[1:middle], sketch[middle:]


def joined(column: int, cut: int, lower: Ints, upper: Ints) -> Ints:
    root = np.array([[column, cut, 1 + len(lower) + len(upper)]], np.int32)
    return np.concatenate([root, lower, upper])


def _arrivals(sketch: Ints, codes: Ints, rows: Ints) -> Ints:
    leaves = np.empty(len(rows), np.int64)
    _descend(sketch, codes, rows, leaves)
    return leaves


class _Room(NamedTuple):
    """`sums` has a row for each bin, from a column's `first_bin`, and two to spare. It is all 0
    between uses. `spans` has the lowest and highest bin in use, and `jitter` factors for gains."""

    first_bin: Ints
    sums: Floats
    spans: Ints
    jitter: Floats


@kernel
def _descend(sketch: Ints, codes: Ints, rows: Ints, leaves: Ints) -> None:
    for k in range(len(rows)):
        node, row = 0, codes[rows[k]]
        while sketch[node, COLUMN] != LEAF:
            above = row[sketch[node, COLUMN]] > sketch[node, CUT]
            node += 1 + sketch[node + 1, SIZE] * above
        leaves[k] = node


@subroutine
def _merit(sums: Floats, less: Floats, sign: float, actions: int, direct: bool) -> float:
    """Of the rows whose sums are `sums + sign * less`: minus the cost of their best action or, as
    that is often flat, how much of their variance a mean explains (for 0 and 1, Gini's index)."""
    least, squares = np.inf, 0.0
    for action in range(actions):
        cost = sums[action] + sign * less[action]
        least, squares = min(least, cost), squares + cost * cost
    stake = sums[actions] + sign * less[actions]
    return -least if direct else squares / stake if stake > 0 else 0.0


@kernel
def _best_test(
    codes: Ints, costs: Floats, rows: Ints, direct: bool, room: _Room, turn: int
) -> tuple[int, int]:
    """A column and a cut that part the rows, or LEAF. A row's `costs` end with its stake."""
    first_bin, sums, spans, jitter = room
    width, total, below = costs.shape[1], sums[-1], sums[-2]
    spans[:, 0], spans[:, 1], total[:] = len(sums), 0, 0
    for row in rows:
        own = costs[row]
        for k in range(width):
            total[k] += own[k]
        for column in range(codes.shape[1]):
            code = int(codes[row, column])
            spans[column, 0], spans[column, 1] = (
                min(spans[column, 0], code),
                max(spans[column, 1], code),
            )
            cell = sums[np.uint64(first_bin[column] + code)]
            for k in range(width):
                cell[k] += own[k]
    best, test = -np.inf, (LEAF, 0)
    whole = _merit(total, total, 0.0, width - 1, direct)
    for column in range(codes.shape[1]):
        below[:], factor = 0, jitter[(turn * codes.shape[1] + column) % len(jitter)]
        for code in range(spans[column, 0], spans[column, 1] + 1):
            cell = sums[first_bin[column] + code]
            for k in range(width):
                below[k], cell[k] = below[k] + cell[k], 0
            gain = _merit(below, below, 0.0, width - 1, direct) - whole
            gain += _merit(total, below, -1.0, width - 1, direct)
            if code < spans[column, 1] and gain * factor > best:
                best, test = gain * factor, (column, code)
    return test


@kernel
def _grow(
    codes: Ints,
    costs: Floats,
    rows: Ints,
    price: float,
    direct: bool,
    room: _Room,
    stack: Ints,
    nodes: Ints,
    node_costs: Floats,
) -> int:
    """Write a sketch to `nodes`, whose last column is each node's best action; give its length."""
    count, height, total = 0, 1, room.sums[-1, : costs.shape[1] - 1]
    stack[0, 0], stack[0, 1] = 0, len(rows)
    while height:
        height -= 1
        start, end = stack[height, 0], stack[height, 1]
        total[:], action = 0, 0
        for row in rows[start:end]:
            for k in range(len(total)):
                total[k] += costs[row, k]
        for k in range(len(total)):
            action = k if total[k] < total[action] else action
        node_costs[count], column, cut = total[action], LEAF, 0
        if total[action] > price:
            column, cut = _best_test(codes, costs, rows[start:end], direct, room, count)
        nodes[count, COLUMN], nodes[count, CUT], nodes[count, 3] = column, cut, action
        count += 1
        if column != LEAF:
            middle = start
            for k in range(start, end):
                if codes[rows[k], column] <= cut:
                    rows[middle], rows[k] = rows[k], rows[middle]
                    middle += 1
            stack[height, 0], stack[height + 1, 0], stack[height + 1, 1] = middle, start, middle
            height += 2
    return _cut_back(nodes[:count], node_costs, price)


@subroutine
def _cut_back(nodes: Ints, costs: Floats, price: float) -> int:
    """Make a leaf of each subtree that is not worth its price, and close the gaps."""
    _measure(nodes)
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node, COLUMN] != LEAF:
            parted = costs[node + 1] + costs[node + 1 + nodes[node + 1, SIZE]] + price
            if parted < costs[node]:
                costs[node] = parted
                continue
        nodes[node, COLUMN], nodes[node, CUT] = LEAF, nodes[node, 3]
    kept = node = 0
    while node < len(nodes):
        step = nodes[node, SIZE] if nodes[node, COLUMN] == LEAF else 1
        nodes[kept, COLUMN], nodes[kept, CUT] = nodes[node, COLUMN], nodes[node, CUT]
        kept, node = kept + 1, node + step
    _measure(nodes[:kept])
    return kept


@subroutine
def _measure(nodes: Ints) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        nodes[node, SIZE] = 1
        if nodes[node, COLUMN] != LEAF:
            lower = nodes[node + 1, SIZE]
            nodes[node, SIZE] += lower + nodes[node + 1 + lower, SIZE]
