"""What `shrink` and `distill` found."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from secateur.checking.results import CheckResult
from secateur.checking.search import Searched
from secateur.pruning.shrinking import ShrinkResult
from secateur.report import distilled
from secateur.report.blocks import Block, Chart, Code, Line, Lines, View, ends_of, level_of, table
from secateur.report.views.checks import describe, number, rows_of, value_of
from secateur.surrogate.distillation import DistillResult

_LEAVES_SHOWN = 40
_STOPPED = {
    "done": "The search found nothing smaller, after {:,} checks.",
    "budget": "The budget ran out after {:,} checks. A larger --budget may find a smaller one.",
    "interrupt": "The search was interrupted after {:,} checks, and this is the best so far.",
    "limit": "The search reached a limit after {:,} checks, and this is the best so far.",
}


def _weights(result: ShrinkResult) -> str:
    after, before = result.weights_after, result.weights_before
    return f"{after:,} of {before:,} weights keep every property ({100 * after / before:.3g}%)."


def _shrink(result: ShrinkResult) -> Iterator[Block]:
    before, after = ("-".join(map(str, x)) for x in (result.widths_before, result.widths_after))
    yield _weights(result)
    yield f"The layers are now {after} wide, from {before}."
    yield from _compared(result, result.shrunk, "shrunk")


def _leaves(result: DistillResult) -> str:
    noun = "leaves" if result.leaves > 1 else "leaf"
    return f"A tree of {result.leaves:,} {noun} keeps every property."


def _distill(result: DistillResult) -> Iterator[Block]:
    share = number(math.floor(1000 * result.agreement) / 10)
    yield _leaves(result)
    yield f"It takes the network's action on {share}% of the network's visits."
    if result.leaves > _LEAVES_SHOWN:
        yield "To keep the tree as text or as a picture, add --export tree.txt or tree.svg."
    else:
        yield Code(distilled.as_text(result))
    yield from _compared(result, result.tree, "tree")


def _compared(result: Searched, found: CheckResult, name: str) -> Iterator[Block]:
    pairs = zip(result.original.results, found.results, strict=True)
    rows = [[old.title(), value_of(old), value_of(new)] for old, new in pairs]
    yield table(["property", "original", name], rows)
    yield from describe(replace(found, results=()))
    yield _STOPPED[result.stopped].format(result.checks)


def _rows(unit: str, result: Searched) -> list[dict[str, Any]]:
    return [{unit: size, **row} for size, check in result.history for row in rows_of(check)]


def _charts(unit: str, result: Searched) -> Iterator[Chart]:
    sizes = [size for size, _ in result.history]
    for k, answer in enumerate(result.original.results):
        series = ends_of("verified", [check.results[k].numbers() for _, check in result.history])
        lines = [Line(name, sizes, values) for name, values in series.items()]
        axes = ("log" if min(sizes) else "linear", "linear")
        original = level_of("original", answer.numbers())
        yield Lines(answer.title(), unit, "value", lines, original, axes)


SHRUNK = View(_weights, _shrink, partial(_rows, "weights"), partial(_charts, "weights"))
DISTILLED = View(
    headline=_leaves,
    blocks=_distill,
    rows=partial(_rows, "leaves"),
    charts=partial(_charts, "leaves"),
    extras=lambda result: (
        [Code(distilled.as_text(result))] if result.leaves > _LEAVES_SHOWN else []
    ),
)
