"""Estimates from simulation."""

from collections.abc import Iterator

from secateur.checking.measures import Estimated, EstimateResult
from secateur.pruning.results import PruneResult, Spread
from secateur.report.blocks import Bars, Block, Chart, View, table
from secateur.report.views.checks import ACTING, span


def describe_estimates(result: EstimateResult) -> Iterator[Block]:
    rows = [
        [each.property, f"{each.estimate:.4g}", f"{each.low:.4g} to {each.high:.4g}", _how(each)]
        for each in result.results
    ]
    yield table(["measure", "estimate", f"{result.confidence:.0%} interval", "by"], rows)
    acting = ACTING[result.acting].format(result.epsilon).replace("Checked", "Played")
    yield (
        f"These are estimates from {result.episodes:,} episodes of at most {result.max_steps:,} "
        f"steps, and no proof. {result.cut_short:.0%} of the episodes were cut short.\n{acting}"
    )


def describe_sweep(result: PruneResult[EstimateResult]) -> Iterator[Block]:
    answers = result.original.results
    for series, steps in result.curves().items():
        rows = [["unpruned", *map(_estimate, answers)]]
        for step in steps:
            point, cells = step.points[0], [_cell(least) for least, _ in step.spreads]
            if point.amount is None or len(rows) == 1 or rows[-1][1:] != cells:
                rows.append([])
                first = point.amount or 0
            amounts = "cut" if point.amount is None else span(first, point.amount)
            rows[-1] = [point.feature or amounts, *cells]
        how = "estimate (interval)"
        if len(steps[0].points) > 1:
            how = "mean estimate (the span of the samples' intervals)"
        header = "feature" if steps[0].points[0].feature else "amount"
        yield table([header, *(each.title() for each in answers)], rows, f"{series}: {how}")


def _how(answer: Estimated) -> str:
    return answer.interval + ", approximate" * answer.approximate


def _cell(spread: Spread) -> str:
    return f"{spread.mean:.4g} ({spread.low:.4g} to {spread.high:.4g})"


def _estimate(answer: Estimated) -> str:
    return _cell(Spread(answer.estimate, answer.low, answer.high))


def _headline(result: EstimateResult) -> str:
    clauses = (f"{each.property} is about {_estimate(each)}" for each in result.results)
    return f"In {result.episodes:,} simulated episodes, {'; '.join(clauses)}."


def _charts(result: EstimateResult) -> Iterator[Chart]:
    for each in result.results:
        title, interval = f"{each.property} (estimated)", (each.low, each.high)
        yield Bars(title, "with its interval", ["estimate"], [each.estimate], {}, [interval])


VIEW = View(
    headline=_headline,
    blocks=describe_estimates,
    rows=lambda result: [each.to_dict() for each in result.results],
    charts=_charts,
)
