"""A sheet in any format as tables whose times, stations and other roles are known."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.data.reading import values as cells
from ozonelab.data.reading.files import Sheet
from ozonelab.data.reading.formats import Format, recognise
from ozonelab.data.reading.headers import ROLES, TIME_KEYS, blocks, find_column, find_time, first_rows, in_utc
from ozonelab.data.reading.readings import Log
from ozonelab.data.reading.times import Stamps, read_stamps
from ozonelab.data.variables import key
from ozonelab.errors import DataError
from ozonelab.spec.data import Layout

_EARLIEST, _LATEST = np.datetime64("1950"), np.datetime64("2100")


class NoTable(DataError):
    """A sheet without times, which a folder may hold beside its data."""


def tables(sheet: Sheet, given: Layout, log: Log) -> Iterator["Table"]:
    """The tables of a sheet, ready to be read."""
    form = recognise(sheet.header, str([sheet.title, first_rows(sheet, 30)]))
    if sheet.overlong:
        log.warn(
            f"{sheet.name}: left out {len(sheet.overlong):,} rows with more cells than the header has names, "
            f"such as '{sheet.overlong[0][:80]}'."
        )
    for block in blocks(sheet, Table(sheet, form, given, log).time[0]):
        table = Table(block, form, given, log)
        if table.is_misaligned():
            names = ", ".join(name for name in block.header if name and key(name) not in TIME_KEYS)
            log.warn(
                f"{sheet.name}: the block of {names} has more names than columns of values, so none of them can be "
                "trusted and it was left out. Download these variables again, or correct the names in the file."
            )
        else:
            yield table


class Table:
    """A sheet with one header, and the roles of its columns."""

    def __init__(self, sheet: Sheet, form: Format, given: Layout, log: Log) -> None:
        self.sheet, self.form, self.given, self.log = sheet, form, given, log
        log.headers |= dict.fromkeys(filter(None, sheet.header))
        self.time, marks_end = self._find_time()
        self.roles = {role: at for role in ROLES if (at := self._find_role(role)) is not None}
        said = {"stamp": "end"} if marks_end else {}
        said |= {"clock": "utc"} if any(in_utc(sheet.header[at]) for at in self.time) else {}
        self.layout = form.layout.model_copy(update=said | given.model_dump(exclude_defaults=True))

    def _find_time(self) -> tuple[list[int], bool]:
        header = self.sheet.header
        for names in (self.given.time, self.form.layout.time):
            places = [at for name in names if (at := find_column(header, [name])) is not None]
            if names and len(places) == len(names):
                return places, False
        places, marks_end = find_time(header)
        if not places:
            found = ", ".join(filter(None, header[:30]))[:400]
            if len(header) == 1 and self.sheet.separator:
                raise NoTable(
                    f"has one column only, '{found}'. Separate its cells by commas, semicolons or tabs, "
                    "and put no quotes around whole lines."
                )
            asked = f" '{', '.join(self.given.time)}'" if self.given.time else ""
            raise NoTable(f"has no time column{asked}. Its columns are: {found}. Name the right one with data.time.")
        return places, marks_end

    def _find_role(self, role: str) -> int | None:
        named = [getattr(layout, role, None) for layout in (self.given, self.form.layout) if role != "timezone"]
        return find_column(self.sheet.header, [*filter(None, named), *ROLES[role].split()])

    def is_misaligned(self) -> bool:
        """CPCB writes `None` for a gap, so a last column without any cell means that names and values are shifted."""
        if self.form.name != "CPCB" or not any("prescribedstandards" in map(key, row) for row in self.sheet.title):
            return False
        named = [at for at, name in enumerate(self.sheet.header) if name]
        # The usual cause is "O Xylene", split in two.
        suspects = named if "o" in map(key, self.sheet.header) else named[-1:]
        return bool(self.dated.any()) and any((self.labels(at) == "").all() for at in suspects)

    def _dated_cells(self, at: int) -> cells.Column:
        column = self.sheet.columns[at]
        return column if self.dated.all() else column.filter(pa.array(self.dated))

    def labels(self, at: int) -> pd.Categorical:
        """A column's text in the dated rows."""
        return cells.labels(self._dated_cells(at), escaped=bool(self.sheet.separator))

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark. Unless the cells show it, it is a point, except between semicolons, where it is open."""
        others = (column for at, column in enumerate(self.sheet.columns) if at not in self.time)
        return self.layout.decimal or cells.decimal_mark(others) or (None if self.sheet.separator == ";" else ".")

    def numbers(self, at: int, compass: bool = False) -> tuple[np.ndarray, dict[str, int]]:
        """A column's values in the dated rows, and its unreadable cells."""
        return cells.numbers(self._dated_cells(at), self.mark, self.sheet.header[at], compass)

    def read_stamps(self, places: list[int]) -> Stamps:
        return read_stamps([self.sheet.columns[at] for at in places], self.given.day_first, self.form.layout.day_first)

    @cached_property
    def stamps(self) -> Stamps:
        return self.read_stamps(self.time)

    @cached_property
    def dated(self) -> np.ndarray:
        """Which rows have a time. The others are titles, footers and empty rows, or else are reported."""
        dated = ~np.isnat(self.stamps.wall)
        if not dated.all():
            rest = [column.filter(pa.array(~dated)).cast(pa.string()).fill_null("") for column in self.sheet.columns]
            lost = np.any([pc.match_substring_regex(column, r"^\s*-?\d[\d.,]*(e0)?\s*$") for column in rest], axis=0)
            if lost.any():
                example = " ".join(rest[at][lost.argmax()].as_py() for at in self.time)[:60]
                where = ", ".join(self.sheet.header[at] for at in self.time)
                if not dated.any():
                    raise NoTable(f"'{example}' in column '{where}' is not a time. Name the right one with data.time.")
                self.log.warn(
                    f"{self.sheet.name}: left out {lost.sum():,} rows whose time cannot be read, such as '{example}'."
                )
        if (stray := (self.stamps.wall < _EARLIEST) | (self.stamps.wall >= _LATEST)).any():
            self.log.warn(
                f"{self.sheet.name}: left out {stray.sum():,} stray time stamps before {_EARLIEST} or after {_LATEST}, "
                f"such as {self.stamps.wall[stray][0].astype('M8[m]')}."
            )
        return dated & ~stray

    def stations(self) -> pd.Categorical | None:
        """Each dated row's station, if columns give it."""
        places = {find_column(self.sheet.header, [name]): width for name, width in self.form.station.items()}
        parts = [(self.labels(at), width) for at, width in places.items() if at is not None]
        if not parts or self.given.station:
            return self.labels(self.roles["station"]) if "station" in self.roles else None
        padded = [pa.array([code.removesuffix(".0").zfill(w) for code in c.categories]).take(c.codes) for c, w in parts]
        return cells.labels(pa.chunked_array([pc.binary_join_element_wise(*padded, "-")]))

    def file_station(self) -> tuple[str, bool]:
        """The station of a table that names none, and whether that is more than a fallback."""
        name = self.sheet.stem
        if self.form.file_station:
            name = re.sub(*self.form.file_station, name)
        return self.layout.station_name or name, bool(self.layout.station_name) or name != self.sheet.stem
