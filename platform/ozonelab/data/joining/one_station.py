"""Join one station's series into its table of measurements and its table of forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from ozonelab.data.joining import grid
from ozonelab.data.joining.clock import NetworkClock, on_clock
from ozonelab.data.joining.outline import Outline
from ozonelab.data.packed import Columns, InMemory, Packed, held
from ozonelab.data.reading.files import MAX_VALUES
from ozonelab.data.reading.series import NeedsSettings, ReadingLog, StationSeries
from ozonelab.errors import DataError

MAX_STEPS = 20_000_000
# A stray stamp is one of at most so many that lie so far from all others: further than a station's winter break.
_FEW, _FAR = 24, np.timedelta64(340, "D")


@dataclass(frozen=True)
class Timeline:
    """What all stations are brought to."""

    clock: NetworkClock
    step: pd.Timedelta
    phase: pd.Timedelta
    start: date | None
    end: date | None


@dataclass(frozen=True)
class OzoneTotals:
    count: int
    total: float
    first: pd.Timestamp
    last: pd.Timestamp

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self | None:
        if "o3" not in table or np.isnan(ozone := table["o3"].to_numpy()).all():
            return None
        times = table["time"].to_numpy()[~np.isnan(ozone)]
        return cls(len(times), float(np.nansum(ozone)), pd.Timestamp(times.min()), pd.Timestamp(times.max()))


@dataclass
class JoinedTable:
    rows: Packed
    size: int
    variables: list[str]
    """Those that have a value, within `start` and `end` or not."""


@dataclass
class JoinedStation:
    measured: JoinedTable | None = None
    forecasts: JoinedTable | None = None
    ozone: OzoneTotals | None = None
    """Of all its ozone, within `start` and `end` or not."""
    keeps_ozone: bool = False
    """Whether any is within them."""
    log: ReadingLog = field(default_factory=ReadingLog)


def join_station(timeline: Timeline, outlines: list[Outline]) -> JoinedStation:
    joined, measured, issued = JoinedStation(), [], []
    log, as_read = joined.log, [outline.series() for outline in outlines]
    for outline, series in zip(outlines, as_read, strict=True):
        if not outline.is_on_clock:
            series = on_clock(series, timeline.clock, log)
        if series.frame.empty:
            continue
        if series.is_archive:
            issued.append(_without_duplicates(series, log))
        else:
            single = _without_duplicates(grid.snapped(series, log), log)
            measured.append(grid.on_common_grid(single, timeline.step, timeline.phase, log))
    if measured:
        whole = _without_strays(_combine(measured, ["time"], log), outlines[0].station, timeline.step, log)
        table = within(whole, timeline.start, timeline.end)
        # A tidy file of one station is its table already, and need not be encoded again.
        is_as_read = not as_read[0].offsets and table.equals(as_read[0].frame)
        joined.measured = JoinedTable(
            outlines[0].rows if is_as_read else InMemory.of(table), len(table), _variables(whole)
        )
        joined.ozone, joined.keeps_ozone = OzoneTotals.of(whole), "o3" in table and bool(table["o3"].count())
    if issued:
        table = _combine(issued, ["issued", "time"], log)
        joined.forecasts = JoinedTable(InMemory.of(table), len(table), _variables(table))
    return joined


def within(table: pd.DataFrame, start: date | None, end: date | None) -> pd.DataFrame:
    """The rows from the day `start` to the day `end`, both included."""
    if start is not None:
        table = table[table["time"] >= pd.Timestamp(start)]
    if end is not None:
        table = table[table["time"] < pd.Timestamp(end) + pd.Timedelta(days=1)]
    return table


def _variables(table: pd.DataFrame) -> list[str]:
    return [name for name in held(InMemory.of(table).table) if name not in ("issued", "time")]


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
    limit_values([each.frame for each in series])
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


def limit_values(tables: Sequence[pd.DataFrame | Columns]) -> None:
    if sum(len(table["time"]) for table in tables) * len({name for table in tables for name in table}) > MAX_VALUES:
        raise DataError(f"the data is past the limit of {MAX_VALUES:,} values. Read fewer files at a time.")
