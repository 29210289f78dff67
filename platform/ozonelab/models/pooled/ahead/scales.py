"""What is usual for each forecast variable, and how far it strays from that."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.models.pooled.history import MEMORY_DAYS, Features, fading_mean, mean_of_valid, same_hour_mean
from ozonelab.samples.samples import Samples

_WIND_SPEED, _WIND_DIRECTION = "wind_speed", ("wind_direction_sin", "wind_direction_cos")
_FEWEST_DAYS = 14
"""A variable that training has for fewer days is not read, because a model could only guess what it means."""
_SKEWED = 1.0
_SCANT_HISTORY = 0.02
"""With this share of the recent forecasts at hand, they count as much for what is usual as the issue's own days do."""


class AheadScales:
    """How each variable is transformed and scaled, as learned from the training period."""

    def __init__(self, samples: Samples) -> None:
        self.stations, per_day = samples.shape[0], samples.clock.per_day
        days: dict[str, set[int]] = defaultdict(set)
        moments: dict[str, _Moments] = defaultdict(_Moments)
        for station in range(self.stations):
            for name, series in past_forecasts(samples.station(station)).items():
                rows = np.flatnonzero(~np.isnan(series))
                days[name].update(np.unique(rows // per_day).tolist())
                moments[name].add(series[rows])
        self.names = [name for name in days if len(days[name]) >= _FEWEST_DAYS]
        self.skewed = [name for name in self.names if moments[name].is_skewed() and not is_chemistry_forecast(name)]
        self.spreads = self.spreads_of(samples, past_forecasts)

    def transformed(self, values: Features) -> Features:
        """The wind as a vector, since its direction matters little in a calm, and the root of rain and the like."""
        values = {name: values[name] for name in self.names if name in values}
        if values.keys() >= {_WIND_SPEED, *_WIND_DIRECTION}:
            values |= {name: values[name] * values[_WIND_SPEED] for name in _WIND_DIRECTION}
        return values | {name: np.sqrt(values[name].clip(0)) for name in self.skewed if name in values}

    def spreads_of(self, samples: Samples, read: Callable[[Samples], Features]) -> dict[str, float]:
        """Of the anomalies of what `read` gives for each station. One that never varied is infinite, and so stays 0."""
        values: dict[str, _Moments] = defaultdict(_Moments)
        anomalies: dict[str, _Moments] = defaultdict(_Moments)
        for station in range(samples.shape[0]):
            for name, series in self.transformed(read(samples.station(station))).items():
                valid = ~np.isnan(series)
                values[name].add(series[valid])
                anomalies[name].add((series - Lately(series, samples.clock.per_day).profile)[valid])
        return {name: one.std if one.std > values[name].rounding else math.inf for name, one in anomalies.items()}


class Lately:
    """A variable's past at one station, with gaps, and its recent mean at each row's clock time."""

    def __init__(self, series: np.ndarray, per_day: int) -> None:
        valid = ~np.isnan(series)
        self.series, self.per_day = series, per_day
        self.share = same_hour_mean(valid * 1.0, MEMORY_DAYS, per_day)
        self.profile = same_hour_mean(np.where(valid, series, 0), MEMORY_DAYS, per_day) / self.share.clip(1e-12)

    def usual(self, forecast: np.ndarray, same_hour: np.ndarray) -> np.ndarray:
        """What to compare origins × leads with. Without earlier forecasts, it is the issue's own days."""
        share, profile = self.share[same_hour], self.profile[same_hour]
        trust = (share / (2 * _SCANT_HISTORY)).clip(0, 1)
        if (trust == 1).all():
            return profile
        origins, leads = forecast.shape
        padded = np.pad(forecast, [(0, 0), (0, -leads % self.per_day)], constant_values=np.nan)
        days = padded.reshape(origins, padded.shape[1] // self.per_day, self.per_day)
        own = mean_of_valid(days, axis=1)[:, np.arange(leads) % self.per_day]
        return trust * profile + (1 - trust) * own

    def recent_anomaly(self) -> np.ndarray:
        return fading_mean(np.nan_to_num(self.series - self.profile), self.per_day / 2)


class _Moments:
    """Of values that come station by station."""

    def __init__(self) -> None:
        self.sums, self.low, self.high = np.zeros(4), math.inf, -math.inf

    def add(self, values: np.ndarray) -> None:
        squares = values**2
        self.sums += len(values), values.sum(), squares.sum(), squares @ values
        self.low, self.high = values.min(initial=self.low), values.max(initial=self.high)

    @property
    def rounding(self) -> float:
        """Values that vary less than this are all the same."""
        return 1e-9 * max(abs(self.low), abs(self.high))

    @property
    def std(self) -> float:
        mean, square = self.sums[1:3] / max(self.sums[0], 1)
        return math.sqrt(max(square - mean**2, 0))

    def is_skewed(self) -> bool:
        mean, square, cube = self.sums[1:] / self.sums[0]
        third_moment = cube - 3 * mean * square + 2 * mean**3
        return bool(self.low >= 0 and self.high - self.low > self.rounding and third_moment > _SKEWED * self.std**3)


def past_forecasts(station: Samples) -> Features:
    """For each row of one station's samples, the newest forecast of it that was out by then."""
    return forecasts_at(station, np.arange(station.measured.shape[1]), np.array(0))


def forecasts_at(station: Samples, origins: np.ndarray, leads: np.ndarray) -> Features:
    values = station.issued_ahead(origins, leads)[0]
    return dict(zip(station.ahead_variables, np.moveaxis(values, -1, 0), strict=True))


def measured_weather(station: Samples) -> Features:
    return dict(zip(station.variables, station.known[0], strict=True))
