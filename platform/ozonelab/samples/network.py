"""Checked stations to panels: the task's step and target, and the regular grid."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ozonelab.data.resample import resample
from ozonelab.data.store import OBSERVED, REPORTED, StationStore
from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.errors import DataError
from ozonelab.samples.archive import ForecastRows, Issued
from ozonelab.samples.clock import Clock
from ozonelab.samples.columns import PEAK, variables
from ozonelab.samples.panel import Panel, take
from ozonelab.spec.task import DAY, Task
from ozonelab.spec.values import spell
from ozonelab.standards.daily import RULES, SHARE_NEEDED, daily_maximum, mda8
from ozonelab.standards.limits import standard

HOUR = timedelta(hours=1)
Span = tuple[datetime, datetime]
_LARGE_PANEL = 4_000_000
"""Past so many values of each variable, inputs are held in half the space. No instrument has seven digits."""


class Network:
    """The stations' data at the task's step. A station is read when it is asked for, and is not kept."""

    def __init__(self, store: StationStore, task: Task) -> None:
        self.store, self.task, self._unit = store, task, store.unit
        measured = store.step.to_pytimedelta()
        # Daily targets are made from hours, unless the files hold one value a day.
        self._grid_step = (DAY if measured == DAY else HOUR) if task.daily else task.step or measured
        if self._grid_step % measured or DAY % self._grid_step:
            raise DataError(
                f"the task needs a step of {spell(self._grid_step)}, which must divide a day and be a multiple of the "
                f"data's step of {spell(measured)}. Choose another with --set task.step=..."
            )
        self.step = DAY if task.daily else self._grid_step
        self.forecast_columns = [name for name in store.forecast_variables if name != "o3"]
        self.columns = list(dict.fromkeys([*store.variables, *self.forecast_columns]))
        self.stations = list(store.index)
        self.with_ozone = {name: entry.ozone_span for name, entry in store.index.items() if entry.ozone_span}
        """The stations that report ozone, each with its first and last time."""
        self._totals: dict[str, tuple[Clock, np.ndarray]] = {}
        """By variable, the sum and the count of all stations' values at each step."""

    def part(self, stations: Sequence[str], neighbouring: Collection[str] = ()) -> "Network":
        """These stations, to be sent to a task. It knows the other stations' mean of the `neighbouring` columns."""
        part = Network(self.store.subset(stations), self.task)
        part._totals = self._totals_of(neighbouring)
        return part

    def checked(self, stations: Collection[str], columns: Collection[str] | None = None) -> pd.DataFrame:
        """The stations' observations after quality checks: ozone and these columns, or else all."""
        wanted = [name for name in self.store.variables if columns is None or name == "o3" or name in columns]
        tables = []
        for station in stations:
            table = self._stepped_table(self.store.station(station, wanted).table)
            tables.append(table.assign(station=station, o3=table[OBSERVED]))
        return pd.concat(tables, ignore_index=True).reindex(columns=["station", "time", *wanted])

    def span(self, stations: Sequence[str]) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The first and the last time at which one of the stations reports ozone."""
        spans = [self._ozone_span(name) for name in stations]
        return min(first for first, _ in spans), max(last for _, last in spans)

    def clock(self, first: datetime) -> Clock:
        """That of a panel which starts on the day of this time."""
        midnight = pd.Timestamp(first).normalize()
        start = midnight if self.task.daily else midnight + self._phase
        return Clock(start.to_datetime64().astype("datetime64[s]"), np.timedelta64(self.step, "s"))

    def panel(
        self,
        stations: Sequence[str],
        columns: Collection[str],
        span: Span,
        neighbours: bool = False,
        ahead: Collection[str] | None = None,
    ) -> Panel:
        """Stations and columns that the data lacks are all gaps. Archives are read for `ahead`, or else all."""
        clock, (grid_clock, length) = self.clock(span[0]), self._grid(span)
        wanted = [name for name in dict.fromkeys(["o3", *columns]) if name in self.store.variables]
        archived = [name for name in self.forecast_columns if name in (columns if ahead is None else ahead)]
        shape = len(stations), length // 24 if self._by_hours else length
        precision = np.float32 if shape[0] * shape[1] > _LARGE_PANEL else float
        values = {name: np.empty(shape, float if name == "o3" else precision) for name in _as_variables(wanted)}
        observed, reported = np.empty(shape), np.empty(shape, bool)
        completed = np.empty(shape) if self._reads_next_morning else None
        issued: dict[str, tuple[Issued, ...]] = {}
        for position, station in enumerate(stations):
            data = self.store.station(station, [*wanted, *archived]) if station in self.store.index else None
            table = self._stepped_table(data.table) if data else None
            on_grid = _on_grid(table, [*wanted, OBSERVED, REPORTED], grid_clock, length)
            observed[position] = self._ozone_by_day(on_grid.pop(OBSERVED))
            # Whether a day counts must not depend on how high it is.
            reported[position] = ~np.isnan(self._by_day("o3", on_grid.pop(REPORTED) * 0))
            if completed is not None:
                completed[position] = self._ozone_by_day(on_grid["o3"])
            for name, array in on_grid.items():
                values[name][position] = self._by_day(name, array)
            for name, archive in self._issued(data.forecasts if data else None, archived, grid_clock, clock).items():
                issued[name] = (*issued.get(name, ()), archive)
        totals = self._totals_of(wanted if neighbours else ())
        nearby = {name: _mean_of_others(values[name], clock, *total) for name, total in totals.items()}
        return Panel(tuple(stations), clock, values, observed, reported, issued, nearby, completed)

    @property
    def _is_averaged(self) -> bool:
        return self._grid_step != self.store.step

    @property
    def _phase(self) -> pd.Timedelta:
        """Some networks stamp their hours at half past."""
        stamp = next(iter(self.store.index.values())).first
        return pd.Timedelta(0) if self._is_averaged else (stamp - stamp.normalize()) % self._grid_step

    def _grid(self, span: Span) -> tuple[Clock, int]:
        """The clock and the length of the grid on which measurements lie, before they are made daily."""
        step, first, last = pd.Timedelta(self._grid_step), pd.Timestamp(span[0]), pd.Timestamp(span[1])
        start = first.normalize() + self._phase
        end = last.normalize() + self._phase + DAY - step if self.task.daily else last
        clock = Clock(start.to_datetime64().astype("datetime64[s]"), np.timedelta64(self._grid_step, "s"))
        return clock, (end - start) // step + 1

    def _stepped_table(self, table: pd.DataFrame) -> pd.DataFrame:
        if not self._is_averaged:
            return table
        return resample(table.assign(station=0), self.store.step, pd.Timedelta(self._grid_step))

    def _ozone_span(self, station: str) -> tuple[pd.Timestamp, pd.Timestamp]:
        if not self._is_averaged:
            return self.with_ozone[station]
        table = self._stepped_table(self.store.station(station, ()).table[["time", REPORTED]])
        # If no interval is covered well enough, the panel shows that.
        times = table["time"][table[REPORTED].notna()] if table[REPORTED].count() else table["time"]
        return times.iloc[0], times.iloc[-1]

    def _totals_of(self, columns: Collection[str]) -> dict[str, tuple[Clock, np.ndarray]]:
        columns = [name for name in columns if name in self.store.variables]
        if missing := [name for name in columns if not self._totals.keys() >= set(variables([name]))]:
            entries = self.store.index.values()
            span = min(entry.first for entry in entries), max(entry.last for entry in entries)
            sums: dict[str, np.ndarray] = {}
            for station in self.stations:
                panel = self.panel([station], missing, span, ahead=())
                for name, (series,) in panel.values.items():
                    sums[name] = sums.get(name, 0) + np.stack([np.nan_to_num(series), ~np.isnan(series)])
            self._totals |= {name: (panel.clock, total) for name, total in sums.items()}
        return {name: self._totals[name] for name in _as_variables(columns)}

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
        self, table: pd.DataFrame | None, names: list[str], grid_clock: Clock, clock: Clock
    ) -> dict[str, Issued]:
        if not names:
            return {}
        if table is None:
            table = pd.DataFrame(dict.fromkeys(["issued", "time"], np.empty(0, "datetime64[us]")))
        issued, times, table = table["issued"].to_numpy(), table["time"].to_numpy(), table.reindex(columns=names)
        archives = {}
        for name, values in _with_wind_parts({name: table[name].to_numpy(float) for name in names}).items():
            forecasts = ForecastRows.of(issued, times, values, grid_clock)
            for variable, stepped in self._stepped_forecasts(name, forecasts).items():
                archives[variable] = Issued.of(stepped, clock)
        return archives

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


def _on_grid(table: pd.DataFrame | None, names: list[str], clock: Clock, length: int) -> dict[str, np.ndarray]:
    """Each of a station's variables as one row."""
    arrays = {name: np.full((1, length), np.nan) for name in names}
    if table is not None:
        rows = (table["time"].to_numpy() - clock.start) // clock.step
        inside = slice(*np.searchsorted(rows, [0, length]))
        for name in table.columns.intersection(names):
            arrays[name][0, rows[inside]] = table[name].to_numpy()[inside]
    return _with_wind_parts(arrays)


def _mean_of_others(own: np.ndarray, clock: Clock, totals_clock: Clock, totals: np.ndarray) -> np.ndarray:
    total, count = take(totals, np.arange(own.shape[1]) + (clock.start - totals_clock.start) // clock.step)
    others = count - ~np.isnan(own)
    return ((total - np.nan_to_num(own)) / np.where(others > 0, others, np.nan)).astype(own.dtype)


def _as_variables(columns: Collection[str]) -> list[str]:
    """In the order in which `_with_wind_parts` leaves them."""
    return variables(sorted(columns, key="wind_direction".__eq__))


def _with_wind_parts(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "wind_direction" in arrays:
        angle = np.radians(arrays.pop("wind_direction"))
        arrays |= {"wind_direction_sin": np.sin(angle), "wind_direction_cos": np.cos(angle)}
    return arrays


def _mean(array: np.ndarray, axis: int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(array, axis) / (~np.isnan(array)).sum(axis)
