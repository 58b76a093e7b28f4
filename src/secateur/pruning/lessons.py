"""A coach's costs as batches for a network to learn from."""

from typing import NamedTuple

import numpy as np

from secateur.arrays import Bools, Floats
from secateur.checking.coaching import Coach
from secateur.policies.network import Network


class Batch(NamedTuple):
    """`harms` are 0 for an observation's best action and 1 for its worst. `weights` sum to 1."""

    observations: Floats
    allowed: Bools
    harms: Floats
    weights: Floats


class Lessons:
    def __init__(self, coach: Coach, random: np.random.Generator) -> None:
        ground, self.faithful = coach.ground, coach.faithful
        costs, self.random = coach.costs * ground.allowed, random
        stakes = costs.max(axis=1) + (not costs.any())
        rows = np.flatnonzero(stakes > 1e-9 * stakes.max())
        harms, stakes = costs[rows] / stakes[rows, None], stakes[rows] / stakes[rows].sum()
        numbers = (part.astype(np.float32) for part in (harms, stakes))
        self._whole = Batch(ground.observations[rows], ground.allowed[rows], *numbers)
        odds = stakes**0.75  # Small stakes are drawn more often than their due, and count less.
        self._ends, self._weights = odds.cumsum(), (stakes / odds).astype(np.float32)

    def batch_for(self, network: Network, size: int) -> Batch:
        """Where every action must stay, a sample would miss the few that are about to change."""
        whole = self._whole
        if not self.faithful or len(self._ends) <= size:
            return self.batch(size)
        scores = np.where(whole.allowed, network.scores(whole.observations).values, -np.inf)
        best, rival = (
            np.where(side, scores, -np.inf).max(axis=1)
            for side in (whole.harms == 0, whole.harms > 0)
        )
        order = np.argsort(best - rival, kind="stable")
        close, others = order[: size // 2], order[size // 2 :]
        rows = np.append(close, self.random.choice(others, size // 2, replace=False))
        weights = whole.weights[rows] * np.repeat(
            np.array([1, len(others) / len(close)], np.float32), size // 2
        )
        return Batch._make([*(part[rows] for part in whole[:3]), weights / weights.sum()])

    def batch(self, size: int) -> Batch:
        """All that is at stake or, if that is too much, a sample."""
        if len(self._ends) <= size:
            return self._whole
        draws = (np.arange(size) + self.random.random(size)) * (self._ends[-1] / size)
        rows, counts = np.unique(np.searchsorted(self._ends[:-1], draws), return_counts=True)
        weights = self._weights[rows] * counts.astype(np.float32)
        return Batch._make([*(part[rows] for part in self._whole[:3]), weights / weights.sum()])
