"""Join the series of all files into one table of measurements and one of forecasts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ozonelab.data.joining import grid, stations
from ozonelab.data.joining.clock import find_clock, on_clock
from ozonelab.data.joining.units import unify_units
from ozonelab.data.reading.files import MAX_VALUES
from ozonelab.data.reading.series import NeedsSettings, ReadingLog, StationSeries
from ozonelab.data.variables import VARIABLES
from ozonelab.errors import DataError

Frames = dict[str, pd.DataFrame]

MAX_STEPS = 20_000_000
# A stray stamp is one of at most so many that lie so far from all others: further than a station's winter break.
_FEW, _FAR = 24, np.timedelta64(340, "D")


@dataclass(frozen=True)
class Conventions:
    """What is settled before the files are joined: by the experiment, or by the data that a champion learned from."""

    timezone: str | None = None
    rule: str = "eu"
    utc_offset: float | None = None
    end_stamped: Sequence[str] = ()
    stations: Sequence[str] = ()


@dataclass(frozen=True)
class Merged:
    table: pd.DataFrame
    forecasts: pd.DataFrame | None
    step: pd.Timedelta
    utc_offset: float | None
    stations: pd.DataFrame | None
    units: dict[str, str] = field(default_factory=dict)


def merge(series: list[StationSeries], table: stations.StationsTable, given: Conventions, log: ReadingLog) -> Merged:
    """The list of series is emptied, to spare memory."""
    units = unify_units(series, given.rule, log)
    stations.name_stations(series, given.stations, log)
    series[:] = sorted((part for each in series for part in grid.split_by_step(each)), key=lambda e: not e.has_ozone)
    step = grid.common_step(series)
    for each in series:
        each.step = grid.own_step(each, step)
        if each.layout.stamp is None and (each.header in log.end_stamped or each.header in given.end_stamped):
            each.layout = each.layout.with_(stamp="end")
            log.explain(each.file, "stamps end their intervals, as in files like it")
    clock = find_clock(series, given.timezone, given.utc_offset)
    places = stations.find_places(series, table, log)
    shares = defaultdict(list)
    for served in stations.served_stations(series, places, log):
        timed = on_clock(series.pop(0), clock, log)
        for station in served if len(timed.frame) else ():
            shares[station].append(replace(timed, station=station))
    measured, issued = _join(shares, step, log)
    if not measured:
        raise DataError("there are no measurements, only forecasts with an issue time.")
    known = stations.places_frame({name: place for name, place in places.items() if name in measured})
    forecasts = _stacked(issued, ["issued", "time"]) if issued else None
    return Merged(
        _stacked(measured, ["time"]), forecasts, step, clock.offset if clock.covers_all else None, known, units
    )


def _join(shares: dict[str, list[StationSeries]], step: pd.Timedelta, log: ReadingLog) -> tuple[Frames, Frames]:
    first = next((each for own in shares.values() for each in own if each.step == step), None)
    phase = grid.find_phase(first.frame["time"], step) if first and first.has_ozone else pd.Timedelta(0)
    tables, forecasts = {}, {}
    for station in list(shares):
        measured, issued = [], []
        for series in shares.pop(station):
            if series.is_archive:
                issued.append(_without_duplicates(series, log))
            else:
                single = _without_duplicates(grid.snapped(series, log), log)
                measured.append(grid.on_common_grid(single, step, phase, log))
        if measured:
            tables[station] = _without_strays(_combine(measured, ["time"], log), station, step, log)
        if issued:
            forecasts[station] = _combine(issued, ["issued", "time"], log)
    return tables, forecasts


def _differ(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    return (first - second).abs() > 1e-6 * first.abs()


def _is_ordered(frame: pd.DataFrame) -> bool:
    later = np.diff(frame["time"].to_numpy()) > np.timedelta64(0)
    if "issued" not in frame:
        return bool(later.all())
    issues = np.diff(frame["issued"].to_numpy())
    return bool(((issues > np.timedelta64(0)) | ((issues == np.timedelta64(0)) & later)).all())


def _without_duplicates(series: StationSeries, log: ReadingLog) -> StationSeries:
    """Merge the rows of one time. Where they disagree, neither is known to be right."""
    if _is_ordered(series.frame):
        return series
    groups = series.frame.groupby([name for name in ("issued", "time") if name in series.frame])
    lowest = groups.min()
    conflicts = _differ(lowest, groups.max())
    if (count := conflicts.any(axis=1).sum()) > max(3, len(lowest) / 4):
        raise NeedsSettings(
            f"{series.file}: '{series.station}' has several different rows for each of {count:,} times. Name the "
            "column that tells them apart with data.station, data.variable_column or data.issued."
        )
    _report(conflicts, series, "were left out", log)
    return replace(series, frame=lowest.mask(conflicts).reset_index())


def _report(conflicts: pd.DataFrame, series: StationSeries, outcome: str, log: ReadingLog) -> None:
    if (times := conflicts.index.get_level_values("time")[conflicts.any(axis=1)]).size:
        for variable, count in conflicts.sum().items():
            log.count(series.station, str(variable), "conflicting duplicate", count)
        names = ", ".join(conflicts.columns[conflicts.any()])
        log.warn(
            f"{series.file}: '{series.station}' has conflicting values of {names} "
            f"at {len(times):,} times, the first {times[0]}. They {outcome}."
        )


def _combine(series: list[StationSeries], keys: list[str], log: ReadingLog) -> pd.DataFrame:
    """One station's series side by side. Where they overlap, the earlier one's values are kept."""
    if len(series) == 1:
        return series[0].frame
    _limit_values([each.frame for each in series])
    groups = pd.concat([each.frame for each in series]).groupby(keys)
    kept = groups.first()
    if (groups.count() > 1).any(axis=None):
        for each in series[1:]:
            own = each.frame.set_index(keys)
            earlier = kept.loc[own.index, own.columns]
            if each.has_ozone:
                _check_same_ozone(own["o3"], earlier["o3"], each, series)
            _report(_differ(own, earlier), each, "gave way to those that were read before", log)
    return kept.reset_index()


def _check_same_ozone(own: pd.Series, kept: pd.Series, series: StationSeries, others: list[StationSeries]) -> None:
    """A revision changes values a little. Files that are far apart hold two stations, or follow two clocks."""
    first, apart = others[0], (own - kept).abs() > 0.25 * kept.abs()
    if apart.sum() > max(12, own.count() / 4) and (series.file, series.parent) != (first.file, first.parent):
        raise DataError(
            f"{series.file} and {first.file} give different ozone for '{series.station}' at the same "
            f"{apart.sum():,} times. Leave one out, or give each its own station_name, stamp or unit under data.files."
        )


def _without_strays(frame: pd.DataFrame, station: str, step: pd.Timedelta, log: ReadingLog) -> pd.DataFrame:
    times = frame["time"].to_numpy()
    clusters = np.cumsum(np.diff(times, prepend=times[:1]) > _FAR)
    sizes = np.bincount(clusters, minlength=1)
    is_stray = (sizes <= _FEW) & (sizes <= sizes.max() / 10)
    is_stray[-1] &= sizes[-1] <= 2  # More readings at the end are a station that has started again.
    if (stray := is_stray[clusters]).any():
        log.count(station, "time", "stray stamp", stray.sum())
        log.warn(f"'{station}': left out {stray.sum():,} stray time stamps, such as {frame['time'][stray].iloc[0]}.")
        frame = frame[~stray]
    if len(frame) and (frame["time"].iloc[-1] - frame["time"].iloc[0]) / step > MAX_STEPS:
        raise DataError(f"'{station}' spans more than the limit of {MAX_STEPS:,} steps. Average it to longer steps.")
    return frame


def _limit_values(frames: list[pd.DataFrame]) -> None:
    if sum(map(len, frames)) * len({name for frame in frames for name in frame}) > MAX_VALUES:
        raise DataError(f"the data is past the limit of {MAX_VALUES:,} values. Read fewer files at a time.")


def _stacked(frames: Frames, keys: list[str]) -> pd.DataFrame:
    """All stations in one table, built column by column to spare memory."""
    stations = sorted(frames)
    parts = [frames.pop(station) for station in stations]
    _limit_values(parts)
    sizes = [len(part) for part in parts]
    columns = [{name: values.to_numpy() for name, values in part.items()} for part in parts]
    del parts
    present = {name for part in columns for name, values in part.items() if not np.isnan(values).all()} - set(keys)
    table = {"station": pd.Series(stations, dtype="str").repeat(sizes).array}
    table |= {name: np.concatenate([part[name] for part in columns], dtype="M8[us]") for name in keys}
    for name in [*(name for name in VARIABLES if name in present), *sorted(present - set(VARIABLES))]:
        table[name] = np.concatenate([part.pop(name, np.full(len(part["time"]), np.nan)) for part in columns])
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(table, copy=False)
