"""Which variable each column of a sheet holds, at which station, and which other columns give its flags and units."""

import itertools
import re
from dataclasses import dataclass, replace

import pandas as pd

from ozonelab.data.conversions import find_unit
from ozonelab.data.reading.formats import Format
from ozonelab.data.reading.headers import ROLES, TIME_KEYS, is_dated, is_value, time_key
from ozonelab.data.reading.parsed import ParsedSheet
from ozonelab.data.reading.series import NeedsSettings
from ozonelab.data.reading.sheet import Rows, Sheet
from ozonelab.data.reading.values import whole_number
from ozonelab.data.variables import GROUPS, SPELLINGS, VARIABLES, key, snake, understand, variable_name
from ozonelab.spec.data import FILE_NAME, Layout

COMPANION = re.compile(rf"(.*?)({'|'.join(ROLES['unit_column'].split() + ROLES['flag_column'].split())})\d*")
_RANK = {spelling: rank for rank, spelling in enumerate(SPELLINGS, start=1)}
CHOSEN, OUR_NAME, UNKNOWN = -1, 0, len(_RANK) + 1


@dataclass
class ValueColumn:
    header: str
    variable: str
    unit: str | None
    rank: int
    """Of two columns for one variable, that with the lower rank gets its name."""
    station: str = ""


def named_column(header: str, layout: Layout, form: Format) -> ValueColumn:
    """What a header, or a variable's name or code in a long table, stands for."""
    spelling, unit = understand(header)
    code = whole_number(header).lstrip("0") if is_value(header) else key(header)
    for variable, name in layout.columns.items():
        if (whole_number(name).lstrip("0") if is_value(name) else key(name)) == code:
            return ValueColumn(header, variable_name(variable), unit, CHOSEN)
    if code in form.codes:
        return ValueColumn(header, form.codes[code], unit, OUR_NAME)
    if spelling not in _RANK:
        name = f"code_{spelling}" if spelling.isdigit() else spelling
        return ValueColumn(header, f"{name}_2" if name in ("station", "time", "issued") else name, unit, UNKNOWN)
    variable = SPELLINGS[spelling]
    if form.model and variable in ("o3", *GROUPS["pollutants"]):
        variable = f"{form.model}_{variable}"
    return ValueColumn(header, variable, unit, OUR_NAME if header in VARIABLES else _RANK[spelling])


def variable_in_name(sheet: Sheet, form: Format) -> str | None:
    """The one variable in the name of a sheet or its file, as in `2015O3.xls`."""
    for name in (sheet.stem, sheet.name):
        words = re.sub(r"(19|20)\d\d(?=\D|$)", "_", re.sub(r"(?i)pm2[._]5", "pm25", name))
        parts = snake(words).split("_")
        pairs = [first + second for first, second in itertools.pairwise(parts)]
        for options in (pairs, [part for part in parts if part != "at"]):
            found = {form.codes.get(part) or SPELLINGS.get(part) for part in options} - {None}
            if len(found) == 1:
                return found.pop()
    return None


def sole_variable(parsed: ParsedSheet, setting: str | None) -> str:
    """The variable of a table that holds only one, as a setting or else the file's name gives it."""
    if setting and setting.lower() != FILE_NAME:
        return variable_name(setting)
    if variable := variable_in_name(parsed.sheet, parsed.form):
        return variable
    name = "stations_across" if parsed.layout.stations_across else "variable"
    raise NeedsSettings(f"does not say which variable it holds. If it is ozone, set data.{name} to o3.", {name: "o3"})


@dataclass
class HeaderRows:
    """Of several header rows, those that give each column's name, unit and station."""

    names: list[str]
    units: list[str]
    stations: list[str]


def header_rows(parsed: ParsedSheet) -> HeaderRows:
    sheet = parsed.sheet
    width = len(sheet.header)

    def fitted(rows: Rows) -> Rows:
        return [["" if at in parsed.time or at >= len(row) else row[at] for at in range(width)] for row in rows]

    def known(row: list[str]) -> int:
        columns = (named_column(name, parsed.layout, parsed.form) for name in row if name and not _is_unit(name))
        return sum(column.rank < UNKNOWN for column in columns)

    def is_full(row: list[str]) -> bool:
        return 2 * sum(map(bool, row)) >= width - len(parsed.time)

    def is_header(row: list[str]) -> bool:
        return not any(map(is_value, row))

    header = fitted([sheet.header])[0]
    below = fitted(list(itertools.takewhile(lambda row: is_header(row) and not is_dated(row), sheet.first_rows(12))))
    above = fitted(list(itertools.takewhile(any, sheet.title[:-13:-1]))[::-1])
    names = header
    if not parsed.layout.stations_across:
        names = max([header, *below], key=known)
        if not known(names):
            full = [row for row in above if is_full(row)]
            names = max([header, *below, *full], key=lambda row: (known(row), _variety(row)))
    others = [row for row in [*above, header, *below] if row is not names]
    unit_rows = [row for row in [*below, header, *filter(is_full, above)] if row is not names and _units(row)]
    units = max(unit_rows, key=_units, default=[""] * width)
    stations = parsed.form.title_station(sheet.title) if parsed.form.title_station else []
    if any(names is row for row in below) and not _units(header):
        stations = header
    elif not any(stations):
        stations = _station_row([row for row in others if row is not units], names, units)
    parsed.log.headers |= dict.fromkeys(filter(None, names))
    return HeaderRows(names, units, stations)


