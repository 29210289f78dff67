"""The network's one clock, its standard time, and every series brought to it."""

import zoneinfo
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from ozonelab.data.joining.outline import Outline
from ozonelab.data.reading.series import NeedsSettings, ReadingLog, SeriesHeading, StationSeries
from ozonelab.errors import DataError

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
_WITH_SUMMER_TIME = (
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens", "Moscow")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage", "Halifax")),
    *(f"America/{city}" for city in ("St_Johns", "Mexico_City", "Santiago", "Sao_Paulo")),
    *("Africa/Cairo", "Asia/Jerusalem", "Asia/Tehran", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)
_NO_DAYS = np.empty(0, "M8[D]")
_ASK = "Set data.timezone to the stations' zone, such as Europe/Berlin"


@dataclass(frozen=True)
class NetworkClock:
    offset: float | None
    """Seconds ahead of UTC. None where all stamps are bare, and so are taken as they are."""
    year: int
    """A zone may change its standard time. This year's counts."""
    covers_all: bool = True
    """False where some stations' stamps are bare, so that their clock may be another."""


def find_clock(series: list[Outline], zone: str | None, bound: float | None) -> NetworkClock:
    """A champion's clock comes first, then the user's zone, and then what the stamps of ozone show."""
    timed = [each for each in series if _has_hours(each)]
    leading = [each for each in timed if each.has_ozone] or [each for each in timed if not each.is_archive] or timed
    if not leading:
        return NetworkClock(bound, 2000)
    year = max(each.year for each in leading)
    if bound is not None or zone:
        return NetworkClock(_standard(zone, year) if bound is None and zone else bound, year)
    zones = {_standard(name, year): each for each in leading if (name := each.layout.timezone)}
    local = [each for each in leading if not each.layout.timezone and _has_local_offsets(each)]
    seen = sorted({offset for each in local for offset in _offsets(each)})
    lowest = min(zones or seen or [0])
    if len(zones) > 1 or not all(lowest <= offset <= lowest + 3600 for offset in seen):
        raise DataError(
            f"the stations lie in different time zones ({', '.join(map(spell_offset, sorted({*zones, *seen})))}), "
            "but a network has one clock. Read them apart, or set data.timezone to the zone whose days should count."
        )
    bare = [each for each in timed if _is_bare(each)]
    if len(seen) > 1 and (unsure := [each for each in bare if each.layout.clock is None]):
        raise DataError(
            f"{unsure[0].file} has stamps without an offset, and {local[0].file} shows that clocks change. {_ASK}, "
            "or data.clock to standard if those stamps keep to standard time."
        )
    covers_all = not any(_is_bare(each) for each in leading)
    if zones or len(seen) > 1:
        return NetworkClock(lowest, year, covers_all)
    if seen:
        return NetworkClock(_standard_behind(seen[0], local), year, covers_all)
    # The zone of other files, as of the weather, is taken for the stations' own unless it is UTC.
    others = {_standard(name, year) for each in timed if (name := each.layout.timezone) and not _is_utc(name)}
    if len(others) == 1:
        return NetworkClock(others.pop(), year, covers_all)
    if foreign := [each for each in timed if each.offsets or not _is_bare(each)]:
        shown = spell_offset(min(_offsets(foreign[0]), default=0))
        beside = [each.file for each in leading if _is_bare(each)]
        cause = (
            f"but {beside[0]} does not say which clock it follows" if beside else "so the stations' days are not known"
        )
        raise DataError(
            f"{foreign[0].file} has times in {shown}, {cause}. {_ASK}, or UTC. "
            "If stamps without an offset ignore daylight saving, also set data.clock to standard."
        )
    return NetworkClock(None, year)


def spell_offset(seconds: float) -> str:
    hours, minutes = divmod(abs(round(seconds / 60)), 60)
    return f"UTC{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}" if seconds else "UTC"


def _has_hours(series: SeriesHeading) -> bool:
    return series.step < DAY or series.is_archive


def _is_bare(series: SeriesHeading) -> bool:
    return "time" not in series.offsets and not series.layout.timezone and series.layout.clock != "utc"


def _is_utc(zone: str) -> bool:
    return zone.removeprefix("Etc/") in ("UTC", "GMT", "UCT", "Zulu", "Universal", "Greenwich", "GMT+0", "GMT-0")


def _offsets(series: Outline) -> list[float]:
    stated = series.offsets.get("time", series.offsets.get("issued", np.empty(0)))
    return [offset for offset in stated.tolist() if not np.isnan(offset)]


def _has_local_offsets(series: Outline) -> bool:
    return series.local_offsets and "time" in series.offsets and any(_offsets(series))


