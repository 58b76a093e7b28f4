"""Shapley values of features for each property, and a minimal set of features that keeps them.

A coalition is a set of features that are kept, as the bits of an integer. Its worth is the number
behind a property once all the other features are cut.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cache, partial
from itertools import accumulate

import numpy as np

from secateur.arrays import Floats, Ints, distinct_rows
from secateur.checking.control import Control
from secateur.checking.keeping import keeps, requirements
from secateur.checking.results import CheckResult
from secateur.checking.task import Task
from secateur.errors import InputError
from secateur.policies.network import Network, Signal
from secateur.pruning.plan import Fills
from secateur.pruning.results import Credit, Importance
from secateur.workers import spreading
from secateur.workers.pieces import Piece

EXACT_FEATURES = 12


def importance(
    task: Task, network: Network, fills: Fills, tolerance: float, samples: int, seed: int
) -> Importance:
    """`fills` has the features that play. Beyond EXACT_FEATURES, each of the `samples` is a random
    order of them, with its reverse."""
    names, count = list(fills), len(fills)
    exact = count <= EXACT_FEATURES
    if not exact and samples < 2:
        raise InputError(
            f"the Shapley values of {count} features are sampled: give --samples 2 or more"
        )
    random = np.random.default_rng(seed)
    orders = [random.permutation(count).tolist() for _ in range(0 if exact else samples)]
    growing = (
        coalition
        for forwards in orders
        for order in (forwards, forwards[::-1])
        for coalition in accumulate((1 << k for k in order), initial=0)
    )
    needed = list(range(2**count) if exact else dict.fromkeys(growing))
    cut = partial(_check, fills)
    found = spreading.map(
        cut, (task, network), needed, ["set"], "cutting sets of features", "checks"
    )
    checked = dict(zip(needed, found, strict=True))

    @cache
    def check(coalition: int) -> CheckResult:
        return CheckResult.from_piece(checked.get(coalition) or cut((task, network), coalition))

    def worth(coalition: int) -> Floats:
        return np.array([answer.numbers() for answer in check(coalition).results], float)

    with np.errstate(invalid="ignore"):
        values, margins = _exact(worth, count) if exact else _sampled(worth, orders)
    required = requirements(task.properties, check(2**count - 1), tolerance)
    minimal = _minimal(lambda each: keeps(required, check(each)), sorted(needed), count)
    credits = [
        tuple(_credit(*each, exact) for each in zip(value, margin, strict=True))
        for value, margin in zip(values, margins, strict=True)
    ]
    ranked = sorted(
        zip(names, credits, strict=True), key=lambda p: [-abs(c.value or 0) for c in p[1]]
    )
    return Importance(
        credits=dict(ranked),
        samples=None if exact else samples,
        without_any=check(0),
        minimal=None if minimal is None else _members(names, minimal),
        minimal_check=None if minimal is None else check(minimal),
    )


def _members(names: Iterable[str], coalition: int) -> tuple[str, ...]:
    return tuple(name for k, name in enumerate(names) if coalition >> k & 1)


def _check(fills: Fills, shared: tuple[Task, Network], coalition: int) -> Piece:
    task, network = shared
    cut = _members(fills, ~coalition)
    inputs = {column: fill for name in cut for column, fill in fills[name].items()}
    pruned = network.without_inputs(inputs)
    scorer = partial(_scores, task.control, pruned, list(inputs))
    try:
        return asdict(task.verifier.check(pruned, scorer))
    except InputError as error:
        raise type(error)(f"after cutting {', '.join(cut)}: {error}") from None


def _scores(control: Control, network: Network, cut: list[int], states: Ints) -> Signal:
    """States that differ only in what is cut are scored once."""
    observations = control.observe(states)
    observations[:, cut] = 0
    first, kinds = distinct_rows(observations)
    return Signal._make(part[kinds] for part in network.scores(observations[first]))


def _exact(worth: Callable[[int], Floats], count: int) -> tuple[Floats, Floats]:
    coalitions = np.arange(2**count)
    worths = np.array([worth(each) for each in coalitions.tolist()])
    by_size = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    values = np.zeros((count, *worths.shape[1:]))
    for k in range(count):
        others = coalitions[coalitions >> k & 1 == 0]
        gains = worths[others | 1 << k] - worths[others]
        values[k] = np.tensordot(by_size[np.bitwise_count(others)], gains, 1)
    return values, np.zeros_like(values)


def _sampled(worth: Callable[[int], Floats], orders: Sequence[list[int]]) -> tuple[Floats, Floats]:
    """The means, and half the width of Student's 95% interval."""
    from scipy.special import stdtrit

    samples = len(orders)
    gains = np.zeros((samples, len(orders[0]), *worth(0).shape))
    for sample, forwards in zip(gains, orders, strict=True):
        for order in (forwards, forwards[::-1]):
            coalition = 0
            for k in order:
                sample[k] += (worth(coalition | 1 << k) - worth(coalition)) / 2
                coalition |= 1 << k
    errors = gains.std(axis=0, ddof=1) / samples**0.5
    return gains.mean(axis=0), stdtrit(samples - 1, 0.975) * errors


def _credit(ends: Floats, margins: Floats, exact: bool) -> Credit:
    """For the least and the greatest number behind a property."""
    if not np.isfinite(ends).all():
        return Credit(None)
    least, most = (ends + 0.0).tolist()
    interval = (None, None) if exact else (least - float(margins[0]), least + float(margins[0]))
    return Credit(least, interval[0], interval[1], None if most == least else most)


def _minimal(kept: Callable[[int], bool], checked: Sequence[int], count: int) -> int | None:
    """From the smallest coalition that is known to keep all, drop features while one can go."""
    if not kept(2**count - 1):
        return None
    coalition = min(filter(kept, checked), key=int.bit_count)
    while True:
        smaller = (coalition ^ 1 << k for k in range(count) if coalition >> k & 1)
        if (found := next(filter(kept, smaller), None)) is None:
            return coalition
        coalition = found
