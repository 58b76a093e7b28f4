"""What it means to keep a property, and the search for the smallest policy that keeps them all.

A threshold is kept while it is true. A value is kept while it is within the tolerance of the
original's, on either side: an absolute one for a probability, and a relative one for a reward.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from secateur.checking.answers import parts
from secateur.checking.control import Control
from secateur.checking.payoffs import query_of
from secateur.checking.results import FORMAT_VERSION, Answer, CheckResult
from secateur.checking.verification import Verifier
from secateur.errors import InputError, LimitError, NotKeptError
from secateur.policies.network import Network
from secateur.prism.expressions import Constant, Expression, Operation, Type
from secateur.prism.formulas import Probability, Property, Reward
from secateur.progress import progress
from secateur.shown import Shown

_PRECISION = 2e-7  # Of the difference between two values that were each solved to 1e-7.


class Requirement(NamedTuple):
    """A property, and the `original` answer that another one is held to."""

    property: Property
    original: Answer
    tolerance: float

    def kept(self, answer: Answer) -> bool:
        if isinstance(answer.value, bool):
            return answer.value
        ends = zip(self.original.numbers(), answer.numbers(), strict=True)
        return all(old == new or abs(new - old) <= self._allowed(old) for old, new in ends)

    def room(self) -> tuple[float, float]:
        """How far the number behind the property may fall, and how far it may rise."""
        formula, number = self.property.formula, self.original.numbers()[0]
        if not (self.property.quantity and isinstance(formula, Operation)):
            return self._allowed(number), self._allowed(number)
        (bound,) = (float(each.value) for each in formula.arguments if isinstance(each, Constant))
        from_above = formula.arguments[0] is self.property.quantity
        return (math.inf, bound - number) if from_above else (number - bound, math.inf)

    def _allowed(self, number: float) -> float:
        if math.isinf(number):
            return 0
        if _is_reward(self.property.formula):
            return abs(number) * max(self.tolerance, _PRECISION)
        return max(self.tolerance, 0 if number == 1 else abs(number) * _PRECISION)


def requirements(
    properties: Sequence[Property], original: CheckResult, tolerance: float
) -> list[Requirement]:
    pairs = zip(properties, original.results, strict=True)
    return [Requirement(property, answer, tolerance) for property, answer in pairs]


def keeps(required: Sequence[Requirement], result: CheckResult) -> bool:
    return all(each.kept(answer) for each, answer in zip(required, result.results, strict=True))


class Found(NamedTuple):
    size: int
    network: Network
    check: CheckResult


@dataclass(frozen=True)
class Searched(Shown):
    """`history` has the size and the check of each candidate that was the smallest in its time.

    `stopped` says why the search ended: it was "done", or met the "budget", an "interrupt" or a
    "limit".
    """

    original: CheckResult
    stopped: str
    checks: int
    history: tuple[tuple[int, CheckResult], ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "original": self.original.to_dict(),
            "stopped": self.stopped,
            "checks": self.checks,
            "history": [
                {"size": size, "results": check.to_dict()["results"]}
                for size, check in self.history
            ],
        }


class _OutOfTimeError(Exception):
    pass


class Search:
    """Checks candidates, and remembers the smallest that keeps every property."""

    def __init__(
        self,
        properties: Sequence[Property],
        original: CheckResult,
        tolerance: float,
        engine: str,
        deadline: float,
    ) -> None:
        required = requirements(properties, original, tolerance)
        for each in required:
            if each.original.value is False:
                behind = each.original.quantity
                value = "" if behind is None else f" (its value is {behind:.6g})"
                raise NotKeptError(f"the policy itself breaks {each.property.text}{value}")
        self.original, self.required = original, required
        self._engine, self._deadline = engine, deadline
        self.best: Found | None = None
        self._history: list[tuple[int, CheckResult]] = []
        self.stopped, self._checks = "done", 0

    def run(self, control: Control, unit: str, below: float, explore: Callable[[], None]) -> Found:
        """Let `explore` bring candidates to `judge`. Only a size `below` this is a result."""
        # Storm is slow to ask, so the properties that need it wait until the others are kept.
        quick = [each for each in self.required if query_of(each.property)]
        groups = [quick] * (0 < len(quick) < len(self.required)) + [self.required]
        self._rounds = [
            (group, Verifier(control, [each.property for each in group], self._engine))
            for group in groups
        ]
        self._unit, self._below = unit, below
        try:
            with progress("searching", "checks") as self._bar:
                explore()
        except _OutOfTimeError:
            self.stopped = "budget"
        except (KeyboardInterrupt, LimitError) as error:
            if self.best is None:
                raise
            self.stopped = "limit" if isinstance(error, LimitError) else "interrupt"
        if self.best is None:
            what = (
                "tree over these variables" if math.isinf(below) else "network with fewer weights"
            )
            advice = " Try a larger --budget." * (self.stopped == "budget")
            if not advice and any(not isinstance(x.original.value, bool) for x in self.required):
                advice = " Try a larger --tolerance."
            raise NotKeptError(f"found no {what} that keeps every property.{advice}")
        return self.best

    def while_it_helps(self, attempt: Callable[[], None], patience: int) -> None:
        """Repeat, until so many attempts in a row have gained less than a fiftieth."""
        idle = 0
        while idle < patience and not (self.best and self.best.size <= 1):
            before = self.best.size if self.best else math.inf
            attempt()
            idle = 0 if self.best and self.best.size < 0.98 * before else idle + 1

    def account(self) -> dict[str, Any]:
        """The fields of a `Searched`."""
        history = tuple(self._history)
        return {
            "original": self.original,
            "stopped": self.stopped,
            "checks": self._checks,
            "history": history,
        }

    def watch_clock(self) -> None:
        """The first candidate is checked whatever the time."""
        if self._checks and time.monotonic() > self._deadline:
            raise _OutOfTimeError

    def judge(self, network: Network, size: int) -> list[tuple[Requirement, Answer | None]]:
        """What the candidate breaks, with its answer if it has one."""
        self.watch_clock()
        self._checks += 1
        self._bar.update()
        for required, verifier in self._rounds:
            try:
                result = verifier.check(network)
            except InputError:  # It picks a disabled action, or leaves a property undefined.
                return [(each, None) for each in required]
            pairs = zip(required, result.results, strict=True)
            if broken := [(each, answer) for each, answer in pairs if not each.kept(answer)]:
                return list(broken)
        if size < (self.best.size if self.best else self._below):
            self.best = Found(size, network, result)
            self._history.append((size, result))
            self._bar.set_postfix_str(f"{size:,} {self._unit}", refresh=False)
        return []


def _is_reward(formula: Expression) -> bool:
    if formula.local or formula.type is Type.BOOL or isinstance(formula, Probability):
        return False
    return isinstance(formula, Reward) or any(map(_is_reward, parts(formula)))
