"""The other instruments and the inputs known ahead, in units that mean the same at any station."""

import math

import numpy as np

from ozonelab.models.pooled.history import MEMORY_DAYS, Columns, block_means, fading_mean, same_hour_mean
from ozonelab.samples.samples import Samples

_RANKS = np.linspace(-1, 1, 17)
_WIND = ("wind_speed", "wind_direction_sin", "wind_direction_cos")
_DAILY_DRIVERS = ("solar_radiation", "temperature", "wind_speed", "no2")
_NETWORK_HOURS = (3, 6, 12, 24, 48)
_AROUND_TARGET = {"at": (0,), "before": (-2, -4), "long_before": (-9, -16), "after": (2,)}
"""Hours from the target at which an input known ahead is read."""
_PAIRS_AT_ONCE = 500_000
_FORGOTTEN_DAYS = 30 * MEMORY_DAYS
"""Older values weigh less than a rounding error, and reading them would slow a single forecast."""


class Ranks:
    """Each value's place, from -1 to 1, among its station's training values. No spike or unit can upset that."""

    def __init__(self, training: np.ndarray) -> None:
        """Takes stations × variables × rows."""
        self.knots = np.array([np.quantile(one, (_RANKS * 0.996 + 1) / 2, axis=-1).T for one in training])
        self.present = self.knots[..., -1] > self.knots[..., 0]

    def of(self, station: int, values: np.ndarray) -> np.ndarray:
        """Takes variables × anything. A variable that the station lacks is 0."""
        ranks = np.zeros(values.shape)
        for variable in np.flatnonzero(self.present[station]):
            ranks[variable] = np.interp(values[variable], self.knots[station, variable], _RANKS)
        return ranks

    def network_mean(self, values: np.ndarray) -> np.ndarray:
        total = sum(self.of(station, one) for station, one in enumerate(values))
        return (np.transpose(total) / self.present.sum(axis=0).clip(1)).T

    def completed(self, station: int, values: np.ndarray, network: np.ndarray) -> np.ndarray:
        """The station's ranks, with the network's for a variable that it lacks."""
        return np.where(self.present[station], self.of(station, values).T, network.T).T


class PastInputs:
    """The inputs as they stood at some origins. `same_hour` holds the newest row at each target's clock time."""

    def __init__(self, ranks: Ranks, samples: Samples, origins: np.ndarray, same_hour: np.ndarray) -> None:
        day = samples.clock.per_day
        start = max(same_hour.min() // day - _FORGOTTEN_DAYS, 0) * day
        origins, same_hour = origins - start, same_hour - start
        self.ranks, self.samples, self.origins, self.known = ranks, samples, origins, samples.known[:, 1:, start:]
        self.network = ranks.network_mean(self.known)
        self.shared: Columns = {}
        self.slow: Columns = {}
        self.at_leads: Columns = {}
        for name, series in _with_wind(samples.variables[1:], self.network).items():
            profile = same_hour_mean(series, MEMORY_DAYS, day)
            self.shared |= block_means(f"network_{name}", series - profile, origins, _NETWORK_HOURS, day)
            self.shared[f"network_{name}"] = series[origins]
            self.slow[f"network_{name}_level"] = fading_mean(profile, day)[origins]
            if name in _DAILY_DRIVERS:
                self.at_leads[f"{name}_profile"] = profile[same_hour]
                self.at_leads[f"{name}_day_before"] = (series - profile)[same_hour]

    def columns(self, station: int) -> Columns:
        day, columns = self.samples.clock.per_day, dict(self.shared)
        own = self.ranks.completed(station, self.known[station], self.network)
        for name, series in _with_wind(self.samples.variables[1:], own).items():
            departure = series - same_hour_mean(series, MEMORY_DAYS, day)
            columns |= block_means(f"own_{name}", series, self.origins, (4, 10, 21, 27), day)
            columns |= block_means(f"own_{name}_departure", departure, self.origins, (2, 24), day)
        return columns


class InputsAhead:
    """The inputs known ahead, around each target, beside what they have lately been at that clock time."""

    def __init__(self, ranks: Ranks, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> None:
        self.ranks, self.samples = ranks, samples
        self.same_hour = (origins[:, None] - -leads % samples.clock.per_day).clip(0)
        self.past = ahead_at(samples, np.arange(origins.max() + 1), np.array(0))
        self.network_past = ranks.network_mean(self.past)
        pieces = math.ceil(leads.size * len(samples.known) / _PAIRS_AT_ONCE)
        pairs = list(zip(np.array_split(origins, pieces), np.array_split(leads, pieces), strict=True))
        self.around = {
            name: np.concatenate([self._read(*pair, hours) for pair in pairs], axis=2)
            for name, hours in _AROUND_TARGET.items()
        }

    def columns(self, station: int) -> Columns:
        names = self.samples.ahead_variables
        columns: Columns = {}
        for when, ranks in self.around.items():
            columns |= {f"{name}_{when}": one for name, one in _with_wind(names, ranks[station].astype("f4")).items()}
        past = self.ranks.completed(station, self.past[station], self.network_past)
        for name, series in _with_wind(names, past).items():
            usual = same_hour_mean(series, MEMORY_DAYS, self.samples.clock.per_day)
            columns[f"{name}_unusual"] = columns[f"{name}_at"] - usual[self.same_hour]
        return columns

    def _read(self, origins: np.ndarray, leads: np.ndarray, hours: tuple[int, ...]) -> np.ndarray:
        """Stations × variables × origins × leads. Nothing is read beyond the task's last lead."""
        steps = np.rint(np.array(hours) * self.samples.clock.per_day / 24).astype(int)
        last = self.samples.leads[-1]
        values = np.mean([ahead_at(self.samples, origins[:, None], np.minimum(leads + n, last)) for n in steps], axis=0)
        network = self.ranks.network_mean(values)
        return np.array([self.ranks.completed(station, one, network) for station, one in enumerate(values)], "f2")


def ahead_at(samples: Samples, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Stations × variables × the shape of the origins and leads."""
    return np.moveaxis(samples.ahead(origins, leads), -1, 1)


def _with_wind(names: tuple[str, ...], ranks: np.ndarray) -> Columns:
    """Adds the wind as a vector, because its direction matters less in a calm."""
    columns = dict(zip(names, ranks, strict=True))
    if columns.keys() >= set(_WIND):
        speed, east, north = (columns[name] for name in _WIND)
        columns |= {"wind_east": east * (speed + 1), "wind_north": north * (speed + 1)}
    return columns
