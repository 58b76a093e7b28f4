"""The published studies, which write their own tables."""

from collections.abc import Iterator
from typing import Any

from secateur.report.blocks import Bars, Block, Chart, Markdown, Picture, View
from secateur.report.spreadsheet import sweep_rows
from secateur.report.views import sweeps


def _blocks(study: Any) -> Iterator[Block]:
    yield Markdown(study.to_markdown())
    yield f"The tables and figures are in {study.folder}"


def _games(study: Any) -> list[dict[str, Any]]:
    return [
        {"game": game.name, "condition": name, "leaves": result["leaves"], **result["fidelity"]}
        for game in study.games
        for name, result in zip(("plain", "sticky"), game.results, strict=True)
    ]


def _accuracies(study: Any) -> Iterator[Chart]:
    rows = _games(study)
    names = [f"{row['game']}, {row['condition']}" for row in rows]
    yield Bars("Accuracy", "on all test rows", names, [row["all"] for row in rows], {})
    leaked = [row["leaked"] for row in rows]
    yield Bars("Copies", "share of test rows also in training", names, leaked, {})


def _pictures(study: Any) -> Iterator[Picture]:
    for file in sorted(study.folder.glob("*.png")):
        yield Picture(file.stem, file.read_bytes())


PRUNING = View(
    headline=lambda study: (
        f"The published pruning study, on the bundled policies. {sweeps.headline(study.layers)}"
    ),
    blocks=_blocks,
    rows=lambda study: [
        row for each in (study.methods, study.layers, *study.features) for row in sweep_rows(each)
    ],
    charts=lambda study: [*sweeps.charts(study.methods), *sweeps.charts(study.layers)],
)
SURROGATE = View(
    headline=lambda study: (
        f"{study.games[0].name}, with sticky actions: {study.games[0].results[1]['summary']}"
    ),
    blocks=_blocks,
    rows=_games,
    charts=_accuracies,
    extras=_pictures,
)
