"""Forecasts as the predictions table and the daily table. A sweep, a replay and a real forecast all come this way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ozonelab.models.forecast import Forecast
from ozonelab.pipeline.calibration import OWN_QUANTILE, Calibration
from ozonelab.pipeline.daily import OBSERVED, DailyCalibration, Goal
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
    missing = np.zeros((len(panel.stations), len(origins), len(leads)))
    archived = [name for name in recipe.columns.ahead if name in panel.issued]
    # One issue holds all of a source's variables, so the first and the last stand for the others.
    sampled = {*archived[:1], *archived[-1:]}
    for name in sampled:
        missing += np.isnan(panel.ahead(name, origins[:, None], leads)) / len(sampled)
    return missing


@dataclass(frozen=True)
class ForecastTables:
    """One model's forecasts from some origins, ready to be calibrated on or written out, station by station."""

    panel: Panel
    task: Task
    origins: np.ndarray
    forecast: Forecast
    goal: Goal
    names: tuple[str, str]
    """The model and the feature set."""
    scope: np.ndarray
    """Origins × leads: which targets are forecast."""
    measured: np.ndarray
    """Stations × rows: the ozone that may be learned from."""
    unaided: np.ndarray
    teaches: np.ndarray
    day_index: pd.DataFrame
    day_values: dict[str, np.ndarray]
    curve_values: dict[str, np.ndarray]
    """The estimates that the hourly curve alone gives. Empty unless the model has forecast these days itself."""

    @classmethod
    def of(
        cls,
        panel: Panel,
        recipe: Recipe,
        origins: np.ndarray,
        forecast: Forecast,
        goal: Goal,
        names: tuple[str, str],
        *,
        trained_until: np.datetime64 | None = None,
        known_rows: int | None = None,
        scope: np.ndarray | None = None,
    ) -> "ForecastTables":
        """Errors of forecasts that start before `trained_until` teach nothing, and nor does ozone past `known_rows`.

        `scope` marks the rows to forecast, where those are fewer than the task's months and hours.
        """
        task, clock = recipe.task, panel.clock
        targets = origins[:, None] + np.array(task.leads)
        measured = panel.values["o3"][:, :known_rows]
        missing, teaches = unaided(panel, recipe, origins), _after_training(task, clock, origins, trained_until)
        days = Days(panel, task, origins)
        values = {"unaided": days.share_of_leads(missing)}
        for prefix, by_measure in {
            "estimate": days.of_forecast(forecast, goal.standard),
            "reached": days.reached(goal.standard),
            "measured": days.of_measured(measured, goal.standard),
        }.items():
            values |= {f"{prefix}_{measure}": array for measure, array in by_measure.items()}
        values |= {OBSERVED[one]: array for one, array in days.of_measured(panel.observed, goal.standard).items()}
        curve_values = {}
        if any(not np.isnan(days.own(forecast, measure)).all() for measure in forecast.daily):
            of_curve = days.of_forecast(Forecast(forecast.point), goal.standard)
            curve_values = {f"estimate_{measure}": array for measure, array in of_curve.items()}
        index = days.index().assign(teaches=teaches[days.positions].repeat(len(days.ahead)))
        in_task = in_scope(task, clock, targets) if scope is None else scope[targets]
        sampled = teaches & _is_sampled(task, clock, origins)
        return cls(
            panel,
            task,
            origins,
            forecast,
            goal,
            names,
            in_task,
            measured,
            missing,
            sampled,
            index,
            values,
            curve_values,
        )

    def predictions(self, station: int, calibration: Calibration) -> pd.DataFrame:
        origin, lead = np.nonzero(self.scope)
        cases, clock = self.cases(station), self.panel.clock
        targets = self.origins[origin] + cases.horizon
        rows = {
            "origin": clock.times(self.origins)[origin],
            "time": clock.times(targets),
            "observed": take(self.panel.observed[[station]], targets)[0],
        } | self.distributions(station, cases, calibration)
        rows["lower"], rows["upper"] = calibration.quantiles(rows, interval_levels(self.goal.coverage)).T.astype(float)
        if self.goal.coverage >= 0.5:  # an interval that left out the forecast itself would only confuse
            rows["lower"], rows["upper"] = (
                np.minimum(rows["lower"], cases.point),
                np.maximum(rows["upper"], cases.point),
            )
        columns = self._cell(station, len(lead)) | rows
        return pd.DataFrame({name: columns[name] for name in dict.fromkeys([*COLUMNS, *columns])}, copy=False)

    def distributions(self, station: int, cases: Cases, calibration: Calibration) -> dict[str, np.ndarray]:
        """The columns from which the calibration gives any quantile."""
        drift = calibration.steps.drift(cases)._asdict() if calibration.steps else {}
        drift = {name: values.astype(np.float32) for name, values in drift.items()}
        own = {
            f"{OWN_QUANTILE}{level}": values[station][self.scope] for level, values in self.forecast.quantiles.items()
        }
        return {"lead": cases.horizon, "predicted": cases.point} | drift | own

    def daily(self, station: int, calibration: Calibration) -> pd.DataFrame:
        return self.daily_calibration(calibration).table(self.estimates(station), self.goal)

    def daily_calibration(self, calibration: Calibration) -> DailyCalibration:
        return calibration.days if self.curve_values else calibration.curve_days or calibration.days

    def cases(self, station: int) -> Cases:
        origin, lead = np.nonzero(self.scope)
        clock, leads = self.panel.clock, np.array(self.task.leads)[lead]
        targets = self.origins[origin] + leads
        return Cases(
            point=self.forecast.point[station][self.scope],
            measured=take(self.measured[[station]], targets)[0],
            horizon=leads,
            day=day_numbers(clock, targets),
            known_day=newest_whole_day(self.task, clock, self.origins)[origin],
            unaided=self.unaided[station][self.scope],
            teaches=self.teaches[origin],
        )

    def estimates(self, station: int) -> pd.DataFrame:
        values = {name: array[station].ravel() for name, array in self.day_values.items()}
        index = {str(name): column.to_numpy() for name, column in self.day_index.items()}
        table = pd.DataFrame(self._cell(station, len(self.day_index)) | index | values)
        given = np.any([~np.isnan(values[f"estimate_{measure}"]) for measure in Measure], axis=0)
        return table[given].reset_index(drop=True)

    def _cell(self, station: int, rows: int) -> dict[str, pd.Categorical]:
        names = zip(COLUMNS, (self.panel.stations[station], *self.names), strict=False)
        return {column: pd.Categorical.from_codes(np.zeros(rows, np.int8), pd.Index([name])) for column, name in names}


def calibrate(periods: Sequence[ForecastTables], unaided_factor: float = 1.0) -> list[Calibration]:
    """Each station's calibration, from out-of-sample forecasts."""
    stations = range(len(periods[0].panel.stations))

    def fit_days(sources: Sequence[ForecastTables]) -> list[DailyCalibration]:
        tables = [pd.concat([one.estimates(station) for one in sources], ignore_index=True) for station in stations]
        return DailyCalibration.fit(tables, periods[0].goal, unaided_factor)

    days = fit_days(periods)
    curve_days: Sequence[DailyCalibration | None] = [None] * len(stations)
    if periods[0].curve_values and periods[0].task.origin_hour is None:
        curve_days = fit_days([replace(one, day_values=one.day_values | one.curve_values) for one in periods])
    calibrations = []
    for station in stations:
        cases = sum((one.cases(station) for one in periods[1:]), periods[0].cases(station))
        if cases.teaches.sum() >= _ENOUGH_CASES:
            cases = cases[cases.teaches]
        calibrations.append(Calibration(StepErrors.fit(cases, unaided_factor), days[station], curve_days[station]))
    return calibrations
