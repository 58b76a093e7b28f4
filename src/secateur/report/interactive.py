"""Charts as plotly's JSON, and as tables for those who cannot hover."""

import math
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from itertools import cycle, zip_longest
from typing import Any

from secateur.report.blocks import COLOURS, Bars, Chart, Heat, Lines, Table, table

_AXES: dict[str, dict[str, Any]] = {
    "linear": {},
    "log": {"type": "log", "dtick": 1},
    "percent": {"tickformat": ".0%"},
}
_DASHES, _MARKERS = (
    ("solid", "dash", "dashdot", "longdash"),
    ("circle", "square", "diamond", "x", "star"),
)


def specification(chart: Chart) -> dict[str, Any]:
    layout: dict[str, Any]
    if isinstance(chart, Lines):
        traces, layout = (
            [*_lines(chart), *_infinities(chart)],
            {"height": 380, "hovermode": "x unified"},
        )
        layout |= {
            "xaxis": _axis(chart.across, chart.axes[0]),
            "yaxis": _axis(chart.up, chart.axes[1]),
        }
        if chart.axes[0] == "log" and len(ticks := chart.lines[0].x) <= 12:
            layout["xaxis"] |= {"tickmode": "array", "tickvals": ticks}
    elif isinstance(chart, Bars):
        traces, layout = [_bars(chart)], _listed(chart)
        layout |= {"xaxis": _axis(chart.across, "linear"), "shapes": list(_rules(chart.levels))}
    else:
        cells = {
            "type": "heatmap",
            "x": chart.amounts,
            "y": _texts(chart.names),
            "colorscale": "Cividis",
        }
        hover = "%{y}, %{x:.0%}: %{z:.6g}<extra></extra>"
        traces = [
            cells | {"z": list(map(_finite, chart.values)), "hovertemplate": hover, "ygap": 2}
        ]
        infinite = [[str(x) * math.isinf(x) for x in row] for row in chart.values]
        traces[0] |= {"text": infinite, "texttemplate": "%{text}", "textfont": {"color": "black"}}
        layout = _listed(chart) | {"xaxis": _axis("amount pruned", "percent")}
    plain = {
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif"},
    }
    legend = {"orientation": "h", "yanchor": "bottom", "y": 1.02}
    return {"data": traces, "layout": {**plain, "legend": legend, **layout}}


def as_table(chart: Chart) -> Table:
    if isinstance(chart, Heat):
        columns = zip(chart.amounts, *chart.values, strict=True)
        return table(["amount", *chart.names], ([f"{x:.6g}" for x in row] for row in columns))
    if isinstance(chart, Bars):
        pairs = [*zip(chart.names, chart.values, strict=True), *chart.levels.items()]
        spans = [f" ({low:.6g} to {high:.6g})" for low, high in chart.intervals]
        cells = zip_longest((f"{value:.6g}" for _, value in pairs), spans, fillvalue="")
        return table(
            ["", chart.across], zip((name for name, _ in pairs), map("".join, cells), strict=True)
        )
    points = (
        (line.name, f"{x:.6g}", f"{y:.6g}")
        for line in chart.lines
        for x, y in zip(line.x, line.y, strict=True)
    )
    return table(["", chart.across, chart.up], points)


def _lines(chart: Lines) -> Iterator[dict[str, Any]]:
    """Lines differ in their dashes and markers too, so that no reader needs the colours."""
    for line, colour, dash, marker in zip(
        chart.lines, cycle(COLOURS), cycle(_DASHES), cycle(_MARKERS)
    ):
        name = _texts([line.name])[0]
        if line.low and line.high:
            outline = {"x": [*line.x, *line.x[::-1]], "y": _finite([*line.high, *line.low[::-1]])}
            band = {"fill": "toself", "fillcolor": colour, "opacity": 0.15, "mode": "none"}
            yield outline | band | {"hoverinfo": "skip", "showlegend": False, "legendgroup": name}
        mode = "markers" if not line.joined else "lines+markers" if len(line.x) < 30 else "lines"
        look = {
            "line": {"color": colour, "dash": dash},
            "marker": {"color": colour, "symbol": marker},
        }
        yield {
            "x": line.x,
            "y": _finite(line.y),
            "name": name,
            "legendgroup": name,
            "mode": mode,
            "yhoverformat": ".6g",
            **look,
        }
    across = [x for line in chart.lines for x in line.x]
    for (name, level), dash in zip(chart.levels.items(), cycle(("dot", "longdash"))):
        ends = {"x": [min(across, default=0), max(across, default=0)], "y": _finite([level] * 2)}
        yield ends | {
            "name": name,
            "mode": "lines",
            "hoverinfo": "skip",
            "line": {"color": "grey", "dash": dash},
        }


def _bars(chart: Bars) -> dict[str, Any]:
    """An infinite value has no length, and only its label."""
    lengths = [value or 0 for value in _finite(chart.values)]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "y": _texts(chart.names),
        "text": [f"{value:.6g}" for value in chart.values],
        "textposition": [
            "auto" if length and not chart.intervals else "none" if length else "outside"
            for length in lengths
        ],
        "hovertemplate": "%{y}: %{text}<extra></extra>",
        "marker": {"color": COLOURS[5] if chart.intervals else COLOURS[0]},
        "constraintext": "none",
        "cliponaxis": False,
        "showlegend": False,
    }
    pairs = list(zip(lengths, chart.intervals, strict=False))
    errors = {
        "array": [high - x for x, (_, high) in pairs],
        "arrayminus": [x - low for x, (low, _) in pairs],
    }
    return bars | ({"error_x": errors} if pairs else {})


def _infinities(chart: Lines) -> Iterator[dict[str, Any]]:
    """They are marked at the edge of the finite values."""
    finite = [y for line in chart.lines for y in line.y if math.isfinite(y)] or [0]
    margin = 0.1 * (max(finite) - min(finite) or abs(finite[0]) or 1)
    for value, edge, symbol in (
        (math.inf, max(finite) + margin, "triangle-up"),
        (-math.inf, min(finite) - margin, "triangle-down"),
    ):
        for line, colour in zip(chart.lines, cycle(COLOURS)):
            if across := [x for x, y in zip(line.x, line.y, strict=True) if y == value]:
                look = {
                    "mode": "markers",
                    "marker": {"symbol": symbol, "color": colour, "size": 10},
                }
                words = {"name": f"{_texts([line.name])[0]}: {value}", "hovertemplate": " "}
                yield {"x": across, "y": [edge] * len(across), **look, **words}


def _rules(levels: Mapping[str, float]) -> Iterator[dict[str, Any]]:
    for name, level in levels.items():
        if math.isfinite(level):
            place = {"x0": level, "x1": level, "y0": 0, "y1": 1, "yref": "paper"}
            yield {
                "type": "line",
                **place,
                "line": {"color": "grey", "dash": "dot"},
                "name": name,
                "showlegend": True,
            }


def _listed(chart: Bars | Heat) -> dict[str, Any]:
    rows = {"type": "category", "autorange": "reversed", "automargin": True}
    return {"height": 100 + 28 * len(chart.names), "yaxis": rows}


def _axis(title: str, kind: str) -> dict[str, Any]:
    return {"title": {"text": title}, "automargin": True, "zeroline": False, **_AXES[kind]}


def _texts(texts: Iterable[str]) -> list[str]:
    """plotly reads tags in any text."""
    return [escape(text, quote=False) for text in texts]


def _finite(values: Iterable[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in values]
