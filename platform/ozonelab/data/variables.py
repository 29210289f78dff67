"""The fixed names of variables, and what agencies call them."""

import re
import unicodedata
from functools import lru_cache

from ozonelab.data.conversions import find_unit

# Spellings are given as `key` writes them. Where a file has two for one variable, the earlier wins.
_WEATHER = {
    "temperature": "airtemperature ambienttemperature outdoortemperature at airtemp temp tmp t2m temperature2m "
    "tair temperatur lufttemperatur temperatura havasicakligi sicaklik",
    "humidity": "relativehumidity rh rhum relhum relativehumidity2m hum luftfeuchte bagilnem",
    "dew_point": "dewp dewpoint2m dewpointtemperature",
    "pressure": "barometricpressure airpressure atmosphericpressure surfacepressure bp pres press barpr luftdruck "
    "havabasinci",
    "rain": "rainfall precipitation precip prcp rf rnf niederschlag yagmur",
    "wind_speed": "ws wspm wspd sws rws windspeed10m windgeschwindigkeit ruzgarhizi",
    "wind_direction": "wd winddir wdir swd vwd rwd winddirection10m windrichtung ruzgaryonu",
    "solar_radiation": "globalradiation shortwaveradiation radiation sr srad solar sol ghi gunesradyasyonu",
    "cloud_cover": "totalcloudcover",
    "boundary_layer_height": "blh pblh mixingheight",
}
_POLLUTANTS = {
    "no": "nitricoxide nitrogenmonoxide stickstoffmonoxid",
    "no2": "nitrogendioxide stickstoffdioxid",
    "nox": "nitrogenoxides nitrogenoxidesasnitrogendioxide oxidesofnitrogen",
    "co": "carbonmonoxide kohlenmonoxid",
    "so2": "sulphurdioxide sulfurdioxide schwefeldioxid",
    "pm25": "pm25particulatematter pm2p5 pm2588101",
    "pm10": "pm10particulatematter pm10total010umstp pm1081102",
    "nh3": "ammonia",
    "benzene": "c6h6",
    "toluene": "",
}
GROUPS = {"weather": tuple(_WEATHER), "pollutants": tuple(_POLLUTANTS)}
VARIABLES = ("o3", *_WEATHER, *_POLLUTANTS)
SPELLINGS = {
    spelling: name
    for name, others in {"o3": "ozone ozon ozono", **_WEATHER, **_POLLUTANTS}.items()
    for spelling in (name.replace("_", ""), *others.split())
}
_BRACKETS = r"[(\[]([^)\]]*)[)\]]"
_DERIVED = r"aqi|index|max|\b8.?h|eight|forecast"


@lru_cache(maxsize=4096)
def _plain(header: str) -> str:
    text = unicodedata.normalize("NFKD", re.sub(r"</?su[bp]>", "", header.lower())).replace("ı", "i")
    return "".join(letter for letter in text if not unicodedata.combining(letter)).strip()


@lru_cache(maxsize=4096)
def key(header: str) -> str:
    """A header without its case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", _plain(header))


@lru_cache(maxsize=4096)
def bare_key(header: str) -> str:
    return key(re.sub(_BRACKETS, "", _plain(header)))


def snake(header: str) -> str:
    return re.sub(r"[\W_]+", "_", _plain(header).replace("μ", "u")).strip("_")


def understand(header: str) -> tuple[str, str | None]:
    """The spelling of the variable in a header, or else the header in snake case, and the unit that it states."""
    text = _plain(header)
    asides = re.findall(_BRACKETS, text)
    unit = next(filter(None, map(find_unit, [*asides, *text.split(" in ")[1:]])), None)
    bare = re.sub(_BRACKETS, " ", text)
    if not re.search(_DERIVED, text):
        for stem in (bare, bare.split(" - ")[0], *asides[:1]):
            if spelling := _spelling(stem):
                return spelling, unit
        for cut in re.finditer(r"[\W_]+(in )?", bare):
            if (spelling := _spelling(bare[: cut.start()])) and (suffix := find_unit(bare[cut.end() :])):
                return spelling, suffix
    return snake(re.sub(_BRACKETS, lambda aside: " " if find_unit(aside[1]) else aside[0], text)), unit


def _spelling(text: str) -> str | None:
    stem = re.sub(r"^modelled|conc(entration)?$", "", key(text))
    return stem if stem in SPELLINGS else None


def is_chemistry_forecast(name: str) -> bool:
    """Whether a column of a forecast archive is a chemistry model's ozone."""
    return name == "o3" or name.endswith("_o3")


def variable_name(name: str) -> str:
    """Our name for a variable as a setting spells it."""
    return SPELLINGS.get(key(name), snake(name))
