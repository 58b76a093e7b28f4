"""The kernels that find the best test for some rows, and grow a sketch from such tests."""

from typing import NamedTuple

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.kernels import kernel, subroutine
from secateur.policies.tree import LEAF
from secateur.surrogate.sketches import (
    COLUMN,
    CUT,
    SIZE,
)


class Room(NamedTuple):
    """`sums` has a row for each bin, from a column's `first_bin`, and two to spare. It is all 0
    between uses. `spans` has the lowest and highest bin in use, and `jitter` factors for gains."""

    first_bin: Ints
    sums: Floats
    spans: Ints
    jitter: Floats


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
def best_test(
    codes: Ints, costs: Floats, rows: Ints, direct: bool, room: Room, turn: int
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
            spans[column, 0] = min(spans[column, 0], code)
            spans[column, 1] = max(spans[column, 1], code)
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
def grow(
    codes: Ints,
    costs: Floats,
    rows: Ints,
    price: float,
    direct: bool,
    room: Room,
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
            column, cut = best_test(codes, costs, rows[start:end], direct, room, count)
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