def _offset_at(zone: str, instant: datetime) -> float:
    offset = instant.astimezone(zoneinfo.ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


@lru_cache(maxsize=4096)
def _standard(zone: str, year: int) -> float:
    return min(_offset_at(zone, datetime(year, month, 15, tzinfo=UTC)) for month in (1, 7))


def _standard_behind(offset: float, series: Iterable[Outline]) -> float:
    """The standard time of stamps that all have one offset, unless that may be summer time."""
    days = reduce(np.union1d, (each.column("time")[::6].astype("M8[D]") for each in series), _NO_DAYS)
    instants = [datetime.combine(day, datetime.min.time(), UTC) for day in days[:: len(days) // 40 + 1].tolist()]
    instants = instants[1:-1] or instants  # The first and the last day may hold a change of clocks.
    for zone in _WITH_SUMMER_TIME:
        fits = all(_offset_at(zone, instant) == offset for instant in instants)
        if fits and _standard(zone, instants[-1].year) < offset:
            raise DataError(
                f"all stamps are in {spell_offset(offset)}, which may be standard time or, as in {zone}, summer time. "
                f"{_ASK}."
            )
    return offset


def on_clock(series: StationSeries, clock: NetworkClock, log: ReadingLog) -> StationSeries:
    """The series with times that start its intervals, on the network's clock."""
    frame = series.frame.copy(deep=False)
    back = series.step if series.layout.stamp == "end" else pd.Timedelta(0)
    if not _has_hours(series):
        return replace(series, frame=frame.assign(time=(frame["time"] - back).dt.round("min").dt.floor("D")))
    names = [name for name in ("time", "issued") if name in frame]
    if _is_bare(series) and series.layout.clock != "standard" and not series.is_archive:
        _check_no_daylight_saving(series)
    for name in names:
        shift = back if name == "time" else pd.Timedelta(0)
        if clock.offset is not None:
            ahead = _ahead_of_utc(series, name, shift, clock)
            if np.any(ahead != clock.offset):
                frame[name] += (np.round(clock.offset - ahead) * np.timedelta64(1, "s")).astype("m8[us]")
        if shift:
            frame[name] -= shift
    if (lost := np.any([np.isnat(frame[name].to_numpy()) for name in names], axis=0)).any():
        _report_lost(series, lost, log)
        frame = frame[~lost]
    return replace(series, frame=frame, offsets={})


def on_own_clock(series: StationSeries, log: ReadingLog) -> StationSeries:
    """A series that is no part of a network, in its standard time."""
    return on_clock(series, find_clock([Outline.of(series)], series.layout.timezone, None), log)


def _ahead_of_utc(series: StationSeries, name: str, back: pd.Timedelta, clock: NetworkClock) -> np.ndarray | float:
    """The offset of each stamp: as stated, or else by the series' clock. Bare stamps are on the network's."""
    zone, stated = series.layout.timezone, series.offsets.get(name)
    if stated is None and name == "issued":
        stated = series.offsets.get("time")
    if stated is not None and not np.isnan(stated).any():
        return stated
    implied: np.ndarray | float | None
    if series.layout.clock == "utc":
        implied = 0.0
    elif zone and series.layout.clock != "standard":
        implied = _clock_offsets(series.frame[name], zone, back, in_order=not series.is_archive)
    else:
        implied = _standard(zone, clock.year) if zone else clock.offset
    return np.asarray(implied) if stated is None else np.where(np.isnan(stated), np.asarray(implied), stated)


def _clock_offsets(wall: pd.Series, zone: str, back: pd.Timedelta, in_order: bool) -> np.ndarray:
    """The offsets of clock times. Of a repeated hour the first is summer time, or the last if time runs backwards."""
    backwards = (wall.diff() < pd.Timedelta(0)).mean() > 0.5
    summer = ~wall.duplicated(keep="last" if backwards else "first").to_numpy() & in_order
    readings = []
    # The end of an interval is stamped by the clock that holds either at its start or at its end.
    for times in (wall - back, wall) if back else (wall,):
        utc = times.dt.tz_localize(zone, ambiguous=summer, nonexistent="NaT").dt.tz_convert(None)
        readings.append((utc.nunique(), (times - utc).dt.total_seconds().to_numpy()))
    return max(readings, key=lambda reading: reading[0])[1]


def _report_lost(series: StationSeries, lost: np.ndarray, log: ReadingLog) -> None:
    """Rows with values in the hour that clocks skip show that the stamps are not clock time."""
    rows = series.frame[lost].dropna(subset=list(series.units), how="all")
    if rows.empty:
        return
    example = f"{rows['time'].iloc[0]:%Y-%m-%d %H:%M}"
    if series.is_archive and rows["issued"].isna().any():
        if len(rows) > len(lost) / 20:
            raise DataError(
                f"{series.file}: {len(rows):,} rows have no readable issue time, such as that for {example}."
            )
        log.warn(
            f"{series.file}: left out {len(rows):,} rows without a readable issue time, such as that for {example}."
        )
    else:
        raise NeedsSettings(
            f"{series.file} has values at {example}, an hour that clocks in {series.layout.timezone} skipped. "
            "If its stamps ignore daylight saving, set data.clock to standard (or to utc).",
            {"clock": "standard"},
        )


def _check_no_daylight_saving(series: StationSeries) -> None:
    """Bare stamps whose only repeats are in the night in which clocks go back are clock time."""
    times = series.frame["time"]
    if times.is_monotonic_increasing and times.is_unique:
        return
    repeated = times[series.frame.drop_duplicates().duplicated("time").reindex(times.index, fill_value=False)].dt
    changes = (repeated.day_of_week == 6) & (repeated.hour <= 3) & repeated.month.isin([4, 10, 11])
    if len(changes) and changes.all():
        raise DataError(
            f"{series.file} repeats an hour on {repeated.date.iloc[0]}, as clocks with daylight saving do. {_ASK}, "
            "or data.clock to standard if clocks did not change."
        )
