"""A sweep as CSV: one row for each point and property."""

import csv
from typing import Any

from secateur.checking.measures import EstimateResult
from secateur.files import PathLike, atomic
from secateur.pruning.results import PruneResult

_CUT = ("method", "layer", "amount", "sample", "feature")
_ESTIMATE = ("property", "before", "estimate", "low", "high", "change", "episodes", "max_steps")
_ANSWER = (
    *("states", "fallback_states", "property", "name", "before", "value", "change"),
    *("before_min", "before_max", "min", "max", "quantity"),
)


def write_csv(result: PruneResult[Any], path: PathLike) -> None:
    with atomic(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        estimated = isinstance(result.original, EstimateResult)
        writer.writerow(keys := (*_CUT, *(_ESTIMATE if estimated else _ANSWER)))
        for point in (each.to_dict(result.original) for each in result.points):
            for answer in point["results"]:
                writer.writerow(_cell((point | answer).get(key)) for key in keys)


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value != "-inf" and value.lstrip().startswith(tuple("=+-@")):
        return "'" + value
    return value
