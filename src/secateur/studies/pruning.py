"""The study of Gross and Spieker, "Safety-Oriented Pruning and Interpretation of Reinforcement
Learning Policies" (2024), on the zoo's own policies."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from secateur.api.prune import prune
from secateur.checking.results import FORMAT_VERSION, CheckResult
from secateur.files import PathLike, make_folder, write_json, write_text
from secateur.pruning.results import PruneResult
from secateur.shown import Shown
from secateur.studies.markdown import images, table


class Published(NamedTuple):
    """A row of the paper's table: a probability before and after a feature is cut."""

    model: str
    property: str
    feature: str
    before: float
    after: float


FEATURE_TABLE = (
    Published("taxi", "two_jobs", "passenger_loc_x", 1, 1),
    Published("avoidance", "no_collision", "x", 0.68, 0.25),
    Published("freeway", "crossed", "px0", 0.99, 0.98),
    Published("crazy-climber", "fall", "px1", 0, 0),
    Published("stock-market", "no_bankruptcy", "sell_price", 1, 1),
)
FIRST_CHANGES = (0.38, 0.56, 0.69, 0.69, 0.43)
"""For each layer, the amount at which l1 pruning first moves two_jobs in the authors' data."""


@dataclass(frozen=True)
class PruningStudy(Shown):
    """Two sweeps of Taxi, and a cut feature for each row of FEATURE_TABLE."""

    _view = "studies:PRUNING"

    methods: PruneResult[CheckResult]
    layers: PruneResult[CheckResult]
    features: tuple[PruneResult[CheckResult], ...]
    folder: Path

    def to_dict(self) -> dict[str, Any]:
        cuts = zip(FEATURE_TABLE, self.features, strict=True)
        return {
            "format_version": FORMAT_VERSION,
            "methods": self.methods.to_dict(),
            "layers": self.layers.to_dict() | {"published_first_changes": FIRST_CHANGES},
            "features": [ours.to_dict() | {"published": row._asdict()} for row, ours in cuts],
        }

    def to_markdown(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _paragraphs(self) -> Iterator[str]:
        yield "## Taxi: l1 against random pruning of the input layer"
        yield "The amount at which each probability first changes; for random, in any sample."
        names = [answer.title() for answer in self.methods.original.results]
        yield table(["pruning", *names], _first_changes(self.methods))
        yield "## Taxi: l1 pruning of each layer"
        pairs = zip(_first_changes(self.layers), FIRST_CHANGES, strict=True)
        headers = ["pruning", "two_jobs", "pa_gas", "two_jobs, published"]
        yield table(headers, [[*row, f"{published:.0%}"] for row, published in pairs])
        yield "## Before and after one feature is cut"
        rows = []
        for row, ours in zip(FEATURE_TABLE, self.features, strict=True):
            numbers = (ours.original.results[0].value, ours.points[0].check.results[0].value)
            rows.append([*row[:3], *(f"{x:.4g}" for x in (*numbers, row.before, row.after))])
        ends = ["before", "after", "before, published", "after, published"]
        yield table(["model", "property", "feature", *ends], rows)


def reproduce_pruning(*, out: PathLike = "secateur-pruning", seed: int = 0) -> PruningStudy:
    folder, taxi = make_folder(out), "zoo:taxi"

    def files(name: str) -> dict[str, Any]:
        return {"csv": folder / f"{name}.csv", "plot": folder / f"{name}.png"}

    events = ["two_jobs", "empty", "pa_gas"]
    methods = prune(taxi, taxi, events, ["l1", "random"], seed=seed, **files("methods"))
    layers = prune(taxi, taxi, ["two_jobs", "pa_gas"], layer="each", **files("layers"))
    features = tuple(
        prune(f"zoo:{row.model}", f"zoo:{row.model}", row.property, "feature", cut=row.feature)
        for row in FEATURE_TABLE
    )
    study = PruningStudy(methods, layers, features, folder)
    write_json(folder / "study.json", study.to_dict())
    write_text(folder / "study.md", study.to_markdown() + images(["methods.png", "layers.png"]))
    return study


def _first_changes(result: PruneResult[CheckResult]) -> list[list[str]]:
    rows = []
    for series, steps in result.curves().items():
        points = [point for step in steps for point in step.points]
        moved = [
            [p.amount or 0 for p in points if p.effects(result.original)[k] > 1e-6]
            for k in range(len(result.original.results))
        ]
        rows.append([series, *(f"{min(each):.0%}" if each else "never" for each in moved)])
    return rows
