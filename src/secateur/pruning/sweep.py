"""Checks each cut of a plan, sharing what the cuts have in common."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.checking.control import Control, Scorer, StateCache
from secateur.checking.results import CheckResult
from secateur.checking.verification import Verifier, explore
from secateur.errors import InputError
from secateur.policies.black_box import BlackBox
from secateur.policies.network import Network, Signal, forward
from secateur.progress import progress
from secateur.pruning.plan import Job
from secateur.pruning.results import Check, Point, PruneResult

_CACHED_NUMBERS = 2**28  # 1 GiB.


def sweep(
    check: Callable[[Network], Check], original: Network, jobs: Sequence[Job]
) -> PruneResult[Check]:
    """The points come in the order of the jobs, except that features are ranked by effect."""
    before, points = check(original), []
    with progress("pruning", "points", len(jobs)) as bar:
        for cut, build in jobs:
            network = build()
            try:
                points.append(Point(**vars(cut), check=check(network)))
            except InputError as error:
                raise type(error)(f"after pruning ({cut.describe()}): {error}") from None
            bar.update()
    return ranked(before, points)


def ranked(before: Check, points: Sequence[Point[Check]]) -> PruneResult[Check]:
    features = [point for point in points if point.feature is not None]
    order = iter(sorted(features, key=lambda point: point.effects(before), reverse=True))
    return PruneResult(before, tuple(p if p.feature is None else next(order) for p in points))


def sharing(verifier: Verifier, original: Network) -> Callable[[Network], CheckResult]:
    """Checks that evaluate the layers below a cut only once."""
    below = lru_cache(1)(partial(_lower_layers, verifier.control, original))

    def check(network: Network) -> CheckResult:
        same = [a is b for a, b in zip(network.layers, original.layers, strict=True)]
        first = 0 if isinstance(network, BlackBox) or all(same) else same.index(False)
        scorer = partial(_upper_layers, network, first, below(first)) if first else None
        return verifier.check(network, scorer)

    return check


def _upper_layers(network: Network, first: int, below: Scorer, states: Ints) -> Signal:
    return network.scores_from(first, below(states))


def _lower_layers(control: Control, network: Network, count: int) -> Scorer:
    """The output of the first layers, computed once for each state while memory allows."""

    def compute(states: Ints) -> Signal:
        return forward(network.layers[:count], Signal.of(control.observe(states)))

    def rows(states: Ints) -> Floats:
        return np.column_stack(compute(states))

    cache, width = StateCache(control.space, rows), len(network.layers[count - 1].weights)

    def recall(states: Ints) -> Signal:
        if len(control.space) * width > _CACHED_NUMBERS:
            return compute(states)
        found = cache(states)
        return Signal(found[:, :-1], found[:, -1])

    return recall


def mean_inputs(control: Control, network: Network) -> Floats:
    """Over the states that the network reaches and is asked in, each counted once."""
    states = explore(control, network).states
    asked = states[control.enabled(states).any(axis=1)]
    return np.asarray(control.observe(asked if len(asked) else states).mean(axis=0, dtype=float))
