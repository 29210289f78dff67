"""Features from weather and chemistry forecasts.

A forecast is read as an anomaly: how far it lies from its own recent forecasts for that clock time. That takes out its
bias, and means the same in a season that the archive lacked. Where nothing was out, the anomaly is 0.
"""

import math

import numpy as np

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.models.pooled.ahead.scales import AheadScales, Lately, forecasts_at, measured_weather, past_forecasts
from ozonelab.models.pooled.history import Features
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples

_WINDOWS = {"at": (0, 0), "around": (-3, 3), "before": (-24, -4)}
"""The first and the last hour of each mean, counted from the target."""
_DAYTIME = 10, 17
_LARGEST_ANOMALY = 5
_STAND_IN_SHRINKAGE = 0.8
"""A forecast explains only part of a measured anomaly."""
_PAIRS_AT_ONCE = 100_000


class InputsAhead:
    """The forecasts that were out at some origins. Nothing is read beyond the task's last lead.

    Training gives `hidden`, the origins whose forecasts are withheld. At the others, measured weather then stands in
    where the archive has nothing, so that the years before the archive also teach what the weather does to ozone.
    """

    def __init__(
        self,
        scales: AheadScales,
        samples: Samples,
        origins: np.ndarray,
        leads: np.ndarray,
        hidden: np.ndarray | None,
        measured_spreads: dict[str, float],
    ) -> None:
        self.scales, self.samples, self.per_day = scales, samples, samples.clock.per_day
        self.origins, self.positions = origins, leads - samples.leads[0]
        shown = np.arange(len(origins)) if hidden is None else np.flatnonzero(~hidden)
        self._batches = np.array_split(shown, math.ceil(len(origins) * len(samples.leads) / _PAIRS_AT_ONCE))

        # Each is stations × origins × all of the task's leads, in half precision to save memory.
        shape = samples.shape[0], len(origins), len(samples.leads)
        self._anomalies = {name: np.full(shape, np.nan, "f2") for name in scales.names}
        self._issued = np.zeros(shape, "f2")
        self._chemistry = {
            name: np.full((2, *shape), np.nan, "f4") for name in scales.names if is_chemistry_forecast(name)
        }
        self._past = {name: np.empty(shape[:2], "f4") for name in scales.names}
        self._read_forecasts()
        if measured_spreads:
            for station in range(shape[0]):
                self._stand_in(station, measured_spreads)
        self._network: Features = {}
        for name, anomalies in self._anomalies.items():
            mean = _MeanOfValid(shape[1:])
            for anomaly in anomalies[: scales.stations]:
                mean.add(anomaly.astype("f4"))
            self._network[name] = self._daytime_mean(_Curves(mean.value()))

    def columns(self, station: int) -> Features:
        """Each variable's anomaly around the target, over the target's day, and over the day before the origin."""
        columns: Features = {}
        for name, anomalies in self._anomalies.items():
            anomaly = _Curves(anomalies[station].astype("f4"))
            columns |= {f"{name}_{when}": self._window_mean(anomaly, *hours) for when, hours in _WINDOWS.items()}
            columns[f"{name}_daytime"] = self._daytime_mean(anomaly)
            columns[f"{name}_network_daytime"] = self._network[name]
            past, is_out = self._past[name][station], anomaly.counts[:, -1] > 0
            columns[f"{name}_past"] = (_limited(past) * is_out)[:, None]
        return columns

    def chemistry(self, station: int, profile: np.ndarray, scale: np.ndarray) -> Features:
        """Each chemistry forecast as a departure from the station's profile, raw and with its bias corrected."""
        columns: Features = {}
        for name, values in self._chemistry.items():
            forecast, usual = (self._window_mean(_Curves(one[station]), -1, 1, empty=np.nan) for one in values)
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

    def _read_forecasts(self) -> None:
        scales = self.scales
        network = {name: _MeanOfValid(self._issued.shape[1:]) for name in scales.names}
        for station in range(len(self._issued)):
            own = self.samples.station(station)
            lately = {name: Lately(one, self.per_day) for name, one in scales.transformed(past_forecasts(own)).items()}
            for name, past in lately.items():
                self._past[name][station] = past.recent_anomaly()[self.origins] / scales.spreads[name]
            for batch in self._batches:
                forecasts = scales.transformed(forecasts_at(own, self.origins[batch, None], own.leads))
                self._issued[station, batch] = np.mean([~np.isnan(one) for one in forecasts.values()], axis=0)
                same_hour = self._same_hour(batch)
                for name, forecast in forecasts.items():
                    usual = lately[name].usual(forecast, same_hour)
                    anomaly = (forecast - usual) / scales.spreads[name]
                    self._anomalies[name][station, batch] = _limited(anomaly)
                    if name in self._chemistry:
                        self._chemistry[name][:, station, batch] = forecast, np.where(np.isnan(forecast), np.nan, usual)
                    if station < scales.stations:
                        network[name].add(anomaly, batch)
        # A station without a forecast of its own takes the network's.
        for name, anomalies in self._anomalies.items():
            np.copyto(anomalies, _limited(network[name].value()).astype("f2"), where=np.isnan(anomalies))

    def _stand_in(self, station: int, spreads: dict[str, float]) -> None:
        without_issue = ~self._issued[station].any(axis=1)
        for name, series in self.scales.transformed(measured_weather(self.samples.station(station))).items():
            measured, spread = Lately(series, self.per_day), spreads[name] / _STAND_IN_SHRINKAGE
            self._past[name][station, without_issue] = measured.recent_anomaly()[self.origins[without_issue]] / spread
            anomalies = self._anomalies[name][station]
            for batch in self._batches:
                if (missing := np.isnan(anomalies[batch])).any():
                    later = take(series[None], self.origins[batch, None] + self.samples.leads)[0]
                    stand_in = (later - measured.profile[self._same_hour(batch)]) / spread
                    anomalies[batch] = np.where(missing, _limited(stand_in), anomalies[batch])

    def _same_hour(self, batch: np.ndarray) -> np.ndarray:
        """For all leads from these origins, the newest row at the target's clock time."""
        leads = self.samples.leads
        days_back = np.ceil(np.maximum(leads, 1) / self.per_day).astype(int)
        return (self.origins[batch, None] + leads - days_back * self.per_day).clip(0)

    def _window_mean(self, curves: "_Curves", first_hour: int, last_hour: int, empty: float = 0.0) -> np.ndarray:
        first, last = (self.positions + round(hour * self.per_day / 24) for hour in (first_hour, last_hour))
        return curves.mean(first, last, empty)

    def _daytime_mean(self, curves: "_Curves") -> np.ndarray:
        targets = self.origins[:, None] + self.samples.leads[0] + self.positions
        midnight = self.positions - targets % self.per_day
        first, last = (midnight + hour * self.per_day // 24 for hour in _DAYTIME)
        return curves.mean(first, last, empty=0.0)


class _MeanOfValid:
    """Of origins × leads that come station by station. It is NaN where none had a value."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.total, self.count = np.zeros(shape), np.zeros(shape, np.int32)

    def add(self, values: np.ndarray, origins: np.ndarray | slice = np.s_[:]) -> None:
        valid = ~np.isnan(values)
        self.total[origins] += np.where(valid, values, 0)
        self.count[origins] += valid

    def value(self) -> np.ndarray:
        return self.total / np.where(self.count > 0, self.count, np.nan)


def _limited(anomaly: np.ndarray) -> np.ndarray:
    return anomaly.clip(-_LARGEST_ANOMALY, _LARGEST_ANOMALY)


class _Curves:
    """Origins × all leads, with gaps, as running sums from which any window's mean is read."""

    def __init__(self, values: np.ndarray) -> None:
        valid = ~np.isnan(values)
        self.totals, self.counts = np.zeros((2, len(values), values.shape[1] + 1))
        np.where(valid, values, 0).cumsum(axis=1, dtype=float, out=self.totals[:, 1:])
        valid.cumsum(axis=1, dtype=float, out=self.counts[:, 1:])

    def mean(self, first: np.ndarray, last: np.ndarray, empty: float) -> np.ndarray:
        """Of the valid values from each position in `first` to that in `last`."""
        origins, ends = self.totals.shape
        start, stop = (np.arange(origins)[:, None] * ends + one.clip(0, ends - 1) for one in (first, last + 1))
        total, count = (running.take(stop) - running.take(start) for running in (self.totals, self.counts))
        return np.where(count > 0, total / count.clip(1), empty).astype("f4")
