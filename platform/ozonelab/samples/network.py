"""Observations to panels: quality checks, the task's step and target, and the regular grid."""

from collections.abc import Collection, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.data.quality import check
from ozonelab.data.resample import resample
from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.errors import DataError
from ozonelab.samples.archive import ForecastRows, Issued
from ozonelab.samples.clock import Clock
from ozonelab.samples.columns import PEAK
from ozonelab.samples.panel import Panel
from ozonelab.samples.timing import latency
from ozonelab.spec.quality import Quality
from ozonelab.spec.task import DAY, Task
from ozonelab.spec.values import spell
from ozonelab.standards.daily import RULES, SHARE_NEEDED, daily_maximum, mda8
from ozonelab.standards.limits import standard

HOUR = timedelta(hours=1)
_OBSERVED, _REPORTED = "@observed", "@reported"


class Network:
    """All stations' data at the task's step."""

    def __init__(self, observations: Observations, quality: Quality, task: Task) -> None:
        no_is_late = latency(task, "no") > latency(task, "o3")
        checked = check(observations, quality, no_is_late)
        self.task, self._unit = task, observations.unit
        self.set_aside, self.set_aside_periods = checked.counts, checked.periods
        measured = observations.step.to_pytimedelta()
        # Daily targets are made from hours, unless the files hold one value a day.
        self._grid_step = (DAY if measured == DAY else HOUR) if task.daily else task.step or measured
        if self._grid_step % measured or DAY % self._grid_step:
            raise DataError(
                f"the task needs a step of {spell(self._grid_step)}, which must divide a day and be a multiple of the "
                f"data's step of {spell(measured)}. Choose another with --set task.step=..."
            )
        self.step = DAY if task.daily else self._grid_step
        table = checked.inputs.assign(**{_OBSERVED: checked.observed, _REPORTED: observations.table["o3"]})
        if self._grid_step != measured:
            table = resample(table, observations.step, pd.Timedelta(self._grid_step))
        self._tables = {
            str(name): table.iloc[rows[0] : rows[-1] + 1]  # a view, as the table is sorted
            for name, rows in table.groupby("station", observed=True).indices.items()
        }
        self._forecasts = observations.forecasts
        archived = [] if self._forecasts is None else self._forecasts.columns
        self.forecast_columns = [name for name in archived if name not in ("station", "time", "issued", "o3")]
        measured_columns = [name for name in checked.inputs.columns if name not in ("station", "time")]
        self.columns = list(dict.fromkeys([*measured_columns, *self.forecast_columns]))
        self.stations = list(self._tables)
        self.with_ozone = [name for name, rows in self._tables.items() if rows[_REPORTED].notna().any()]
        self._table = table

    def checked(self, stations: Collection[str]) -> pd.DataFrame:
        """The stations' observations after quality checks."""
        table = self._table if len(stations) == len(self._tables) else pd.concat(map(self._tables.get, stations))
        return table.assign(o3=table[_OBSERVED]).drop(columns=[_OBSERVED, _REPORTED])

    def span(self, stations: Sequence[str]) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The first and the last time at which one of the stations reports ozone."""
        times = [self._tables[name]["time"][self._tables[name][_REPORTED].notna()] for name in stations]
        return min(one.iloc[0] for one in times), max(one.iloc[-1] for one in times)

    def panel(
        self,
        stations: Sequence[str],
        columns: Collection[str],
        span: tuple[pd.Timestamp, pd.Timestamp],
        neighbours: bool = False,
        ahead: Collection[str] | None = None,
    ) -> Panel:
        """Stations and columns that the data lacks are all gaps. Archives are read for `ahead`, or else all."""
        step = pd.Timedelta(self._grid_step)
        # Some networks stamp their hours at half past.
        stamp = next(self._tables[name] for name in stations if name in self._tables)["time"].iloc[0]
        midnight = span[0].normalize()
        start = midnight + (stamp - stamp.normalize()) % step
        end = span[1].normalize() + (start - midnight) + DAY - step if self.task.daily else span[1]
        length = (end - start) // step + 1
        wanted = [name for name in dict.fromkeys(["o3", *columns]) if name in self._table]

        def grid(tables: list[pd.DataFrame | None], names: list[str]) -> dict[str, np.ndarray]:
            arrays = {name: np.full((len(tables), length), np.nan) for name in names}
            for position, table in enumerate(tables):
                if table is not None:
                    rows = (table["time"].to_numpy() - start.to_datetime64()) // step.to_timedelta64()
                    inside = (rows >= 0) & (rows < length)
                    for name in names:
                        arrays[name][position, rows[inside]] = table[name].to_numpy()[inside]
            return _with_wind_parts(arrays)

        def stepped(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: self._by_day(name, array) for name, array in arrays.items()}

        on_grid = grid([self._tables.get(name) for name in stations], [*wanted, _OBSERVED, _REPORTED])
        observed = self._ozone_by_day(on_grid.pop(_OBSERVED))
        # Whether a day counts must not depend on how high it is.
        reported = ~np.isnan(self._by_day("o3", on_grid.pop(_REPORTED) * 0))
        completed = self._ozone_by_day(on_grid["o3"]) if self._reads_next_morning else None
        values = stepped(on_grid)
        nearby = {}
        if neighbours:
            everyone = stepped(grid(list(self._tables.values()), wanted))
            others = [[other != name for other in self.stations] for name in stations]
            nearby = {name: np.stack([_mean(array[rest], 0) for rest in others]) for name, array in everyone.items()}
        clock = Clock(
            (midnight if self.task.daily else start).to_datetime64().astype("datetime64[s]"),
            np.timedelta64(self.step, "s"),
        )
        grid_clock = Clock(start.to_datetime64().astype("datetime64[s]"), np.timedelta64(self._grid_step, "s"))
        issued = self._issued(stations, columns if ahead is None else ahead, grid_clock, clock)
        return Panel(tuple(stations), clock, values, observed, reported, issued, nearby, completed)

    @property
    def _by_hours(self) -> bool:
        """Whether daily values are made from hours."""
        return self.step != self._grid_step

    @property
    def _rule(self) -> str:
        return self.task.mda8_rule or "eu"

    @property
    def _reads_next_morning(self) -> bool:
        return self._by_hours and self.task.target == "mda8" and RULES[self._rule].hours_after > 0

    def _by_day(self, name: str, hourly: np.ndarray) -> np.ndarray:
        """A variable at the task's step, from what is known at the end of each step."""
        if not self._by_hours:
            return hourly
        days = hourly.reshape(len(hourly), hourly.shape[1] // 24, 24)
        if name == "o3" and self._reads_next_morning:
            # With zeros for the hours to come, this is the least that the day's MDA8 can turn out to be.
            return self._ozone_by_day(np.concatenate([days, np.zeros_like(days)], axis=2))[..., 0]
        if name == "o3":
            return self._ozone_by_day(hourly)
        band = days[:, :, slice(*self.task.hours)]
        daily = _mean(band, 2) * (band.shape[2] if name == "rain" else 1)
        return np.where((~np.isnan(band)).mean(axis=2) >= SHARE_NEEDED, daily, np.nan)

    def _ozone_by_day(self, hourly: np.ndarray) -> np.ndarray:
        if not self._by_hours:
            return hourly
        if self.task.target == "daily_max":
            return daily_maximum(hourly, self.task.hours)
        return standard(self._rule, self._unit).mda8(hourly) if self._unit else mda8(hourly, self._rule)

    def _issued(
        self, stations: Sequence[str], columns: Collection[str], grid_clock: Clock, clock: Clock
    ) -> dict[str, tuple[Issued, ...]]:
        names = [name for name in self.forecast_columns if name in columns]
        if self._forecasts is None or not names:
            return {}
        archives: dict[str, list[Issued]] = {}
        for station in stations:
            table = self._forecasts[self._forecasts["station"] == station]
            issued, times = table["issued"].to_numpy(), table["time"].to_numpy()
            for name, values in _with_wind_parts({name: table[name].to_numpy(float) for name in names}).items():
                forecasts = ForecastRows.of(issued, times, values, grid_clock)
                for variable, stepped in self._stepped_forecasts(name, forecasts).items():
                    archives.setdefault(variable, []).append(Issued.of(stepped, clock))
        return {name: tuple(by_station) for name, by_station in archives.items()}

    def _stepped_forecasts(self, name: str, forecasts: ForecastRows) -> dict[str, ForecastRows]:
        """For a daily target, each issue's daily means. A day that an issue covers only in part has none."""
        if not self._by_hours:
            return {name: forecasts}
        issued, first_days, hourly = forecasts.by_issue(24)
        by_day = {name: self._by_day("mean", hourly)}
        if is_chemistry_forecast(name):
            by_day[PEAK + name] = np.fmax(self._ozone_by_day(hourly), self._by_day("o3", hourly))

        def rows(daily: np.ndarray) -> ForecastRows:
            issue, day = np.nonzero(~np.isnan(daily))
            return ForecastRows(issued[issue], first_days[issue] + day, daily[issue, day])

        return {variable: rows(daily) for variable, daily in by_day.items()}


def _with_wind_parts(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "wind_direction" in arrays:
        angle = np.radians(arrays.pop("wind_direction"))
        arrays |= {"wind_direction_sin": np.sin(angle), "wind_direction_cos": np.cos(angle)}
    return arrays


def _mean(array: np.ndarray, axis: int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(array, axis) / (~np.isnan(array)).sum(axis)
