"""A pruning sweep."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import nan
from typing import TYPE_CHECKING, Any

from secateur.checking.measures import EstimateResult
from secateur.checking.results import Answer
from secateur.pruning.results import Credit, Importance, PruneResult, Spread, Step
from secateur.report.blocks import Bars, Block, Chart, Heat, Line, Lines, View, table
from secateur.report.spreadsheet import sweep_rows
from secateur.report.views.checks import describe, number, span, value_of
from secateur.report.views.estimates import describe_estimates, describe_sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def headline(result: PruneResult[Any]) -> str:
    original, estimated = result.original, isinstance(result.original, EstimateResult)
    titles, cuts = [each.title() for each in original.results], f"{len(result.points):,} cuts"
    worst = max(result.points, key=lambda point: point.effects(original)[0])
    before, after = (span(*each.results[0].numbers()) for each in (original, worst))
    others = f" {len(titles) - 1:,} more follow below." * (len(titles) > 1)
    subject = f"the estimate of {titles[0]}" if estimated else titles[0]
    if not worst.effects(original)[0]:
        return f"None of {cuts} changes {subject}, which is {before}.{others}"
    return (
        f"Of {cuts}, {subject} moves most at {worst.describe()}: from {before} to {after}.{others}"
    )


def _blocks(result: PruneResult[Any]) -> Iterator[Block]:
    if isinstance(result.original, EstimateResult):
        yield from describe_estimates(result.original)
        yield from describe_sweep(result)
        return
    yield from describe(result.original)
    yield from sweep_tables(result)
    yield from _importance(result.shapley) if result.shapley else ()


def charts(result: PruneResult[Any]) -> Iterator[Chart]:
    series = result.curves()
    curves = {
        name: steps for name, steps in series.items() if steps[0].points[0].amount is not None
    }
    single = [step for name, steps in series.items() if name not in curves for step in steps]
    for k, answer in enumerate(result.original.results):
        title, before = answer.title(), {"unpruned": answer.numbers()[0]}
        if curves:
            lines = [line for name, steps in curves.items() for line in _lines(name, steps, k)]
            yield Lines(title, "amount pruned", "value", lines, before, ("percent", "linear"))
            amounts = sorted({x for line in lines for x in line.x})
            cells = [dict(zip(line.x, line.y, strict=True)) for line in lines]
            values = [[row.get(x, nan) for x in amounts] for row in cells]
            yield Heat(f"{title}, by layer", amounts, [line.name for line in lines], values)
        if single:
            names = [step.points[0].feature or step.points[0].series for step in single]
            after = [step.spreads[k][0].mean for step in single]
            yield Bars(f"{title}, by what is cut", "value after the cut", names, after, before)
        if result.shapley:
            credits = {name: each[k].value for name, each in result.shapley.credits.items()}
            known = [nan if value is None else value for value in credits.values()]
            yield Bars(f"{title}, by feature", "Shapley value", list(credits), known, {})


def _lines(name: str, steps: Sequence[Step], k: int) -> Iterator[Line]:
    """Where choices remain, the least and the greatest value each have a line."""
    amounts = [step.points[0].amount or 0 for step in steps]
    least, most = zip(*(step.spreads[k] for step in steps), strict=True)
    for end, spreads in ({"": least} if least == most else {", min": least, ", max": most}).items():
        mean, low, high = zip(*spreads, strict=True)
        yield Line(name + end, amounts, mean, *((None, None) if low == high else (low, high)))


def _figure(result: PruneResult[Any]) -> "Figure":
    from secateur.report.figures import sweep_figure

    return sweep_figure(result)


def sweep_tables(result: PruneResult[Any]) -> Iterator[Block]:
    answers = result.original.results
    titles = [answer.title() for answer in answers]
    for series, steps in result.curves().items():
        rows = [["unpruned", *map(value_of, answers), f"{result.original.fallback_states:,}"]]
        # A run of amounts with the same values is one row.
        for (_, *cells), run in groupby(steps, lambda s: (s.points[0].feature, *_cells(s))):
            points = [point for step in run for point in step.points]
            first, last, counts = points[0], points[-1], [p.check.fallback_states for p in points]
            amounts = "cut" if first.amount is None else span(first.amount, last.amount or 0)
            rows.append([first.feature or amounts, *cells, span(min(counts), max(counts))])
        sampled = ": mean (lowest to highest)" if len(steps[0].points) > 1 else ""
        header = "feature" if steps[0].points[0].feature else "amount"
        yield table([header, *titles, "fallback states"], rows, f"{series}{sampled}")
    summary = [
        [title, value_of(answers[k]), end, value_of(point.check.results[k]), point.describe()]
        for k, (title, points) in enumerate(zip(titles, result.extremes(), strict=True))
        for end, point in zip(("lowest", "highest"), points, strict=True)
    ]
    yield table(["property", "before", "point", "after", "first at"], summary)


def _importance(found: Importance) -> Iterator[Block]:
    answers = found.without_any.results
    rows = [[name, *map(_credit, credits)] for name, credits in found.credits.items()]
    how = (
        f"from {found.samples} pairs of orders, with approximate 95% intervals"
        if found.samples
        else "exact"
    )
    yield table(
        ["feature", *(answer.title() for answer in answers)],
        [*rows, ["(with all cut)", *map(value_of, answers)]],
        f"Shapley values, {how}",
    )
    if found.minimal is None:
        yield "The policy breaks a threshold, so no set of features keeps the properties."
    elif found.minimal:
        kind = "minimal" if found.samples else "smallest"
        yield f"A {kind} set of features that keeps every property: {', '.join(found.minimal)}."
    else:
        yield "Every property is kept with all these features cut."


def _credit(credit: Credit) -> str:
    if credit.value is None:
        return "none: a value is infinite"
    text = f"{credit.value:+.4g}"
    if credit.low is not None:
        text += f" ({credit.low:.2g} to {credit.high:.2g})"
    return text if credit.of_max is None else f"min {text}, max {credit.of_max:+.4g}"


def _cells(step: Step) -> list[str]:
    if len(step.points) == 1:
        return [value_of(answer) for answer in step.points[0].check.results]
    by_property = zip(*(point.results for point in step.points), strict=True)
    return list(map(_samples, by_property, step.spreads))


def _samples(answers: Sequence[Answer], ends: Sequence[Spread]) -> str:
    least, most = map(_spread, ends)
    numbers = least if least == most else f"min {least}, max {most}"
    if not isinstance(answers[0].value, bool):
        return numbers
    count = f"true in {sum(answer.value is True for answer in answers)} of {len(answers)}"
    return count if answers[0].quantity is None else f"{count}: {numbers}"


def _spread(spread: Spread) -> str:
    band = "" if spread.low == spread.high else f" ({span(spread.low, spread.high)})"
    return number(spread.mean) + band


VIEW = View(headline, _blocks, sweep_rows, charts, figure=_figure)
