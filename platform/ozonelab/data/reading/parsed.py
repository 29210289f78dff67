"""A sheet whose format, times and column roles are known."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.data.reading import headers, values
from ozonelab.data.reading.formats import Format, recognise
from ozonelab.data.reading.headers import ROLES, TIME_KEYS, find_column
from ozonelab.data.reading.series import NeedsSettings, ReadingLog
from ozonelab.data.reading.sheet import Sheet
from ozonelab.data.reading.times import Stamps, read_stamps
from ozonelab.data.variables import key
from ozonelab.errors import DataError
from ozonelab.spec.data import Layout

_EARLIEST, _LATEST = np.datetime64("1950"), np.datetime64("2100")


class NoTimes(NeedsSettings):
    """A sheet in which no times were found."""


def is_many(lost: int, rows: int) -> bool:
    """A few broken rows are accidents. More show that the file is not understood."""
    return lost > max(3, rows / 20)


def parse(sheet: Sheet, given: Layout, log: ReadingLog) -> Iterator["ParsedSheet"]:
    """The tables of a sheet, ready to be read."""
    form = recognise(sheet.header, str([sheet.title, sheet.header, sheet.first_rows(30)]))
    whole = ParsedSheet(sheet, form, given, log)
    if sheet.overlong:
        problem = f"{len(sheet.overlong):,} rows have more cells than the header has names"
        example = f"such as '{sheet.overlong[0][:80]}'"
        if is_many(len(sheet.overlong), len(sheet.columns[0])) or not len(sheet.columns[0]):
            raise DataError(
                f"{problem}, {example}. Name every column, and put quotes around cells that hold the separator."
            )
        log.warn(f"{sheet.name}: {problem} and were left out, {example}.")
    for block in _blocks(sheet, whole.time[0]):
        parsed = ParsedSheet(block, form, given, log)
        if parsed.is_misaligned():
            names = ", ".join(name for name in block.header if name and key(name) not in TIME_KEYS)
            log.warn(
                f"{sheet.name}: the block of {names} has more names than columns of values, so none of them can be "
                "trusted and it was left out. Download these variables again, or correct the names in the file."
            )
        else:
            yield parsed


def _blocks(sheet: Sheet, time: int) -> Iterator[Sheet]:
    """The tables stacked in a sheet, each under its own header."""
    column = sheet.columns[time]
    repeats = pc.equal(column, sheet.header[time]) if column.type == pa.string() and sheet.header[time] else None
    if repeats is None or not pc.any(repeats).as_py():
        yield sheet
        return
    starts = np.flatnonzero(repeats.fill_null(False).to_numpy()).tolist()
    for start, stop in zip([-1, *starts], [*starts, len(column)], strict=True):
        header = sheet.header if start < 0 else [str(each[start].as_py() or "").strip() for each in sheet.columns]
        yield replace(sheet, header=header, columns=[each[start + 1 : stop] for each in sheet.columns])


class ParsedSheet:
    """A sheet with one header, and the roles of its columns."""

    def __init__(self, sheet: Sheet, form: Format, given: Layout, log: ReadingLog) -> None:
        self.sheet, self.form, self.given, self.log = sheet, form, given, log
        log.headers |= dict.fromkeys(filter(None, sheet.header))
        self.time, marks_end = self._find_time()
        self.roles = {role: at for role in ROLES if (at := self._find_role(role)) is not None}
        layout = form.layout.with_(stamp="end") if marks_end else form.layout
        if any(headers.in_utc(sheet.header[at]) for at in self.time):
            layout = layout.with_(clock="utc")
        self.layout = layout.with_(**given.model_dump(exclude_defaults=True))

    def _find_time(self) -> tuple[list[int], bool]:
        header = self.sheet.header
        for names in (self.given.time, self.form.layout.time):
            places = [at for name in names if (at := find_column(header, [name])) is not None]
            if names and len(places) == len(names):
                return places, False
        places, marks_end = headers.find_time(["values" if self._is_claimed(name) else name for name in header])
        if not places:
            if len(header) == 1 and self.sheet.separator:
                raise NoTimes("has one column only. Separate its cells by commas, semicolons or tabs.")
            asked = f" '{', '.join(self.given.time)}'" if self.given.time else ""
            found = ", ".join(filter(None, header[:30]))[:400]
            raise NoTimes(f"has no time column{asked}. Its columns are: {found}. Name the right one with data.time.")
        return places, marks_end

    def _find_role(self, role: str) -> int | None:
        layouts = () if role == "timezone" else (self.given, self.form.layout)
        at = find_column(self.sheet.header, filter(None, (getattr(layout, role, None) for layout in layouts)))
        if at is not None:
            return at
        at = headers.find_role(self.sheet.header, role)
        is_claimed = at is not None and role != "value_column" and self._is_claimed(self.sheet.header[at])
        return None if is_claimed or at in self.time else at

    def _is_claimed(self, header: str) -> bool:
        """Whether the user has named the column as that of a variable."""
        return key(header) in map(key, self.given.columns.values())

    def is_misaligned(self) -> bool:
        """CPCB writes `None` for a gap, so a last column without any entry means that names and values are shifted."""
        if self.form.name != "CPCB" or not any("prescribedstandards" in map(key, row) for row in self.sheet.title):
            return False
        named = [at for at, name in enumerate(self.sheet.header) if name]
        # The usual cause is "O Xylene", split in two.
        suspects = named if "o" in map(key, self.sheet.header) else named[-1:]
        return bool(self.dated.any()) and any((self.labels(at) == "").all() for at in suspects)

    def dated_entries(self, at: int) -> values.Column:
        column = self.sheet.columns[at]
        return column if self.dated.all() else column.filter(pa.array(self.dated))

    def labels(self, at: int) -> pd.Categorical:
        """A column's text in the dated rows."""
        return values.labels(self.dated_entries(at), escaped=bool(self.sheet.separator))

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark. Unless the entries show it, it is a point, except between semicolons, where it is open."""
        others = (column for at, column in enumerate(self.sheet.columns) if at not in self.time)
        return self.layout.decimal or values.decimal_mark(others) or (None if self.sheet.separator == ";" else ".")

    def numbers(self, at: int, words: Mapping[str, float] | None = None) -> tuple[np.ndarray, dict[str, int]]:
        """A column's values in the dated rows, and its unreadable entries."""
        return values.numbers(self.dated_entries(at), self.mark, self.sheet.header[at], words, self.layout.valid_flags)

    def read_stamps(self, places: list[int]) -> Stamps:
        usual = self.form.layout.day_first
        if usual is None and headers.writes_day_first(self.sheet.header[at] for at in places):
            usual = True
        return read_stamps([self.sheet.columns[at] for at in places], self.given.day_first, usual)

    @cached_property
    def stamps(self) -> Stamps:
        return self.read_stamps(self.time)

    @cached_property
    def hours(self) -> list[int]:
        """In a table with a row per day, the columns of its 24 hours."""
        header, names = self.sheet.header, self.layout.hour_columns
        places = [at for name in names if (at := find_column(header, [name])) is not None]
        if len(places) == len(names) == 2:
            stride, rest = divmod(places[1] - places[0], 23)
            if rest or stride < 1:
                raise DataError(f"data.hour_columns: '{names[0]}' to '{names[1]}' are not 24 evenly spaced columns.")
            return list(range(places[0], places[1] + 1, stride))
        if len(places) == 24:
            return places
        counted = headers.find_hours(header)
        if not counted or self.layout.stations_across:
            return []
        wall, rows = self.stamps.wall[self.dated], self.sheet.first_rows(20)
        if (wall != wall.astype("M8[D]")).any():
            return []
        # Flags may be numbered as well, and have fewer different entries.
        return max(counted, key=lambda places: len({row[at] for row in rows for at in places}))

    def hour_flags(self) -> list[int | None]:
        """For each hour's column, that of its flags: the one with its number, or else the one after it."""
        header, hours = self.sheet.header, self.hours
        for places in headers.numbered_columns(header):
            if not set(places.values()) & set(hours):
                return [places.get(headers.hour_number(header[at]) or 0) for at in hours]
        alternate = hours[1] - hours[0] == 2
        return [at + 1 if alternate and at + 1 < len(header) else None for at in hours]

    @cached_property
    def dated(self) -> np.ndarray:
        """Which rows have a time. The others are titles, footers and empty rows, or else are reported."""
        dated = ~np.isnat(self.stamps.wall)
        if not dated.all():
            self._report_undated(~dated)
        if (stray := (self.stamps.wall < _EARLIEST) | (self.stamps.wall >= _LATEST)).any():
            self.log.warn(
                f"{self.sheet.name}: left out {stray.sum():,} stray time stamps before {_EARLIEST} or after {_LATEST}, "
                f"such as {self.stamps.wall[stray][0].astype('M8[m]')}."
            )
        return dated & ~stray

    def _report_undated(self, undated: np.ndarray) -> None:
        rest = [column.filter(pa.array(undated)).cast(pa.string()).fill_null("") for column in self.sheet.columns]
        lost = np.any([pc.match_substring_regex(column, r"^\s*-?\d[\d.,]*(e0)?\s*$") for column in rest], axis=0)
        where = ", ".join(self.sheet.header[at] for at in self.time)
        if len(self.time) > 1 and not undated.all():
            date, clock = (pc.utf8_trim_whitespace(rest[at]).to_numpy() != "" for at in (self.time[0], self.time[-1]))
            if (daily := lost & date & ~clock).any():
                self.log.explain(where, "ignored: rows without a time of day")
                lost &= ~daily
        if not lost.any():
            return
        example = " ".join(rest[at][lost.argmax()].as_py() for at in self.time)[:60]
        if undated.all():
            raise NoTimes(f"'{example}' in column '{where}' is not a time. Name the right one with data.time.")
        problem = f"{lost.sum():,} rows whose time cannot be read, such as '{example}'"
        if self.form.name != "CPCB" and is_many(lost.sum(), len(undated)):  # CPCB has rows of limits between blocks.
            raise NeedsSettings(
                f"has {problem} in '{where}'. Write times as 2024-07-31 15:00, or check data.day_first."
            )
        self.log.warn(f"{self.sheet.name}: left out {problem}.")

    def stations(self) -> pd.Categorical | None:
        """Each dated row's station, if columns give it."""
        places = {find_column(self.sheet.header, [name]): width for name, width in self.form.station.items()}
        parts = [(self.labels(at), width) for at, width in places.items() if at is not None]
        if not parts or self.given.station:
            return self.labels(self.roles["station"]) if "station" in self.roles else None
        padded = [
            pa.array([values.whole_number(code).zfill(width) for code in part.categories]).take(part.codes)
            for part, width in parts
        ]
        return values.labels(pa.chunked_array([pc.binary_join_element_wise(*padded, "-")]))

    def file_station(self) -> tuple[str, bool]:
        """The station of a table that names none, and whether that is more than a fallback."""
        name = stem = unicodedata.normalize("NFC", self.sheet.stem)
        if self.form.file_station:
            name = re.sub(*self.form.file_station, name)
        return self.layout.station_name or name, bool(self.layout.station_name) or name != stem
