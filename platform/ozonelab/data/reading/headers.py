"""What headers mean: which row is the header, and which columns hold times, stations, flags and coordinates."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from ozonelab.data.reading.formats import FORMATS
from ozonelab.data.reading.sheet import MAX_COLUMNS, HeaderFinder, HeaderRow, Rows
from ozonelab.data.reading.values import NUMBER
from ozonelab.data.variables import bare_key, key

# The usual headers of each role, best first, as `key` writes them.
ROLES = {
    "station": "station stationname site sitename locationname location stationid stationcode siteid sitecode "
    "locationid abbr istasyon estacion cveestac idstation nomestac nomsite nomstation messstation messstelle standort "
    "stationsname stationscode stazione nomestazione estacao 站点 站点名称 监测点 监测点名称 測站 测站",
    "variable_column": "parameter parametername param variable pollutant species component parametro contaminante "
    "magnitud polluant parametre schadstoff komponente inquinante poluente 測項 测项 污染物 监测项目",
    "value_column": "value samplemeasurement rawconc measurement concentration valor concentracion "
    "concentracioneshorarias valeur wert messwert konzentration valore concentrazione concentracao "
    "数值 浓度 濃度 监测值",
    "unit_column": "unit units unitsofmeasure concunit unidad unidades unite unitedemesure einheit unita "
    "unitadimisura unidade 单位 單位",
    "flag_column": "flag flags status qc qcflag validity valid quality validite validita valido validez",
    "issued": "issued issuetime issuedat issuedate issuedtime inittime runtime referencetime forecastreferencetime",
    "timezone": "timezone",
    "instrument": "poc samplingpoint",
    "duration": "duration sampleduration",
    "latitude": "latitude lat latdec latitud latitudine breite breitengrad 纬度 緯度",
    "longitude": "longitude lon long lng longdec longitud longitudine lange langengrad 经度 經度",
    "altitude": "altitude elevation alt elev elevmmsl altitud altitudine hohe 海拔",
    "type": "sitetype stationtype",
}
_STAMP = (
    "timestamp datetime validtime fromdate start from datestart datetimebegin datetimestart readingdatetime "
    "zeitstempel zeitpunkt startzeit datumzeit datumuhrzeit fechahora fechayhora dateheure dateetheure datededebut "
    "dataora dataeora datainizio datahora dataehora 监测时间 監測時間 日期时间 日期時間"
)
_DATE = "date startdate datum fecha tarih data 日期 监测日期 監測日期"
_HOUR = "hour hr stunde hora heure ora 小时 小時 时"
_CLOCK = f"time starttime {_HOUR} uhrzeit zeit saat orario horario 时间 時間"
_END = "datetimeend dateend enddate endtime todate end to endzeit datedefin datafine"
_PARTS = ("year ano anio annee jahr anno 年", "month mes mois monat mese 月", "day dia jour tag giorno 日")
_DAY_FIRST = r"datum|zeit|fecha|tarih|heure|datede|^data"
TIME_KEYS = {*" ".join([_STAMP, _DATE, _CLOCK, _END, *_PARTS]).split(), "minute"}
DATE_LIKE = re.compile(r"\W*(\d{1,4}[-/.年 ]+\w{1,10}[-/.,月 ]+\d\d?|[^\W\d]{3,9}\.? \d\d?,? \d{4})")
_COUNTED_TIME = re.compile(r"((19|20)\d\d|\d{5,14})([.,]\d+)?(e0)?(T\d+Z?)?$")
_VALUE = re.compile(rf"{NUMBER}|^\W*\d+[-/.: ]\w+[-/.: ]\d|^-?\d+[:,]\d")
_HOUR_HEADER = re.compile(r"(\D*)(\d\d?)(?:[:.]?00){0,2}(\D*|\D{1,4}\d[\d:.]*\D*)")


@lru_cache(maxsize=4096)
def time_key(header: str) -> str:
    """A header's key without what it says of zones and spellings, as in `Date (UTC)`."""
    return re.sub(r"(?<=.)(local|lst|lt|utc|gmt)$", "", bare_key(header))


def in_utc(header: str) -> bool:
    return bool(re.search(r"(utc|gmt)(?!\s*[-+]\s*\d)", header.lower()))


def is_value(entry: str) -> bool:
    return bool(_VALUE.match(entry))


def is_dated(row: list[str]) -> bool:
    """Whether a row holds something like a date, a year or a count of seconds."""
    return any(DATE_LIKE.match(entry) or _COUNTED_TIME.match(entry) for entry in row[:MAX_COLUMNS])


def writes_day_first(headers: Iterable[str]) -> bool:
    """Whether time headers are in a language whose dates start with the day."""
    return any(re.search(_DAY_FIRST, key(header)) for header in headers)


def has_coordinates(header: list[str]) -> bool:
    return find_role(header, "latitude") is not None and find_role(header, "longitude") is not None


