"""Charts as plotly's JSON, and as tables for those who cannot hover."""

import math
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from itertools import chain, cycle, repeat
from typing import Any

from secateur.report.blocks import COLOURS, Bars, Chart, Heat, Lines, Table, table

_AXES: dict[str, dict[str, Any]] = {
    "linear": {},
    "log": {"type": "log", "dtick": 1},
    "percent": {"tickformat": ".0%"},
}
_DASHES = ("solid", "dash", "dashdot", "longdash")
_MARKERS = ("circle", "square", "diamond", "x", "star")
_LAYOUT = {
    "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
    "font": {"family": "system-ui, sans-serif"},
    "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02},
}


def specification(chart: Chart) -> dict[str, Any]:
    if isinstance(chart, Lines):
        traces, layout = [*_lines(chart), *_infinities(chart)], _plane(chart)
    elif isinstance(chart, Bars):
        traces, layout = [_bars(chart)], _listed(chart)
        layout |= {"xaxis": _axis(chart.across, "linear"), "shapes": list(_rules(chart.levels))}
    else:
        traces, layout = [_heat(chart)], _listed(chart)
        layout |= {"xaxis": _axis("amount pruned", "percent")}
    return {"data": traces, "layout": _LAYOUT | layout}


def as_table(chart: Chart) -> Table:
    if isinstance(chart, Heat):
        columns = zip(chart.amounts, *chart.values, strict=True)
        return table(["amount", *chart.names], ([f"{x:.6g}" for x in row] for row in columns))
    if isinstance(chart, Bars):
        pairs = [*zip(chart.names, chart.values, strict=True), *chart.levels.items()]
        spans = [f" ({low:.6g} to {high:.6g})" for low, high in chart.intervals]
        cells = zip(pairs, chain(spans, repeat("")), strict=False)
        return table(["", chart.across], ((name, f"{x:.6g}{span}") for (name, x), span in cells))
    points = (
        (line.name, f"{x:.6g}", f"{y:.6g}")
        for line in chart.lines
        for x, y in zip(line.x, line.y, strict=True)
    )
    return table(["", chart.across, chart.up], points)


def _lines(chart: Lines) -> Iterator[dict[str, Any]]:
    """Lines differ in their dashes and markers too, so that no reader needs the colours."""
    styles = zip(cycle(COLOURS), cycle(_DASHES), cycle(_MARKERS))
    for line, (colour, dash, marker) in zip(chart.lines, styles, strict=False):
        name = _texts([line.name])[0]
        if line.low and line.high:
            outline = {"x": [*line.x, *line.x[::-1]], "y": _finite([*line.high, *line.low[::-1]])}
            band = {"fill": "toself", "fillcolor": colour, "opacity": 0.15, "mode": "none"}
            yield outline | band | {"hoverinfo": "skip", "showlegend": False, "legendgroup": name}
        mode = "markers" if not line.joined else "lines+markers" if len(line.x) < 30 else "lines"
        yield {
            "x": line.x,
            "y": _finite(line.y),
            "name": name,
            "legendgroup": name,
            "mode": mode,
            "yhoverformat": ".6g",
            "line": {"color": colour, "dash": dash},
            "marker": {"color": colour, "symbol": marker},
        }
    across = [x for line in chart.lines for x in line.x]
    for (name, level), dash in zip(chart.levels.items(), cycle(("dot", "longdash"))):
        ends = {"x": [min(across, default=0), max(across, default=0)], "y": _finite([level] * 2)}
        look = {"mode": "lines", "hoverinfo": "skip", "line": {"color": "grey", "dash": dash}}
        yield ends | {"name": name} | look


