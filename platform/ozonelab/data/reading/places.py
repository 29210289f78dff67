"""Where stations are: from a stations table, from the title rows of an export, or from its columns."""

import itertools
import re
import unicodedata

from ozonelab.data.reading.formats import labelled_row
from ozonelab.data.reading.headers import DATE_LIKE, ROLES, find_role, find_time, has_coordinates
from ozonelab.data.reading.series import Place
from ozonelab.data.reading.sheet import Rows, Sheet
from ozonelab.data.variables import SPELLINGS, key, understand
from ozonelab.errors import DataError

MAX_STATIONS = 10_000
PLACE_ROLES = ("latitude", "longitude", "altitude", "type")
_NAMES = [*ROLES["station"].split(), "airqualitystationeoicode", "name", "nombre", "nom", "nome", "code", "id"]
_DEGREES = re.compile(
    r"([-+]?\d+(?:\.\d*)?(?:[eE][-+]?0?\d)?)\s*°?\s*(?:(\d+(?:\.\d*)?)'\s*(?:(\d+(?:\.\d*)?)(?:\"|''))?)?\s*([NSEWO]?)"
)


def place(latitude: str, longitude: str, altitude: str = "", kind: str = "") -> Place | None:
    """The place that these entries give, if it is one on Earth."""
    north, east = _degrees(latitude), _degrees(longitude)
    if north is None or east is None or abs(north) > 90 or not -180 <= east <= 360 or north == east == 0:
        return None
    height = _degrees(altitude.removesuffix("m"))
    return Place(north, east - 360 if east > 180 else east, height if height and height > -500 else None, kind or None)


def _degrees(entry: str) -> float | None:
    match = _DEGREES.fullmatch(
        unicodedata.normalize("NFKC", entry.replace("º", "°")).strip().replace(",", ".").replace("−", "-")
    )
    if not match:
        return None
    size = abs(float(match[1])) + float(match[2] or 0) / 60 + float(match[3] or 0) / 3600
    return -size if match[1].startswith("-") or match[4] in ("S", "W", "O") else size


def is_stations_table(sheet: Sheet) -> bool:
    """A table of coordinates without times. It may hold other dates, such as when each station opened."""
    header = sheet.header
    if not has_coordinates(header) or any(find_role(header, role) is not None for role in ("value_column", "issued")):
        return False
    rows = [row for row in sheet.first_rows(200) if any(row)]
    has_time = any(header[at] and key(header[at]) != "datum" for at in find_time(header)[0])
    if not has_time and not any(DATE_LIKE.match(entry) for row in rows for entry in row):
        return True
    lists_each_once = any(len({row[at] for row in rows}) == len(rows) for at in _name_columns(header))
    return lists_each_once and not any(understand(name)[0] in SPELLINGS for name in header)


def _name_columns(header: list[str]) -> list[int]:
    keys = [key(name) for name in header]
    return [keys.index(name) for name in _NAMES if name in keys]


def read_stations_table(sheet: Sheet, station_header: str | None) -> list[tuple[list[str], Place]]:
    """Each station's names, the best first, and its place."""
    chosen = [at for at, name in enumerate(sheet.header) if station_header and key(name) == key(station_header)]
    names = [*chosen, *_name_columns(sheet.header)]
    if not names:
        raise DataError("has coordinates, but no column of station names. Call that column 'station'.")
    rows = sheet.first_rows(MAX_STATIONS + 1)
    if len(rows) > MAX_STATIONS:
        raise DataError(f"is past the limit of {MAX_STATIONS:,} stations.")
    found = []
    for row, entries in zip(rows, _place_entries(sheet.header, rows), strict=True):
        if own := place(*entries):
            found.append(([row[at] for at in names if row[at]], own))
        elif all(re.search(r"\d", entry) for entry in entries[:2]) and any(map(_degrees, entries[:2])):
            raise DataError(
                f"'{row[names[0]]}' has the latitude '{entries[0]}' and the longitude '{entries[1]}'. "
                "Give decimal degrees, such as 48.21 and 16.37. Are the two swapped?"
            )
    return [(names, own) for names, own in found if names]


def _place_entries(header: list[str], rows: Rows) -> Rows:
    places = [find_role(header, role) for role in PLACE_ROLES]
    if places[3] is None and "type" in (keys := [key(name) for name in header]):
        places[3] = keys.index("type")
    return [[row[at] if at is not None and at < len(row) else "" for at in places] for row in rows]


def title_places(title: Rows, stations: list[str]) -> dict[str, Place]:
    """The places in the title rows, by station, or under "" if they name none. `stations` is the row of names."""
    start = next((at for at, row in enumerate(title) if has_coordinates(row)), None)
    if start is None or any(_degrees(entry) for entry in title[start]):
        return _labelled_places(title, stations)
    header, names = title[start], _name_columns(title[start])
    rows = list(itertools.takewhile(lambda row: len(row) >= len(header) - 1, filter(any, title[start + 1 :])))
    found: dict[str, Place] = {}
    for row, entries in zip(rows, _place_entries(header, rows), strict=True):
        if own := place(*entries):
            # The US National Park Service counts its longitudes to the west.
            is_west = "longdec" in map(key, header)
            own = own._replace(longitude=-abs(own.longitude)) if is_west else own
            found |= dict.fromkeys([row[at] for at in names if at < len(row)] or [""], own)
    return found


def _labelled_places(title: Rows, stations: list[str]) -> dict[str, Place]:
    rows = [labelled_row(title, label) for label in ("latitude", "longitude", "altitude", "sitetype")]
    found = {}
    for at, entries in enumerate(itertools.zip_longest(*rows, fillvalue="")):
        if own := place(*entries):
            found[stations[at] if at < len(stations) else ""] = own
    return found
