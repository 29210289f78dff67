"""Time stamps in their many spellings."""

import calendar
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.data.reading.values import Column, distinct, numbers
from ozonelab.errors import DataError

_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{1,4}|[a-z]{3,9})[-/.年 ]+(?P<b>\d{1,2}|[a-z]{3,9})"
    r"[-/.,月 ]+(?P<c>\d{1,4})[.日]?(?:[t,_ ]+(?P<clock>.*))?$"
)
_CLOCK = (
    r"^(?P<hour>\d{1,2})(?:[:.h]?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d+)?)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_SECOND = np.timedelta64(1_000_000, "us")


@dataclass(frozen=True)
class Stamps:
    wall: np.ndarray
    """The time as written, or NaT."""
    offset: np.ndarray | None = None
    """Seconds ahead of UTC, if any stamp says so."""
    hour_ending: bool = False
    """Days run to 24:00 and never start at 00:00."""


def read_stamps(parts: list[Column], day_first: bool | None = None, usually_day_first: bool | None = None) -> Stamps:
    """Stamps from one column, or from a date (whole, or as year, month and day), a time of day and minutes."""
    first, *rest = parts
    if len(parts) >= 3 and distinct(first)[1].str.fullmatch(r"\d{4}([.,]0+)?").any():
        dates = Stamps(_dates(*(numbers(part, ".", "time")[0] for part in parts[:3])))
        rest = parts[3:]
    else:
        dates = _whole(first, day_first, usually_day_first)
    known = dates.wall[~np.isnat(dates.wall)]
    if not rest or (known != known.astype("M8[D]")).any():
        return dates
    rows, text = distinct(rest[0])
    if text.str.fullmatch(r"1?\d|2[0-4]").all():
        seconds, offset = 3600 * _number(text), None
    elif (text := _tidy(text)).str.match(_DATE).mean() > 0.5:
        return _whole(rest[0], day_first, usually_day_first)
    else:
        seconds, offset = _clock(text.str.zfill(4) if text.str.fullmatch(r"\d{3,4}").mean() > 0.5 else text)
    minutes = numbers(rest[1], ".", "time")[0] if len(rest) > 1 else 0
    wall = dates.wall + (seconds[rows] + 60 * minutes) * _SECOND
    return Stamps(wall, None if offset is None else offset[rows], _runs_to_24(seconds))


def _tidy(text: pd.Series) -> pd.Series:
    text = text.str.normalize("NFKC").str.lower().str.strip("'\" ").str.replace(r"\s+", " ", regex=True)
    return text.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True).str.replace(r"([ap])\.m\.", r"\1m", regex=True)


def _extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    found = pc.extract_regex(pa.array(text, pa.string()), pattern)
    return pa.Table.from_arrays(found.flatten(), [part.name for part in found.type]).to_pandas()


def _number(text: pd.Series) -> np.ndarray:
    return pa.array(text.where(text.str.isdigit())).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _runs_to_24(seconds: np.ndarray) -> bool:
    return bool((seconds == 86400).any() and not (seconds == 0).any())


def _whole(column: Column, day_first: bool | None, usually_day_first: bool | None) -> Stamps:
    if pa.types.is_timestamp(column.type):
        times = column.cast(pa.timestamp("us", column.type.tz), safe=False)
        if column.type.tz is None:
            return Stamps(times.to_numpy())
        wall = pc.local_timestamp(times).to_numpy()
        return Stamps(wall, (wall - times.to_numpy()) / _SECOND)
    rows, text = distinct(column)
    try:
        return Stamps(pa.array(text.mask(text == "")).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)[rows])
    except pa.ArrowInvalid:
        text = _tidy(text)
    text = text.str.replace(r"^((?:19|2[01])\d\d)(\d\d)(\d\d)[t ]?", r"\1-\2-\3 ", regex=True)
    found = _extract(text, _DATE)
    seconds, offset = _clock(found["clock"].replace("", "0"))
    wall = _ordered_dates(found, text, day_first, usually_day_first) + seconds * _SECOND
    if np.isnat(wall).all():
        wall, offset = _counted(text)
    return Stamps(wall[rows], None if offset is None else offset[rows], _runs_to_24(seconds))


