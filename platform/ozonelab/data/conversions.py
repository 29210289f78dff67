"""Units: their spellings, and the conversions between them."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from ozonelab.errors import DataError
from ozonelab.standards.units import ozone_factor

# Unit: (base unit, factor, offset, spellings without punctuation). Of several, the earliest is kept.
UNITS = {
    "ug/m3": (
        "ug/m3",
        1,
        0,
        "ugm3 ugm microgm3 ugm3asno2 microgramscubicmeter microgramspercubicmeter microgramspercubicmetre",
    ),
    "mg/m3": ("ug/m3", 1000, 0, "mgm3"),
    "ppb": ("ppb", 1, 0, "ppb ppbv partsperbillion nmolmol"),
    "ppm": ("ppb", 1000, 0, "ppm ppmv partspermillion"),
    "pphm": ("ppb", 10, 0, "pphm"),
    "degC": ("degC", 1, 0, "c oc degc degreec degreesc celsius degreescelsius degreescentigrade"),
    "degF": ("degC", 5 / 9, -160 / 9, "f degf fahrenheit degreesfahrenheit"),
    "K": ("degC", 1, -273.15, "k kelvin"),
    "hPa": ("hPa", 1, 0, "hpa mb mbar millibar millibars"),
    "Pa": ("hPa", 0.01, 0, "pa"),
    "kPa": ("hPa", 10, 0, "kpa"),
    "mmHg": ("hPa", 1.333224, 0, "mmhg"),
    "inHg": ("hPa", 33.8639, 0, "inhg"),
    "m/s": ("m/s", 1, 0, "ms ms1 mps meterssecond"),
    "km/h": ("m/s", 1 / 3.6, 0, "kmh kph"),
    "knots": ("m/s", 0.514444, 0, "knots kn kt kts"),
    "mph": ("m/s", 0.44704, 0, "mph"),
    "mm": ("mm", 1, 0, "mm mmhr"),
    "inch": ("mm", 25.4, 0, "inch inches"),
    "%": ("%", 1, 0, "% %hr %rh percent pct percentrelativehumidity"),
    "deg": ("deg", 1, 0, "deg degree degrees derece degreescompass"),
    "sector": ("deg", 22.5, -22.5, "sector"),  # 1 to 16, clockwise from north
    "m": ("m", 1, 0, "m meter meters metre metres"),
    "km": ("m", 1000, 0, "km"),
    "ft": ("m", 0.3048, 0, "ft feet"),
    "W/m2": ("W/m2", 1, 0, "wm2 wmt2"),
}
CONCENTRATIONS = ("ug/m3", "ppb")
_SPELLINGS = {spelling: unit for unit, (*_, spellings) in UNITS.items() for spelling in spellings.split()}
_GRAMS_PER_MOLE = {"o3": 48.0, "no": 30.01, "no2": 46.01, "nox": 46.01, "co": 28.01, "so2": 64.07, "nh3": 17.03}
_GRAMS_PER_MOLE |= {"benzene": 78.11, "toluene": 92.14}


@lru_cache(maxsize=4096)
def find_unit(text: str) -> str | None:
    """Our spelling of a unit such as `µg/m³` or `ugm-3 (FIDAS)`, if it is one."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("μ", "u")
    plain = plain.replace("微克/立方米", "ug/m3").replace("毫克/立方米", "mg/m3")
    if text.strip() in ("°", "º"):
        return "deg"
    return _SPELLINGS.get(re.sub(r"(?<=\S)\s*\(.*\)|[^a-z0-9%]", "", plain))


def common_unit(variable: str, units: Collection[str]) -> str:
    """The unit to bring a variable to. Weather becomes metric and ppm of ozone ppb; other pollutants keep theirs."""
    first = min(units, key=list(UNITS).index)
    base = UNITS[first][0]
    if variable == "o3" and base not in CONCENTRATIONS:
        raise DataError(f"ozone cannot be in {first}. Give its unit with data.units, as in {{o3: ppb}}.")
    return first if base in CONCENTRATIONS and variable != "o3" else base


def conversion(variable: str, source: str, target: str, rule: str = "eu") -> tuple[float, float]:
    """The factor and the offset that take a variable from one unit to another. Gases follow the `rule`."""
    gas = variable.rpartition("_")[2]  # as in cams_o3
    (base, factor, offset, _), (target_base, target_factor, *_) = UNITS[source], UNITS[target]
    if base != target_base:
        if gas not in _GRAMS_PER_MOLE or {base, target_base} != set(CONCENTRATIONS):
            raise DataError(f"{variable} comes both in {source} and in {target}. Give its unit with data.units.")
        ug_per_ppb = ozone_factor("ppb", "ug/m3", rule) * _GRAMS_PER_MOLE[gas] / _GRAMS_PER_MOLE["o3"]
        factor *= ug_per_ppb if base == "ppb" else 1 / ug_per_ppb
    return factor / target_factor, offset
