"""A network after reading and quality checks, kept by station so that nobody has to hold all of it."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ozonelab.data.failures import NetworkCounts
from ozonelab.data.observations import Observations
from ozonelab.data.packed import Columns, InMemory, Packed, held
from ozonelab.data.quality import Checked, check, count_periods, count_readings, joined_periods
from ozonelab.data.tables import FORECAST_TIMES, TIMES, StationTables, by_station
from ozonelab.data.workspace import Workspace
from ozonelab.spec.quality import Quality

OBSERVED, REPORTED = "@observed", "@reported"
"""The columns of the ozone that is scored, and of ozone as the files hold it."""


class StationData(NamedTuple):
    table: pd.DataFrame
    """`time`, the variables after those checks that need no later value, `OBSERVED` and `REPORTED`. A variable that
    the station lacks may be absent."""
    forecasts: pd.DataFrame | None
    """`issued`, `time` and variables."""


@dataclass(frozen=True)
class StationEntry:
    """What is known of a station as read, without opening its data."""

    first: pd.Timestamp
    last: pd.Timestamp
    rows: int
    ozone_span: tuple[pd.Timestamp, pd.Timestamp] | None
    """The first and the last time at which it reports ozone."""
    fingerprint: str
    """Of its measurements and forecasts."""
    counts: dict[str, int]
    """How many values each variable has."""
    ozone_mean: float | None
    ozone_max: float | None


@dataclass(frozen=True, kw_only=True)
class StationStore(StationTables):
    index: dict[str, StationEntry]
    periods: pd.DataFrame
    """Each stretch of readings that the quality checks set aside."""
    blanked: dict[str, Packed]
    """For stations with faults, the `column` and `row` of each value that is set aside."""
    folder: Path | None = None
    """Where it is kept between commands. What is derived from it may be kept there too."""

    @classmethod
    def of(cls, observations: Observations, quality: Quality, no_is_late: bool = False) -> "StationStore":
        return check_stations(by_station(observations), quality, no_is_late, Workspace())

    @property
    def counts(self) -> pd.DataFrame:
        """`station`, `variable`, `reason` and `count` of what the quality checks set aside."""
        return count_periods(self.periods)

    def station(self, name: str, variables: Collection[str] | None = None) -> StationData:
        """With at least these variables and ozone, or else with all."""
        wanted = {"o3", *self.variables, *self.forecast_variables} if variables is None else {"o3", *variables}
        if "wind_direction" in wanted:
            wanted.add("wind_speed")  # which weighs it in a mean
        columns = _columns(self.measured[name], [*TIMES, *(each for each in self.variables if each in wanted)])
        columns |= {OBSERVED: columns["o3"], REPORTED: columns["o3"]}
        if name in self.blanked:
            blanked = self.blanked[name].columns()
            for column in columns.keys() & set(blanked["column"]):
                columns[column] = columns[column].astype(float)
                columns[column][blanked["row"][blanked["column"] == column]] = np.nan
        forecasts = None
        if name in self.archives:
            archived = [*FORECAST_TIMES, *(each for each in self.forecast_variables if each in wanted)]
            forecasts = pd.DataFrame(self.archives[name].columns(archived), copy=False).reindex(columns=archived)
        return StationData(pd.DataFrame(columns, copy=False), forecasts)

    def subset(self, names: Iterable[str]) -> "StationStore":
        """These stations, and as little else as a task needs. Pickled, it brings their data along."""
        index = {name: self.index[name] for name in names}
        blanked = {name: self.blanked[name] for name in index if name in self.blanked}
        return replace(self.only(index), index=index, blanked=blanked, periods=self.periods.iloc[:0], folder=None)


def check_stations(tables: StationTables, quality: Quality, no_is_late: bool, workspace: Workspace) -> StationStore:
    """Check one station at a time, after counting what all of them read at each moment."""
    names, network = list(tables.measured), NetworkCounts.none()
    if quality.enabled and quality.failures:
        counts = workspace.spread(partial(_count, quality), (tables.only([name]) for name in names))
        network = reduce(NetworkCounts.plus, counts, network)
    keep, index, periods, blanked = workspace.keeper(), {}, [], {}
    checked = workspace.spread(partial(_check, quality, no_is_late, network), (tables.only([name]) for name in names))
    for name, station in zip(names, checked, strict=True):
        index[name] = station.entry
        periods.append(station.periods)
        if station.blanked:
            blanked[name] = keep(station.blanked)
    return StationStore(
        **tables.described(),
        variables=tables.variables,
        forecast_variables=tables.forecast_variables,
        measured=tables.measured,
        archives=tables.archives,
        index=index,
        periods=joined_periods(periods),
        blanked=blanked,
    )


class _CheckedStation(NamedTuple):
    entry: StationEntry
    periods: pd.DataFrame
    blanked: Packed | None


def _count(quality: Quality, station: StationTables) -> NetworkCounts:
    ((name, rows),) = station.measured.items()
    table = _named(name, _columns(rows, [*TIMES, "o3"]))
    return count_readings(Observations(table, **station.described()), quality)


def _check(quality: Quality, no_is_late: bool, network: NetworkCounts, station: StationTables) -> _CheckedStation:
    ((name, rows),) = station.measured.items()
    columns = _columns(rows, [*TIMES, *station.variables])
    checked = check(Observations(_named(name, columns), **station.described()), quality, no_is_late, network)
    parts = [columns]
    if name in station.archives:
        parts.append(_columns(station.archives[name], [*FORECAST_TIMES, *station.forecast_variables]))
    entry = _entry(columns, station.variables, _fingerprint(name, parts))
    return _CheckedStation(entry, checked.periods, _blanked(columns, checked))


def _columns(rows: Packed, names: list[str]) -> Columns:
    """Those of these columns that the table has, in this order. Ozone is always there if it is asked for."""
    columns = rows.columns(names)
    if "o3" not in columns:
        columns["o3"] = np.full(len(columns["time"]), np.nan)
    return {name: columns[name] for name in names if name in columns}


def _named(station: str, columns: Columns) -> pd.DataFrame:
    names = pd.Categorical.from_codes(
        np.zeros(len(columns["time"]), np.int8), pd.Index([station], object), validate=False
    )
    return pd.DataFrame({"station": names} | columns, copy=False)


def _blanked(columns: Columns, checked: Checked) -> Packed | None:
    if checked.periods.empty:
        return None
    pairs = {name: (columns[name], checked.inputs[name]) for name in checked.periods["variable"].unique()}
    pairs |= {"o3": (columns["o3"], checked.inputs["o3"]), OBSERVED: (columns["o3"], checked.observed)}
    rows = [np.flatnonzero(~np.isnan(read) & np.isnan(left.to_numpy())) for read, left in pairs.values()]
    return InMemory(
        {"column": np.repeat(np.array(list(pairs), object), list(map(len, rows))), "row": np.concatenate(rows)}
    )


def _fingerprint(station: str, parts: list[Columns]) -> str:
    digest = hashlib.sha256()
    for columns in parts:
        # Columns that only other stations have are not this station's data.
        own = {name: columns[name] for name in held(columns)}
        digest.update(pd.util.hash_pandas_object(_named(station, own), index=False).to_numpy().tobytes())
    return digest.hexdigest()[:8]


def _entry(columns: Columns, variables: list[str], fingerprint: str) -> StationEntry:
    times, has_ozone = columns["time"], ~np.isnan(columns["o3"])
    measured, ozone = times[has_ozone], columns["o3"][has_ozone]
    return StationEntry(
        first=pd.Timestamp(times[0]),
        last=pd.Timestamp(times[-1]),
        rows=len(times),
        ozone_span=(pd.Timestamp(measured[0]), pd.Timestamp(measured[-1])) if len(ozone) else None,
        fingerprint=fingerprint,
        counts={name: int((~np.isnan(columns[name])).sum()) if name in columns else 0 for name in variables},
        ozone_mean=float(ozone.mean()) if len(ozone) else None,
        ozone_max=float(ozone.max()) if len(ozone) else None,
    )
