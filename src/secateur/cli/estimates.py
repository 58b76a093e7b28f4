"""Estimates from simulation as text for a terminal."""

from collections.abc import Iterator

from secateur.checking.measures import Estimated, EstimateResult
from secateur.cli.checks import ACTING, span
from secateur.cli.layout import table
from secateur.pruning.results import PruneResult, Spread


def describe_estimates(result: EstimateResult) -> Iterator[str]:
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


def describe_sweep(result: PruneResult[EstimateResult]) -> Iterator[str]:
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
        yield f"{series}: {how}\n" + table([header, *(each.title() for each in answers)], rows)


def _how(answer: Estimated) -> str:
    return answer.interval + ", approximate" * answer.approximate


def _cell(spread: Spread) -> str:
    return f"{spread.mean:.4g} ({spread.low:.4g} to {spread.high:.4g})"
