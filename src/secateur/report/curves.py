"""A learning curve, as CSV and as a figure."""

import csv
from collections.abc import Sequence
from pathlib import Path

from secateur.files import atomic
from secateur.report.blocks import Line, Lines
from secateur.report.drawing import draw, save_figure
from secateur.training.rainbow.arcade import Finish
from secateur.training.rainbow.run import RECENT, recent_score


def curve_files(policy: Path) -> tuple[Path, Path]:
    return policy.with_suffix(".curve.csv"), policy.with_suffix(".curve.png")


def write_curve(curve: Sequence[Finish], game: str, policy: Path) -> None:
    """Beside the policy's file."""
    numbers, picture = curve_files(policy)
    with atomic(numbers) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Finish._fields, *curve])
    save_figure(draw([learning_curve(curve, game)]), picture)


def learning_curve(curve: Sequence[Finish], game: str) -> Lines:
    steps = [finish.step for finish in curve]
    means = [recent_score(curve[max(0, k - RECENT + 1) : k + 1]) or 0 for k in range(len(curve))]
    episodes = Line("episode", steps, [finish.score for finish in curve], joined=False)
    lines = [Line(f"mean of the last {RECENT}", steps, means), episodes]
    return Lines(game, "steps", "score in training", lines, {})
