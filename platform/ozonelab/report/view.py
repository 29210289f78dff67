"""What every part of the report reads, with the words and colours that all of them share."""

import itertools
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.comparison import Comparison, leading_model
from ozonelab.evaluation.explanation import Explanation
from ozonelab.evaluation.launch import BASELINE, CELL, LaunchResults
from ozonelab.evaluation.leaderboard import ranking_column
from ozonelab.evaluation.losses import LOSSES
from ozonelab.report.words import number

# Okabe and Ito's colours for the leading models, then Paul Tol's muted ones: both suit colour-blind readers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"]
COLOURS += ["#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#117733", "#cc6677", "#ddcc77"]
GREYS = ["#444444", "#808080", "#a6a6a6", "#626262", "#8c7b6b", "#5f7480", "#222222"]
SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "star", "hexagon", "cross"]
DASHES = ["dash", "dot", "dashdot", "longdash", "longdashdot"]
TARGETS = {"o3": "ozone", "daily_max": "daily maximum ozone", "mda8": "MDA8 ozone"}
MEASURE_NAMES = {"mda8": "MDA8", "maximum": "1-hour maximum"}


@dataclass
class View:
    launch: LaunchResults
    comparison: Comparison

    @cached_property
    def board(self) -> pd.DataFrame:
        return self.comparison.leaderboard.set_index("label")

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The leaderboard without the baselines that know more than every model."""
        return self.board[~self.board["knows_more"]]

    @cached_property
    def best(self) -> pd.Series:
        return self.board[self.board["best"]].iloc[0]

    @cached_property
    def leader(self) -> pd.Series:
        """The best or, if that is a baseline, the first model."""
        return leading_model(self.board)

    @cached_property
    def several_days(self) -> bool:
        """Whether warnings are judged for more than one day ahead, or for another than the next."""
        tables = self.comparison.daily, self.comparison.exceedances
        days = {day for table in tables if len(table) for day in table["days_ahead"]}
        return len(days) > 1 or max(days, default=0) > 1

    @property
    def is_large(self) -> bool:
        """Whether a few stations stand for the network wherever it is shown station by station."""
        return len(self.comparison.selected) > 0

    def shown(self, stations: Iterable[str]) -> dict[str, str]:
        """Those of these stations that are shown one by one, each with its name in a chart or a menu."""
        if not self.is_large:
            return {station: station for station in stations}
        given, selected = set(stations), self.comparison.selected[["station", "reason"]].to_numpy()
        return {station: f"{station} ({reason})" for station, reason in selected if station in given}

    @property
    def metric(self) -> str:
        return LOSSES[self.launch.metric].title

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

    def score_title(self, metric: str, before: str = "") -> str:
        """An axis title or a column header for one of LOSSES."""
        title = before + LOSSES[metric].title
        return self.titled(title) if LOSSES[metric].in_unit else title

    def score(self, value: float) -> str:
        """A value of the launch's metric."""
        return self.amount(value) if LOSSES[self.launch.metric].in_unit else number(value) or "undefined"

    def event(self, measure: str, limit: float) -> str:
        return f"{MEASURE_NAMES[measure]} above {self.amount(limit)}"

    def ahead(self, days: int) -> str:
        return {0: "for the same day", 1: "a day ahead"}.get(days, f"{days} days ahead")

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

    def name(self, label: str) -> str:
        """A label, which says so if the pair did not run at every station."""
        return self._names[label]

    @cached_property
    def _names(self) -> dict[str, str]:
        stations, most = self.board["stations"].to_dict(), self.board["stations"].max()
        return {
            label: f"{label} · {own:,} of {most:,} stations" if own < most else label for label, own in stations.items()
        }

    def trace(self, label: str, **trace: Any) -> dict[str, Any]:
        """A trace in a pair's own style."""
        style = self.styles[self.board.at[label, "model"]]
        marker = {"color": style["colour"], "symbol": style["symbol"], "size": 7} | trace.pop("marker", {})
        line = {"color": style["colour"], "dash": style["dash"], "width": 2}
        rank = 1000 + self.board.index.get_loc(label)  # so that the best can be drawn last, on top, yet listed first
        return {"name": self.name(label), "marker": marker, "line": line, "legendrank": rank} | trace

    def details(self, key: str) -> list[tuple[str, str, Any]]:
        """(label, station, value) for each cell whose details have `key`, in the leaderboard's order."""
        cells = self._ordered_cells
        values = ((label, cell[0], self.launch.details.get(cell, {}).get(key)) for cell, label in cells.items())
        return [(label, station, value) for label, station, value in values if _given(value)]

    @cached_property
    def explanations(self) -> dict[str, dict[str, Explanation]]:
        """By label and station."""
        found: dict[str, dict[str, Explanation]] = {}
        for cell, label in self._ordered_cells.items():
            if cell in self.launch.explanations:
                found.setdefault(label, {})[cell[0]] = self.launch.explanations[cell]
        return found

    @cached_property
    def _ordered_cells(self) -> dict[tuple[str, str, str], str]:
        cells = self.comparison.leaderboard[["label"]].merge(self.comparison.cells[[*CELL, "label"]])
        return {(station, model, inputs): label for label, station, model, inputs in cells.to_numpy()}


def _given(value: Any) -> bool:
    return len(value) > 0 if isinstance(value, Sized) else value is not None
