"""Checks each cut of a plan, sharing what the cuts have in common."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from secateur.arrays import Floats, Ints
from secateur.checking.control import Control, Scorer, StateCache
from secateur.checking.measures import EstimateResult
from secateur.checking.results import CheckResult
from secateur.checking.task import Task
from secateur.checking.verification import Verifier
from secateur.errors import InputError
from secateur.policies.black_box import BlackBox
from secateur.policies.network import Network, Signal, forward
from secateur.pruning.plan import METHODS, Cut, Job, Plan
from secateur.pruning.results import Check, Point, PruneResult
from secateur.workers import pieces, spreading
from secateur.workers.pieces import Piece, digest

if TYPE_CHECKING:
    from secateur.checking.simulation import Simulation

_CACHED_NUMBERS = 2**28  # 1 GiB.


@dataclass(frozen=True, eq=False)
class Sweep:
    """What the points share."""

    judge: "Task | Simulation"
    plan: Plan

    @cached_property
    def jobs(self) -> list[Job]:
        return self.plan.jobs()

    @cached_property
    def check(self) -> Callable[[Network], Any]:
        if isinstance(self.judge, Task):
            return _sharing(self.judge.verifier, self.plan.policy.network)
        return self.judge.check

    def run(self) -> PruneResult[Any]:
        """The points come in the order of the jobs, except that features are ranked by effect."""
        original = self.plan.policy.network
        before = self.check(original)
        if store := pieces.current():
            store.require_same("sweep", self._facts(before))
        numbers = range(len(self.jobs))
        found = spreading.map(Sweep._piece, self, numbers, ["point"], "pruning", "points")
        checks = map(type(before).from_piece, found)
        pairs = zip(self.jobs, checks, strict=True)
        return ranked(before, [Point(**vars(job.cut), check=check) for job, check in pairs])

    def run_one(self) -> tuple[PruneResult[Any], Network]:
        """The only point, with its network. A user's function is asked once, so that is the one
        that was checked."""
        ((cut, build),) = self.jobs
        pruned, before = build(), self.check(self.plan.policy.network)
        with pieces.kept_in(None):  # The folder would refuse this network as another policy.
            return ranked(before, [self.point(cut, pruned)]), pruned

    def point(self, cut: Cut, network: Network) -> Point[Any]:
        try:
            return Point(**vars(cut), check=self.check(network))
        except InputError as error:
            raise type(error)(f"after pruning ({cut.describe()}): {error}") from None

    def _piece(self, number: int) -> Piece:
        cut, build = self.jobs[number]
        return asdict(self.point(cut, build()).check)

    def _facts(self, before: CheckResult | EstimateResult) -> Piece:
        """A function of the user's is known by what it cuts."""
        own = [digest(job.network()) for job in self.jobs if job.cut.method not in METHODS]
        return {
            "--policy": digest([self.plan.policy.network, self.plan.policy.binding]),
            **self.judge.facts(self.plan.policy.network),
            "the unpruned result": np.array([each.numbers() for each in before.results], float),
            "--method": digest([[job.cut for job in self.jobs], own]),
        }


def ranked(before: Check, points: Sequence[Point[Check]]) -> PruneResult[Check]:
    features = [point for point in points if point.feature is not None]
    order = iter(sorted(features, key=lambda point: point.effects(before), reverse=True))
    return PruneResult(before, tuple(p if p.feature is None else next(order) for p in points))


def _sharing(verifier: Verifier, original: Network) -> Callable[[Network], CheckResult]:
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
