"""What a sweep found."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from secateur.checking.measures import Estimated, EstimateResult
from secateur.checking.results import FORMAT_VERSION, Answer, CheckResult, json_number
from secateur.pruning.plan import Cut
from secateur.shown import Shown

Check = TypeVar("Check", CheckResult, EstimateResult)


@dataclass(frozen=True)
class Point(Cut, Generic[Check]):
    """A cut, and the check of the network that it leaves."""

    check: Check = field(kw_only=True)

    @property
    def results(self) -> tuple[Answer, ...] | tuple[Estimated, ...]:
        return self.check.results

    def changes(self, original: Check) -> list[float]:
        """How far each property moved. Of a range, the end that moved further counts."""
        changes = []
        for before, after in zip(original.results, self.check.results, strict=True):
            ends = zip(before.numbers(), after.numbers(), strict=True)
            changes.append(max((0.0 if a == b else b - a for a, b in ends), key=abs))
        return changes

    def effects(self, original: Check) -> list[float]:
        return [abs(change) for change in self.changes(original)]

    def to_dict(self, original: Check) -> dict[str, Any]:
        data = {**vars(self), **self.check.to_dict()}
        moves = zip(data["results"], original.results, self.changes(original), strict=True)
        for entry, before, change in moves:
            old = before.estimate if isinstance(before, Estimated) else before.value
            entry |= {"before": json_number(old), "change": json_number(change)}
            if old is None:
                entry["before_min"], entry["before_max"] = map(json_number, before.numbers())
        left_out = ("check", "format_version", "disabled", "uncontrolled", "starts")
        return {key: part for key, part in data.items() if key not in left_out}


class Spread(NamedTuple):
    """One number over the samples of a cut."""

    mean: float
    low: float
    high: float


class Step(NamedTuple):
    """The samples of one cut. For each property, the spread of its least and its greatest number,
    which differ only where choices remain."""

    points: tuple[Point[Any], ...]
    spreads: tuple[tuple[Spread, Spread], ...]


class Credit(NamedTuple):
    """A Shapley value, or None if a number behind it is infinite. A sampled one has an interval.

    Where the property is a range, the value is for its minimum, and `of_max` for its maximum.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    of_max: float | None = None


@dataclass(frozen=True)
class Importance:
    """Each feature has a credit for each property. They sum to the original less `without_any`.

    The `minimal` features keep every property, and no longer do if one more is cut. They are None
    if the original breaks a threshold. `samples` is None where the values are exact.
    """

    credits: dict[str, tuple[Credit, ...]]
    samples: int | None
    without_any: CheckResult
    minimal: tuple[str, ...] | None
    minimal_check: CheckResult | None

    def to_dict(self) -> dict[str, Any]:
        titles = [answer.property for answer in self.without_any.results]
        return {
            "exact": self.samples is None,
            "samples": self.samples,
            "features": [
                {
                    "feature": name,
                    "results": [
                        {"property": title, **credit._asdict()}
                        for title, credit in zip(titles, credits, strict=True)
                    ],
                }
                for name, credits in self.credits.items()
            ],
            "without_any": self.without_any.to_dict(),
            "minimal": None if self.minimal is None else list(self.minimal),
            "minimal_check": self.minimal_check and self.minimal_check.to_dict(),
        }


@dataclass(frozen=True)
class PruneResult(Shown, Generic[Check]):
    """`fill` is what a cut feature was fed."""

    _view = "sweeps:VIEW"

    original: Check
    points: tuple[Point[Check], ...]
    fill: str = "zero"
    shapley: Importance | None = None

    def extremes(self) -> list[tuple[Point[Check], Point[Check]]]:
        """For each property, the first point at its lowest and the first at its highest."""
        return [self._extremes(k) for k in range(len(self.original.results))]

    def curves(self) -> dict[str, list[Step]]:
        """The steps of each method on each layer, by amount; features keep their ranking."""
        grouped: dict[str, dict[object, list[Point[Any]]]] = defaultdict(lambda: defaultdict(list))
        for point in self.points:
            grouped[point.series][point.amount, point.feature].append(point)
        return {
            series: sorted(map(_step, samples.values()), key=lambda s: s.points[0].amount or 0)
            for series, samples in grouped.items()
        }

    def by_kind(self) -> tuple[dict[str, list[Step]], list[Step]]:
        """The curves that have amounts, and the single cuts, such as those of features."""
        series = self.curves()
        curves = {name: row for name, row in series.items() if row[0].points[0].amount is not None}
        return curves, [step for name, row in series.items() if name not in curves for step in row]

    def to_dict(self) -> dict[str, Any]:
        original = self.original
        return {
            "format_version": FORMAT_VERSION,
            "original": original.to_dict(),
            "points": [point.to_dict(original) for point in self.points],
            "fill": self.fill,
            "shapley": self.shapley and self.shapley.to_dict(),
            "summary": [
                {
                    "property": answer.property,
                    "lowest": lowest.to_dict(original),
                    "highest": highest.to_dict(original),
                }
                for answer, (lowest, highest) in zip(original.results, self.extremes(), strict=True)
            ],
        }

    def _extremes(self, k: int) -> tuple[Point[Check], Point[Check]]:
        lowest = min(self.points, key=lambda point: point.results[k].numbers())
        return lowest, max(self.points, key=lambda point: point.results[k].numbers()[::-1])


def _step(points: list[Point[Any]]) -> Step:
    numbers = np.array([[answer.numbers() for answer in point.results] for point in points])
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    if isinstance(points[0].check, EstimateResult):  # The spread takes in the intervals.
        ends = np.array(
            [[(each.low, each.high) for each in point.check.results] for point in points]
        )
        low, high = ends[..., [0, 0]].min(axis=0), ends[..., [1, 1]].max(axis=0)
    with np.errstate(invalid="ignore"):
        spreads = np.stack([numbers.mean(axis=0).clip(low, high), low, high], axis=-1).tolist()
    return Step(tuple(points), tuple((Spread(*least), Spread(*most)) for least, most in spreads))