def _is_unit(text: str) -> bool:
    return find_unit(text) is not None


def _units(row: list[str]) -> int:
    return sum(map(_is_unit, row))


def _variety(row: list[str]) -> int:
    """How often neighbours differ. Variables alternate, while a station's name is repeated or left out."""
    return sum(bool(entry) and entry != before and not _is_unit(entry) for before, entry in itertools.pairwise(row))


def _station_row(rows: Rows, names: list[str], units: list[str]) -> list[str]:
    """Where a variable has several columns in one unit, the row that tells them apart."""
    places = [at for at, name in enumerate(names) if name and not COMPANION.fullmatch(key(name))]
    if len({(names[at], units[at]) for at in places}) < len(places):
        for row in rows:
            filled = pd.Series(row).replace("", None).ffill().fillna("").tolist()
            if len({(filled[at], names[at], units[at]) for at in places}) == len(places):
                return row
    return []


def value_columns(parsed: ParsedSheet) -> dict[int, ValueColumn]:
    """The columns that may hold values, each with the station that stands above it."""
    rows, layout = header_rows(parsed), parsed.layout
    across = sole_variable(parsed, layout.stations_across) if layout.stations_across else None
    station = next(filter(None, rows.stations), "")
    taken = {*parsed.time, *parsed.roles.values()} - {parsed.roles.get("value_column")}
    columns = {}
    for at, name in enumerate(rows.names):
        station = (rows.stations[at] if at < len(rows.stations) else "") or station
        column = replace(named_column(name, layout, parsed.form), station=station)
        is_time = time_key(name) in TIME_KEYS and column.rank == UNKNOWN
        is_other = is_time or key(name) in parsed.form.ignore.split() or not column.variable
        is_other = is_other or key(name) in ROLES["station"].split() or _is_companion(name, parsed.sheet)
        if column.rank != CHOSEN and (at in taken or is_other or key(name).startswith("unnamed")):
            continue
        if across and (column.rank == UNKNOWN or parsed.form.layout.stations_across):
            own = re.sub(r"\s*[(\[][^(\[]*[)\]]$", "", name) if column.unit else name
            column = ValueColumn(name, across, column.unit, OUR_NAME, own)
        columns[at] = replace(column, unit=column.unit or find_unit(rows.units[at]))
    at = parsed.roles.get("value_column", -1)
    if at in columns and columns[at].rank == UNKNOWN:
        is_alone = all(column.rank == UNKNOWN for column in columns.values())
        if layout.variable or (is_alone and variable_in_name(parsed.sheet, parsed.form)):
            columns[at] = replace(columns[at], variable=sole_variable(parsed, layout.variable), rank=CHOSEN)
    return columns


def _is_companion(header: str, sheet: Sheet) -> bool:
    match = COMPANION.fullmatch(key(header))
    return match is not None and (match[1] in ("", *map(key, sheet.header)) or match[1] in SPELLINGS)


def find_companions(parsed: ParsedSheet, columns: dict[int, ValueColumn]) -> dict[int, list[int]]:
    """Each value column's flags and units: from columns named after it, beside it, or for the whole row."""
    header = parsed.sheet.header
    matches = {at: COMPANION.fullmatch(key(name)) for at, name in enumerate(header) if at not in columns}
    found = {at: (match[1], match[2]) for at, match in matches.items() if match}
    found |= {parsed.roles[role]: ("", role[:4]) for role in ("flag_column", "unit_column") if role in parsed.roles}
    bare = [at for at, (owner, _) in found.items() if not owner]
    companions: dict[int, list[int]] = {at: [] for at in columns}
    for at, (owner, role) in found.items():
        if owner:
            owners = [each for each, column in columns.items() if _is_named(column, owner)]
        elif len(bare) > len({found[each][1] for each in bare}):
            side = 1 if bare[0] > min(columns, default=0) else -1
            owners = sorted((each for each in columns if side * (at - each) > 0), key=lambda each: abs(at - each))[:1]
        elif is_unit_header(role) and len(columns) > 1:
            owners = [each for each, column in columns.items() if column.variable == "o3"]
        else:
            owners = list(columns)
        for each in owners:
            companions[each].append(at)
    return companions


def is_unit_header(header: str) -> bool:
    return COMPANION.sub(r"\2", key(header)) in ROLES["unit_column"].split()


def without_twins(columns: list[ValueColumn]) -> list[ValueColumn]:
    """Where columns claim one variable the best keeps it, and the others go by their headers."""
    taken, result = set(), list(columns)
    for at in sorted(range(len(columns)), key=lambda at: columns[at].rank):
        name = columns[at].variable if columns[at].variable not in taken else snake(columns[at].header)
        while name in taken:
            name += "_2"
        taken.add(name)
        result[at] = replace(columns[at], variable=name)
    return result


def _is_named(column: ValueColumn, name: str) -> bool:
    return name == key(column.header) or SPELLINGS.get(name) == column.variable
