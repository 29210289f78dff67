"""One fitted model's predictions and daily tables, made as the sweep makes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ozonelab.evaluation.probability import BOUNDS
from ozonelab.models.forecast import Forecast
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.operations.recent import without_old_rows
from ozonelab.pipeline.daily import Goal, joined
from ozonelab.pipeline.days import Days
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.tables import ForecastTables, teaching_origins
from ozonelab.samples.panel import Panel
from ozonelab.spec.task import Task

Columns = dict[str, np.ndarray]
"""A table without the cell's names. A DataFrame for each station would cost more than its forecast."""

_WARM_UP_DAYS = 7
"""Forecasts from the first days of the data lack their history, so their errors teach nothing."""
_NOON, _EVENING = 12, 23


class ModelTables:
    """Forecasts from the wanted origins, and from the earlier ones whose errors set the width of their intervals."""

    def __init__(self, fitted: FittedModel, pipeline: Pipeline, panel: Panel, origins: np.ndarray, goal: Goal) -> None:
        self._fitted, self._goal = fitted, goal
        task, clock = fitted.recipe.task, panel.clock
        trained_until = np.datetime64(fitted.trained_until)
        self.origin_times = clock.times(origins)

        daily_origins = daily_origins_of(task, panel, origins)
        self.daily_origin_times = clock.times(daily_origins)
        by_task = {None: origins} | _by_hour(task, panel, daily_origins)
        tasks = {hour: task if hour is None else task.model_copy(update={"origin_hour": hour}) for hour in by_task}
        every = np.unique(
            np.concatenate(
                [teaching_origins(tasks[hour], clock, rows, trained_until) for hour, rows in by_task.items()]
            )
        )
        if clock.start > trained_until:
            every = np.union1d(every[every >= _WARM_UP_DAYS * clock.per_day], [*origins, *daily_origins])
        pipeline, panel, left_out = without_old_rows(fitted.recipe, pipeline, panel, every[0])
        every = every - left_out
        self._panel, self._origins, self._forecast = panel, every, pipeline.forecast(panel, every)
        self._tables = {
            hour: ForecastTables.of(
                panel, replace(fitted.recipe, task=one), every, self._forecast, goal, trained_until=trained_until
            )
            for hour, one in tasks.items()
        }

    def predictions(self, station: str) -> Columns:
        """With the internal columns, from which `verify` can tell each row's quantiles."""
        position, served, tables = self._panel.stations.index(station), self._fitted.serves[station], self._tables[None]
        columns = tables.prediction_columns(position, served.calibration)
        if served.intervals:
            lower, upper = served.intervals.around(self._forecast.point[position])
            columns |= {"lower": lower[tables.scope], "upper": upper[tables.scope]}
        wanted = np.isin(columns["origin"], self.origin_times)
        return {name: column[wanted] for name, column in columns.items()}

    def daily(self, station: str) -> Columns:
        """With the earlier origins, from which the network's rows learn. `warning` is 1, 0 or NaN."""
        position, served = self._panel.stations.index(station), self._fitted.serves[station]
        parts = []
        for hour, tables in self._tables.items():
            estimates = tables.estimate_columns(position)
            # The calibration knows the evening's origins. From a morning, each day is about a day further off.
            further = int(hour is not None and hour < _NOON)
            calibration = tables.daily_calibration(served.calibration)
            days: dict[str, Any] = estimates | calibration.columns(
                estimates | {"days_ahead": estimates["days_ahead"] + further}, self._goal
            )
            days["warning"] = days["warning"].to_numpy(float, na_value=np.nan)
            parts.append(days | self._format_1_bounds(days, station, tables.task) if served.intervals else days)
        return joined(parts)

    def _format_1_bounds(self, days: Columns, station: str, task: Task) -> Columns:
        """Format 1 has no daily calibration. Its bounds are the daily values of the hourly bounds."""
        position, intervals = self._panel.stations.index(station), self._fitted.serves[station].intervals
        assert intervals
        calendar = Days(self._panel, task, self._origins)
        origin = np.searchsorted(self._panel.clock.times(calendar.origins), days["origin"])
        day = np.searchsorted(calendar.ahead, days["days_ahead"])
        return {
            BOUNDS[measure][side]: values[position, origin, day]
            for side, curve in enumerate(intervals.around(self._forecast.point))
            for measure, values in calendar.of_forecast(Forecast(curve), self._goal.standard).items()
        }


def daily_origins_of(task: Task, panel: Panel, origins: np.ndarray) -> np.ndarray:
    """Days are made of whole hours, so an origin inside an hour takes those of the hour before."""
    per_hour = max(panel.clock.per_day // 24, 1)
    return np.maximum(origins - (origins + 1) % per_hour, 0)


def _by_hour(task: Task, panel: Panel, origins: np.ndarray) -> dict[int | None, np.ndarray]:
    """A task without `origin_hour` is scored from 23:00, but may be forecast from any hour."""
    if task.daily or task.origin_hour is not None or not task.horizon or panel.clock.per_day % 24:
        return {}
    hours = panel.clock.hour(origins).astype(int)
    by_hour: dict[int | None, np.ndarray] = {int(hour): origins[hours == hour] for hour in np.unique(hours)}
    by_hour.pop(_EVENING, None)
    return by_hour
