"""Agencies' formats, each a short description for the shared reader. Headers are matched in `key` spelling."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from ozonelab.data.reading.sheet import Rows
from ozonelab.data.variables import key
from ozonelab.spec.data import FILE_NAME, Layout


@dataclass(frozen=True)
class Format:
    name: str
    signature: str = ""
    """Headers by which it is recognised, beside the time columns of its layout."""
    layout: Layout = field(default_factory=Layout)
    """The settings that a user would otherwise have to give."""
    mentions: str = ""
    """A pattern that the file's name, title or first rows must show, where the headers are too common to go by."""
    codes: dict[str, str] = field(default_factory=dict)
    """The agency's own names or numbers for variables."""
    units: dict[str, str] = field(default_factory=dict)
    """The units that the agency leaves unsaid."""
    ignore: str = ""
    invalid: str = ""
    """A pattern for the flags of invalid values."""
    no_rain: str = ""
    """What the agency writes for no rain."""
    model: str = ""
    """Where pollutants come from a model, its name, which they then bear."""
    station: dict[str, int] = field(default_factory=dict)
    """Columns that together name the station, each with the width to which zeros pad it."""
    site: Callable[[str], str] | None = None
    """Finds the site's name in what the station column holds."""
    title_station: Callable[[Rows], list[str]] | None = None
    """Finds the stations in the title rows: the row of their names, each above its first column."""
    file_station: tuple[str, str] | None = None
    """A pattern for file names, and its template for the station."""
    zone: Callable[[str], str] | None = None
    """Finds the time zone from what the station column holds."""
    utc_offset: Callable[[Rows], float | None] | None = None
    """Where stamps follow a fixed clock that need not be the station's, finds its offset in the title rows."""


def labelled_row(title: Rows, label: str) -> list[str]:
    """The title row that holds a label, without the label."""
    row = next((row for row in title if label in map(key, row)), [])
    return ["" if key(entry) == label else entry for entry in row]


def _ukair_stations(title: Rows) -> list[str]:
    return labelled_row(title, "sitename") or next((row for row in title[::-1] if any(row) and not row[0]), [])


def _eea_site(point: str) -> str:
    """Each country builds the names of its sampling points on the site's code in its own way."""
    for pattern in (
        r"SP_(\d{8})_",
        r"SPO\.(\d\d\.\w+)\.",
        rf"[-_./]({re.escape(point[:2])}[A-Z\d]{{5}})(?![A-Z\d]{{2}})",
    ):
        if match := re.search(pattern, point):
            return match[1]
    return point


def _eea_zone(code: str) -> str:
    for zone, countries in _EEA_ZONES.items():
        if code[:2] in countries.split():
            return zone
    return "Europe/Brussels"


def _open_meteo_offset(title: Rows) -> float | None:
    rows = [row for row in title if any(row)]
    for names, values in pairwise(rows):
        stated = dict(zip(map(key, names), values, strict=False)).get("utcoffsetseconds", "")
        if re.fullmatch(r"[-+]?\d{1,5}([.,]0+)?", stated):
            return float(stated.replace(",", "."))
    return None


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


_MASS = dict.fromkeys(("o3", "no", "no2", "so2", "nh3", "pm25", "pm10", "benzene", "toluene"), "ug/m3")
_VOLUME = _pairs("o3=ppb no=ppb no2=ppb nox=ppb so2=ppb co=ppm pm25=ug/m3 pm10=ug/m3")
_METRIC = _pairs("temperature=degC dew_point=degC humidity=% pressure=hPa rain=mm wind_speed=m/s wind_direction=deg")
_PARTS = ("year", "month", "day", "hour")
_INDIA = Layout(timezone="Asia/Kolkata", day_first=True)
_CPCB_UNITS = _MASS | _METRIC | _pairs("nox=ppb co=mg/m3 pressure=mmHg solar_radiation=W/m2")
_CPCB_FILE = (r"(?i).*?(site_\d+_.+?)(_[a-z]*(pcb|pcc|imd|iitm))?_(15min|1hr|8hr|1day)\b.*", r"\1")
_UBA = Layout(stamp="end", timezone="Europe/Berlin", day_first=True)
_MEXICO = Layout(stamp="end", timezone="America/Mexico_City", clock="standard", day_first=True)
_MEXICO_UNITS = _VOLUME | _METRIC | {"pressure": "mmHg"}
_MEXICO_CODES = _pairs("pa=pressure pba=pressure pmco=pm_coarse uva=uva uvb=uvb")
_SAXONY = Layout(stamp="end", timezone="Europe/Berlin", clock="standard", day_first=True)
_STAMP_UNITS = r"hh:mm|yyyy-mm-dd|dd-mm-yy"
_EEA_ZONES = {"Europe/London": "GB IE IS PT", "Europe/Athens": "BG CY EE FI GR LT LV MD RO UA", "Europe/Istanbul": "TR"}
_EEA_ZONES |= {"Asia/Tbilisi": "GE"}
_EEA_CODES = _pairs("1=so2 5=pm10 7=o3 8=no2 9=nox 10=co 20=benzene 21=toluene 35=nh3 38=no 6001=pm25")
_MADRID_CODES = _pairs("1=so2 6=co 7=no 8=no2 9=pm25 10=pm10 12=nox 14=o3 20=toluene 30=benzene 81=wind_speed")
_MADRID_CODES |= _pairs("82=wind_direction 83=temperature 86=humidity 87=pressure 88=solar_radiation 89=rain")

