"""The stations' rows of a forecast, flagged and joined, with the daily rows of the whole network."""

import numpy as np
import pandas as pd

from ozonelab.evaluation.launch import CELL, NETWORK
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.operations.input_checks import InputCheck
from ozonelab.operations.model_tables import Columns, ModelTables
from ozonelab.operations.network_forecast import Tables
from ozonelab.operations.panels import Panels
from ozonelab.operations.readiness import Readiness
from ozonelab.pipeline import daily
from ozonelab.pipeline.daily import DailyCalibration, Goal, joined
from ozonelab.pipeline.network import network_rows
from ozonelab.pipeline.pipeline import Pipeline

_UNSAFE_DAY = 0.25
"""The share of a day's leads that may be unsafe before the day is."""
_STATIONS_AT_ONCE = 64


class _Rows:
    """The cells' columns, which are made a table some stations at a time."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, ...], list[tuple[tuple[str, str, str], Columns]]] = {}
        """By the names of the columns, which differ where a model has quantiles of its own."""
        self._tables: list[pd.DataFrame] = []

    def __bool__(self) -> bool:
        return bool(self._tables or self._waiting)

    def add(self, cell: tuple[str, str, str], columns: Columns) -> None:
        self._waiting.setdefault(tuple(columns), []).append((cell, columns))
        if sum(map(len, self._waiting.values())) >= _STATIONS_AT_ONCE:
            self._flush()

    def table(self) -> pd.DataFrame:
        self._flush()
        tables, self._tables = self._tables, []
        return pd.concat(tables, ignore_index=True)

    def _flush(self) -> None:
        for alike in self._waiting.values():
            cells, tables = zip(*alike, strict=True)
            sizes = [len(columns["origin"]) for columns in tables]
            names = pd.DataFrame(cells, columns=CELL, dtype="str").take(np.repeat(np.arange(len(cells)), sizes))
            self._tables.append(pd.concat([names.reset_index(drop=True), pd.DataFrame(joined(tables))], axis=1))
        self._waiting = {}


class NetworkTables:
    """Gathers the champion's models at all stations, or one baseline."""

    def __init__(self, readiness: Readiness, panels: Panels, goal: Goal) -> None:
        self._readiness, self._panels, self._goal = readiness, panels, goal
        self._predictions, self._daily = _Rows(), _Rows()

    @property
    def is_empty(self) -> bool:
        return not self._predictions

    def add(self, fitted: FittedModel, pipeline: Pipeline) -> None:
        """Forecast those of the model's stations that are ready."""
        checks = self._readiness.checks
        if not (stations := [station for station in fitted.serves if station in checks]):
            return
        panel = self._panels.panel(fitted)
        origins = (self._readiness.origins[stations[0]] - panel.clock.start) // panel.clock.step
        if origins.min() < 0:  # a baseline at a station whose ozone starts later than its model's inputs
            return
        tables = ModelTables(fitted, pipeline, panel, origins, self._goal)
        for station in stations:
            check, hours, days = checks[station], tables.predictions(station), tables.daily(station)
            degraded = check.degraded[np.searchsorted(tables.origin_times, hours["origin"])]
            cell = station, fitted.model, fitted.feature_set
            self._predictions.add(cell, hours | {"degraded": degraded})
            self._daily.add(cell, days | _flags(days, check, tables, fitted))

    def joined(self, calibration: DailyCalibration | None, has_left_out: bool) -> Tables:
        """Without the network's `calibration`, each of its values is the highest station's."""
        days = self._daily.table().astype({"warning": "boolean", "category": "str"})
        wanted = days[days["wanted"]]
        if len(wanted) and NETWORK not in self._readiness.checks:
            wanted = pd.concat([wanted, self._network(days, calibration, has_left_out)])
        hours = self._predictions.table()
        return Tables(
            hours.sort_values(["station", "origin", "lead"], ignore_index=True),
            wanted[[*daily.COLUMNS, "degraded", "unsafe"]]
            .assign(is_network=wanted["station"] == NETWORK)
            .sort_values(["is_network", "station", "origin", "day"], ignore_index=True)
            .drop(columns="is_network"),
        )

    def _network(self, days: pd.DataFrame, calibration: DailyCalibration | None, has_left_out: bool) -> pd.DataFrame:
        keys = ["origin", "day", "days_ahead"]
        rows = network_rows(days, calibration or DailyCalibration(), self._goal)
        stations = days[days["wanted"]].groupby(keys)
        flags = stations[["degraded", "unsafe"]].any() | has_left_out
        if not calibration:
            flags["warning"] = stations["warning"].max()
        return rows.drop(columns=flags.columns, errors="ignore").merge(flags.reset_index(), on=keys)


def _flags(days: Columns, check: InputCheck, tables: ModelTables, fitted: FittedModel) -> Columns:
    """Whether each row's origin is `wanted`, and whether the row is `degraded` and `unsafe`."""
    wanted = np.isin(days["origin"], tables.daily_origin_times)
    origin = np.searchsorted(tables.daily_origin_times, days["origin"][wanted])
    targets = tables.origin_times[origin, None] + np.array(fitted.recipe.task.leads) * np.timedelta64(fitted.step)
    on_the_day = targets.astype("datetime64[D]") == days["day"][wanted, None]
    degraded, unsafe = np.zeros((2, len(wanted)), bool)
    degraded[wanted] = check.degraded[origin]
    unsafe[wanted] = (check.unsafe[origin] & on_the_day).sum(axis=1) > _UNSAFE_DAY * on_the_day.sum(axis=1)
    return {"wanted": wanted, "degraded": degraded, "unsafe": unsafe}
