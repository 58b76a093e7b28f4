"""Charts in matplotlib, and figures as files."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from io import BytesIO
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from secateur.files import PathLike, atomic
from secateur.report.blocks import COLOURS, Bars, Chart, Heat, Lines, Picture
from secateur.shown import Shown, view_of

_MOST_PIXELS = 2e7


def plain_text() -> AbstractContextManager[None]:
    """A $ in the user's text is not mathematics."""
    return rc_context({"text.parse_math": False})


def save_figure(figure: Figure, path: PathLike) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=min(150, (_MOST_PIXELS / figure.get_size_inches().prod()) ** 0.5))


def plot(result: Shown) -> Figure:
    view = view_of(result)
    with plain_text():
        figure: Figure = view.figure(result) if view.figure else draw(list(view.charts(result)))
    # A notebook draws a figure by itself only once pyplot has been used.
    figure._repr_png_ = lambda: picture(figure, "").png  # type: ignore[attr-defined]
    return figure


def picture(figure: Figure, description: str) -> Picture:
    figure.savefig(file := BytesIO(), format="png", dpi=100)
    return Picture(description, file.getvalue())


def draw(charts: Sequence[Chart]) -> Figure:
    figure = Figure((6.4, min(3.6 * max(len(charts), 1), 200)), layout="constrained")
    for place, chart in enumerate(charts, 1):
        axes = figure.add_subplot(len(charts), 1, place)
        if isinstance(chart, Lines):
            _lines(axes, chart)
        elif isinstance(chart, Bars):
            _bars(axes, chart)
        else:
            _heat(axes, chart)
        axes.set_title(chart.title, fontsize="medium", wrap=True)
        axes.spines[["top", "right"]].set_visible(False)
    if not charts:
        figure.text(0.5, 0.5, "This result has nothing to chart.", ha="center")
    return figure


def _lines(axes: Axes, chart: Lines) -> None:
    for line, colour, marker in zip(chart.lines, cycle(COLOURS), cycle("os^Dv")):
        style: dict[str, Any] = {"marker": marker if len(line.x) < 30 else None}
        if not line.joined:
            style = {"marker": ".", "linewidth": 0, "alpha": 0.25}
        axes.plot(line.x, line.y, color=colour, label=line.name, **style)
        if line.low and line.high:
            axes.fill_between(line.x, line.low, line.high, color=colour, alpha=0.15, linewidth=0)
    for (name, level), dashes in zip(chart.levels.items(), cycle(("--", ":"))):
        axes.axhline(level, color="grey", linestyle=dashes, label=name)
    if chart.axes[0] == "log":
        axes.set_xscale("log")
    for axis, kind in zip((axes.xaxis, axes.yaxis), chart.axes, strict=True):
        axis.set_major_formatter(PercentFormatter(1) if kind == "percent" else ScalarFormatter())
    axes.set(xlabel=chart.across, ylabel=chart.up)
    axes.legend(fontsize="small", frameon=False)


def _bars(axes: Axes, chart: Bars) -> None:
    places = np.arange(len(chart.names))
    bars = axes.barh(places, np.nan_to_num(chart.values, posinf=0, neginf=0), color=COLOURS[0])
    axes.bar_label(bars, [f"{value:.3g}" for value in chart.values], padding=2, fontsize="small")
    if chart.intervals:
        axes.hlines(places + 0.25, *np.transpose(chart.intervals), color="black", linewidth=1)
    for level in chart.levels.values():
        axes.axvline(level, color="grey", linestyle=":")
    axes.set_yticks(places, chart.names)
    axes.invert_yaxis()
    axes.set_xlabel(chart.across)


def _heat(axes: Axes, chart: Heat) -> None:
    places = np.arange(len(chart.names))
    values = np.ma.masked_invalid(chart.values)
    axes.figure.colorbar(axes.pcolormesh(chart.amounts, places, values, cmap="cividis"))
    axes.set_yticks(places, chart.names)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
