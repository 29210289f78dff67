"""Plotly figures as plain dicts."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.by_station.measurements import BOX
from ozonelab.report.words import decimals

Figure = dict[str, Any]
Figures = dict[str, Figure]

INK, FAINT = "#1f2933", "#c5ccd3"
# Light enough at both ends for dark numbers to stand out.
SEQUENTIAL = [[0, "#f7fbff"], [0.5, "#bcd9ee"], [1, "#66aadb"]]
DIVERGING = [[0, "#ee9a3f"], [0.5, "#f7f7f7"], [1, "#66aadb"]]
CORRELATION: dict[str, Any] = {"colorscale": DIVERGING, "zmin": -1, "zmax": 1, "texttemplate": "%{z:.2f}"}
GUIDE = {"color": "#7b8794", "width": 1, "dash": "dot"}
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
MOST_CHOICES = 60
MOST_NUMBERED = 16  # columns of a heat map that shows its numbers
_AXIS = {"automargin": True, "gridcolor": "#eceff2", "linecolor": FAINT, "showline": True, "zeroline": False}
_AXIS |= {"ticklabelstandoff": 4, "title": {"standoff": 10}}
TEMPLATE = {
    "layout": {
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 60, "r": 20, "t": 16, "b": 48},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"namelength": -1},
        "hovermode": "closest",
    }
}


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}} | settings


def names(title: str = "", **settings: Any) -> dict[str, Any]:
    """An axis of names, all shown, even if they look like numbers or dates."""
    return axis(title, type="category", dtick=1, showgrid=False) | settings


def rows(labels: Any, **settings: Any) -> dict[str, Any]:
    """A vertical axis of names, from the top down."""
    return names(categoryarray=list(labels), range=[len(labels) - 0.5, -0.5], **settings)


def height_for(count: int) -> int:
    return 130 + count * (26 if count <= 20 else 17)


def figure(traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, "height": 380} | layout}


def guide(**position: float) -> dict[str, Any]:
    """A line across the plot at x=... or y=..."""
    ((name, value),) = position.items()
    other = "y" if name == "x" else "x"
    ends = {f"{name}0": value, f"{name}1": value, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
    return {"type": "line", "line": GUIDE} | ends


def band(x: dict[str, Any], low: Any, high: Any, name: str, colour: str, opacity: float) -> list[dict[str, Any]]:
    """The area between two curves. `x` is the trace's x, or its x0 and dx."""
    red, green, blue = bytes.fromhex(colour[1:])
    edge = x | {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "legendgroup": name, "name": name}
    fill = {"fill": "tonexty", "fillcolor": f"rgba({red},{green},{blue},{opacity})"}
    return [edge | {"y": low, "showlegend": False}, edge | {"y": high} | fill]


def boxes(quantiles: Mapping[str, Any], colour: str) -> dict[str, Any]:
    """Horizontal boxes, each from its quantiles at BOX: quartiles, and whiskers at the 5th and 95th percentiles."""
    known = {name: ends for name, ends in quantiles.items() if not np.isnan(ends).any()}
    ends = np.reshape(list(known.values()), (-1, len(BOX)))
    parts = dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), ends.T, strict=True))
    return {
        "type": "box",
        "orientation": "h",
        "y": list(known),
        "line": {"color": colour, "width": 1.5},
    } | parts


def heatmap(table: pd.DataFrame, title: str, x: str = "", y: str = "", /, **trace: Any) -> Figure:
    """A table as colours, with its numbers written in if they fit."""
    values = table.to_numpy(dtype=float)
    sizes = np.abs(values[np.isfinite(values)])
    places = decimals(np.quantile(sizes, 0.75)) if (sizes % 1).any() else 0
    labels, columns = table.index.astype(str), table.columns.astype(str)
    height = max(height_for(len(labels)) + 30, 240)
    cells = {"type": "heatmap", "z": values, "x": columns, "y": labels, "colorscale": SEQUENTIAL, "xgap": 1, "ygap": 1}
    bar = {"title": {"text": title, "side": "right"}, "thickness": 12, "outlinewidth": 0}
    cells |= {"colorbar": bar | {"len": min(260, height - 50), "lenmode": "pixels", "y": 1, "yanchor": "top"}}
    cells |= {"hoverongaps": False, "hovertemplate": "%{y}<br>%{x}<br>%{z}<extra></extra>"}
    if len(columns) <= MOST_NUMBERED:
        cells["texttemplate"] = f"%{{z:.{places}f}}"
    cells |= {"textfont": {"size": 11, "color": INK}} | trace
    across = names(x, side="top" if len(labels) > 20 else "bottom", ticks="", showline=False)
    if len(columns) > 60:
        across["tickfont"] = {"size": 8}
    down = rows(labels, title=y, ticks="", showline=False)
    # On a narrow screen the chart scrolls, so that its names and numbers do not overprint.
    width = 130 + 7 * max(map(len, labels), default=0) + len(columns) * (42 if cells.get("texttemplate") else 14)
    return figure([cells], across, down, height=height) | {"minWidth": width}


def plain(value: Any, key: str = "") -> Any:
    """A figure as JSON's types. Plotly reads text as HTML, so all of it but our own templates is escaped."""
    if isinstance(value, str):
        return value if key.endswith("template") else html.escape(value, quote=False)
    if isinstance(value, dict):
        return {name: plain(item, name) for name, item in value.items()}
    if isinstance(value, np.ndarray | pd.Series | pd.Index | np.generic):
        if value.dtype.kind == "f" and value.ndim:
            return _rounded(np.asarray(value, dtype=float))
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return _rounded(np.array([value]))[0]
    return value


def _rounded(values: np.ndarray) -> list:
    """To five digits, unless they are whole numbers. JSON has None for those that are not finite."""
    with np.errstate(all="ignore"):
        places = 4 - np.floor(np.log10(np.abs(values)))
        scale = 10 ** np.abs(places).clip(max=300)
        rounded = np.where(places > 0, np.rint(values * scale) / scale, np.rint(values / scale) * scale)
        rounded = np.where(values % 1 == 0, values, rounded)
    return np.where(np.isfinite(values), rounded, np.array(None)).tolist()
