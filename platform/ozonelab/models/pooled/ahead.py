"""Features from weather and chemistry forecasts.

A forecast is read as an anomaly: how far it lies from its own recent forecasts for that clock time. That takes out its
bias, and means the same in a season that the archive lacked. Where nothing was out, the anomaly is 0.
"""

import math

import numpy as np
from scipy.stats import skew

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.models.pooled.history import MEMORY_DAYS, Features, fading_mean, mean_of_valid, same_hour_mean
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples

_WIND_SPEED, _WIND_DIRECTION = "wind_speed", ("wind_direction_sin", "wind_direction_cos")
_FEWEST_DAYS = 14
"""A variable that training has for fewer days is not read, because a model could only guess what it means."""
_SKEWED = 1.0
_WINDOWS = {"at": (0, 0), "around": (-3, 3), "before": (-24, -4)}
"""The first and the last hour of each mean, counted from the target."""
_DAYTIME = 10, 17
_LARGEST_ANOMALY = 5
_SCANT_HISTORY = 0.02
"""With this share of the recent forecasts at hand, they count as much for what is usual as the issue's own days do."""
_STAND_IN_SHRINKAGE = 0.8
"""A forecast explains only part of a measured anomaly."""
_PAIRS_AT_ONCE = 500_000


class AheadScales:
    """How each variable is transformed and scaled, as learned from the training period."""

    def __init__(self, samples: Samples) -> None:
        self.stations, per_day = len(samples.known), samples.clock.per_day
        issued = _past_forecasts(samples)
        self.names = [name for name, series in issued.items() if _days_covered(series, per_day) >= _FEWEST_DAYS]
        self.skewed = [name for name in self.names if _is_skewed(issued[name]) and not is_chemistry_forecast(name)]
        self.spreads = {name: _spread(series, per_day) for name, series in self.transformed(issued).items()}

    def transformed(self, values: Features) -> Features:
        """The wind as a vector, since its direction matters little in a calm, and the root of rain and the like."""
        values = {name: values[name] for name in self.names if name in values}
        if values.keys() >= {_WIND_SPEED, *_WIND_DIRECTION}:
            values |= {name: values[name] * values[_WIND_SPEED] for name in _WIND_DIRECTION}
        return values | {name: np.sqrt(values[name].clip(0)) for name in self.skewed if name in values}


