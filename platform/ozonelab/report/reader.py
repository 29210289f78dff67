"""A report's charts and tables in Python, read back from the page, so that they are the ones that it shows."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ozonelab.errors import SpecError, unknown
from ozonelab.report.figure import TEMPLATE
from ozonelab.report.formats import unpacked

if TYPE_CHECKING:
    import plotly.graph_objects as go

_PACKED = re.compile(r'<script type="text/plain" class="packed">([^<]*)</script>')
_COORDINATES = ("x", "y", "base", "r", "theta", "lowerfence", "q1", "median", "q3", "upperfence")


class Report:
    """Charts and tables go by their titles on the page, in any case."""

    def __init__(self, html: str) -> None:
        self.html = html
        self._blocks = {block["title"]: block for block in map(unpacked, _PACKED.findall(html))}
        if not self._blocks:
            raise SpecError(
                "this report holds no data for Python. Run the experiment again: it trains only what is new."
            )

    @property
    def charts(self) -> dict[str, list[str]]:
        """Each chart's title, with the views in its menu."""
        return {
            title: [view["choice"] for view in block["views"] if view["choice"]]
            for title, block in self._blocks.items()
            if "views" in block
        }

    @property
    def tables(self) -> list[str]:
        return [title for title, block in self._blocks.items() if "columns" in block]

    def figure(self, title: str, view: str | None = None) -> "go.Figure":
        """A chart as a Plotly figure, by default in its first view."""
        import plotly.graph_objects as go

        chart = self._view(title, view)
        return go.Figure(chart["data"], chart["layout"] | {"template": TEMPLATE})

    def table(self, title: str, view: str | None = None) -> pd.DataFrame:
        """A table with its numbers in full, or the numbers behind a chart, to five digits."""
        block = _named("table or chart", title, self._blocks)
        if "columns" in block:
            return pd.DataFrame(block["data"], columns=block["columns"])
        traces = self._view(title, view)["data"]
        if traces[0].get("type") == "heatmap":
            cells = traces[0]
            return pd.DataFrame(cells.get("customdata", cells["z"]), cells["y"], cells["x"], dtype=float)
        drawn = [trace for trace in traces if trace.get("meta") != "guide"]
        return pd.concat(map(_points, drawn), ignore_index=True)

    def _view(self, title: str, view: str | None) -> dict[str, Any]:
        charts = {name: self._blocks[name] for name in self.charts}
        views = {one["choice"]: one for one in _named("chart", title, charts)["views"]}
        return next(iter(views.values())) if view is None else _named("view", view, views)

    def __repr__(self) -> str:
        return f"Report(charts={list(self.charts)}, tables={self.tables})"


def _named(kind: str, name: str, found: Mapping[str, Any]) -> Any:
    for candidate in [name, *(known for known in found if known.casefold() == name.casefold())]:
        if candidate in found:
            return found[candidate]
    raise SpecError(unknown(kind, name, found))


def _points(trace: dict[str, Any]) -> pd.DataFrame:
    """A row per point, with the trace's name as `series`."""
    table = pd.DataFrame({name: trace[name] for name in _COORDINATES if name in trace})
    if "x0" in trace:
        steps = table.index * trace.get("dx", 1)
        is_time = isinstance(trace["x0"], str)
        table.insert(
            0, "x", pd.Timestamp(trace["x0"]) + pd.to_timedelta(steps, "ms") if is_time else trace["x0"] + steps
        )
    if bars := trace.get("error_x"):
        table["low"] = table["x"] - pd.Series(bars["arrayminus"], dtype=float)
        table["high"] = table["x"] + pd.Series(bars["array"], dtype=float)
    table.insert(0, "series", trace.get("name", ""))
    return table
