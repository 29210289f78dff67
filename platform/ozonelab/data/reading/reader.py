"""The shared reader: from a parsed sheet, wide or long, to stations' series."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ozonelab.data.conversions import UNITS, find_unit
from ozonelab.data.reading import columns
from ozonelab.data.reading.columns import CHOSEN, OUR_NAME, UNKNOWN, ValueColumn
from ozonelab.data.reading.flags import invalid_rows
from ozonelab.data.reading.parsed import ParsedSheet
from ozonelab.data.reading.rows import Group, RowLabels, Selection
from ozonelab.data.reading.series import NeedsSettings, StationSeries
from ozonelab.data.reading.values import COMPASS, MISSING_CODES, NUMBER, split_mark
from ozonelab.data.variables import key, understand, variable_name
from ozonelab.errors import DataError

_RUNNING_MEAN = r"(?i)(8|24)\W*h"
_NO_LABELS = pd.Categorical([])
_DRY = -np.inf  # stands for an agency's "no rain" until the row's variable is known


def read_series(parsed: ParsedSheet) -> list[StationSeries]:
    if not parsed.dated.any():
        return []
    parsed.log.formats[parsed.form.name] = None
    reader = _Reader(parsed)
    is_long = parsed.hours or {"variable_column", "value_column"} <= parsed.roles.keys()
    series = list(reader.long() if is_long else reader.wide())
    parsed.sheet.columns.clear()
    return series


@dataclass
class _Values:
    column: ValueColumn
    numbers: np.ndarray
    invalid: np.ndarray
    """The rows that are flagged invalid."""


class _Reader:
    def __init__(self, parsed: ParsedSheet) -> None:
        self.parsed, self.sheet, self.log, self.layout = parsed, parsed.sheet, parsed.log, parsed.layout
        self.rows, self.warned = RowLabels(parsed), False

    def long(self) -> Iterator[StationSeries]:
        """A row per value, or per day, with its variable in a column."""
        parsed, roles = self.parsed, self.parsed.roles
        named, labels = self._variables()
        if "unit_column" in roles:
            labels["unit"] = parsed.labels(roles["unit_column"])
        invalid = self._invalid_rows()
        words = COMPASS | ({parsed.form.no_rain.lower(): _DRY} if parsed.form.no_rain else {})
        places = parsed.hours or [roles["value_column"]]
        numbers = np.concatenate([self._numbers(at, words, is_known=True)[0] for at in places])
        if parsed.hours:
            old = self.rows.spread_over_hours()
            labels, invalid = {name: each.take(old) for name, each in labels.items()}, invalid[old]
            none = np.zeros(self.rows.size, dtype=bool)
            flags = [none if at is None else invalid_rows(parsed, at, follows_value=True) for at in parsed.hour_flags()]
            invalid |= np.concatenate(flags)
        in_header = understand(self.sheet.header[places[0]])[1]
        for group, rows in self.rows.groups(**labels):
            if column := named.get(group["variable"]):
                column = replace(
                    column, unit=self._unit(replace(column, unit=column.unit or in_header), group.get("unit", ""))
                )
                yield self._series(group, rows, [_Values(column, numbers, invalid)])

    def _variables(self) -> tuple[dict[str, ValueColumn], dict[str, pd.Categorical]]:
        """What each label in the variable column stands for, and the rows' labels."""
        parsed = self.parsed
        if "variable_column" not in parsed.roles:
            variable = columns.sole_variable(parsed, self.layout.variable)
            labels = pd.Categorical([variable]).repeat(self.rows.size)
            return {variable: ValueColumn("values", variable, None, CHOSEN)}, {"variable": labels}
        labels = parsed.labels(parsed.roles["variable_column"])
        self.log.headers |= dict.fromkeys(labels.categories)
        found = [columns.named_column(name, self.layout, parsed.form) for name in labels.categories if key(name)]
        # Spellings of one variable are merged, unless the user has chosen one of them.
        for variable in {column.variable for column in found if column.rank == CHOSEN}:
            rivals = [column for column in found if column.variable == variable and column.rank != CHOSEN]
            found += columns.without_twins([ValueColumn("", variable, None, CHOSEN), *rivals])[1:]
        return {column.header: column for column in found}, {"variable": labels}

    def _invalid_rows(self) -> np.ndarray:
        roles, invalid = self.parsed.roles, np.zeros(self.rows.size, dtype=bool)
        if "flag_column" in roles:
            invalid |= invalid_rows(self.parsed, roles["flag_column"])
        if "duration" in roles:
            durations = self.parsed.labels(roles["duration"])
            running = durations.categories.str.match(_RUNNING_MEAN)
            invalid |= running[durations.codes] & ~running.all()
        return invalid

    def wide(self) -> Iterator[StationSeries]:
        """A column per variable, or per station, or for both."""
        found = columns.value_columns(self.parsed)
        companions = columns.find_companions(self.parsed, found)
        numbers = self._numeric_columns(found)
        flags = {at: invalid_rows(self.parsed, at) for at in {at for own in numbers for at in companions[own]}}
        for station in dict.fromkeys(found[at].station for at in numbers):
            own = {at: found[at] for at in numbers if found[at].station == station}
            own = {at: replace(each, rank=UNKNOWN) if np.isnan(numbers[at]).all() else each for at, each in own.items()}
            own = _in_one_unit(own)
            self._check_one_ozone({at: each for at, each in own.items() if each.variable == "o3"})
            together, above = [], {"station": station} if station else {}
            for at, column in zip(own, columns.without_twins(list(own.values())), strict=True):
                invalid = np.any([flags[each] for each in companions[at]], axis=0)
                units = self._row_units(companions[at])
                if len(units.categories) <= 1:
                    column = replace(column, unit=self._unit(column, *units.categories))
                    together.append(_Values(column, numbers[at], invalid))
                    continue
                for group, rows in self.rows.groups(unit=units):
                    alone = replace(column, unit=self._unit(column, group["unit"]))
                    yield self._series(above | group, rows, [_Values(alone, numbers[at], invalid)])
            for group, rows in self.rows.groups():
                yield self._series(above | group, rows, together)

    def _numeric_columns(self, found: dict[int, ValueColumn]) -> dict[int, np.ndarray]:
        result = {}
        for at, column in found.items():
            words = COMPASS if column.variable == "wind_direction" else None
            numbers, is_text = self._numbers(at, words, is_known=column.rank < UNKNOWN)
            self.sheet.columns[at] = pa.chunked_array([[]], pa.string())  # Text takes more memory than numbers.
            pa.default_memory_pool().release_unused()
            counts_rows = column.header in ("No", "No.", "X") and len(numbers) > 2 and (np.diff(numbers) == 1).all()
            if counts_rows or (is_text and column.rank == UNKNOWN):
                self.log.explain(column.header, "ignored: row numbers" if counts_rows else "ignored: text")
            elif np.isnan(numbers).all() and (column.variable != "o3" or self.layout.stations_across):
                self.log.explain(column.header, "ignored: empty")
            else:
                result[at] = numbers
        return result

    def _numbers(self, at: int, words: Mapping[str, float] | None, is_known: bool) -> tuple[np.ndarray, bool]:
        """A column's numbers without the codes for gaps, and whether it is mostly text."""
        numbers, unreadable = self.parsed.numbers(at, words)
        marks = {flag.lower() for flag in self.layout.invalid_flags}
        unreadable = {
            entry: count
            for entry, count in unreadable.items()
            if entry not in self.layout.missing
            and entry.lower() not in marks
            and split_mark(entry).lower() not in marks
        }
        is_text = sum(unreadable.values()) > np.isfinite(numbers).sum()
        if unreadable and (is_known or not is_text):
            example = max(unreadable, key=unreadable.__getitem__)
            header = self.sheet.header[at]
            if is_text and (mark := split_mark(example)) and not self.layout.valid_flags:
                raise NeedsSettings(
                    f"has marks on the values in '{header}', as in '{example[:40]}'. "
                    "Name those of valid values with data.valid_flags.",
                    {"valid_flags": [mark]},
                )
            if not (self.parsed.hours and self.warned):  # One example serves for all 24 hours.
                self.warned = True
                self.log.warn(
                    f"{self.sheet.name}: {sum(unreadable.values()):,} cells of column '{header}' are not "
                    f"numbers, such as '{example[:40]}', and count as missing."
                )
        codes = [*MISSING_CODES, *(float(code) for code in self.layout.missing if re.match(NUMBER, code))]
        coded = np.isin(numbers, codes)
        return np.where(coded, np.nan, numbers) if coded.any() else numbers, is_text

    def _unit(self, column: ValueColumn, stated: str = "") -> str | None:
        """A setting comes before what the file states, and that before the conventions."""
        unit = _stated_unit(stated) or column.unit or find_unit(str(self.sheet.units.get(column.header, "")))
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
            if unit and self.parsed.given.unit and unit != self.layout.unit:
                self.log.warn(
                    f"ozone in files that state {unit} was read as that. data.unit is for files that state none, and "
                    "data.units overrules a file."
                )
            return unit or self.layout.unit
        return unit or self.parsed.form.units.get(column.variable)

    def _series(self, group: Group, rows: Selection, values: list[_Values]) -> StationSeries:
        frame, units, flagged = {}, {}, {}
        is_archive, variables = "issued" in self.rows.times, {each.column.variable for each in values}
        for each in values:
            name, unit, numbers = each.column.variable, each.column.unit, each.numbers[rows]
            if name == "o3" and is_archive and "forecast_o3" not in variables:
                name = "forecast_o3"
            if self.parsed.form.no_rain:
                numbers = np.where(numbers == _DRY, 0 if name == "rain" else np.nan, numbers)
            if each.invalid.any():
                flagged[name] = np.isfinite(numbers[each.invalid[rows]]).sum()
                numbers = np.where(each.invalid[rows], np.nan, numbers)
            frame[name], units[name] = numbers, unit
            header = (
                "a column per station" if each.column.station and self.layout.stations_across else each.column.header
            )
            self.log.explain(header, f"{name} in {unit}" if unit else name)
        series = self.rows.series(group, rows, frame, units)
        for name, count in flagged.items():
            self.log.count(series.station, name, "flagged invalid", count)
        return series

    def _check_one_ozone(self, ozone: dict[int, ValueColumn]) -> None:
        if len(ozone) < 2:
            return
        best, *others = sorted(ozone.values(), key=lambda column: column.rank)
        if others[0].rank < UNKNOWN and (best.rank > OUR_NAME or best.rank == others[0].rank):
            if best.header == others[0].header:
                raise DataError(f"has two columns '{best.header}'. Remove or rename one of them.")
            raise NeedsSettings(
                f"has ozone both in '{best.header}' and in '{others[0].header}'. Choose one with data.columns.",
                {"columns": {"o3": best.header}},
            )

    def _row_units(self, companions: list[int]) -> pd.Categorical:
        for at in companions:
            labels = self.parsed.labels(at)
            shortest = (
                1 if columns.is_unit_header(self.sheet.header[at]) or at == self.parsed.roles.get("unit_column") else 3
            )
            # Among flags, a C or an M is no unit.
            units = pd.Categorical(
                [_stated_unit(text) if len(text) >= shortest else None for text in labels.categories]
            )
            if len(units.categories) > 1:
                units = units.add_categories("").fillna("")  # or rows without a unit would be in no group
            if len(units.categories):
                return units.take(labels.codes)
        return _NO_LABELS


def _in_one_unit(found: dict[int, ValueColumn]) -> dict[int, ValueColumn]:
    """Of columns that give one variable in several units, only those in the preferred unit."""
    order = list(UNITS)
    known = [column for column in found.values() if column.unit and column.rank < UNKNOWN]
    best = {
        column.variable: column.unit
        for column in sorted(known, key=lambda column: (column.rank, order.index(str(column.unit))), reverse=True)
    }
    return {at: each for at, each in found.items() if each not in known or each.unit == best[each.variable]}


def _stated_unit(text: str) -> str | None:
    """A unit may follow a flag, as in "V ugm-3"."""
    return find_unit(text) or find_unit(text.partition(" ")[2])
