"""Agencies' formats, each a short description for the shared reader. Headers are matched in `key` spelling."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from ozonelab.data.variables import key
from ozonelab.spec.data import Layout

Rows = list[list[str]]


@dataclass(frozen=True)
class Format:
    name: str
    signature: str = ""
    """Headers by which it is recognised, beside the time columns of its layout."""
    layout: Layout = field(default_factory=Layout)
    """The settings that a user would otherwise have to give."""
    mentions: str = ""
    """A pattern that the title or the first rows must show, where the headers are too common to go by."""
    station: dict[str, int] = field(default_factory=dict)
    """Columns that together name the station, each with the width to which zeros pad it."""
    title_station: Callable[[Rows], list[str]] | None = None
    """Finds the stations in the title rows: the row of their names, each above its first column."""
    file_station: tuple[str, str] | None = None
    """A pattern for file names, and its template for the station."""
    ignore: str = ""
    invalid: str = ""
    """A pattern for the flags of invalid values."""
    units: dict[str, str] = field(default_factory=dict)
    """The units that the agency leaves unsaid."""


def _labelled(title: Rows, label: str) -> list[str]:
    """The title row that holds a label, without the label."""
    row = next((row for row in title if label in map(key, row)), [])
    return ["" if key(cell) == label else cell for cell in row]


def _ukair_stations(title: Rows) -> list[str]:
    return _labelled(title, "sitename") or next((row for row in title[::-1] if any(row) and not row[0]), [])


_MASS = dict.fromkeys(("o3", "no", "no2", "so2", "nh3", "pm25", "pm10", "benzene", "toluene"), "ug/m3")
_METRIC = {"temperature": "degC", "dew_point": "degC", "humidity": "%", "pressure": "hPa", "rain": "mm"}
_METRIC |= {"wind_speed": "m/s", "wind_direction": "deg"}
_PARTS = ("year", "month", "day", "hour")
_INDIA = Layout(timezone="Asia/Kolkata", day_first=True)
_CPCB_UNITS = _MASS | _METRIC | {"nox": "ppb", "co": "mg/m3", "pressure": "mmHg", "solar_radiation": "W/m2"}
_CPCB_FILE = (r"(?i).*?(site_\d+_.+?)(_[a-z]*(pcb|pcc|imd|iitm))?_(15min|1hr|8hr|1day)\b.*", r"\1")

PLAIN = Format("table", file_station=_CPCB_FILE)
FORMATS = (
    Format(
        "CPCB",
        "todate",
        _INDIA.model_copy(update={"time": ("fromdate",)}),
        title_station=lambda title: _labelled(title, "station"),
        file_station=_CPCB_FILE,
        units=_CPCB_UNITS,
    ),
    Format("CPCB", "timestamp ozoneμgm3 noxppb", _INDIA, file_station=_CPCB_FILE, units=_CPCB_UNITS),
    Format(
        "US EPA AQS",
        "statecode countycode samplemeasurement",
        Layout(time=("datelocal", "timelocal"), clock="standard", day_first=False, flag_column="qualifier"),
        station={"statecode": 2, "countycode": 3, "sitenum": 4, "sitenumber": 4},
        invalid="a[a-z]|b[a-r]|cs|da|dl|ec|fi|mb|mc|qv|sa|sc|st|sv|tc|ts|xx",  # the null data codes
    ),
    Format(
        "AirNow-Tech",
        "param value",
        Layout(time=("datelst", "timelst"), clock="standard", day_first=False, flag_column="qccode"),
        invalid=r"[4-9](\.0)?",
    ),
    Format("AirNow", "rawconc", Layout(time=("datelt",), stamp="end", flag_column="qcname")),
    Format(
        "US National Park Service",
        "abbr par hour0",
        Layout(time=("date",), clock="standard", day_first=False, variable_column="par"),
    ),
    Format("OpenAQ", "datetimeutc parameter value", Layout(time=("datetimelocal",), stamp="end")),
    Format("OpenAQ", "utc parameter value", Layout(time=("local",))),
    Format(
        "UBA",
        "stationcode airqualityindex",
        Layout(time=("date",), stamp="end", timezone="Europe/Berlin", day_first=True),
        ignore="airqualityindex",
    ),
    Format("Turkey's ministry", "", Layout(time=("tarih",), day_first=True)),
    Format("Beijing", "wspm dewp", Layout(time=_PARTS), ignore="no", units=_MASS | _METRIC | {"co": "ug/m3"}),
    Format(
        "Istanbul",
        "average8hnox max8hnox",
        Layout(time=_PARTS),
        units=_MASS | _METRIC | {"nox": "ug/m3", "wind_direction": "sector"},
    ),
    Format(
        "UK-AIR",
        "status",
        Layout(time=("date", "time"), stamp="end", timezone="Europe/London", clock="standard", day_first=True),
        mentions=r"uk-?air|gmt hour ending|\b[uµm]gm-3",
        title_station=_ukair_stations,
        invalid=r"s\b.*",
    ),
    Format("openair", "date ws wd"),
)


def recognise(header: list[str], nearby: str) -> Format:
    """The format of a table, from its header and the text of the rows around that."""
    keys = {key(cell) for cell in header}
    for each in FORMATS:
        if keys >= {*each.signature.split(), *each.layout.time} and re.search(each.mentions, nearby.lower()):
            return each
    return PLAIN
