"""The shared reader: from a table, wide or long, to pieces of stations' series."""

import re
import zoneinfo
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ozonelab.data.conversions import find_unit
from ozonelab.data.reading.columns import (
    COMPANION,
    UNKNOWN,
    Meaning,
    find_companions,
    named_column,
    value_columns,
    without_twins,
)
from ozonelab.data.reading.files import MAX_COLUMNS
from ozonelab.data.reading.readings import Piece
from ozonelab.data.reading.tables import Table
from ozonelab.data.reading.values import MISSING_CODES, NUMBER
from ozonelab.data.variables import key, variable_name
from ozonelab.errors import DataError

MAX_STATIONS = 10_000
_INVALID = r"(invalid|suspect|missing|bad|false|error|fault|rejected|calibration|maintenance)\b.*"
_RUNNING_MEAN = r"(?i)(8|24)\W*h"


def read_table(table: Table) -> list[Piece]:
    if not table.dated.any():
        return []
    table.log.formats[table.form.name] = None
    pieces = list(_Reader(table).pieces())
    table.sheet.columns.clear()
    return pieces


class _Reader:
    def __init__(self, table: Table) -> None:
        self.table, self.sheet, self.log, self.layout = table, table.sheet, table.log, table.layout
        self.roles, self.header, self.dated = dict(table.roles), table.sheet.header, table.dated
        self.station, self.named = table.file_station()
        if table.stamps.hour_ending and self.layout.stamp is None:
            self.layout = self.layout.model_copy(update={"stamp": "end"})
            self.log.warn(f"{self.sheet.name}: days end at 24:00, so stamps were read as ends (see data.stamp).")
        stamps = {"time": table.stamps}
        if "issued" in self.roles:
            stamps["issued"] = table.read_stamps([self.roles["issued"]])
        self.times = pd.DataFrame({name: each.wall[self.dated] for name, each in stamps.items()})
        offsets = {name: each.offset[self.dated] for name, each in stamps.items() if each.offset is not None}
        self.offsets = pd.DataFrame(offsets, index=self.times.index)
        stations = table.stations()
        self.keys = {} if stations is None else {"station": stations}
        self.keys |= {
            role: self.table.labels(self.roles[role]) for role in ("timezone", "instrument") if role in self.roles
        }
        self.hours = {at: int(m[1]) for at, name in enumerate(self.header) if (m := re.match(r"hour(\d+)$", key(name)))}
        clock = self.layout.timezone if self.layout.clock in (None, "local") else None
        meaning = f"time, {self.layout.stamp or 'start'} of the interval" + (f", on {clock}'s clock" if clock else "")
        self.log.explain(", ".join(self.header[at] for at in table.time), meaning)
        for role in self.roles.keys() & {"station", "issued"}:
            self.log.explain(self.header[self.roles[role]], role)

    def pieces(self) -> Iterator[Piece]:
        is_long = "variable_column" in self.roles and ("value_column" in self.roles or self.hours)
        return self._long() if is_long else self._wide()

    def _values(self, at: int, column: Meaning, compass: bool) -> tuple[np.ndarray, bool]:
        """A column's numbers without the codes for gaps, and whether it is mostly text."""
        values, unreadable = self.table.numbers(at, compass)
        codes = [*MISSING_CODES, *(float(code) for code in self.layout.missing if re.match(NUMBER, code))]
        unreadable = {cell: count for cell, count in unreadable.items() if cell not in self.layout.missing}
        is_text = sum(unreadable.values()) > np.isfinite(values).sum()
        if unreadable and (column.rank < UNKNOWN or not is_text):
            self.log.warn(
                f"{self.sheet.name}: {sum(unreadable.values()):,} cells of column '{self.header[at]}' are not "
                f"numbers, such as '{next(iter(unreadable))[:40]}', and count as missing."
            )
        coded = np.isin(values, codes)
        return np.where(coded, np.nan, values) if coded.any() else values, is_text

    def _invalid(self, at: int) -> np.ndarray:
        """The rows that a column of flags marks as invalid."""
        flags = self.table.labels(at)
        patterns = [_INVALID, self.table.form.invalid, *(re.escape(flag.lower()) for flag in self.layout.invalid_flags)]
        patterns += ["0|-1|n|no"] if "valid" in key(self.header[at]) else []
        invalid = np.array([bool(f and re.fullmatch("|".join(patterns), f.lower())) for f in flags.categories])
        if not COMPANION.sub(r"\2", key(self.header[at])).startswith("unit"):
            meaning = f"flags; invalid: {', '.join(flags.categories[invalid][:10])}"
            self.log.explain(self.header[at], meaning if invalid.any() else "flags; none invalid (data.invalid_flags)")
        if invalid.any() and key(self.header[at]) == "quality" and not self.layout.flag_column:
            self.log.warn(
                f"{self.sheet.name}: '{self.header[at]}' was taken to say which readings are valid. If it rates the "
                "air instead, remove that column, or the peaks are lost."
            )
        return invalid[flags.codes]

    def _unit(self, column: Meaning, stated: str = "") -> str | None:
        """A setting comes before what the file states, and that before the conventions."""
        unit = _stated_unit(stated) or column.unit
        unit = unit or (self.sheet.attrs or {}).get("units", {}).get(column.header)
        for variable, text in self.layout.units.items():
            if variable_name(variable) == column.variable:
                if (setting := find_unit(text)) is None:
                    raise DataError(f"'{text}' in data.units is no known unit. Examples: ug/m3, ppb, ppm, degF, km/h.")
                if unit not in (None, setting):
                    self.log.overruled[column.variable] = (
                        f"{self.sheet.name} states {unit} for {column.variable}, but data.units says {setting}."
                    )
                return setting
        if column.variable == "o3" and self.layout.unit:
            if unit and self.table.given.unit and unit != self.layout.unit:
                self.log.warn(
                    f"ozone in files that state {unit} was read as that. data.unit is for files that state none, and "
                    "data.units overrules a file."
                )
            return unit or self.layout.unit
        return unit or self.table.form.units.get(column.variable)

    def _groups(self, keys: dict[str, pd.Categorical]) -> Iterator[tuple[dict[str, str], np.ndarray | slice]]:
        if not keys:
            yield {}, slice(None)
            return
        for name, limit in (("station", MAX_STATIONS), ("variable", MAX_COLUMNS)):
            if name in keys and len(keys[name].categories) > limit:
                raise DataError(f"is past the limit of {limit:,} {name}s. Is the right column taken for the {name}?")
        for labels, rows in sorted(pd.DataFrame(keys).groupby(list(keys), observed=True).indices.items()):
            group = dict(zip(keys, labels if isinstance(labels, tuple) else [labels], strict=True))
            if group.get("station") == "" and any(keys["station"].categories):
                self.log.warn(f"{self.sheet.name}: left out {len(rows):,} rows that name no station.")
            else:
                yield group, slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows

    def _piece(
        self, group: dict[str, str], rows: np.ndarray | slice, values: list[tuple[Meaning, np.ndarray, np.ndarray]]
    ) -> Piece:
        """One piece from columns that come with their values and with the rows that are flagged invalid."""
        station = group.get("station") or self.station
        frame = {name: times.to_numpy()[rows] for name, times in self.times.items()}
        for column, numbers, invalid in values:
            frame[column.variable] = numbers = numbers[rows]
            if invalid.any():
                self.log.count(station, column.variable, "flagged invalid", np.isfinite(numbers[invalid[rows]]).sum())
                frame[column.variable] = np.where(invalid[rows], np.nan, numbers)
            meaning = f"{column.variable} in {column.unit}" if column.unit else column.variable
            self.log.explain(column.header, meaning)
        layout = self.layout
        if group.get("timezone") and layout.timezone is None and _is_zone(group["timezone"]):
            layout = layout.model_copy(update={"timezone": group["timezone"]})
        named = self.named or bool(group.get("station"))
        units = {column.variable: column.unit for column, *_ in values}
        offsets = self.offsets.iloc[rows].reset_index(drop=True)
        return Piece(self.sheet.name, station, named, pd.DataFrame(frame, copy=False), units, layout, offsets)

    def _long(self) -> Iterator[Piece]:
        roles = self.roles
        keys = self.keys | {"variable": self.table.labels(roles["variable_column"])}
        keys |= {"unit": self.table.labels(roles["unit_column"])} if "unit_column" in roles else {}
        invalid = np.zeros(len(self.times), dtype=bool)
        if "flag_column" in roles:
            invalid |= self._invalid(roles["flag_column"])
        if "duration" in roles:
            durations = self.table.labels(roles["duration"])
            running = durations.categories.str.match(_RUNNING_MEAN)
            invalid |= running[durations.codes] & ~running.all()
        self.log.headers |= dict.fromkeys(keys["variable"].categories)
        columns = [named_column(name, self.layout) for name in keys["variable"].categories if key(name)]
        # Spellings of one variable are merged, unless the user has chosen one of them.
        chosen = {column.variable for column in columns if column.rank < 0}
        columns += without_twins([column for column in columns if column.variable in chosen])
        named = {column.header: column for column in columns}
        hours = self.hours or {roles["value_column"]: 0}
        values = np.concatenate([self._values(at, Meaning("", "", None, 0), compass=True)[0] for at in hours])
        if self.hours:  # A row per day becomes a row per hour.
            again = np.tile(np.arange(len(self.times)), len(hours))
            keys, invalid = {name: labels.take(again) for name, labels in keys.items()}, invalid[again]
            self.times, self.offsets = self.times.take(again), self.offsets.take(again)
            hour = np.repeat(list(hours.values()), len(again) // len(hours)) - (24 in hours.values())
            self.times["time"] += hour.astype("m8[h]")
        for group, rows in self._groups(keys):
            if column := named.get(group["variable"]):
                column = replace(column, unit=self._unit(column, group.get("unit", "")))
                yield self._piece(group, rows, [(column, values, invalid)])

    def _wide(self) -> Iterator[Piece]:
        columns = value_columns(self.table)
        companions = find_companions(self.table, columns)
        read = {}
        for at, column in columns.items():
            values, is_text = self._values(at, column, compass=column.variable == "wind_direction")
            self.sheet.columns[at] = pa.chunked_array([[]], pa.string())  # Text takes more memory than numbers.
            pa.default_memory_pool().release_unused()
            counts_rows = column.header in ("No", "No.", "X") and len(values) > 2 and (np.diff(values) == 1).all()
            if counts_rows or (is_text and column.rank == UNKNOWN):
                self.log.explain(column.header, "ignored: row numbers" if counts_rows else "ignored: text")
            elif np.isnan(values).all() and column.variable != "o3":
                self.log.explain(column.header, "ignored: empty")
            else:
                read[at] = values
        for station in dict.fromkeys(columns[at].station for at in read):
            places = [at for at in read if columns[at].station == station]
            own = [replace(columns[at], rank=UNKNOWN) if np.isnan(read[at]).all() else columns[at] for at in places]
            self._warn_of_rivals([column for column in own if column.variable == "o3" and column.rank < UNKNOWN])
            together, place = [], {"station": station} if station else {}
            for at, column in zip(places, without_twins(own), strict=True):
                invalid = np.any([self._invalid(each) for each in companions[at]], axis=0)
                units = self._row_units(companions[at])
                if len(units.categories) <= 1:
                    together.append((replace(column, unit=self._unit(column, *units.categories)), read[at], invalid))
                    continue
                for group, rows in self._groups(self.keys | {"unit": units}):
                    alone = replace(column, unit=self._unit(column, group["unit"]))
                    yield self._piece(place | group, rows, [(alone, read[at], invalid)])
            for group, rows in self._groups(self.keys):
                yield self._piece(place | group, rows, together)

    def _warn_of_rivals(self, ozone: list[Meaning]) -> None:
        ozone.sort(key=lambda column: column.rank)
        if len(ozone) > 1 and (ozone[0].rank > 0 or ozone[0].rank == ozone[1].rank):
            self.log.warn(
                f"{self.sheet.name}: ozone was read from '{ozone[0].header}', not from '{ozone[1].header}'. "
                "Choose a column with data.columns."
            )

    def _row_units(self, companions: list[int]) -> pd.Categorical:
        for labels in map(self.table.labels, companions):
            units = pd.Categorical([_stated_unit(text) for text in labels.categories])
            if len(units.categories) > 1:
                units = units.add_categories("").fillna("")  # or rows without a unit would be in no group
            if len(units.categories):
                return units.take(labels.codes)
        return pd.Categorical([])


def _stated_unit(text: str) -> str | None:
    """A unit may follow a flag, as in "V ugm-3"."""
    return find_unit(text) or find_unit(text.partition(" ")[2])


def _is_zone(name: str) -> bool:
    try:
        return bool(zoneinfo.ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False