PLAIN = Format("table", file_station=_CPCB_FILE)
FORMATS = (
    Format(
        "CPCB",
        "todate",
        _INDIA.with_(time=("fromdate",)),
        title_station=lambda title: labelled_row(title, "station"),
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
        invalid=r"[4-9]([.,]0+)?",
    ),
    Format("AirNow", "rawconc", Layout(time=("datelt",), stamp="end", flag_column="qcname")),
    Format(
        "US National Park Service",
        "abbr par hour0",
        Layout(time=("date",), clock="standard", day_first=False, variable_column="par"),
    ),
    Format("OpenAQ", "datetimeutc parameter value", Layout(time=("datetimelocal",), stamp="end")),
    Format("OpenAQ", "utc parameter value", Layout(time=("local",), stamp="end")),
    Format("OpenAQ", "locationid location lat lon parameter value", Layout(time=("datetime",), stamp="end")),
    Format("UBA", "stationcode airqualityindex", _UBA.with_(time=("date",)), ignore="airqualityindex"),
    Format("UBA", "stationscode", _UBA.with_(time=("datum",)), "luftqualit.{1,2}tsindex", ignore="luftqualitatsindex"),
    Format("UBA", "stationscode schadstoff messwert", _UBA.with_(time=("datum", "uhrzeit"), station="stationscode")),
    Format("Saxony", "", _SAXONY.with_(time=("datum", "zeit")), mentions=_STAMP_UNITS, codes={"ben": "benzene"}),
    Format("Saxony", "", _SAXONY.with_(time=("datumzeit",)), mentions=_STAMP_UNITS, codes={"ben": "benzene"}),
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
    Format(
        "London Air",
        "site species value",
        Layout(time=("readingdatetime",), timezone="Europe/London", clock="standard", day_first=True),
        codes=_pairs("fine=pm25 bp=pressure solr=solar_radiation"),
    ),
    Format(
        "EEA",
        "pollutant value validity",
        Layout(time=("start",), station="samplingpoint"),
        mentions="samplingpoint",
        codes=_EEA_CODES,
        site=_eea_site,
        zone=_eea_zone,
        utc_offset=lambda _: 3600,
    ),
    Format(
        "EEA",
        "airqualitystationeoicode concentration",
        Layout(
            time=("datetimebegin",),
            station="airqualitystationeoicode",
            variable_column="airpollutant",
            unit_column="unitofmeasurement",
        ),
        zone=_eea_zone,
        utc_offset=lambda _: 3600,
    ),
    Format(
        "Madrid",
        "estacion magnitud h01 v01",
        Layout(time=("ano", "mes", "dia"), valid_flags=("V", "T")),
        codes=_MADRID_CODES,
        units=_MASS | _METRIC | _pairs("nox=ug/m3 co=mg/m3 solar_radiation=W/m2"),
        station={"provincia": 2, "municipio": 3, "estacion": 3},
    ),
    Format(
        "Mexico City",
        "",
        _MEXICO.with_(time=("fecha", "hora"), stations_across=FILE_NAME),
        mentions=r"'(aco|ajm|cca|fac|mer|ped|sag|tla|uiz|xal)'",
        codes=_MEXICO_CODES,
        units=_MEXICO_UNITS,
    ),
    Format(
        "Mexico City",
        "idstation idparameter",
        _MEXICO.with_(time=("date",), variable_column="idparameter"),
        codes=_MEXICO_CODES,
        units=_MEXICO_UNITS,
    ),
    Format(
        "SINAICA",
        "parametro unidad",
        Layout(time=("fecha", "hora"), stamp="end", day_first=True),
        mentions=r"\d:00(:00)? ?[-–] ?\d",
        codes=_pairs("hr=humidity vv=wind_speed dv=wind_direction pb=pressure pp=rain rs=solar_radiation"),
    ),
    Format(
        "Taiwan",
        "測站 測項",
        Layout(time=("日期",), timezone="Asia/Taipei", invalid_flags=("#", "*", "x", "A")),
        codes=_pairs("winddirec=wind_direction_10min windspeed=wind_speed_10min wdhr=wind_direction wshr=wind_speed"),
        units=_VOLUME | _METRIC,
        no_rain="NR",
    ),
    *(
        Format(
            "AIRMO",
            "",
            Layout.model_validate(
                {"time": header, "stamp": stamp, "timezone": "Europe/Zurich", "clock": "standard", "day_first": True}
            ),
            mentions="airmet|airmo|verdichtung|'(h1|min10|min30)'",
            codes=_pairs("t=temperature hr=humidity p=pressure strglo=solar_radiation wvv=wind_speed"),
            title_station=lambda title: next((row for row in title if any(row[1:])), []),
        )
        for header, stamp in (("startzeit", "start"), ("endzeit", "end"))
    ),
    Format(
        "Open-Meteo",
        "",
        Layout(time=("time",)),
        mentions="utc.?offset.?seconds",
        model="cams",
        utc_offset=_open_meteo_offset,
    ),
    Format("openair", "date ws wd"),
)


def recognise(header: list[str], nearby: str) -> Format:
    """The format of a table, from its header and the text of the rows around that."""
    keys = {key(entry) for entry in header}
    for each in FORMATS:
        if keys >= {*each.signature.split(), *each.layout.time} and re.search(each.mentions, nearby.lower()):
            return each
    return PLAIN
