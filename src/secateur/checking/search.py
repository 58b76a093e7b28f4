"""The search for the smallest policy that keeps every property."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from secateur.checking.control import Control
from secateur.checking.ground import Ground
from secateur.checking.keeping import Requirement, requirements
from secateur.checking.payoffs import query_of
from secateur.checking.results import FORMAT_VERSION, Answer, CheckResult
from secateur.checking.task import Task
from secateur.checking.verification import Verifier, explore
from secateur.errors import InputError, LimitError, NotKeptError
from secateur.policies.binding import Feature
from secateur.policies.network import Network
from secateur.progress import Bar, progress
from secateur.shown import Shown
from secateur.workers import spreading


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


class _Descended(NamedTuple):
    found: list[Found]
    checks: int
    stopped: Exception | None


Descent = Callable[["Search", np.random.Generator], None]


class Search:
    """Checks candidates for the place of a network, and remembers the smallest that keeps every
    property. Candidates read the `features`, or else those of the network."""

    def __init__(
        self,
        task: Task,
        network: Network,
        tolerance: float,
        deadline: float,
        seed: int,
        features: tuple[Feature, ...] = (),
    ) -> None:
        self._task, self._network, self._features = task, network, features
        self.original = task.verifier.check(network)
        self.required = requirements(task.properties, self.original, tolerance)
        for each in self.required:
            if each.original.value is False:
                behind = each.original.quantity
                value = "" if behind is None else f" (its value is {behind:.6g})"
                raise NotKeptError(f"the policy itself breaks {each.property.text}{value}")
        self._deadline, self._seed = deadline, seed
        self._found: list[Found] = []
        self.stopped, self._checks, self._descents = "done", 0, 0

    @property
    def best(self) -> Found | None:
        return self._found[-1] if self._found else None

    @cached_property
    def pupil(self) -> Control:
        teacher = self._task.control
        if not self._features:
            return teacher
        return Control(teacher.space, replace(teacher.binding, features=self._features), True)

    @cached_property
    def ground(self) -> Ground:
        explore(self._task.control, self._network)  # A worker has not done that yet.
        return Ground(self._task.control, self._network, self.pupil)

    @cached_property
    def _rounds(self) -> list[tuple[list[Requirement], Verifier]]:
        """Storm is slow to ask, so the properties that need it wait until the others are kept."""
        quick = [each for each in self.required if query_of(each.property)]
        return [
            (group, Verifier(self.pupil, [each.property for each in group], self._task.engine))
            for group in [quick] * (0 < len(quick) < len(self.required)) + [self.required]
        ]

    @cached_property
    def _bars(self) -> list[Bar]:
        return []

    def run(self, unit: str, below: float, bring: Callable[[], None]) -> Found:
        """`bring` brings candidates to `judge`. Only a size `below` this is a result."""
        self._unit, self._below = unit, below
        try:
            with progress("searching", "checks") as bar:
                self._bars.append(bar)
                bring()
        except _OutOfTimeError:
            self.stopped = "budget"
        except (KeyboardInterrupt, LimitError) as error:
            if self.best is None:
                raise
            self.stopped = "limit" if isinstance(error, LimitError) else "interrupt"
        if self.best is None:
            tree = math.isinf(below)
            what = "tree over these variables" if tree else "network with fewer weights"
            advice = " Try a larger --budget." * (self.stopped == "budget")
            if not advice and any(not isinstance(x.original.value, bool) for x in self.required):
                advice = " Try a larger --tolerance."
            raise NotKeptError(f"found no {what} that keeps every property.{advice}")
        return self.best

    def while_it_helps(self, descent: Descent, patience: int) -> None:
        """Repeat, until so many descents in a row have gained less than a fiftieth.

        Workers make several at once. They count in order, so that the result is that of one worker.
        """
        idle, ahead = 0, list[_Descended]()
        while idle < patience and not (self.best and self.best.size <= 1):
            before = self.best.size if self.best else math.inf
            if not ahead and spreading.count() == 1:  # A cluster can shrink meanwhile.
                descent(self, self.random(self._descents))
            else:
                ahead = ahead or self._descend_ahead(descent)
                self._absorb(ahead.pop(0))
            self._descents += 1
            idle = 0 if self.best and self.best.size < 0.98 * before else idle + 1

    def account(self) -> dict[str, Any]:
        """The fields of a `Searched`."""
        return {
            "original": self.original,
            "stopped": self.stopped,
            "checks": self._checks,
            "history": tuple((size, check) for size, _, check in self._found),
        }

    def watch_clock(self) -> None:
        """The first candidate is checked whatever the time."""
        if self._checks and time.monotonic() > self._deadline:
            raise _OutOfTimeError

    def judge(self, network: Network, size: int) -> list[tuple[Requirement, Answer | None]]:
        """What the candidate breaks, with its answer if it has one."""
        self.watch_clock()
        self._count(1)
        for required, verifier in self._rounds:
            try:
                result = verifier.check(network)
            except InputError:  # It picks a disabled action, or leaves a property undefined.
                return [(each, None) for each in required]
            pairs = zip(required, result.results, strict=True)
            if broken := [(each, answer) for each, answer in pairs if not each.kept(answer)]:
                return list(broken)
        self._consider(Found(size, network, result))
        return []

    def _count(self, checks: int) -> None:
        self._checks += checks
        for bar in self._bars:
            bar.update(checks)

    def _consider(self, found: Found) -> None:
        if found.size < (self.best.size if self.best else self._below):
            # Only the smallest network is wanted, and the others would fill the memory.
            self._found = [*(each._replace(network=found.network) for each in self._found), found]
            for bar in self._bars:
                bar.set_postfix_str(f"{found.size:,} {self._unit}", refresh=False)

    def random(self, descent: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, descent])

    def _descend_ahead(self, descent: Descent) -> list[_Descended]:
        self.watch_clock()
        numbers = range(self._descents, self._descents + spreading.count())
        alone = partial(
            Search._descend_alone, descent=descent, left=self._deadline - time.monotonic()
        )
        results: dict[int, _Descended] = {}
        try:
            results.update(spreading.completed(alone, self, numbers))
            for each in results.values():
                if each.stopped:
                    raise each.stopped
        except BaseException:  # None will follow, so all that have ended count.
            for each in results.values():
                self._absorb(each)
            raise
        return [results[k] for k in sorted(results)]

    def _descend_alone(self, number: int, descent: Descent, left: float) -> _Descended:
        """On a worker's copy, whose clock is another."""
        self._found, self._checks, self._deadline = [], 0, time.monotonic() + left
        try:
            descent(self, self.random(number))
        except (_OutOfTimeError, LimitError) as error:
            return _Descended(self._found, self._checks, error)
        return _Descended(self._found, self._checks, None)

    def _absorb(self, descended: _Descended) -> None:
        self._count(descended.checks)
        for found in descended.found:
            self._consider(found)
