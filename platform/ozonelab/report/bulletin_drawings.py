"""The geometry of the bulletin's curves and map, which its template draws as SVG."""

import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from ozonelab.operations.champion import Place

_LEFT, _RIGHT, _TOP, _BOTTOM = 28, 356, 8, 100
_MEASURED_DAYS, _MEASURED_DAILY_VALUES = 2, 7
_MAP_SIZE, _MAP_MARGIN = 300, 16
_KM_PER_DEGREE = 111.2


@dataclass(frozen=True)
class Curve:
    """SVG paths, and the positions of labels, in a box of 360 × 118."""

    measured: str
    forecast: str
    band: str
    origin: float
    levels: list[tuple[float, str]]
    days: list[tuple[float, float, str]]
    """Where each day starts, where its name goes, and the name."""


@dataclass(frozen=True)
class Map:
    height: float
    points: dict[str, tuple[float, float]]
    scale_length: float
    scale_km: float


def curve(measured: pd.DataFrame, forecast: pd.DataFrame, step: timedelta, highest: float) -> Curve:
    """The last measured days and the forecast. `highest` is the network's, so that stations share their scale."""
    origin, is_daily = forecast["origin"].iloc[0], step >= timedelta(days=1)
    start = origin.normalize() - pd.Timedelta(days=_MEASURED_DAILY_VALUES if is_daily else _MEASURED_DAYS - 1)
    end = forecast["time"].max() + step
    measured = measured[measured["time"] >= start]
    tick = _round_number(max(highest, measured["o3"].fillna(0).max(), 1) / 2)
    top = max(highest, measured["o3"].fillna(0).max(), 1) * 1.03

    def x(times: pd.Series) -> np.ndarray:
        return (_LEFT + (times - start) / (end - start) * (_RIGHT - _LEFT)).to_numpy()

    def y(values: pd.Series) -> np.ndarray:
        return (_BOTTOM - values.clip(lower=0) / top * (_BOTTOM - _TOP)).to_numpy()

    # Hours outside the task's are gaps, and no line may bridge them.
    forecast = forecast.set_index("time").asfreq(step).reset_index()
    at = x(forecast["time"] + step / 2)
    midnights = pd.Series(pd.date_range(start, end, inclusive="left"))
    edges = np.append(x(midnights), _RIGHT)
    levels = pd.Series(np.arange(0, top, tick))
    return Curve(
        measured=_line(x(measured["time"] + step / 2), y(measured["o3"])),
        forecast=_line(at, y(forecast["predicted"])),
        band=_band(at, y(forecast["lower"]), y(forecast["upper"])),
        origin=round(x(pd.Series([origin + step]))[0]),
        levels=[(round(height), f"{level:g}") for height, level in zip(y(levels), levels, strict=True)],
        days=[
            (round(left), round((left + right) / 2), f"{day:%a}" if right - left > 22 else "")
            for day, left, right in zip(midnights, edges, edges[1:], strict=False)
        ],
    )


def station_map(places: dict[str, Place]) -> Map | None:
    """North is up, and a kilometre is as long in both directions. None for fewer than two places."""
    if len(set(places.values())) < 2:
        return None
    north = np.array([place.latitude for place in places.values()])
    longitudes = np.array([place.longitude for place in places.values()])
    east = ((longitudes - longitudes[0] + 180) % 360 - 180) * math.cos(math.radians(north.mean()))
    inside = _MAP_SIZE - 2 * _MAP_MARGIN
    per_degree = inside / max(np.ptp(east), np.ptp(north))
    xs = _MAP_SIZE / 2 + (east - (east.min() + east.max()) / 2) * per_degree
    ys = _MAP_MARGIN + (north.max() - north) * per_degree
    km = _round_number(inside / 3 / per_degree * _KM_PER_DEGREE)
    points = {name: (round(x), round(y)) for name, x, y in zip(places, xs, ys, strict=True)}
    return Map(round(ys.max() + 2.5 * _MAP_MARGIN), points, round(km / _KM_PER_DEGREE * per_degree), km)


def _round_number(most: float) -> float:
    """The largest of 1, 2, 5, 10, 20 and so on that is at most this."""
    power = 10 ** math.floor(math.log10(most))
    return max(factor * power for factor in (1, 2, 5) if factor * power <= most * (1 + 1e-9))


def _stretches(values: np.ndarray) -> list[slice]:
    return list(np.ma.clump_unmasked(np.ma.masked_invalid(values))) if len(values) else []


def _points(xs: np.ndarray, ys: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.0f}" for x, y in zip(xs, ys, strict=True))


def _line(xs: np.ndarray, ys: np.ndarray) -> str:
    """`h0` makes a lone value a dot."""
    return "".join(f"M{_points(xs[part], ys[part])}h0" for part in _stretches(ys))


def _band(xs: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> str:
    return "".join(
        f"M{_points(xs[part], upper[part])} {_points(xs[part][::-1], lower[part][::-1])}z" for part in _stretches(upper)
    )
