"""Estimates from simulation."""

from collections.abc import Iterator

from secateur.checking.measures import Estimated, EstimateResult
from secateur.pruning.results import PruneResult, Spread
from secateur.report.blocks import (
    Bars,
    Block,
    Chart,
    View,
    table,
)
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
        rows = [
            ["unpruned", *(_cell(Spread(each.estimate, each.low, each.high)) for each in answers)]
        ]
        for step in steps:
            point, cells = step.points[0], [_cell(least) for least, _ in step.spreads]
            if point.amount is None or len(rows) == 1 or rows[-1][1:] != cells:
                rows.append([])
                first = point.amount or 0
            rows[-1] = [
                point.feature or ("cut" if point.amount is None else span(first, point.amount)),
                *cells,
            ]
        how = (
            "mean estimate (the span of the samples' intervals)"
            if len(steps[0].points) > 1
            else "estimate (interval)"
        )
        header = "feature" if steps[0].points[0].feature else "amount"
        yield table([header, *(each.title() for each in answers)], rows, f"{series}: {how}")


def _how(answer: Estimated) -> str:
    return answer.interval + ", approximate" * answer.approximate


def _cell(spread: Spread) -> str:
    return f"{spread.mean:.4g} ({spread.low:.4g} to {spread.high:.4g})"


def _headline(result: EstimateResult) -> str:
    clauses = (
        f"{x.property} is about {_cell(Spread(x.estimate, x.low, x.high))}" for x in result.results
    )
    return f"In {result.episodes:,} simulated episodes, {'; '.join(clauses)}."


def _charts(result: EstimateResult) -> Iterator[Chart]:
    for each in result.results:
        title = f"{each.property} (estimated)"
        yield Bars(
            title, "with its interval", ["estimate"], [each.estimate], {}, [(each.low, each.high)]
        )


VIEW = View(
    _headline, describe_estimates, lambda result: [x.to_dict() for x in result.results], _charts
)
