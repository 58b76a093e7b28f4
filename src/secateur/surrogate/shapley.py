"""Exact TreeSHAP: Shapley values where a missing feature follows the training rows down the tree.

On the path to a leaf, each feature has a share z of the training rows that pass its tests, and o
is 1 if the explained row passes them all. The feature's part of that leaf is (o - z) times the
integral, over t from 0 to 1, of the product of z + (o - z) t for the other features. That is a
polynomial, so Gauss-Legendre quadrature is exact. Every factor is positive, so deep trees lose no
digits, as they do when the polynomial's coefficients are unwound.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy.special import roots_legendre

from secateur.arrays import Floats, Ints
from secateur.checking.results import plain
from secateur.kernels import summing_kernel
from secateur.policies.tree import LEAF, Tree


@dataclass(frozen=True, eq=False)
class Decision:
    """A step, with a Shapley value for each column. With `base`, the share of the tree's action
    among the training rows, these `values` sum to its `probability` here."""

    episode: int
    step: int
    agent_action: str
    tree_action: str
    probability: float
    base: float
    values: Floats = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {key: plain(part) for key, part in vars(self).items() if key != "values"}


def shapley_values(tree: Tree, row: Floats, action: int) -> Floats:
    """One for each column. They sum to the action's probability, less that at the root."""
    points, weights = _quadrature(tree.depth // 2 + 1)
    levels = tree.depth + 2
    products, sums = np.ones((levels, len(points))), np.zeros((levels, len(points)))
    path, earlier = np.zeros((levels, 2), np.int64), np.zeros((levels, 2))
    passing, values = np.ones((len(row), 2)), np.zeros(len(row))
    splits = (tree.children, tree.column, tree.threshold, tree.cover)
    worth = np.ascontiguousarray(tree.shares[:, action])
    _walk(*splits, worth, row, points, weights, products, sums, path, earlier, passing, values)
    return values


@cache
def _quadrature(count: int) -> tuple[Floats, Floats]:
    points, weights = roots_legendre(count)
    return (points + 1) / 2, weights / 2


@summing_kernel
def _walk(
    children: Ints,
    column: Ints,
    threshold: Floats,
    cover: Floats,
    worth: Floats,
    row: Floats,
    points: Floats,
    weights: Floats,
    products: Floats,
    sums: Floats,
    path: Ints,
    earlier: Floats,
    passing: Floats,
    values: Floats,
) -> None:
    """Depth first. `passing[column]` is its (z, o) on the path so far. For each level, `path` has
    the node and its next child, `earlier` the (z, o) that its edge replaced, `products` the
    polynomial of all features at each point, and `sums` that of the leaves below, by their worth.

    An edge credits all leaves below it to its feature, and takes back what an earlier test of
    that feature was credited with.
    """
    level = 0
    while True:
        node, side = path[level, 0], path[level, 1]
        if children[node, 0] != LEAF and side < 2:
            child, tested = children[node, side], column[node]
            z0, o0 = passing[tested, 0], passing[tested, 1]
            z, o = z0 * cover[child] / cover[node], o0 * ((row[tested] > threshold[node]) == side)
            path[level, 1] += 1
            level += 1
            path[level, 0], path[level, 1] = child, 0
            earlier[level, 0], earlier[level, 1] = z0, o0
            passing[tested, 0], passing[tested, 1] = z, o
            leaf_worth = worth[child] * (children[child, 0] == LEAF)
            for k in range(len(points)):
                factor = (z + (o - z) * points[k]) / (z0 + (o0 - z0) * points[k])
                products[level, k] = products[level - 1, k] * factor
                sums[level, k] = products[level, k] * leaf_worth
            continue
        if level == 0:
            return
        tested = column[path[level - 1, 0]]
        z, o, z0, o0 = passing[tested, 0], passing[tested, 1], earlier[level, 0], earlier[level, 1]
        credit = 0.0
        for k in range(len(points)):
            part = (o - z) / (z + (o - z) * points[k]) - (o0 - z0) / (z0 + (o0 - z0) * points[k])
            credit += weights[k] * part * sums[level, k]
            sums[level - 1, k] += sums[level, k]
        values[tested] += credit
        passing[tested, 0], passing[tested, 1] = z0, o0
        level -= 1
