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
from ozonelab.data.packed import InMemory, Packed
from ozonelab.data.quality import check, count_periods, count_readings, joined_periods
from ozonelab.data.tables import FORECAST_TIMES, TIMES, StationTables, by_station, labelled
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
        read = self.measured[name].frame([*TIMES, *wanted.intersection(self.variables)])
        columns = {str(column): values.to_numpy() for column, values in read.items()}
        ozone = columns.setdefault("o3", np.full(len(read), np.nan))
        columns |= {OBSERVED: ozone, REPORTED: ozone}
        if name in self.blanked:
            blanked = self.blanked[name].frame()
            for column in columns.keys() & set(blanked["column"].unique()):
                columns[column] = columns[column].astype(float)
                columns[column][blanked["row"][blanked["column"] == column]] = np.nan
        forecasts = None
        if name in self.archives:
            archived = [*FORECAST_TIMES, *(each for each in self.forecast_variables if each in wanted)]
            forecasts = self.archives[name].frame(archived).reindex(columns=archived)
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
    table = labelled(name, rows.frame(["time", "o3"]), ["time", "o3"])
    return count_readings(Observations(table, **station.described()), quality)


def _check(quality: Quality, no_is_late: bool, network: NetworkCounts, station: StationTables) -> _CheckedStation:
    table = next(station.tables())
    table.attrs = {}  # pandas copies them at every step
    checked = check(Observations(table, **station.described()), quality, no_is_late, network)
    is_known = {name: table[name].notna().to_numpy() for name in station.variables}
    left = {name: checked.inputs[name] for name in station.variables} | {OBSERVED: checked.observed}
    rows = [np.flatnonzero(is_known.get(name, is_known["o3"]) & each.isna().to_numpy()) for name, each in left.items()]
    blanked = pd.DataFrame({"column": np.repeat(list(left), list(map(len, rows))), "row": np.concatenate(rows)})
    entry = _entry(table, next(station.forecast_tables(), None), is_known)
    return _CheckedStation(entry, checked.periods, InMemory(blanked) if len(blanked) else None)


def _entry(table: pd.DataFrame, forecasts: pd.DataFrame | None, is_known: dict[str, np.ndarray]) -> StationEntry:
    # Columns that only other stations have are not this station's data.
    parts = [table] if forecasts is None else [table, forecasts]
    hashes = [pd.util.hash_pandas_object(part.dropna(axis=1, how="all"), index=False) for part in parts]
    times, ozone = table["time"], table["o3"]
    measured = times[is_known["o3"]]
    return StationEntry(
        first=times.iloc[0],
        last=times.iloc[-1],
        rows=len(table),
        ozone_span=(measured.iloc[0], measured.iloc[-1]) if len(measured) else None,
        fingerprint=hashlib.sha256(pd.concat(hashes).to_numpy().tobytes()).hexdigest()[:8],
        counts={name: int(known.sum()) for name, known in is_known.items()},
        ozone_mean=float(ozone.mean()) if len(measured) else None,
        ozone_max=float(ozone.max()) if len(measured) else None,
    )
