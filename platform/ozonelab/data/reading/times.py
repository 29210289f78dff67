"""Time stamps in their many spellings."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.data.reading.series import NeedsSettings
from ozonelab.data.reading.values import Column, distinct, numbers
from ozonelab.data.variables import month_number
from ozonelab.errors import DataError

_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{1,4}|\pL{3,10})[-/.年 ]+(?P<b>\d{1,2}|\pL{3,10})"
    r"[-/.,月 ]+(?P<c>\d{1,4})[.日]?(?:[t,_ ]+(?P<clock>.*))?$"
)
_CLOCK = (
    r"^(?P<hour>\d{1,2})(?:[:.h]?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d+)?)?)? ?(?P<half>[ap]m)?"
    r"[h时時]? ?\(?(?P<zone>[a-z]{1,5})?\)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_RANGE = r"^(?P<start>\d[\d:.h]*(?: ?[ap]m)?) ?(?:-|–|to|a|bis) ?(?P<end>\d[\d:.h]*(?: ?[ap]m)?)$"
# Abbreviations with one meaning, each with the hours by which it, and its zone's standard time, are ahead of UTC.
_ZONES = {
    name: (offset, standard)
    for names, offset, standard in (
        ("wet", 0, 0), ("bst west", 1, 0), ("cet mez", 1, 1), ("cest mesz", 2, 1), ("eet", 2, 2), ("eest", 3, 2),
        ("msk trt", 3, 3), ("hkt sgt myt awst", 8, 8), ("jst kst", 9, 9), ("aest", 10, 10), ("aedt", 11, 10),
        ("nzst", 12, 12), ("nzdt", 13, 12), ("brt", -3, -3), ("adt", -3, -4), ("est", -5, -5), ("edt", -4, -5),
        ("cdt", -5, -6), ("mst", -7, -7), ("mdt", -6, -7), ("pst", -8, -8), ("pdt", -7, -8), ("akst", -9, -9),
        ("akdt", -8, -9), ("hst", -10, -10),
    )
    for name in names.split()
}  # fmt: skip
_UTC = ("z", "utc", "gmt")
_STANDARD = ("cst", "ist", "ast", "lst")  # standard time, but of several zones
_NO_ZONE = ("", "uhr", "hrs", "hs")
_SECOND = np.timedelta64(1_000_000, "us")


@dataclass(frozen=True)
class Stamps:
    wall: np.ndarray
    """The time as written, or NaT."""
    offset: np.ndarray | None = None
    """Seconds ahead of UTC, if any stamp says so."""
    hour_ending: bool = False
    """Days run to 24:00 and never start at 00:00."""
    zone: str | None = None
    """The time zone, if the stamps name it."""
    standard: bool = False
    """The stamps say that they are in standard time."""
    last_of_day: np.ndarray | None = None
    """Where hours are ranges, `wall` has their starts, and this marks those that end at 0:00."""

    def dated_by_end(self) -> bool:
        """Whether ranges that end at 0:00 bear the next day's date, as the rows beside them show."""
        assert self.last_of_day is not None
        steps = np.abs(np.diff(self.wall)) <= np.timedelta64(1, "h")
        moved = np.abs(np.diff(self.wall - self.last_of_day * np.timedelta64(1, "D"))) <= np.timedelta64(1, "h")
        return bool(moved.sum() > steps.sum())


@dataclass(frozen=True)
class _Clock:
    """The times of day in the distinct entries of a column."""

    seconds: np.ndarray
    offset: np.ndarray | None = None
    zone: str | None = None
    standard: bool = False
    last_of_day: np.ndarray | None = None

    def stamps(self, wall: np.ndarray, rows: np.ndarray) -> Stamps:
        offset, last = (None if each is None else each[rows] for each in (self.offset, self.last_of_day))
        runs_to_24 = bool((self.seconds == 86400).any() and not (self.seconds == 0).any())
        return Stamps(wall, offset, runs_to_24, self.zone, self.standard, last)


def read_stamps(parts: list[Column], day_first: bool | None = None, usually_day_first: bool | None = None) -> Stamps:
    """Stamps from one column, or from a date (whole, or as year, month and day), a time of day and minutes."""
    first, *rest = parts
    if len(parts) >= 3 and distinct(first)[1].str.fullmatch(r"\d{4}([.,]0+)?").any():
        dates = Stamps(_dates(numbers(first, ".", "time")[0], _months(rest[0]), numbers(rest[1], ".", "time")[0]))
        rest = parts[3:]
    else:
        dates = _whole(first, day_first, usually_day_first)
    known = dates.wall[~np.isnat(dates.wall)]
    if not rest or (known != known.astype("M8[D]")).any():
        return dates
    rows, text = distinct(rest[0])
    text = _tidy(text)
    if text.str.fullmatch(r"1?[0-9]|2[0-4]").all():
        clock = _Clock(3600 * _number(text))
    elif text.str.match(_DATE).mean() > 0.5:
        return _whole(rest[0], day_first, usually_day_first)
    else:
        is_compact = text.str.fullmatch(r"\d{3,4}").mean() > 0.5
        clock = _clock(text.mask(is_compact & (text != ""), text.str.zfill(4)))
    minutes = numbers(rest[1], ".", "time")[0] if len(rest) > 1 else 0
    return clock.stamps(dates.wall + (clock.seconds[rows] + 60 * minutes) * _SECOND, rows)


def _months(column: Column) -> np.ndarray:
    months, unreadable = numbers(column, ".", "time")
    named = {name.lower(): month for name in unreadable if (month := month_number(name))}
    return numbers(column, ".", "time", named)[0] if named else months


def _named_months(text: pd.Series) -> np.ndarray:
    return text.map({name: month_number(name) for name in text.unique()}).to_numpy(dtype=float)


