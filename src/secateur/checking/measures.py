"""What can be measured by playing episodes. Each answer is an estimate, with a 95% interval."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from secateur.arrays import Bools, Floats
from secateur.checking.control import Acting
from secateur.checking.results import FORMAT_VERSION
from secateur.environments.outcomes import Outcome
from secateur.errors import InputError
from secateur.shown import Shown

CONFIDENCE = 0.95
_RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FORMS = (
    rf"(return)\s*(?:([<>]=?)\s*({_NUMBER}))?",
    r"(terminates)\s*(?:(<=)\s*(\d{1,18}))?",
    r"(ever)\b[\s:]*()(\S.*)",
)
_JACKKNIFED = 2000  # The work of the BCa interval grows with the square of the episodes.


class Measure(NamedTuple):
    """`kind` is return, terminates or ever. `operand` is a bound, or a condition."""

    text: str
    kind: str
    relation: str | None
    operand: str | None


def read_measure(text: str, max_steps: int) -> Measure:
    matches = (re.fullmatch(form, text.strip(), re.DOTALL) for form in _FORMS)
    if not (found := next(filter(None, matches), None)):
        raise InputError(
            f"unknown measure {text}. Give return for its mean or, for a probability, one such as "
            "'return>=200', 'terminates<=100' or 'ever x>0.5'."
        )
    measure = Measure(" ".join(text.split()), *found.groups())
    if measure.kind == "terminates" and int(measure.operand or 0) > max_steps:
        raise InputError(
            f"episodes are cut at {max_steps:,} steps, so {text} needs a larger --max-steps"
        )
    return measure


@dataclass(frozen=True)
class Estimated:
    """The `interval` from `low` to `high` is Clopper-Pearson's, or a bootstrap, which is only
    `approximate`."""

    property: str
    estimate: float
    low: float
    high: float
    episodes: int
    interval: str
    approximate: bool

    def title(self) -> str:
        return self.property

    def numbers(self) -> tuple[float, float]:
        return self.estimate, self.estimate

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class EstimateResult(Shown):
    """Episodes are cut at `max_steps`, as a share `cut_short` of them were."""

    _view = "estimates:VIEW"

    results: tuple[Estimated, ...]
    episodes: int
    max_steps: int
    cut_short: float
    seed: int
    acting: str
    epsilon: float | None = None
    confidence: float = CONFIDENCE

    @classmethod
    def from_piece(cls, piece: Mapping[str, Any]) -> "EstimateResult":
        """From `asdict` of one."""
        return cls(**{**piece, "results": tuple(Estimated(**each) for each in piece["results"])})

    def to_dict(self) -> dict[str, Any]:
        results = [each.to_dict() for each in self.results]
        return {
            "format_version": FORMAT_VERSION,
            "estimated": True,
            **vars(self),
            "results": results,
        }


def estimate(
    measures: Sequence[Measure],
    outcomes: Sequence[Outcome],
    held: Mapping[Measure, Bools],
    max_steps: int,
    seed: int,
    acting: Acting,
) -> EstimateResult:
    """`held` says for each condition in which episodes it ever did."""
    scores, steps, finished = map(np.array, zip(*outcomes, strict=True))

    def one(measure: Measure) -> Estimated:
        if measure.kind == "ever":
            return _chance(measure, held[measure])
        if measure.kind == "terminates":
            return _chance(measure, finished & (steps <= float(measure.operand or np.inf)))
        if measure.relation and measure.operand:
            return _chance(measure, _RELATIONS[measure.relation](scores, float(measure.operand)))
        mean, ends = float(scores.mean()), mean_interval(scores, seed)
        return Estimated(measure.text, mean, *ends, len(scores), "bootstrap", True)

    setting = (max_steps, float(np.mean(~finished)), seed, acting.name, acting.epsilon)
    return EstimateResult(tuple(map(one, measures)), len(outcomes), *setting)


def mean_interval(values: Floats, seed: int) -> tuple[float, float]:
    from scipy.stats import bootstrap

    if np.ptp(values) <= 1e-12 * np.abs(values).max():
        return float(values.min()), float(values.max())
    method: Any = "BCa" if len(values) <= _JACKKNIFED else "percentile"
    batch = 10**7 // len(values) + 1
    found = bootstrap(
        (values,), np.mean, confidence_level=CONFIDENCE, method=method, batch=batch, rng=seed
    )
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def _chance(measure: Measure, happened: Bools) -> Estimated:
    from scipy.stats import binomtest

    test = binomtest(int(happened.sum()), len(happened))
    low, high = map(float, test.proportion_ci(CONFIDENCE, "exact"))
    chance = float(test.statistic)
    return Estimated(measure.text, chance, low, high, len(happened), "Clopper-Pearson", False)
