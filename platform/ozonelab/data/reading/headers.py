"""What the columns of a sheet are for: its header row, its time columns and its stacked blocks."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.data.reading.files import MAX_COLUMNS, HeaderScore, Sheet
from ozonelab.data.reading.formats import FORMATS
from ozonelab.data.reading.values import NUMBER
from ozonelab.data.variables import bare_key, key

# The usual headers of each role, best first, as `key` writes them.
ROLES = {
    "station": "station stationname site sitename locationname location stationid stationcode siteid sitecode "
    "locationid abbr istasyon",
    "variable_column": "parameter parametername param variable pollutant species component",
    "value_column": "value samplemeasurement rawconc measurement concentration",
    "unit_column": "unit units unitsofmeasure concunit",
    "flag_column": "flag flags status qc qcflag validity valid quality",
    "issued": "issued issuetime issuedat issuedate issuedtime inittime runtime referencetime forecastreferencetime",
    "timezone": "timezone",
    "instrument": "poc",
    "duration": "duration sampleduration",
}
_STAMP = "timestamp datetime validtime fromdate start from datestart datetimebegin datetimestart zeitstempel zeitpunkt"
_DATE = "date startdate datum fecha tarih"
_CLOCK = "time starttime hour hr uhrzeit zeit hora saat"
_END = "datetimeend dateend enddate endtime todate end to"
_PARTS = ("year", "month", "day")
TIME_KEYS = {*f"{_STAMP} {_DATE} {_CLOCK} {_END}".split(), *_PARTS, "minute"}
_VALUE = re.compile(rf"{NUMBER}|^\W*\d+[-/.: ]\w+[-/.: ]\d|^\d+[:,]\d")


def time_key(header: str) -> str:
    """A header's key without what it says of zones and spellings, as in `Date (UTC)`."""
    return re.sub(r"(?<=.)(local|lst|lt|utc|gmt)$", "", bare_key(header))


def in_utc(header: str) -> bool:
    return bool(re.search("utc|gmt", header.lower()))


def header_score(time_headers: Iterable[str]) -> HeaderScore:
    """Rates a row as the header: by whether it names a time column, then by its number of names."""
    known = {*TIME_KEYS, *map(key, time_headers), *(name for each in FORMATS for name in each.layout.time)}

    def score(row: list[str]) -> int:
        filled = [cell for cell in row[:MAX_COLUMNS] if cell]
        names = [cell for cell in filled if not _VALUE.match(cell)]
        names_time = len(filled) > 1 and any(len(cell) < 60 and known & {key(cell), time_key(cell)} for cell in names)
        return MAX_COLUMNS + len(filled) + len(names) if names_time else 2 * len(names) - len(filled)

    return score


def find_column(header: list[str], names: Iterable[str]) -> int | None:
    """The place of the first of the names that the header has."""
    keys = [key(cell) for cell in header]
    for name in names:
        if key(name) in keys:
            return header.index(name) if name in header else keys.index(key(name))
    return None


def find_time(header: list[str]) -> tuple[list[int], bool]:
    """The columns that make up the time, local ones before UTC, and whether they say that they mark the end."""
    places = {time_key(header[at]): at for at in sorted(range(len(header)), key=lambda at: not in_utc(header[at]))}

    def first(names: str) -> list[int]:
        return [places[name] for name in names.split() if name in places][:1]

    clock = first(_CLOCK) and first(_CLOCK) + (first("minute") if first(_CLOCK) == first("hour hr") else [])
    parts = [places[name] for name in _PARTS] if places.keys() >= set(_PARTS) else []
    if first(_STAMP) and not (first(_STAMP) == first("start from") and first(_DATE)):
        return first(_STAMP), False
    if date := first(_DATE) or parts:
        return date + (clock or first("start from")), False
    if ending := first(_END):
        return (clock, False) if clock else (ending, True)
    return clock or first("day") or ([0] if header and time_key(header[0]) in ("", "unnamed0") else []), False


def first_rows(sheet: Sheet, count: int) -> list[list[str]]:
    cells = [column[:count].cast(pa.string()).fill_null("").to_pylist() for column in sheet.columns]
    return [[cell.strip() for cell in row] for row in zip(*cells, strict=True)]


def is_simulated(sheet: Sheet) -> bool:
    """Our own exports say so: a CSV file in a column, and any other in its attributes."""
    marked = "simulated" in sheet.header and any(
        row[sheet.header.index("simulated")].lower() == "true" for row in first_rows(sheet, 1)
    )
    return marked or bool((sheet.attrs or {}).get("simulated"))


def second_header(sheet: Sheet) -> list[str] | None:
    """The fullest row between the header and the values, which may hold names or units."""
    between = itertools.takewhile(lambda row: not any(map(_VALUE.match, row)), first_rows(sheet, 8))
    return max(between, key=lambda row: sum(map(bool, row)), default=None)


def blocks(sheet: Sheet, time: int) -> Iterator[Sheet]:
    """The tables stacked in a sheet, each under its own header."""
    column = sheet.columns[time]
    repeats = pc.equal(column, sheet.header[time]) if column.type == pa.string() and sheet.header[time] else None
    if repeats is None or not pc.any(repeats).as_py():
        yield sheet
        return
    starts = np.flatnonzero(repeats.to_numpy()).tolist()
    for start, stop in zip([-1, *starts], [*starts, len(column)], strict=True):
        header = sheet.header if start < 0 else [cells[start].as_py().strip() for cells in sheet.columns]
        yield replace(sheet, header=header, columns=[cells[start + 1 : stop] for cells in sheet.columns])
