"""What every part of the report reads, with the words and colours that all of them share."""

import itertools
from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.comparison import Comparison
from ozonelab.evaluation.launch import BASELINE, CELL, Launch
from ozonelab.evaluation.leaderboard import ranking_column

# Okabe and Ito's colours for the leading models, then Paul Tol's muted ones: both suit colour-blind readers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"]
COLOURS += ["#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#117733", "#cc6677", "#ddcc77"]
GREYS = ["#444444", "#808080", "#a6a6a6", "#626262"]
SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "star", "hexagon", "cross"]
DASHES = ["dash", "dot", "dashdot", "longdash"]
TARGETS = {"o3": "ozone", "daily_max": "daily maximum ozone", "mda8": "MDA8 ozone"}


@dataclass
class View:
    launch: Launch
    comparison: Comparison

    @cached_property
    def board(self) -> pd.DataFrame:
        return self.comparison.leaderboard.set_index("label")

    @property
    def metric(self) -> str:
        return self.launch.metric.upper()

    @property
    def unit(self) -> str:
        return {"ug/m3": "µg/m³", None: ""}.get(self.launch.unit, str(self.launch.unit))

    @property
    def target(self) -> str:
        return TARGETS[self.launch.target]

    @property
    def validated(self) -> bool:
        return ranking_column(self.launch.results, self.launch.metric) != self.launch.metric

    def titled(self, quantity: str) -> str:
        """An axis title or a column header for a quantity in ozone's unit."""
        return f"{quantity} ({self.unit or 'unit not stated'})"

    def amount(self, value: float) -> str:
        return f"{number(value)} {self.unit}".strip() if np.isfinite(value) else "undefined"

    def span(self, steps: float) -> tuple[float, str]:
        """A number of steps in hours or, for daily data, in days."""
        name = "days" if self.launch.step >= pd.Timedelta(days=1) else "hours"
        return steps * (self.launch.step / pd.Timedelta(1, name)), name

    @cached_property
    def styles(self) -> dict[str, dict[str, str]]:
        """Each model's colour, symbol and dash. Baselines are grey and dashed."""
        is_baseline = self.board["feature_set"] == BASELINE
        styles = {}
        for chosen, colours, dashes in ((is_baseline, GREYS, DASHES), (~is_baseline, COLOURS, ["solid"])):
            looks = zip(*map(itertools.cycle, (colours, SYMBOLS, dashes)), strict=False)
            for model, (colour, symbol, dash) in zip(self.board["model"][chosen].unique(), looks, strict=False):
                styles[model] = {"colour": colour, "symbol": symbol + "-open" * (dash != "solid"), "dash": dash}
        return styles

    def colour(self, label: str) -> str:
        return self.styles[self.board.at[label, "model"]]["colour"]

    def trace(self, label: str, **trace: Any) -> dict[str, Any]:
        """A trace in a pair's own style. Its name says so if the pair did not run at every station."""
        style, stations = self.styles[self.board.at[label, "model"]], self.board["stations"]
        partly = f" · {stations[label]} of {stations.max()} stations" * bool(stations[label] < stations.max())
        marker = {"color": style["colour"], "symbol": style["symbol"], "size": 7} | trace.pop("marker", {})
        line = {"color": style["colour"], "dash": style["dash"], "width": 2}
        rank = 1000 + self.board.at[label, "rank"]  # so that the best can be drawn last, on top, yet be listed first
        return {"name": label + partly, "marker": marker, "line": line, "legendrank": rank} | trace

    def details(self, key: str) -> list[tuple[str, str, Any]]:
        """(label, station, value) for each cell whose details have `key`, in the leaderboard's order."""
        cells = self._ordered_cells
        values = ((label, cell[0], self.launch.details.get(cell, {}).get(key)) for cell, label in cells.items())
        return [(label, station, value) for label, station, value in values if _given(value)]

    @cached_property
    def _ordered_cells(self) -> dict[tuple[str, str, str], str]:
        cells = self.comparison.leaderboard[["label"]].merge(self.comparison.cells[[*CELL, "label"]])
        return {(station, model, inputs): label for label, station, model, inputs in cells.to_numpy()}


def _given(value: Any) -> bool:
    return len(value) > 0 if isinstance(value, Sized) else value is not None


def decimals(value: float, digits: int = 3) -> int:
    """How many decimals show `digits` significant ones."""
    return int(np.clip(digits - 1 - np.floor(np.log10(abs(value))), 0, 6)) if value and np.isfinite(value) else 0


def number(value: float, places: int | None = None) -> str:
    if not np.isfinite(value):
        return ""
    return f"{value:.2e}" if abs(value) >= 1e7 else f"{value:z,.{decimals(value) if places is None else places}f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
