"""Which variable each column of a table holds, and which other columns give its flags and units."""

import re
from dataclasses import dataclass, replace

from ozonelab.data.conversions import find_unit
from ozonelab.data.reading.headers import ROLES, TIME_KEYS, second_header, time_key
from ozonelab.data.reading.tables import Table
from ozonelab.data.variables import SPELLINGS, VARIABLES, key, snake, understand, variable_name
from ozonelab.spec.data import Layout

COMPANION = re.compile(rf"(.*?)({'|'.join(ROLES['unit_column'].split() + ROLES['flag_column'].split())})\d*")
_RANK = {spelling: rank for rank, spelling in enumerate(SPELLINGS, start=1)}
UNKNOWN = len(_RANK) + 1


@dataclass
class Meaning:
    header: str
    variable: str
    unit: str | None
    rank: int
    """Of two columns for one variable, that with the lower rank gets its name: -1 is the user's choice, 0 our name."""
    station: str = ""


def named_column(header: str, layout: Layout) -> Meaning:
    spelling, unit = understand(header)
    if spelling in _RANK:
        column = Meaning(header, SPELLINGS[spelling], unit, _RANK[spelling] * (header not in VARIABLES))
    else:
        column = Meaning(header, spelling + "_2" * (spelling in ("station", "time", "issued")), unit, UNKNOWN)
    for variable, name in layout.columns.items():
        if key(name) == key(header):
            return replace(column, variable=variable_name(variable), rank=-1)
    return column


def value_columns(table: Table) -> dict[int, Meaning]:
    """The columns that may hold values, each with the station that stands above it."""
    header, below = table.sheet.header, second_header(table.sheet)
    above = table.form.title_station(table.sheet.title) if table.form.title_station else []
    if below and any(understand(cell)[0] in SPELLINGS for cell in below if not find_unit(cell)):
        above, header = ["" if at in table.time else name for at, name in enumerate(header)], below
        table.log.headers |= dict.fromkeys(filter(None, below))
        below = None
    station = next(filter(None, above), "")
    taken = {*table.time, *table.roles.values()} - {table.roles.get("value_column")}
    columns = {}
    for at, name in enumerate(header):
        station = (above[at] if at < len(above) else "") or station
        column = replace(named_column(name, table.layout), station=station)
        is_other = time_key(name) in TIME_KEYS or key(name) in table.form.ignore.split() or not column.variable
        is_other = is_other or key(name) in ROLES["station"].split() or _is_companion(name, table)
        if column.rank >= 0 and (at in taken or is_other or key(name).startswith("unnamed")):
            continue
        if table.layout.stations_across and column.rank == UNKNOWN:
            column = Meaning(name, variable_name(table.layout.stations_across), column.unit, 0, name)
        columns[at] = replace(column, unit=column.unit or (find_unit(below[at]) if below else None))
    return columns


def _is_companion(header: str, table: Table) -> bool:
    match = COMPANION.fullmatch(key(header))
    return match is not None and (match[1] in ("", *map(key, table.sheet.header)) or match[1] in SPELLINGS)


def find_companions(table: Table, columns: dict[int, Meaning]) -> dict[int, list[int]]:
    """Each value column's flags and units: from columns named after it, beside it, or for the whole row."""
    matches = {at: COMPANION.fullmatch(key(name)) for at, name in enumerate(table.sheet.header) if at not in columns}
    found = {at: (match[1], match[2]) for at, match in matches.items() if match}
    found |= {table.roles[role]: ("", role[:4]) for role in ("flag_column", "unit_column") if role in table.roles}
    bare = [at for at, (owner, _) in found.items() if not owner]
    companions: dict[int, list[int]] = {at: [] for at in columns}
    for at, (owner, role) in found.items():
        if owner:
            owners = [o for o, column in columns.items() if _is_named(column, owner)]
        elif len(bare) > len({found[each][1] for each in bare}):
            side = 1 if bare[0] > min(columns, default=0) else -1
            owners = sorted((o for o in columns if side * (at - o) > 0), key=lambda o: abs(at - o))[:1]
        else:
            owners = [o for o, column in columns.items() if column.variable == "o3" or "unit" not in role]
        for each in owners:
            companions[each].append(at)
    return companions


def without_twins(columns: list[Meaning]) -> list[Meaning]:
    """Where columns claim one variable the best keeps it, and the others go by their headers."""
    taken, result = set(), list(columns)
    for at in sorted(range(len(columns)), key=lambda at: columns[at].rank):
        name = columns[at].variable if columns[at].variable not in taken else snake(columns[at].header)
        while name in taken:
            name += "_2"
        taken.add(name)
        result[at] = replace(columns[at], variable=name)
    return result


def _is_named(column: Meaning, name: str) -> bool:
    return name == key(column.header) or SPELLINGS.get(name) == column.variable