def _counted(text: pd.Series) -> tuple[np.ndarray, np.ndarray | None]:
    """A spreadsheet's day numbers, or Unix time in seconds or milliseconds."""
    count = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(dtype=float)
    if (days := (count > 20_000) & (count < 80_000)).any():
        return np.datetime64("1899-12-30") + np.where(days, count * 86400, np.nan).round() * _SECOND, None
    count = np.where(count > 1e11, count / 1000, count)
    return np.datetime64("1970") + np.where((count > 1e8) & (count < 5e9), count, np.nan) * _SECOND, 0 * count


def _clock(text: pd.Series) -> tuple[np.ndarray, np.ndarray | None]:
    found = _extract(text.str.replace(r" (-|–|to) .*", "", regex=True), _CLOCK)
    hour = _number(found["hour"])
    minute, second, hours, minutes = (
        np.nan_to_num(_number(found[part])) for part in ("minute", "second", "hours", "minutes")
    )
    hour = np.where(found["half"].isin(["am", "pm"]), hour % 12 + 12 * (found["half"] == "pm"), hour)
    seconds = 3600 * hour + 60 * minute + second
    seconds[(seconds > 86400) | (minute > 59)] = np.nan
    stated = (found["utc"] + found["sign"]).str.len() > 0
    if ((found["sign"] == "-") & (hours > 12)).any():  # No zone lies there: these are spans, as in 13:00-14:00.
        return seconds, None
    offset = np.where(found["sign"] == "-", -1, 1) * (3600 * hours + 60 * minutes)
    return seconds, np.where(stated, offset, np.nan) if stated.any() else None


def _dates(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    valid = (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    dates = months.astype("M8[D]") + np.where(valid, day - 1, 0).astype(int)
    return np.where(valid & (dates.astype("M8[M]") == months), dates, np.datetime64("NaT")).astype("M8[us]")


def _ordered_dates(found: pd.DataFrame, text: pd.Series, day_first: bool | None, usual: bool | None) -> np.ndarray:
    named_a, named_b = (found[part].str[:3].map(_MONTHS).to_numpy(dtype=float) for part in "ab")
    a, b, c = np.fmax(_number(found["a"]), named_a), np.fmax(_number(found["b"]), named_b), _number(found["c"])
    year_first = (found["a"].str.len() == 4).to_numpy() & np.isnan(named_a)
    year = np.where(c < 100, c + np.where(c < 69, 2000, 1900), c)
    as_day_first, as_month_first = _dates(year, b, a), _dates(year, a, b)
    open_order = ~year_first & np.isnan(named_a) & np.isnan(named_b)
    if day_first is None and open_order.any():
        day_first = _find_order(as_day_first[open_order], as_month_first[open_order], text[open_order], usual)
    dates = np.where(np.where(open_order, bool(day_first), np.isnan(named_a)), as_day_first, as_month_first)
    if (short := open_order & (c < 100)).any():
        other = _dates(2000 + a, b, c)[short]
        if not np.isnat(other).any() and _span(other) < _span(dates[short]):
            raise DataError(f"dates like '{text[short].iloc[0]}' seem to start with the year. Write it in four digits.")
    return np.where(year_first, _dates(a, b, c), dates)


def _span(dates: np.ndarray) -> pd.Timedelta:
    return pd.DatetimeIndex(dates).max() - pd.DatetimeIndex(dates).min()


def _find_order(as_day_first: np.ndarray, as_month_first: np.ndarray, text: pd.Series, usual: bool | None) -> bool:
    only_day_first = text[np.isnat(as_month_first) & ~np.isnat(as_day_first)]
    only_month_first = text[np.isnat(as_day_first) & ~np.isnat(as_month_first)]
    fix = "Set data.day_first to true or false."
    if len(only_day_first) and len(only_month_first):
        raise DataError(
            f"'{only_day_first.iloc[0]}' has the day first, but '{only_month_first.iloc[0]}' the month. {fix}"
        )
    if len(only_day_first) or len(only_month_first):
        return len(only_day_first) > 0
    differing = text[~np.isnat(as_day_first) & (as_day_first != as_month_first)]
    # An agency's own order holds, unless it scatters the days: then a spreadsheet has written them anew.
    spans = {True: _span(as_day_first), False: _span(as_month_first)}
    if differing.empty or (usual is not None and spans[usual] <= spans[not usual]):
        return bool(usual)
    raise DataError(f"day and month cannot be told apart in dates like '{differing.iloc[0]}'. {fix}")
