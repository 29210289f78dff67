"""What is asked of Open-Meteo, and how a reply becomes rows of a forecast archive."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.data.conversions import find_unit

HOUR = pd.Timedelta(hours=1)


@dataclass(frozen=True)
class Variable:
    name: str  # ours
    unit: str
    covers_hour_before: bool = False  # a sum or mean that is stamped at its end, while we stamp the start

    @property
    def header(self) -> str:
        return f"{self.name} ({self.unit})"


@dataclass(frozen=True)
class Product:
    """At most ten variables, so that a place counts as one call."""

    name: str
    host: str
    path: str
    query: dict[str, str]
    variables: dict[str, Variable]


# Whole single runs, for the past and for today alike. The service's historical forecasts join each run's first hours,
# and its past air quality is partly reanalysis: both know more than a forecaster did, so neither is asked for.
WEATHER = Product(
    "weather",
    "single-runs-api.open-meteo.com",
    "/v1/forecast",
    {"models": "ecmwf_ifs", "wind_speed_unit": "ms"},
    {
        "temperature_2m": Variable("temperature", "degC"),
        "relative_humidity_2m": Variable("humidity", "%"),
        "dew_point_2m": Variable("dew_point", "degC"),
        "surface_pressure": Variable("pressure", "hPa"),
        "precipitation": Variable("rain", "mm", covers_hour_before=True),
        "wind_speed_10m": Variable("wind_speed", "m/s"),
        "wind_direction_10m": Variable("wind_direction", "deg"),
        "shortwave_radiation": Variable("solar_radiation", "W/m2", covers_hour_before=True),
        "cloud_cover": Variable("cloud_cover", "%"),
        "boundary_layer_height": Variable("boundary_layer_height", "m"),
    },
)
CAMS = Product("cams", "air-quality-api.open-meteo.com", "/v1/air-quality", {}, {"ozone": Variable("cams_o3", "ug/m3")})


def rows_of(reply: Any, product: Product, stations: list[str]) -> pd.DataFrame:
    """`station`, `time` in UTC, and the variables. A ValueError says that the reply is not what was asked for."""
    places = reply if isinstance(reply, list) else [reply]
    if len(places) != len(stations):
        raise ValueError(f"{len(places)} places came back for {len(stations)}")
    try:
        frames = {station: _hours(place, product) for station, place in zip(stations, places, strict=True)}
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    return pd.concat(frames, names=["station", "time"]).dropna(how="all").reset_index()


def _hours(place: dict[str, Any], product: Product) -> pd.DataFrame:
    hourly = place["hourly"]
    times = pd.to_datetime(hourly["time"], format="ISO8601", utc=True).as_unit("us")
    times -= pd.Timedelta(seconds=place["utc_offset_seconds"])
    if times.hasnans or not times.is_unique:
        raise ValueError("its times are missing or repeated")
    columns = {}
    for theirs, variable in product.variables.items():
        values = pd.Series(hourly[theirs], index=times, dtype=float).replace([np.inf, -np.inf], np.nan)
        unit = place["hourly_units"][theirs]
        if values.notna().any() and variable.unit not in (unit, find_unit(unit), "deg" if unit == "°" else None):
            raise ValueError(f"{theirs} came in {unit}, not in {variable.unit}")
        columns[variable.header] = values.shift(freq=-HOUR) if variable.covers_hour_before else values
    return pd.DataFrame(columns)