class InputsAhead:
    """The forecasts that were out at some origins. Nothing is read beyond the task's last lead.

    Training gives `hidden`, the origins whose forecasts are withheld. At the others, measured weather then stands in
    where the archive has nothing, so that the years before the archive also teach what the weather does to ozone.
    """

    def __init__(
        self, scales: AheadScales, samples: Samples, origins: np.ndarray, leads: np.ndarray, hidden: np.ndarray | None
    ) -> None:
        self.scales, self.samples, self.per_day = scales, samples, samples.clock.per_day
        self.origins, self.positions = origins, leads - samples.leads[0]
        self._lately = {
            name: _Lately(series, self.per_day) for name, series in scales.transformed(_past_forecasts(samples)).items()
        }
        self._measured = {} if hidden is None else self._measured_weather()
        shown = np.ones(len(origins), bool) if hidden is None else ~hidden

        # Each is stations × origins × all of the task's leads, in half precision to save memory.
        shape = len(samples.known), len(origins), len(samples.leads)
        self._anomalies = {name: np.full(shape, np.nan, "f2") for name in scales.names}
        self._issued = np.zeros(shape, "f2")
        self._chemistry = {
            name: np.full((2, *shape), np.nan, "f4") for name in scales.names if is_chemistry_forecast(name)
        }
        batches = math.ceil(math.prod(shape) / _PAIRS_AT_ONCE)
        for batch in np.array_split(np.flatnonzero(shown), batches):
            self._read(batch)
        self._network = {
            name: self._daytime_mean(mean_of_valid(anomaly[: scales.stations], axis=0))
            for name, anomaly in self._anomalies.items()
        }

    def columns(self, station: int) -> Features:
        """Each variable's anomaly around the target, over the target's day, and over the day before the origin."""
        columns: Features = {}
        for name, anomalies in self._anomalies.items():
            anomaly = anomalies[station].astype("f4")
            columns |= {f"{name}_{when}": self._window_mean(anomaly, *hours) for when, hours in _WINDOWS.items()}
            columns[f"{name}_daytime"] = self._daytime_mean(anomaly)
            columns[f"{name}_network_daytime"] = self._network[name]
            past = self._lately[name].recent_anomaly(station)[self.origins] / self.scales.spreads[name]
            if name in self._measured:
                measured, spread = self._measured[name]
                stand_in = measured.recent_anomaly(station)[self.origins] / spread
                past = np.where(self._issued[station].any(axis=1), past, stand_in)
            is_out = ~np.isnan(anomaly).all(axis=1)
            columns[f"{name}_past"] = (past.clip(-_LARGEST_ANOMALY, _LARGEST_ANOMALY) * is_out)[:, None]
        return columns

    def chemistry(self, station: int, profile: np.ndarray, scale: np.ndarray) -> Features:
        """Each chemistry forecast as a departure from the station's profile, raw and with its bias corrected."""
        columns: Features = {}
        for name, values in self._chemistry.items():
            forecast, usual = (self._window_mean(one[station], -1, 1, empty=np.nan) for one in values)
            ratio = (forecast - usual) / (np.abs(usual) + scale)
            columns |= {
                f"{name}_raw": forecast - profile,
                f"{name}_less_bias": forecast - usual,
                f"{name}_rescaled": ratio.clip(-1, 2) * (np.abs(profile) + scale),
            }
        return {name: np.nan_to_num(values / scale) for name, values in columns.items()}

    def issued(self, station: int) -> Features:
        """The share of the variables that were out for each target, without and with those that have a stand-in."""
        known = np.mean([~np.isnan(anomaly[station]) for anomaly in self._anomalies.values()], axis=0)
        shares = {"issued": self._issued[station], "known_ahead": known}
        return {name: np.take_along_axis(share, self.positions, axis=1) for name, share in shares.items()}

    def _measured_weather(self) -> dict[str, tuple["_Lately", float]]:
        samples = self.samples
        measured = self.scales.transformed(dict(zip(samples.variables, samples.known.swapaxes(0, 1), strict=True)))
        return {
            name: (_Lately(series, self.per_day), _spread(series, self.per_day) / _STAND_IN_SHRINKAGE)
            for name, series in measured.items()
        }

    def _read(self, batch: np.ndarray) -> None:
        origins, leads = self.origins[batch, None], self.samples.leads
        days_back = np.ceil(np.maximum(leads, 1) / self.per_day).astype(int)
        same_hour = (origins + leads - days_back * self.per_day).clip(0)
        forecasts = self.scales.transformed(_by_name(self.samples, self.samples.issued_ahead(origins, leads)))
        self._issued[:, batch] = np.mean([~np.isnan(one) for one in forecasts.values()], axis=0)
        for name, forecast in forecasts.items():
            usual = self._lately[name].usual(forecast, same_hour)
            anomaly = (forecast - usual) / self.scales.spreads[name]
            if name in self._chemistry:
                self._chemistry[name][:, :, batch] = forecast, np.where(np.isnan(forecast), np.nan, usual)
            # A station without a forecast of its own takes the network's.
            anomaly = np.where(np.isnan(anomaly), mean_of_valid(anomaly[: self.scales.stations], axis=0), anomaly)
            if name in self._measured:
                measured, spread = self._measured[name]
                stand_in = (take(measured.series, origins + leads) - measured.profile[:, same_hour]) / spread
                anomaly = np.where(np.isnan(anomaly), stand_in, anomaly)
            self._anomalies[name][:, batch] = anomaly.clip(-_LARGEST_ANOMALY, _LARGEST_ANOMALY)

    def _window_mean(self, curves: np.ndarray, first_hour: int, last_hour: int, empty: float = 0.0) -> np.ndarray:
        first, last = (self.positions + round(hour * self.per_day / 24) for hour in (first_hour, last_hour))
        return _mean_between(curves, first, last, empty)

    def _daytime_mean(self, curves: np.ndarray) -> np.ndarray:
        targets = self.origins[:, None] + self.samples.leads[0] + self.positions
        midnight = self.positions - targets % self.per_day
        first, last = (midnight + hour * self.per_day // 24 for hour in _DAYTIME)
        return _mean_between(curves, first, last, empty=0.0)


class _Lately:
    """A variable's past, as stations × rows with gaps, and its recent mean at each row's clock time."""

    def __init__(self, series: np.ndarray, per_day: int) -> None:
        valid = ~np.isnan(series)
        self.series, self.per_day = series, per_day
        self.share = same_hour_mean(valid * 1.0, MEMORY_DAYS, per_day)
        self.profile = same_hour_mean(np.nan_to_num(series), MEMORY_DAYS, per_day) / self.share.clip(1e-12)

    def usual(self, forecast: np.ndarray, same_hour: np.ndarray) -> np.ndarray:
        """What to compare stations × origins × leads with. Without earlier forecasts, it is the issue's own days."""
        share, profile = self.share[:, same_hour], self.profile[:, same_hour]
        trust = (share / (2 * _SCANT_HISTORY)).clip(0, 1)
        if (trust == 1).all():
            return profile
        leads = forecast.shape[2]
        padded = np.pad(forecast, [(0, 0), (0, 0), (0, -leads % self.per_day)], constant_values=np.nan)
        days = padded.reshape(*forecast.shape[:2], padded.shape[2] // self.per_day, self.per_day)
        own = mean_of_valid(days, axis=2)[..., np.arange(leads) % self.per_day]
        return trust * profile + (1 - trust) * own

    def recent_anomaly(self, station: int) -> np.ndarray:
        return fading_mean(np.nan_to_num(self.series[station] - self.profile[station]), self.per_day / 2)


def _past_forecasts(samples: Samples) -> Features:
    """For each row, the newest forecast of it that was out by then."""
    return _by_name(samples, samples.issued_ahead(np.arange(samples.known.shape[2]), np.array(0)))


def _by_name(samples: Samples, values: np.ndarray) -> Features:
    return dict(zip(samples.ahead_variables, np.moveaxis(values, -1, 0), strict=True))


def _days_covered(series: np.ndarray, per_day: int) -> int:
    return len(np.unique(np.flatnonzero(~np.isnan(series).all(axis=0)) // per_day))


def _is_skewed(series: np.ndarray) -> bool:
    values = series[~np.isnan(series)]
    return bool(values.min() >= 0 and values.std() > 1e-9 * values.max() and skew(values) > _SKEWED)


def _spread(series: np.ndarray, per_day: int) -> float:
    """Of the anomalies. It is infinite for a variable that never varied, which thus stays 0."""
    anomalies = (series - _Lately(series, per_day).profile)[~np.isnan(series)]
    varies = len(anomalies) and anomalies.std() > 1e-9 * np.nanmax(np.abs(series))
    return float(anomalies.std()) if varies else math.inf


def _mean_between(curves: np.ndarray, first: np.ndarray, last: np.ndarray, empty: float) -> np.ndarray:
    """For origins × leads, the mean of the valid values from each position in `first` to that in `last`."""
    start, stop = first.clip(0, curves.shape[1]), (last + 1).clip(0, curves.shape[1])

    def total(values: np.ndarray) -> np.ndarray:
        running = np.pad(values, [(0, 0), (1, 0)]).cumsum(axis=1, dtype=float)
        return np.take_along_axis(running, stop, axis=1) - np.take_along_axis(running, start, axis=1)

    count = total(~np.isnan(curves))
    return np.where(count > 0, total(np.nan_to_num(curves)) / count.clip(1), empty).astype("f4")