def _bars(chart: Bars) -> dict[str, Any]:
    """An infinite value has no length, and only its label."""
    lengths = [value or 0 for value in _finite(chart.values)]
    inside = "none" if chart.intervals else "auto"
    bars: dict[str, Any] = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "y": _texts(chart.names),
        "text": [f"{value:.6g}" for value in chart.values],
        "textposition": [inside if length else "outside" for length in lengths],
        "hovertemplate": "%{y}: %{text}<extra></extra>",
        "marker": {"color": COLOURS[5] if chart.intervals else COLOURS[0]},
        "constraintext": "none",
        "cliponaxis": False,
        "showlegend": False,
    }
    if pairs := list(zip(lengths, chart.intervals, strict=False)):
        above, below = [high - x for x, (_, high) in pairs], [x - low for x, (low, _) in pairs]
        bars["error_x"] = {"array": above, "arrayminus": below}
    return bars


def _heat(chart: Heat) -> dict[str, Any]:
    """An infinite value has no colour, and is written out."""
    return {
        "type": "heatmap",
        "x": chart.amounts,
        "y": _texts(chart.names),
        "colorscale": "Cividis",
        "z": list(map(_finite, chart.values)),
        "hovertemplate": "%{y}, %{x:.0%}: %{z:.6g}<extra></extra>",
        "ygap": 2,
        "text": [[str(x) * math.isinf(x) for x in row] for row in chart.values],
        "texttemplate": "%{text}",
        "textfont": {"color": "black"},
    }


def _infinities(chart: Lines) -> Iterator[dict[str, Any]]:
    """They are marked at the edge of the finite values."""
    finite = [y for line in chart.lines for y in line.y if math.isfinite(y)] or [0]
    margin = 0.1 * (max(finite) - min(finite) or abs(finite[0]) or 1)
    top, bottom = max(finite) + margin, min(finite) - margin
    for value, edge, symbol in (math.inf, top, "triangle-up"), (-math.inf, bottom, "triangle-down"):
        for line, colour in zip(chart.lines, cycle(COLOURS)):
            if across := [x for x, y in zip(line.x, line.y, strict=True) if y == value]:
                marker = {"symbol": symbol, "color": colour, "size": 10}
                look = {"mode": "markers", "marker": marker}
                words = {"name": f"{_texts([line.name])[0]}: {value}", "hovertemplate": " "}
                yield {"x": across, "y": [edge] * len(across), **look, **words}


def _rules(levels: Mapping[str, float]) -> Iterator[dict[str, Any]]:
    for name, level in levels.items():
        if math.isfinite(level):
            place = {"x0": level, "x1": level, "y0": 0, "y1": 1, "yref": "paper"}
            look = {"line": {"color": "grey", "dash": "dot"}, "name": name, "showlegend": True}
            yield {"type": "line", **place, **look}


def _plane(chart: Lines) -> dict[str, Any]:
    across, up = _axis(chart.across, chart.axes[0]), _axis(chart.up, chart.axes[1])
    heights = [y for line in chart.lines for y in (*line.y, *(line.low or ()))]
    up |= _level_range([*heights, *chart.levels.values()])
    if chart.axes[0] == "log" and len(ticks := chart.lines[0].x) <= 12:
        across |= {"tickmode": "array", "tickvals": ticks}
    return {"height": 380, "hovermode": "x unified", "xaxis": across, "yaxis": up}


def _listed(chart: Bars | Heat) -> dict[str, Any]:
    rows = {"type": "category", "autorange": "reversed", "automargin": True}
    return {"height": 100 + 28 * len(chart.names), "yaxis": rows}


def _axis(title: str, kind: str) -> dict[str, Any]:
    return {"title": {"text": title}, "automargin": True, "zeroline": False, **_AXES[kind]}


def _level_range(values: list[float]) -> dict[str, Any]:
    """Values that differ only by the solver's error are not magnified into a curve."""
    low, high = min(values, default=0), max(values, default=0)
    if low < high < math.inf and math.isclose(low, high, rel_tol=1e-6):
        return {"range": [low - abs(low) / 10, high + abs(high) / 10]}
    return {}


def _texts(texts: Iterable[str]) -> list[str]:
    """plotly reads tags in any text."""
    return [escape(text, quote=False) for text in texts]


def _finite(values: Iterable[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in values]