def _tidy(text: pd.Series) -> pd.Series:
    text = text.str.normalize("NFKC").str.lower().str.strip("'\" ").str.replace(r"\s+", " ", regex=True)
    text = text.str.replace(" de ", " ")
    return text.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True).str.replace(r"([ap])\. ?m\.", r"\1m", regex=True)


def _extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    found = pc.extract_regex(pa.array(text, pa.string()), pattern)
    return pa.Table.from_arrays(found.flatten(), [part.name for part in found.type]).to_pandas()


def _number(text: pd.Series) -> np.ndarray:
    return pa.array(text.where(text.str.fullmatch("[0-9]+"))).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _whole(column: Column, day_first: bool | None, usually_day_first: bool | None) -> Stamps:
    if pa.types.is_timestamp(column.type):
        times = column.cast(pa.timestamp("us", column.type.tz), safe=False)
        if column.type.tz is None:
            return Stamps(times.to_numpy())
        wall = pc.local_timestamp(times).to_numpy()
        zone = column.type.tz if "/" in column.type.tz and not column.type.tz.startswith("Etc") else None
        return Stamps(wall, (wall - times.to_numpy()) / _SECOND, zone=zone)
    if column.type == pa.string():
        with contextlib.suppress(pa.ArrowInvalid):
            column[:100].cast(pa.timestamp("us"))  # Failing is slow, so fail early.
            return Stamps(column.cast(pa.timestamp("us")).to_numpy())
    rows, text = distinct(column)
    try:
        return Stamps(pa.array(text.mask(text == "")).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)[rows])
    except pa.ArrowInvalid:
        text = _tidy(text)
    text = text.str.replace(r"^((?:19|2[01])\d\d)(\d\d)(\d\d)[t ]?", r"\1-\2-\3 ", regex=True)
    found = _extract(text, _DATE)
    clock = _clock(found["clock"].replace("", "0"))
    wall = _ordered_dates(found, text, day_first, usually_day_first) + clock.seconds * _SECOND
    if np.isnat(wall).all():
        wall, offset = _counted(text)
        clock = replace(clock, offset=offset)
    return clock.stamps(wall[rows], rows)


def _counted(text: pd.Series) -> tuple[np.ndarray, np.ndarray | None]:
    """A spreadsheet's day numbers, or Unix time in seconds or milliseconds."""
    count = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(dtype=float)
    if (days := (count > 20_000) & (count < 80_000)).any():
        return np.datetime64("1899-12-30") + np.where(days, count * 86400, np.nan).round() * _SECOND, None
    count = np.where(count > 1e11, count / 1000, count)
    return np.datetime64("1970") + np.where((count > 1e8) & (count < 5e9), count, np.nan) * _SECOND, np.zeros(
        len(count)
    )


def _clock(text: pd.Series) -> _Clock:
    """Times of day, or ranges of them."""
    ranges = _extract(text, _RANGE)
    if ranges["start"].notna().any():
        start, end = (_single_times(ranges[part]).seconds for part in ("start", "end"))
        lengths = np.unique(((end - start) % 86400)[ranges["start"].notna()])
        # 13:00-14:00 is a range, and 13:00-05:00 has an offset. Ranges are short and of one length.
        if (lengths <= 3600).all() and not text.str.fullmatch(r".*:.*:.*-\d\d:?\d\d").any():
            return _Clock(start, last_of_day=end == 0)
    return _single_times(text.str.replace(r" (-|–|to) .*", "", regex=True))


def _single_times(text: pd.Series) -> _Clock:
    found = _extract(text, _CLOCK)
    hour = _number(found["hour"])
    minute, second, hours, minutes = (
        np.nan_to_num(_number(found[part])) for part in ("minute", "second", "hours", "minutes")
    )
    hour = np.where(found["half"].isin(["am", "pm"]), hour % 12 + 12 * (found["half"] == "pm"), hour)
    seconds = 3600 * hour + 60 * minute + second
    seconds[(seconds > 86400) | (minute > 59)] = np.nan
    seconds[hours > 14] = np.nan
    names = set(found["zone"].dropna())
    zones = _ZONES | ({"cst": (-6, -6)} if "cdt" in names else {}) | ({"ast": (-4, -4)} if "adt" in names else {})
    zones |= {"ist": (1, 0)} if "gmt" in names else {}  # Ireland's summer
    seconds[~found["zone"].isin([*zones, *_UTC, *_STANDARD, *_NO_ZONE])] = np.nan
    named = found["zone"].map({name: 3600.0 * pair[0] for name, pair in zones.items()} | dict.fromkeys(_UTC, 0.0))
    signed = np.where(found["sign"] == "-", -1, 1) * (3600 * hours + 60 * minutes)
    offset = np.where(found["sign"].isin(["+", "-"]), signed, named.to_numpy(dtype=float))
    standards = {zones[name][1] for name in names & zones.keys()}
    zone = f"Etc/GMT{-standards.pop():+}" if len(standards) == 1 else None  # These names count to the west.
    return _Clock(seconds, None if np.isnan(offset).all() else offset, zone, bool(names & {*_STANDARD}))


def _dates(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    valid = (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    dates = months.astype("M8[D]") + np.where(valid, day - 1, 0).astype(int)
    return np.where(valid & (dates.astype("M8[M]") == months), dates, np.datetime64("NaT")).astype("M8[us]")


def _ordered_dates(found: pd.DataFrame, text: pd.Series, day_first: bool | None, usual: bool | None) -> np.ndarray:
    named_a, named_b = (_named_months(found[part].fillna("")) for part in "ab")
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
    raise NeedsSettings(
        f"day and month cannot be told apart in dates like '{differing.iloc[0]}'. {fix}",
        {"day_first": bool(spans[True] <= spans[False])},
    )
