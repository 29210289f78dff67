"""Forecasts as the predictions table and the daily table. A sweep, a replay and a real forecast all come this way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ozonelab.evaluation.probability import OBSERVED
from ozonelab.models.forecast import Forecast, Weights
from ozonelab.pipeline.blending import blended
from ozonelab.pipeline.calibration import OWN_QUANTILE, Calibration
from ozonelab.pipeline.daily import DailyCalibration, Goal, joined
from ozonelab.pipeline.days import Days, day_numbers, is_daily_origin, newest_whole_day
from ozonelab.pipeline.errors import MEMORY_DAYS, Cases, StepErrors
from ozonelab.pipeline.quantiles import interval_levels
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.clock import Clock
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.timing import delay, in_scope, is_origin
from ozonelab.spec.task import Task
from ozonelab.standards.daily import Measure

COLUMNS = ["station", "model", "feature_set", "origin", "time", "lead", "observed", "predicted", "lower", "upper"]
"""What users get. Inside, the table also holds what its quantiles are computed from."""
_FEW_LEADS = 6
_ENOUGH_CASES = 20_000


def teaching_origins(task: Task, clock: Clock, origins: np.ndarray, trained_until: np.datetime64) -> np.ndarray:
    """`origins`, and the earlier ones whose errors set the width of their distributions. Forecast them all."""
    reach = (MEMORY_DAYS + 3) * clock.per_day + task.horizon + delay(task, clock, "o3")
    rows = np.arange(max(origins.min() - reach, 0), origins.max())
    following = origins[np.searchsorted(origins, rows)]
    rows = rows[(following - rows <= reach) & _after_training(task, clock, rows, trained_until)]
    rows = rows[is_origin(task, clock, rows) & (_is_sampled(task, clock, rows) | is_daily_origin(task, clock, rows))]
    return np.union1d(origins, rows[in_scope(task, clock, rows[:, None] + task.leads).any(axis=1)])


def _after_training(task: Task, clock: Clock, origins: np.ndarray, trained_until: np.datetime64 | None) -> np.ndarray:
    if trained_until is None:
        return np.ones(len(origins), bool)
    return origins >= clock.row(trained_until) + delay(task, clock, "o3")


def _is_sampled(task: Task, clock: Clock, origins: np.ndarray) -> np.ndarray:
    """Forecasts from neighbouring origins err alike, so two a day, at shifting hours, say enough."""
    if task.origin_hour is not None or task.horizon <= _FEW_LEADS:
        return np.ones(len(origins), bool)
    steps_since_1970 = day_numbers(clock, origins) * clock.per_day + origins % clock.per_day
    return steps_since_1970 % (clock.per_day // 2 + 1) == 0


def unaided(panel: Panel, recipe: Recipe, origins: np.ndarray) -> np.ndarray:
    """Stations × origins × leads: whether the forecast archives that the model reads held nothing for that time."""
    leads = np.array(recipe.task.leads)
    archived = [name for name in recipe.columns.ahead if name in panel.issued]
    # One issue holds all of a source's variables, so the first and the last stand for the others.
    sampled = {*archived[:1], *archived[-1:]}
    if not sampled:
        return np.broadcast_to(0.0, (len(panel.stations), len(origins), len(leads)))
    return np.mean([np.isnan(panel.ahead(name, origins[:, None], leads)) for name in sampled], axis=0)


def station_forecast(
    panel: Panel, task: Task, origins: np.ndarray, forecast: Forecast, station: int, weights: Weights | None
) -> Forecast:
    """One station's share of a forecast, in double precision. With `weights`, a blend's parts are weighted anew."""
    own = slice(station, station + 1)

    def share(whole: Forecast) -> Forecast:
        return Forecast(
            np.asarray(whole.point[own], float),
            {level: np.asarray(values[own], float) for level, values in whole.quantiles.items()},
            {measure: np.asarray(values[own], float) for measure, values in whole.daily.items()},
        )

    if weights is None or not forecast.parts:
        return share(forecast)
    parts = {name: share(part) for name, part in forecast.parts.items()}
    return blended(Forecast(forecast.point[own], parts=parts), Days(panel.at_stations(own), task, origins), weights)


@dataclass(frozen=True)
class ForecastTables:
    """One model's forecasts from some origins, ready to be calibrated on or written out.

    All is worked out station by station, and only the estimates of days are kept, so a large network costs no memory.
    """

    panel: Panel
    recipe: Recipe
    origins: np.ndarray
    forecast: Forecast
    goal: Goal
    scope: np.ndarray
    """Origins × leads: which targets are forecast."""
    known_rows: int | None
    """Ozone from this row on may not be learned from."""
    after_training: np.ndarray
    weights: Weights | None
    _estimates: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        panel: Panel,
        recipe: Recipe,
        origins: np.ndarray,
        forecast: Forecast,
        goal: Goal,
        *,
        trained_until: np.datetime64 | None = None,
        known_rows: int | None = None,
        scope: np.ndarray | None = None,
        weights: Weights | None = None,
    ) -> "ForecastTables":
        """Errors of forecasts that start before `trained_until` teach nothing, and nor does ozone past `known_rows`.

        `scope` marks the rows to forecast, where those are fewer than the task's months and hours. `weights` are for a
        blend whose parts are not weighted yet.
        """
        task, clock = recipe.task, panel.clock
        targets = origins[:, None] + np.array(task.leads)
        in_task = in_scope(task, clock, targets) if scope is None else scope[targets]
        after_training = _after_training(task, clock, origins, trained_until)
        return cls(panel, recipe, origins, forecast, goal, in_task, known_rows, after_training, weights)

    @property
    def task(self) -> Task:
        return self.recipe.task

    def prediction_columns(self, station: int, calibration: Calibration) -> dict[str, np.ndarray]:
        """The predictions table, less the columns that name the cell."""
        rows, clock = self.distributions(station, self.cases(station), calibration), self.panel.clock
        lower, upper = calibration.quantiles(rows, interval_levels(self.goal.coverage)).T.astype(float)
        if self.goal.coverage >= 0.5:  # an interval that left out the forecast itself would only confuse
            lower, upper = np.minimum(lower, rows["predicted"]), np.maximum(upper, rows["predicted"])
        origin, lead, targets = self._pairs
        return {
            "origin": clock.times(self.origins)[origin],
            "time": clock.times(targets),
            "lead": lead,
            "observed": take(self.panel.observed[station, None], targets)[0],
            "predicted": rows["predicted"],
            "lower": lower,
            "upper": upper,
        } | rows

    def distributions(self, station: int, cases: Cases, calibration: Calibration) -> dict[str, np.ndarray]:
        """The columns from which the calibration gives any quantile."""
        drift = calibration.steps.drift(cases)._asdict() if calibration.steps else {}
        drift = {name: values.astype(np.float32) for name, values in drift.items()}
        own = {
            f"{OWN_QUANTILE}{level}": values[station][self.scope].astype(float)
            for level, values in self.forecast.quantiles.items()
        }
        return {"lead": cases.horizon, "predicted": cases.point} | drift | own

    def daily_columns(self, station: int, calibration: Calibration) -> dict[str, Any]:
        """The daily table, less the columns that name the cell."""
        estimates = self.estimate_columns(station)
        return estimates | self.daily_calibration(calibration).columns(estimates, self.goal)

    def daily_calibration(self, calibration: Calibration) -> DailyCalibration:
        return calibration.days if self.has_own_days else calibration.curve_days or calibration.days

    @cached_property
    def has_own_days(self) -> bool:
        """Whether the model has forecast these days itself, and not only their hours."""
        if not any(one.daily for one in (self.forecast, *self.forecast.parts.values())):
            return False
        days = Days(self.panel, self.task, self.origins)
        forecasts = map(self._forecast, range(len(self.panel.stations)))
        return any(not np.isnan(days.own(one, measure)).all() for one in forecasts for measure in one.daily)

    def cases(self, station: int) -> Cases:
        (_, lead, targets), (day, known_day, teaches) = self._pairs, self._calendar
        panel = self.panel.at_stations(slice(station, station + 1))
        return Cases(
            point=self._forecast(station).point[0][self.scope],
            measured=take(panel.values["o3"][:, : self.known_rows], targets)[0],
            horizon=lead,
            day=day,
            known_day=known_day,
            unaided=unaided(panel, self.recipe, self.origins)[0][self.scope],
            teaches=teaches,
        )

    def estimate_columns(self, station: int) -> dict[str, np.ndarray]:
        if station not in self._estimates:
            self._estimates[station] = self._estimated(station, self._forecast(station))
        return self._estimates[station]

    def curve_estimate_columns(self, station: int) -> dict[str, np.ndarray]:
        """The estimates that the hourly curve alone gives."""
        return self._estimated(station, Forecast(self._forecast(station).point))

    def _estimated(self, station: int, forecast: Forecast) -> dict[str, np.ndarray]:
        panel, standard = self.panel.at_stations(slice(station, station + 1)), self.goal.standard
        days = Days(panel, self.task, self.origins)
        values = {"unaided": days.share_of_leads(unaided(panel, self.recipe, days.origins))}
        for prefix, by_measure in {
            "estimate": days.of_forecast(forecast, standard),
            "reached": days.reached(standard),
            "measured": days.of_measured(panel.values["o3"][:, : self.known_rows], standard),
        }.items():
            values |= {f"{prefix}_{measure}": array for measure, array in by_measure.items()}
        values |= {OBSERVED[one]: array for one, array in days.of_measured(panel.observed, standard).items()}
        columns = days.index_columns() | {"teaches": self.after_training[days.positions].repeat(len(days.ahead))}
        columns |= {name: array.ravel() for name, array in values.items()}
        given = np.any([~np.isnan(columns[f"estimate_{measure}"]) for measure in Measure], axis=0)
        return {name: column[given] for name, column in columns.items()}

    def _forecast(self, station: int) -> Forecast:
        return station_forecast(self.panel, self.task, self.origins, self.forecast, station, self.weights)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each forecast in scope: the position of its origin, its lead, and its target's row."""
        origin, position = np.nonzero(self.scope)
        lead = np.array(self.task.leads)[position]
        return origin, lead, self.origins[origin] + lead

    @cached_property
    def _calendar(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`day`, `known_day` and `teaches` of every station's cases."""
        (origin, _, targets), task, clock = self._pairs, self.task, self.panel.clock
        teaches = self.after_training & _is_sampled(task, clock, self.origins)
        return day_numbers(clock, targets), newest_whole_day(task, clock, self.origins)[origin], teaches[origin]


def calibrate(periods: Sequence[ForecastTables], unaided_factor: float = 1.0) -> list[Calibration]:
    """Each station's calibration, from out-of-sample forecasts."""
    first = periods[0]
    stations = range(len(first.panel.stations))

    def fit_days(columns: Callable[[ForecastTables, int], dict[str, np.ndarray]]) -> list[DailyCalibration]:
        tables = [joined([columns(one, station) for one in periods]) for station in stations]
        return DailyCalibration.fit(tables, first.goal, unaided_factor)

    days = fit_days(ForecastTables.estimate_columns)
    curve_days: Sequence[DailyCalibration | None] = [None] * len(stations)
    if first.has_own_days and first.task.origin_hour is None:
        curve_days = fit_days(ForecastTables.curve_estimate_columns)
    calibrations = []
    for station in stations:
        cases = [one.cases(station) for one in periods]
        if sum(np.count_nonzero(one.teaches) for one in cases) >= _ENOUGH_CASES:
            cases = [one[one.teaches] for one in cases]
        steps = StepErrors.fit(Cases.joined(cases), unaided_factor)
        calibrations.append(Calibration(steps, days[station], curve_days[station]))
    return calibrations
