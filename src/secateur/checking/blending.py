"""Rows that are mixtures of other rows.

A DTMC takes each of its enabled choices equally often, and a policy that samples takes each pick
with its own chance.
"""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from secateur.arrays import Array, Bools, Ints, joined_ranges
from secateur.checking.exploration import Shares
from secateur.checking.matrix import Matrix
from secateur.prism.arithmetic import simple_fraction


class Blend(NamedTuple):
    """State s has the new rows from `first_row[s]`, and new row r the parts from `first_part[r]`.

    A part is one of the old `rows`. It counts `weights / among`, over that sum for its new row.
    """

    first_row: Ints
    first_part: Ints
    rows: Ints
    weights: Array
    among: Ints

    def matrix(self, old: Matrix) -> Matrix:
        lengths = np.diff(old.row_start)[self.rows]
        entries = joined_ranges(old.row_start[self.rows], old.row_start[self.rows + 1])
        probabilities = old.probabilities[entries] * np.repeat(self._shares(old.exact), lengths)
        row_start = np.append(0, lengths.cumsum())[self.first_part]
        return Matrix(self.first_row, row_start, old.targets[entries], probabilities).sorted()

    def average(self, by_old_row: Array) -> Array:
        parts = by_old_row[self.rows] * self._shares(by_old_row.dtype == object)
        return np.add.reduceat(parts, self.first_part[:-1])

    def _shares(self, exact: bool) -> Array:
        weights, among = self.weights, self.among
        if exact:
            values, which = np.unique(weights, return_inverse=True)
            fractions = np.array([simple_fraction(each) for each in values.tolist()], object)
            weights, among = fractions[which], among.astype(object)
        shares = weights / among
        totals = np.add.reduceat(shares, self.first_part[:-1])
        return np.asarray(shares / np.repeat(totals, np.diff(self.first_part)))


def evenly(first_row: Ints, shares: Shares | None) -> Blend:
    """One new row for each state. `first_row` groups the old rows by pick."""
    counts = np.diff(first_row)
    owners, weights = shares or (np.arange(len(counts)), np.ones(len(counts)))
    first_part = first_row[np.searchsorted(owners, np.arange(owners[-1] + 2))]
    parts = (np.arange(first_row[-1]), np.repeat(weights, counts), np.repeat(counts, counts))
    return Blend(np.arange(len(first_part)), first_part, *parts)


def with_choices(first_row: Ints, shares: Shares, controlled: Bools) -> Blend:
    """A row that the policy does not control stays a choice, made before it samples. Its own move
    is a further choice for each way to take one row from every pick."""
    starts, first_new = [0], [0]
    rows: list[int] = []
    weights: list[float] = []
    groups = [range(*ends) for ends in pairwise(first_row.tolist())]
    for first, end in pairwise(np.searchsorted(shares.owners, range(shares.owners[-1] + 2))):
        own = [[row for row in group if controlled[row]] for group in groups[first:end]]
        moves = [(combination, shares.weights[first:end].tolist()) for combination in product(*own)]
        others = [((row,), [1.0]) for row in groups[first] if not controlled[row]]
        for combination, chances in others + moves:
            rows += combination
            weights += chances
            starts.append(len(rows))
        first_new.append(len(starts) - 1)
    return Blend._make(
        np.array(each) for each in (first_new, starts, rows, weights, [1] * len(rows))
    )