def header_finder(time_headers: Iterable[str]) -> HeaderFinder:
    """The header is the fullest row that names a time column, or else the one above the dated rows."""
    known = {*TIME_KEYS, *map(key, time_headers), *(name for each in FORMATS for name in each.layout.time)}

    def time_columns(row: list[str]) -> list[int]:
        if _filled(row) < 2 or any(DATE_LIKE.match(entry) for entry in row[:MAX_COLUMNS]):
            return []
        names = {at: entry for at, entry in enumerate(row[:MAX_COLUMNS]) if len(entry) < 60 and not is_value(entry)}
        return [at for at, name in names.items() if known & {key(name), time_key(name)}]

    def find(rows: Rows) -> HeaderRow:
        above = _above_dated_rows(rows)
        last = above.title_rows + 10 if above else len(rows)
        named = {at: places for at, row in enumerate(rows[:last]) if (places := time_columns(row))}
        if above and above.present:
            # A title may speak of a "date", and "Hr" may be humidity. A header stands above the dates.
            header, dated = rows[above.title_rows], next(filter(is_dated, rows[above.title_rows + 1 :]), [])
            narrowest = _filled(header) / 2 if header[0] else 0
            named = {
                at: places
                for at, places in named.items()
                if at == above.title_rows
                or (_filled(rows[at]) >= narrowest and is_dated([dated[each] for each in places if each < len(dated)]))
            }
        if named:
            return HeaderRow(max(named, key=lambda at: _filled(rows[at]) + _names(rows[at])), names_time=True)
        return above or HeaderRow(max(range(len(rows)), key=lambda at: 2 * _names(rows[at]) - _filled(rows[at])))

    return find


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _names(row: list[str]) -> int:
    return sum(bool(entry) and not is_value(entry) for entry in row[:MAX_COLUMNS])


def _above_dated_rows(rows: Rows) -> HeaderRow | None:
    """The fullest of the rows just above the longest run of dated rows."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    groups = [(dated, list(run)) for dated, run in itertools.groupby(filled, lambda at: is_dated(rows[at]))]
    runs = [number for number, (dated, _) in enumerate(groups) if dated]
    if not runs:
        return None
    longest = max(runs, key=lambda number: len(groups[number][1]))
    first, *rest = groups[longest][1]
    # Station codes can look like dates. Such a header has a name where the next rows have their date.
    if rest and any(
        is_dated([below]) and not is_dated([entry]) and not is_value(entry)
        for entry, below in zip(rows[first], rows[rest[0]], strict=False)
    ):
        return HeaderRow(first)
    candidates = groups[longest - 1][1] if longest else []
    best = max(candidates, key=lambda at: (_filled(rows[at]), len(set(rows[at]))), default=None)
    if best is None or _filled(rows[best]) < _filled(rows[first]) / 2:
        return HeaderRow(first, present=False)
    return HeaderRow(best)


def find_column(header: list[str], names: Iterable[str]) -> int | None:
    """The place of the first of the names that the header has."""
    keys = [key(entry) for entry in header]
    for name in names:
        if name in header:
            return header.index(name)
        if key(name) in keys:
            return keys.index(key(name))
    return None


def find_role(header: list[str], role: str) -> int | None:
    """The column with a usual header for a role. Some of these may state a unit or a zone."""
    if role in ("issued", "latitude", "longitude", "altitude", "value_column"):
        header = [time_key(entry) if role == "issued" else bare_key(entry) for entry in header]
    return find_column(header, ROLES[role].split())


def find_time(header: list[str]) -> tuple[list[int], bool]:
    """The columns that make up the time, local ones before UTC, and whether they say that they mark the end."""
    places = {time_key(header[at]): at for at in sorted(range(len(header)), key=lambda at: not in_utc(header[at]))}

    def first(names: str) -> list[int]:
        return [places[name] for name in names.split() if name in places][:1]

    clock = first(_CLOCK)
    if clock and clock == first(_HOUR):
        clock += first("minute")
    parts = [at for names in _PARTS for at in first(names)]
    if first(_STAMP) and not (first(_STAMP) == first("start from startzeit") and first(_DATE)):
        return first(_STAMP), False
    date = first(_DATE)
    if len(parts) == 3 and date in ([], first("data")):
        date = parts
    if date:
        start = clock or first("start from startzeit")
        return (date + start, False) if start else (date + first("endzeit"), bool(first("endzeit")))
    if ending := first(_END):
        return (clock, False) if clock else (ending, True)
    if day := first(_PARTS[2]):
        return day + clock, False
    return clock or ([0] if header and time_key(header[0]) in ("", "unnamed0") else []), False


def hour_number(header: str) -> int | None:
    """The hour in a header such as `H01`, `hour_0`, `13:00` or `0-1`."""
    match = _HOUR_HEADER.fullmatch(header)
    return int(match[2]) if match else None


def numbered_columns(header: list[str]) -> list[dict[int, int]]:
    """Sets of headers that differ only in an hour, as H01 and H02 do, each as the place of every hour."""
    alike: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for at, name in enumerate(header):
        if match := _HOUR_HEADER.fullmatch(name):
            alike[match[1].lower(), re.sub(r"[\d:.]", "", match[3])].setdefault(int(match[2]), at)
    return [places for places in alike.values() if len(places) > 20]


def find_hours(header: list[str]) -> list[list[int]]:
    """Each set of 24 columns whose headers count the hours of a day, from the first hour on."""
    days = (range(24), range(1, 25))
    return [
        list(places.values()) if list(places) == [*range(1, 24), 0] else [places[hour] for hour in sorted(places)]
        for places in numbered_columns(header)
        if any(places.keys() == set(day) for day in days)
    ]
