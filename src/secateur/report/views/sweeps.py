"""A pruning sweep."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import nan
from typing import TYPE_CHECKING, Any

from secateur.checking.measures import EstimateResult
from secateur.checking.results import Answer
from secateur.pruning.results import Credit, Importance, PruneResult, Spread, Step
from secateur.report.blocks import Bars, Block, Chart, Heat, Line, Lines, View, level_of, table
from secateur.report.spreadsheet import sweep_rows
from secateur.report.views.checks import describe, number, span, value_of
from secateur.report.views.estimates import describe_estimates, describe_sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def headline(result: PruneResult[Any]) -> str:
    original, estimated = result.original, isinstance(result.original, EstimateResult)
    titles = [each.title() for each in original.results]
    cuts = f"{len(result.points):,} cut{'s' * (len(result.points) > 1)}"
    worst = max(result.points, key=lambda point: point.effects(original)[0])
    ends = (each.results[0].numbers() for each in (original, worst))
    before, after = (span(*x) if x[0] == x[1] else f"[{span(*x)}]" for x in ends)
    others = f" {len(titles) - 1:,} more follow below." * (len(titles) > 1)
    subject = f"the estimate of {titles[0]}" if estimated else titles[0]
    change = f"stays at {before}"
    if worst.effects(original)[0]:
        change = f"moves most at {worst.describe()}: from {before} to {after}"
    return f"In {cuts}, {subject} {change}.{others}"


def _blocks(result: PruneResult[Any]) -> Iterator[Block]:
    if isinstance(result.original, EstimateResult):
        yield from describe_estimates(result.original)
        yield from describe_sweep(result)
        return
    yield from describe(result.original)
    yield from sweep_tables(result)
    yield from _importance(result.shapley) if result.shapley else ()


def charts(result: PruneResult[Any]) -> Iterator[Chart]:
    (curves, single), estimated = result.by_kind(), isinstance(result.original, EstimateResult)
    for k, answer in enumerate(result.original.results):
        title = answer.title() + " (estimated)" * estimated
        before = level_of("unpruned", answer.numbers())
        if curves:
            lines = [line for name, steps in curves.items() for line in _lines(name, steps, k)]
            yield Lines(title, "amount pruned", "value", lines, before, ("percent", "linear"))
            amounts = sorted({x for line in lines for x in line.x})
            cells = [dict(zip(line.x, line.y, strict=True)) for line in lines]
            values = [[row.get(x, nan) for x in amounts] for row in cells]
            yield Heat(f"{title}, by layer", amounts, [line.name for line in lines], values)
        if single:
            after, intervals = dict[str, float](), []
            for step in single:
                (least, most), point = step.spreads[k], step.points[0]
                after |= level_of(point.feature or point.series, (least.mean, most.mean))
                intervals += [(least.low, least.high)] * estimated
            bars = (list(after), list(after.values()), before, intervals)
            yield Bars(f"{title}, by what is cut", "value after the cut", *bars)
        if result.shapley:
            credits = {name: each[k] for name, each in result.shapley.credits.items()}
            yield _credit_bars(title, credits)


def _credit_bars(title: str, credits: Mapping[str, Credit]) -> Bars:
    values, intervals = dict[str, float](), []
    for name, (value, low, high, of_max) in credits.items():
        if value is not None:
            values |= (own := level_of(name, (value, value if of_max is None else of_max)))
            if low is not None and high is not None:
                intervals += [(low, high), (of_max or 0, of_max or 0)][: len(own)]
    names, lengths = list(values), list(values.values())
    return Bars(f"{title}, by feature", "Shapley value", names, lengths, {}, intervals)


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
        headers = [header, *titles, *["fallback states"] * bool(result.original.disabled)]
        yield table(headers, [row[: len(headers)] for row in rows], f"{series}{sampled}")
    summary = [
        [title, value_of(answers[k]), end, value_of(point.check.results[k]), point.describe()]
        for k, (title, points) in enumerate(zip(titles, result.extremes(), strict=True))
        for end, point in zip(("lowest", "highest"), points, strict=True)
    ]
    yield table(["property", "before", "point", "after", "first at"], summary)


def _importance(found: Importance) -> Iterator[Block]:
    answers = found.without_any.results
    rows = [[name, *map(_credit, credits)] for name, credits in found.credits.items()]
    how = "exact"
    if found.samples:
        how = f"from {found.samples} pairs of orders, with approximate 95% intervals"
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
