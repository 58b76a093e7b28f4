"""What a check found. Terminal, JSON and figures all render these."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from secateur.shown import Shown

FORMAT_VERSION = 1


def json_number(value: float | bool | None) -> float | bool | str | None:
    """JSON has no infinity, so it is spelled out."""
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def plain(value: Any) -> Any:
    """Named tuples as dictionaries, at any depth."""
    if hasattr(value, "_asdict"):
        return {key: plain(part) for key, part in value._asdict().items()}
    return list(map(plain, value)) if isinstance(value, tuple) else value


class PathStep(NamedTuple):
    """A state, the label of the step from it, and the probability of the path up to the state."""

    state: dict[str, int | bool]
    action: str | None
    probability: float


@dataclass(frozen=True)
class Answer:
    """A property's `value`, or its `min` and `max` where choices or initial states leave a range.

    For a threshold, `quantity` is the number that was compared with it. `best` is the least and
    the greatest number that any policy could reach. `path` shows why a threshold is false.
    """

    property: str
    value: float | bool | None
    min: float | None = None
    max: float | None = None
    name: str | None = None
    quantity: float | None = None
    best: tuple[float, float] | None = None
    note: str | None = None
    path: tuple[PathStep, ...] | None = field(default=None, repr=False, compare=False)

    def title(self) -> str:
        return self.name or self.property

    def numbers(self) -> tuple[float, float]:
        """The least and the greatest number behind the answer. True counts as 1."""
        if self.min is not None and self.max is not None:
            return self.min, self.max
        number = float((self.value or 0) if self.quantity is None else self.quantity)
        return number, number

    def to_dict(self) -> dict[str, Any]:
        data = {key: part for key, part in vars(self).items() if part is not None or key == "value"}
        if self.best:
            data["best"] = {"min": json_number(self.best[0]), "max": json_number(self.best[1])}
        if self.path:
            data["path"] = [step._asdict() for step in self.path]
        return {key: json_number(part) for key, part in data.items()}


@dataclass(frozen=True)
class CheckResult(Shown):
    """`states` counts all that can be reached, whatever the properties.

    `fallback_states` are those where the rule for disabled actions acted in the network's place.
    `close_calls` are those where the best scores lay within rounding error of each other.
    `uncontrolled` lists the labels that the policy does not control; `[]` is the empty label.
    `acting` is "greedy", "stochastic" or "epsilon-greedy", or None with no policy. A Gymnasium
    environment has a `horizon`, unless it has no time limit, and a number of `starts`.
    """

    _view = "checks:VIEW"

    states: int
    choices: int
    transitions: int
    results: tuple[Answer, ...]
    fallback_states: int = 0
    close_calls: int = 0
    disabled: str | None = None
    uncontrolled: tuple[str, ...] = ()
    acting: str | None = None
    epsilon: float | None = None
    horizon: int | None = None
    starts: int | None = None

    @classmethod
    def from_piece(cls, piece: Mapping[str, Any]) -> "CheckResult":
        """From `asdict` of one with no paths and no best values."""
        answers = tuple(Answer(**each) for each in piece["results"])
        return cls(**{**piece, "results": answers, "uncontrolled": tuple(piece["uncontrolled"])})

    @property
    def holds(self) -> bool:
        """Whether no property was found false."""
        return all(answer.value is not False for answer in self.results)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            **vars(self),
            "results": [answer.to_dict() for answer in self.results],
            "uncontrolled": list(self.uncontrolled),
        }
