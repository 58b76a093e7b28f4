"""A run of DQN or PPO."""

from collections.abc import Iterator
from typing import Any

from secateur.report.blocks import Block, Chart, Line, Lines, View, ends_of, level_of
from secateur.report.views.checks import describe, rows_of, summary
from secateur.training.selection import TrainResult


def _headline(result: TrainResult) -> str:
    found = f", and {summary(result.check)}" if result.check else ""
    return f"The policy was trained for {result.steps:,} steps{found}."


def _blocks(result: TrainResult) -> Iterator[Block]:
    yield f"Trained for {result.steps:,} steps to {result.objective}."
    if result.check:
        by = "; ".join(result.chosen_by)
        yield f"Kept step {result.kept_step:,}, the best of {len(result.history)} by: {by}."
        if result.ignored:
            yield (
                f"These name no direction, so they did not count: {'; '.join(result.ignored)}."
                "\nTo choose by one, write it with min or max, as in Pmax=? [ ... ]."
            )
        yield from describe(result.check)


def _rows(result: TrainResult) -> list[dict[str, Any]]:
    return [
        {"step": step, **row} for step, check in result.history.items() for row in rows_of(check)
    ]


def _charts(result: TrainResult) -> Iterator[Chart]:
    for k, answer in enumerate(result.check.results if result.check else ()):
        numbers = [check.results[k].numbers() for check in result.history.values()]
        series = ends_of("checked", numbers)
        lines = [Line(name, list(result.history), values) for name, values in series.items()]
        yield Lines(answer.title(), "steps", "value", lines, level_of("kept", answer.numbers()))


VIEW = View(_headline, _blocks, _rows, _charts)
