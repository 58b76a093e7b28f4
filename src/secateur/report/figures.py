"""A sweep as a figure: for each property, its curves and the bars of its features."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from secateur.checking.measures import Estimated
from secateur.checking.results import Answer
from secateur.files import PathLike
from secateur.pruning.results import PruneResult, Step
from secateur.report.blocks import COLOURS
from secateur.report.drawing import plain_text, save_figure

_DASHES = ("-", "--", "-.")


def write_plot(result: PruneResult[Any], path: PathLike) -> None:
    with plain_text():
        save_figure(sweep_figure(result), path)


def sweep_figure(result: PruneResult[Any]) -> Figure:
    (curves, bars), answers = result.by_kind(), result.original.results
    columns, height = bool(curves) + bool(bars), max(3.2, 0.22 * len(bars) + 1)
    figure = Figure((6.4 * columns, min(height * len(answers), 200)), layout="constrained")
    grid = figure.subplots(len(answers), columns, squeeze=False)
    for k, (answer, row) in enumerate(zip(answers, grid, strict=True)):
        if curves:
            _draw_curves(row[0], curves, k, answer)
        if bars:
            _draw_bars(row[-1], bars, k, answer)
        for axes in row:
            marked = " (estimated, with 95% intervals)" * isinstance(answer, Estimated)
            axes.set_title(answer.property + marked, fontsize="medium", wrap=True)
            axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_curves(
    axes: Axes, curves: Mapping[str, Sequence[Step]], k: int, before: Answer | Estimated
) -> None:
    styles = cycle((dashes, colour) for dashes in _DASHES for colour in COLOURS)
    for (name, steps), (dashes, colour) in zip(curves.items(), styles, strict=False):
        amounts = np.array([step.points[0].amount for step in steps])
        least, most = np.array([step.spreads[k] for step in steps]).transpose(1, 2, 0)
        marker = "o" if len(steps) < 12 else None
        # Where choices remain, the least and the greatest value each have a line.
        for mean, label in ((least[0], name), (most[0], None)):
            axes.plot(amounts, mean, linestyle=dashes, color=colour, marker=marker, label=label)
        axes.fill_between(amounts, least[1], most[2], color=colour, alpha=0.15, linewidth=0)
        for off_scale, edge, arrow in ((most[2] == np.inf, 1, "^"), (least[1] == -np.inf, 0, "v")):
            if off_scale.any():
                at, frame = amounts[off_scale], axes.get_xaxis_transform()
                axes.plot(at, np.full(len(at), edge), arrow, color=colour, transform=frame)
                axes.set_ylabel("value (triangles: infinite)")
    for end, label in zip(before.numbers(), ("unpruned", None), strict=True):
        axes.axhline(end, color="grey", linestyle=":", label=label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("amount pruned")
    axes.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _draw_bars(axes: Axes, steps: Sequence[Step], k: int, before: Answer | Estimated) -> None:
    places = np.arange(len(steps))
    least, most = np.array([step.spreads[k] for step in steps])[..., 0].T
    axes.barh(places, np.where(np.isfinite(least), least, 0), color=COLOURS[0])
    upper = axes.barh(places, np.where(np.isfinite(most), most, 0), color=COLOURS[0], alpha=0.3)
    axes.bar_label(upper, [f"{value:.3g}" for value in most], padding=2, fontsize="small")
    if isinstance(before, Estimated):
        _, low, high = np.array([step.spreads[k][0] for step in steps]).T
        axes.hlines(places + 0.25, low, high, color="black", linewidth=1)
    for end in before.numbers():
        axes.axvline(end, color="grey", linestyle=":")
    axes.set_yticks(places, [step.points[0].feature or step.points[0].series for step in steps])
    axes.invert_yaxis()
    axes.set_xlabel("value after the cut (dotted: unpruned)")
