"""The daily values of the days that forecasts reach: what was measured, and what the forecast hours give."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ozonelab.errors import SpecError
from ozonelab.models.forecast import Forecast
from ozonelab.samples.clock import Clock
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.timing import delay, in_scope, is_origin
from ozonelab.spec.task import Task
from ozonelab.standards.daily import SHARE_NEEDED, Measure, daily_maximum, mda8
from ozonelab.standards.limits import Standard

DAILY_METRICS = ("brier", "mda8_rmse", "mda8_mae")
_DEFAULT_ORIGIN_HOUR = 23
_EARLY_HOURS = 10
"""The hours before this one seldom decide a day's value, so a gap in them need not cost today its forecast."""
_BRIDGED_HOURS = 3
"""Past the task's delay, so many missing hours before the origin still leave today a forecast."""
_NEXT_MORNING_HOURS = 7
"""An 8-hour mean may run so far into the next day."""
_TARGETS = {"mda8": Measure.MDA8, "daily_max": Measure.MAXIMUM}


def day_numbers(clock: Clock, rows: np.ndarray) -> np.ndarray:
    """The rows' days, counted from 1970."""
    return clock.start.astype("datetime64[D]").astype(int) + rows // clock.per_day


def newest_whole_day(task: Task, clock: Clock, origins: np.ndarray, more_hours: int = 0) -> np.ndarray:
    """The last day whose ozone, and that of so many hours after it, has all arrived at each origin."""
    return day_numbers(clock, origins + 1 - delay(task, clock, "o3") - more_hours * clock.per_day // 24) - 1


def check_metric(metric: str, task: Task, clock: Clock, standard: Standard | None) -> None:
    """Refuse to tune for a daily score that the task cannot give."""
    if metric not in DAILY_METRICS:
        return
    whole_days = task.target == "mda8" or (not task.daily and task.hours == (0, 24))
    has_limit = metric == "brier" and standard is not None and bool(standard.limits_1h)
    if not len(days_ahead(task, clock)) or not (whole_days or has_limit):
        raise SpecError(
            f"tuning.metric {metric} scores each day's MDA8, which this task does not forecast. It needs task.target "
            "mda8, or steps of an hour or less and a task.horizon that reaches the end of a day."
        )


def is_daily_origin(task: Task, clock: Clock, rows: np.ndarray) -> np.ndarray:
    if task.origin_hour is None and clock.per_day > 1:
        task = task.model_copy(update={"origin_hour": _DEFAULT_ORIGIN_HOUR})
    return is_origin(task, clock, rows)


def days_ahead(task: Task, clock: Clock) -> np.ndarray:
    """The days, counted from the origin's own, that a task gives daily values for."""
    if task.daily:
        return np.array(task.leads)
    if not task.horizon or clock.per_day % 24:
        return np.empty(0, int)
    day_rows = np.arange(clock.per_day)
    origin = day_rows[is_daily_origin(task, clock, day_rows)][0]
    first, last = (np.array([origin, origin + task.horizon]) + 1) * 24 / clock.per_day
    days = np.arange(int(last // 24) + 1)
    start, end = 24 * days + task.hours[0], 24 * days + task.hours[1]
    return days[(first < end) & (last - start >= SHARE_NEEDED * (end - start))]


class Days:
    """Arrays are stations × daily origins × days ahead. A value that the task does not give is NaN."""

    def __init__(self, panel: Panel, task: Task, origins: np.ndarray) -> None:
        self.panel, self.task, self.ahead = panel, task, days_ahead(task, panel.clock)
        self.positions = np.flatnonzero(is_daily_origin(task, panel.clock, origins) & bool(len(self.ahead)))
        """Of the daily origins among those given."""
        self.origins = origins[self.positions]

    def of_measured(self, ozone: np.ndarray, standard: Standard | None) -> dict[Measure, np.ndarray]:
        """`ozone` is stations × rows."""
        return self.of_series(ozone, standard.mda8 if standard else self._mda8_of(None))

    def of_series(self, ozone: np.ndarray, rule: Callable[[np.ndarray], np.ndarray]) -> dict[Measure, np.ndarray]:
        if not len(self.origins):
            return self._values(np.empty((len(ozone), 0, 0)), rule, self.ahead)
        # All origins see the same measurements, so one series serves them: from the day before the first day wanted.
        days = self._day_rows() // self._per_day
        first = days.min() - 1
        rows = np.arange(first * self._per_day, (days.max() + 2) * self._per_day)
        return self._values(self._hours(take(ozone, rows)), rule, days - first)

    def of_curve(
        self, point: np.ndarray, rule: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> dict[Measure, np.ndarray]:
        """From point forecasts joined with the hours already measured. By default MDA8 stays inside the day."""
        hours = self._hours(self._joined(point))
        if not self.task.daily and len(self.origins):
            early = hours[..., 24 : 24 + _EARLY_HOURS]
            early[:] = np.where(np.isnan(early), hours[..., 48 : 48 + _EARLY_HOURS], early)
            # Past its last lead a forecast repeats its last day: the next origin's would be a look ahead.
            end = 24 + ((self.origins[:1] % self._per_day + 1 + self.task.horizon) * 24 // self._per_day).sum()
            hours[..., end : end + 24] = hours[..., end - 24 : end][..., : max(hours.shape[-1] - end, 0)]
        in_season = in_scope(self.task.model_copy(update={"hours": (0, 24)}), self.panel.clock, self._day_rows())
        values = self._values(hours, rule or INSIDE_THE_DAY, 1 + self.ahead)
        return {measure: np.where(in_season, value, np.nan) for measure, value in values.items()}

    def of_forecast(self, forecast: Forecast, standard: Standard | None) -> dict[Measure, np.ndarray]:
        """The model's own daily values where it has them, and otherwise its curve's."""
        # Not the standard's own function, which may keep an incomplete day only because it exceeds.
        values = self.of_curve(forecast.point, self._mda8_of(standard.rule if standard else None))
        inside = self.of_curve(forecast.point) if forecast.daily else {}
        for measure in forecast.daily:
            own = self.own(forecast, measure)
            # A mean that spans midnight can only raise the day's value.
            spanning = values[measure] > inside[measure] + 1e-9
            own = np.where(spanning, np.maximum(own, values[measure]), own)
            values[measure] = np.where(np.isnan(own + values[measure]), values[measure], own)
        return values

    def own(self, forecast: Forecast, measure: Measure) -> np.ndarray:
        values = np.full((len(forecast.point), len(self.origins), len(self.ahead)), np.nan)
        if measure in forecast.daily:
            given = self.ahead < forecast.daily[measure].shape[2]
            values[..., given] = forecast.daily[measure][:, self.positions][..., self.ahead[given]]
        return values

    def reached(self, standard: Standard | None) -> dict[Measure, np.ndarray]:
        """The least that each day's values can be, given the hours already measured."""
        hours = self._hours(self._known)
        rule = standard.mda8 if standard else self._mda8_of(None)
        return self._values(np.where(np.isnan(hours), 0, hours), rule, 1 + self.ahead)

    def share_of_leads(self, marked: np.ndarray) -> np.ndarray:
        """The mean of stations × daily origins × leads over each day's leads."""
        lead_day = (self.origins[:1, None] % self._per_day + np.array(self.task.leads)) // self._per_day
        inside = self.ahead == lead_day.T if len(self.origins) else np.zeros((marked.shape[2], len(self.ahead)))
        return marked @ (inside / np.maximum(inside.sum(axis=0), 1))

    def index(self) -> pd.DataFrame:
        """A row for each origin and day, in the arrays' order."""
        return pd.DataFrame(self.index_columns())

    def index_columns(self) -> dict[str, np.ndarray]:
        clock, repeats = self.panel.clock, len(self.ahead)
        known = newest_whole_day(self.task, clock, self.origins, _NEXT_MORNING_HOURS)
        return {
            "origin": clock.times(self.origins).repeat(repeats),
            "day": day_numbers(clock, self._day_rows()).ravel().astype("datetime64[D]").astype("datetime64[us]"),
            "days_ahead": np.tile(self.ahead, len(self.origins)),
            "known_day": known.repeat(repeats),
        }

    @property
    def _per_day(self) -> int:
        return self.panel.clock.per_day

    def _day_rows(self) -> np.ndarray:
        return (self.origins[:, None] // self._per_day + self.ahead) * self._per_day

    @cached_property
    def _rows(self) -> np.ndarray:
        """Each origin's own series runs from the day before it to the day after its last."""
        first = (self.origins // self._per_day - 1) * self._per_day
        return first[:, None] + np.arange((self.ahead.max(initial=0) + 3) * self._per_day)

    @cached_property
    def _known(self) -> np.ndarray:
        arrived = self._rows <= self.origins[:, None] - delay(self.task, self.panel.clock, "o3")
        return np.where(arrived, take(self.panel.values["o3"], self._rows), np.nan)

    def _joined(self, point: np.ndarray) -> np.ndarray:
        series, targets = self._known.copy(), self.origins[:, None] + np.array(self.task.leads)
        forecast = np.where(in_scope(self.task, self.panel.clock, targets), point[:, self.positions], np.nan)
        series[:, np.arange(len(targets))[:, None], targets - self._rows[:, :1]] = forecast
        if not self.task.daily and len(targets):
            first_lead = targets[0, 0] - self._rows[0, 0]
            longest = min(
                delay(self.task, self.panel.clock, "o3") + _BRIDGED_HOURS * self._per_day // 24, first_lead - 1
            )
            _bridge(series[..., first_lead - longest - 1 : first_lead + 1])
        return series

    def _mda8_of(self, rule: str | None) -> Callable[[np.ndarray], np.ndarray]:
        return partial(mda8, rule=rule or self.task.mda8_rule or "eu")

    def _hours(self, series: np.ndarray) -> np.ndarray:
        per_hour = self._per_day // 24
        if per_hour <= 1:
            return series
        steps = series.reshape(*series.shape[:-1], series.shape[-1] // per_hour, per_hour)
        counts = (~np.isnan(steps)).sum(axis=-1)
        return np.nansum(steps, axis=-1) / np.where(counts >= SHARE_NEEDED * per_hour, counts, np.nan)

    def _values(
        self, series: np.ndarray, rule: Callable[[np.ndarray], np.ndarray], days: np.ndarray
    ) -> dict[Measure, np.ndarray]:
        """`days` count from the start of the series."""
        values = {measure: np.full((len(series), len(self.origins), len(self.ahead)), np.nan) for measure in Measure}
        if not len(self.origins):
            return values
        if self.task.daily:
            values[_TARGETS[self.task.target]] = series[..., days]
            return values
        if self.task.hours == (0, 24):
            values[Measure.MDA8] = rule(series)[..., days]
        values[Measure.MAXIMUM] = daily_maximum(series, self.task.hours)[..., days]
        return values


INSIDE_THE_DAY = partial(mda8, rule="china")
"""The MDA8 that models forecast, whatever the standard: that of the 8-hour means which lie inside the day."""


def _bridge(series: np.ndarray) -> None:
    """Draw a line from the newest value to the last position, which holds the first forecast."""
    steps, last = np.arange(series.shape[-1]), series.shape[-1] - 1
    newest = np.where(np.isnan(series[..., :-1]), -1, steps[:-1]).max(axis=-1, keepdims=True)
    start = np.take_along_axis(series, np.maximum(newest, 0), axis=-1)
    line = start + (series[..., -1:] - start) * (steps - newest) / (last - newest)
    np.copyto(series, line, where=(steps > newest) & (steps < last))
