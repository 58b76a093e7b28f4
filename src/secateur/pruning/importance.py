"""Shapley values of features for each property, and a minimal set of features that keeps them.

A coalition is a set of features that are kept, as the bits of an integer. Its worth is the number
behind a property once all the other features are cut.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from secateur.arrays import Floats, Ints, distinct_rows
from secateur.checking.control import Control
from secateur.checking.keeping import keeps, requirements
from secateur.checking.results import CheckResult
from secateur.checking.verification import Verifier
from secateur.errors import InputError
from secateur.policies.network import Network, Signal
from secateur.progress import progress
from secateur.pruning.plan import Fills
from secateur.pruning.results import Credit, Importance

EXACT_FEATURES = 12


def importance(
    verifier: Verifier, network: Network, fills: Fills, tolerance: float, samples: int, seed: int
) -> Importance:
    """`fills` has the features that play. Beyond EXACT_FEATURES, each of the `samples` is a random
    order of them, with its reverse."""
    names, count = list(fills), len(fills)
    exact, seen = count <= EXACT_FEATURES, set()
    if not exact and samples < 2:
        raise InputError(
            f"the Shapley values of {count} features are sampled: give --samples 2 or more"
        )
    total = 2**count if exact else 2 * samples * (count - 1) + 2

    with progress("cutting sets of features", "checks", total) as bar:

        @cache
        def check(coalition: int) -> CheckResult:
            cut = [name for k, name in enumerate(names) if not coalition >> k & 1]
            inputs = {column: fill for name in cut for column, fill in fills[name].items()}
            pruned = network.without_inputs(inputs)
            seen.add(coalition)
            bar.update()
            try:
                return verifier.check(
                    pruned, partial(_scores, verifier.control, pruned, list(inputs))
                )
            except InputError as error:
                raise type(error)(f"after cutting {', '.join(cut)}: {error}") from None

        def worth(coalition: int) -> Floats:
            return np.array([answer.numbers() for answer in check(coalition).results], float)

        with np.errstate(invalid="ignore"):
            values, margins = (
                _exact(worth, count) if exact else _sampled(worth, count, samples, seed)
            )
        required = requirements(verifier.properties, check(2**count - 1), tolerance)
        minimal = _minimal(lambda each: keeps(required, check(each)), sorted(seen), count)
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
        minimal=None
        if minimal is None
        else tuple(x for k, x in enumerate(names) if minimal >> k & 1),
        minimal_check=None if minimal is None else check(minimal),
    )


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


def _sampled(
    worth: Callable[[int], Floats], count: int, samples: int, seed: int
) -> tuple[Floats, Floats]:
    """The means, and half the width of Student's 95% interval."""
    from scipy.special import stdtrit

    random, gains = np.random.default_rng(seed), np.zeros((samples, count, *worth(0).shape))
    for sample in gains:
        forwards = random.permutation(count).tolist()
        for order in (forwards, forwards[::-1]):
            coalition = 0
            for k in order:
                sample[k] += (worth(coalition | 1 << k) - worth(coalition)) / 2
                coalition |= 1 << k
    return gains.mean(axis=0), stdtrit(samples - 1, 0.975) * gains.std(
        axis=0, ddof=1
    ) / samples**0.5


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
