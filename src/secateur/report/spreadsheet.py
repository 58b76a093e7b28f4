"""A sweep as CSV: one row for each point and property."""

import csv
from typing import Any

from secateur.checking.measures import EstimateResult
from secateur.files import PathLike, atomic
from secateur.pruning.results import PruneResult

_CUT = ("method", "layer", "amount", "sample", "feature")
_TEXT = ("method", "feature", "property", "name")
_ESTIMATE = ("property", "before", "estimate", "low", "high", "change", "episodes", "max_steps")
_ANSWER = (
    *("states", "fallback_states", "property", "name", "before", "value", "change"),
    *("before_min", "before_max", "min", "max", "quantity"),
)


def sweep_rows(result: PruneResult[Any]) -> list[dict[str, Any]]:
    keys = (*_CUT, *(_ESTIMATE if isinstance(result.original, EstimateResult) else _ANSWER))
    points = (each.to_dict(result.original) for each in result.points)
    merged = (point | answer for point in points for answer in point["results"])
    return [{key: _number(row.get(key), key) for key in keys} for row in merged]


def write_csv(result: PruneResult[Any], path: PathLike) -> None:
    rows = sweep_rows(result)
    with atomic(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *(map(_cell, row.values()) for row in rows)])


def _number(value: Any, key: str) -> Any:
    """JSON's words for infinity are numbers again."""
    return float(value) if value in ("inf", "-inf") and key not in _TEXT else value


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")):
        return "'" + value
    return value
