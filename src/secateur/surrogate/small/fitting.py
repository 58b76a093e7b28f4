"""Small trees that imitate an agent, or that play as well as they can by its advice.

Of the episodes, the last sixth are the test, which nothing here reads. The sixth before them
validate: settings are chosen on those, and the chosen tree is then refined on both.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.policies.tree import Tree
from secateur.progress import progress
from secateur.surrogate.fidelity import frozen_rows
from secateur.surrogate.growing import Grower
from secateur.surrogate.recording import LAST_ACTION, held_out
from secateur.surrogate.sketches import Bins, leaves_of
from secateur.surrogate.small.columns import ABSENT
from secateur.surrogate.small.datasets import Dataset, Subject

_EDGES = 63
_SOFTNESS = (0.0, 1.0)  # In units of the usual gap between the agent's two best scores.
_FEW = 0.01  # Of the rows.
_FIRST_TRIAL = 10_000_000  # Episodes that a tree drives, far from all others.
_ROUNDS, _FINALISTS = 6, 3


class Fitted(NamedTuple):
    """The tree, and smaller ones of about half the size each, the smallest first."""

    tree: Tree
    smaller: tuple[Tree, ...]


class Fitter:
    def __init__(self, data: Dataset, last_action: bool, seed: int) -> None:
        self._data, self._random, self._end = data, np.random.default_rng(seed), data.training_rows
        episodes = data.test_episodes.start
        self._split = int(data.first_row[held_out(episodes).start]) if episodes > 1 else self._end
        rows = data.features[: self._end]
        self._used = [
            k
            for k, column in enumerate(data.columns)
            if (last_action or column.about != (LAST_ACTION,)) and np.ptp(rows[:, k]) > 0
        ] or [0]
        self._edges = [_edges(rows[:, k]) for k in self._used]
        self._bins, self._live = self._binned(rows), ~frozen_rows(data)[: self._end]
        gaps = _gaps(data.scores[: self._end])
        second = np.sort(gaps, axis=1)[:, 1 % gaps.shape[1]]
        self._gap = float(np.median(second[second > 0])) if second.any() else 1.0

    def imitate(self, leaves: int) -> Fitted:
        """An action that the agent nearly took may count as partly right, which steadies a tree."""
        labels, best = self._data.action[: self._end], []
        checked = np.arange(self._split, self._end)[self._live[self._split :]]
        fitted = np.arange(self._end) < self._split
        for softness in _SOFTNESS:
            costs = self._disagreement(softness) * self._live[:, None]
            fitting = Grower(self._bins, costs * fitted[:, None], self._random)
            sketch = fitting.within(leaves, 2)
            for size in (leaves, *_halves(leaves)):
                sketch = fitting.trimmed(sketch, size)
                right = np.count_nonzero(self._bins.act(sketch)[checked] == labels[checked])
                best.append((right, -size, -softness, sketch, costs))
        _, fewer, _, sketch, costs = max(best, key=lambda each: each[:3])
        sketch, bins = self._confirmed(sketch, checked)
        grower = Grower(bins, costs, self._random)
        return self._fitted(grower, grower.within(-fewer, 2, sketch), bins, labels)

    def play(self, subject: Subject, leaves: int) -> Fitted:
        """Each round, the tree drives and the agent says what every action would have lost there.
        Those episodes also score the tree, and the best few are scored again."""
        episodes = max(len(self._data.outcomes) // 3, 2)
        codes, tried = [self._bins.codes], []
        costs = [_gaps(self._data.scores[: self._end]) * self._live[:, None]]
        with progress("learning to play", "rounds", _ROUNDS) as bar:
            for done in range(_ROUNDS):
                bins = Bins(np.concatenate(codes), self._edges)
                grower = Grower(bins, np.concatenate(costs), self._random)
                sketch = grower.within(leaves, 2)
                first = _FIRST_TRIAL + done * episodes
                driven = subject.record(range(first, first + episodes), self._tree(bins, sketch))
                tried.append(([each.score for each in driven.outcomes], sketch))
                codes.append(self._binned(driven.features).codes)
                costs.append(_gaps(driven.scores) * ~frozen_rows(driven)[:, None])
                bar.update()
        finalists = sorted(tried, key=lambda each: fmean(each[0]))[: -_FINALISTS - 1 : -1]
        again = range(_FIRST_TRIAL - 2 * episodes, _FIRST_TRIAL)
        for scores, each in finalists:
            scores += [outcome.score for outcome in subject.outcomes(again, self._tree(bins, each))]
        return self._fitted(grower, max(finalists, key=lambda each: fmean(each[0]))[1], bins, None)

    def _confirmed(self, sketch: Ints, checked: Ints) -> tuple[Ints, Bins]:
        """Among thousands of tests, some fit a few rows by chance, and would name an object that
        the agent ignores. So the tree and the bins lose each object whose tests gain few rows, and
        less than two standard errors on the `checked` ones."""
        abouts = [self._data.columns[k].about for k in self._used]
        labels, dropped = self._data.action[: self._end], np.zeros(len(abouts), bool)
        names = Counter(name for about in abouts for name in about)
        for name in sorted(names, key=names.__getitem__):
            columns = np.array([name in about for about in abouts])
            simpler = self._bins.without(sketch, columns)
            gains = (self._bins.act(sketch) == labels) * 1 - (self._bins.act(simpler) == labels)
            unproven = gains[checked].sum() <= 2 * np.sqrt(np.count_nonzero(gains[checked]))
            if unproven and gains[self._live].sum() < _FEW * self._live.sum():
                sketch, dropped = simpler, dropped | columns
        return sketch, Bins(self._bins.codes * ~dropped, self._edges)

    def _disagreement(self, softness: float) -> Floats:
        if not softness:
            return np.asarray(1 - np.eye(len(self._data.actions))[self._data.action[: self._end]])
        likes = np.exp(-_gaps(self._data.scores[: self._end]) / (softness * self._gap))
        return np.asarray(1 - likes / likes.sum(axis=1, keepdims=True))

    def _binned(self, rows: Floats) -> Bins:
        return Bins.of(rows[:, self._used], self._edges)

    def _fitted(self, grower: Grower, sketch: Ints, bins: Bins, labels: Ints | None) -> Fitted:
        trees = [self._tree(bins, sketch, labels)]
        for size in _halves(leaves_of(sketch)):
            sketch = grower.within(size, 1, grower.trimmed(sketch, size + size // 4))
            trees.append(self._tree(bins, sketch, labels))
        return Fitted(trees[0], tuple(trees[:0:-1]))

    def _tree(self, bins: Bins, sketch: Ints, labels: Ints | None = None) -> Tree:
        tree = bins.tree(sketch, len(self._data.actions), labels)
        return replace(tree, column=np.array(self._used)[tree.column] * ~tree.is_leaf)


def _halves(leaves: int) -> Sequence[int]:
    """The powers of two below it, the largest first."""
    return [1 << k for k in range((leaves - 1).bit_length())][::-1]


def _gaps(scores: Floats) -> Floats:
    """How far each action trails the best. One that is masked trails as far as the worst."""
    gaps = scores.max(axis=1, keepdims=True) - scores.astype(float)
    worst = np.max(gaps, axis=1, where=np.isfinite(gaps), initial=0, keepdims=True)
    return np.asarray(np.minimum(gaps, worst))


def _edges(values: Floats) -> Floats:
    """Few enough thresholds, each with as few digits as leave it where it is."""
    present = values[values > ABSENT]
    if many := len(distinct := np.unique(present)) > _EDGES:
        levels = np.linspace(0, 1, _EDGES + 1)[1:]
        distinct = np.unique(np.quantile(present, levels, method="lower"))
    edges = distinct[:-1]
    if (present != present.round()).any():
        ends = (distinct[:-1] / 2 + distinct[1:] / 2) if many else distinct[1:]
        edges = np.array(list(map(_shortest, edges, ends)))
    return np.unique([*[ABSENT] * (len(present) < len(values)), *edges]).astype(np.float32)


def _shortest(low: np.float32, high: np.float32) -> np.float32:
    """A number from `low` up to less than `high`."""
    middles = (np.float32(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 8))
    return next((each for each in middles if low <= each < high), low)
