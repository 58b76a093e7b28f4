"""Small trees for given costs: each row has one for every action, and each leaf has a price."""

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.limits import deep_nesting
from secateur.policies.tree import LEAF
from secateur.surrogate.greedy import Room, best_test, grow
from secateur.surrogate.sketches import (
    COLUMN,
    CUT,
    SIZE,
    Bins,
    arrivals,
    children,
    joined,
    leaf,
    leaves_of,
    subtree_sums,
    subtrees,
)

_JITTERS = 1021


class Grower:
    """Lowers the sum of the rows' costs and the leaves' prices. `costs` is (rows, actions)."""

    def __init__(self, bins: Bins, costs: Floats, random: np.random.Generator) -> None:
        self._codes, self._random = bins.codes, random
        costs = costs - costs.min(axis=1, keepdims=True)
        stakes = costs.max(axis=1)
        self._costs, self.rows = np.column_stack([costs, stakes]), np.flatnonzero(stakes)
        first_bin = np.cumsum([0, *(len(each) + 1 for each in bins.edges)])
        self._room = Room(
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
        noise = self._random.standard_normal(_JITTERS) if daring else 0
        self._room.jitter[:] = np.exp(daring * noise)
        nodes = np.empty((2 * len(rows) + 1, 4), np.int32)
        stack, costs = np.empty((len(rows) + 2, 2), np.int64), np.empty(len(nodes))
        direct = bool(daring) and self._random.random() < 0.3
        count = grow(self._codes, self._costs, rows, price, direct, self._room, stack, nodes, costs)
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
            within, saving = self._trimmed(start, leaves)
            price = saving or price / 2
            start = self.improved(start, price)
            # Among noise, most leaves save less than that price, and can drag the rest down too.
            if len(start) == 1:
                start = within
        return self.trimmed(start, leaves)

    def trimmed(self, sketch: Ints, leaves: int) -> Ints:
        return self._trimmed(sketch, leaves)[0]

    @deep_nesting()
    def _trimmed(self, sketch: Ints, leaves: int) -> tuple[Ints, float]:
        """The best way to cut back to so many leaves, and what some more would each have saved."""
        arrived = arrivals(sketch, self._codes, self.rows)
        sums = [np.bincount(arrived, each, len(sketch)) for each in self._costs[self.rows, :-1].T]
        totals = subtree_sums(sketch, np.column_stack(sums))
        least = _least_costs(sketch, totals.min(axis=1))

        def best(node: int, most: int) -> Ints:
            if (most := int(least[node][:most].argmin()) + 1) == 1:
                return leaf(totals[node].argmin())
            below, above = children(sketch, node)
            lower, upper = least[below], least[above]
            shares = np.arange(max(1, most - len(upper)), min(len(lower), most - 1) + 1)
            share = int(shares[np.argmin(lower[shares - 1] + upper[most - shares - 1])])
            parts = best(below, share), best(above, most - share)
            return joined(sketch[node, COLUMN], sketch[node, CUT], *parts)

        return best(0, leaves), _saving(least[0], leaves)

    def _improved(self, sketch: Ints, rows: Ints, price: float, daring: float) -> Ints:
        totals = self._costs[rows].sum(axis=0)[:-1]
        settled = len(sketch) == 1 and totals[sketch[0, CUT]] == totals.min()
        single = sketch if settled else leaf(totals.argmin())
        if totals.min() <= price:
            return single
        options = [(totals.min(), single)]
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
            best_test(self._codes, self._sides, rows, True, self._room, 0),
        ]
        for column, cut in tests:
            if column != LEAF:
                above = self._codes[rows, column] > cut
                for low in (0, 1):
                    cost = np.where(above, costs[1 - low], costs[low]).sum()
                    options.append((cost, joined(column, cut, parts[low], parts[1 - low])))
        return options

    def _each(self, sketch: Ints, rows: Ints) -> Floats:
        return np.asarray(self._costs[rows, sketch[arrivals(sketch, self._codes, rows), CUT]])


def _least_costs(sketch: Ints, as_leaf: Floats) -> dict[int, Floats]:
    """For each node, the cost of its subtree when cut back to at most 1, 2, ... leaves."""
    least: dict[int, Floats] = {}
    for node in reversed(range(len(sketch))):
        least[node] = own = np.full(leaves_of(sketch[node:][: sketch[node, SIZE]]), as_leaf[node])
        if len(own) > 1:
            few, many = sorted((least[child] for child in children(sketch, node)), key=len)
            for k, cost in enumerate(few, 1):
                reach = own[k : k + len(many)]
                np.minimum(reach, cost + many, out=reach)
            np.minimum.accumulate(own, out=own)
    return least


def _saving(costs: Floats, leaves: int) -> float:
    """A little less than a leaf saves near the limit, and far less if the tree is short of it."""
    span = leaves // 10 + 1
    near = costs[max(min(leaves, len(costs)) - span, 0) :][: 2 * span]
    slope = (near[0] - near[-1]) / max(len(near) - 1, 1)
    return 0.8 * float(slope * min(len(costs) / leaves, 1) ** 4)
