"""Features from the other instruments, in units that mean the same at any station."""

import numpy as np

from ozonelab.models.pooled.history import MEMORY_DAYS, Features, block_means, fading_mean, same_hour_mean
from ozonelab.samples.samples import Samples

_RANKS = np.linspace(-1, 1, 17)
_WIND = ("wind_speed", "wind_direction_sin", "wind_direction_cos")
_DAILY_DRIVERS = ("solar_radiation", "temperature", "wind_speed", "no2")
_NETWORK_HOURS = (3, 6, 12, 24, 48)


class Ranks:
    """Each value's place, from -1 to 1, among its station's training values. No spike or unit can upset that."""

    def __init__(self, knots: np.ndarray) -> None:
        """Takes each station's `knots_of`."""
        self.knots = knots
        self.present = knots[..., -1] > knots[..., 0]

    @staticmethod
    def knots_of(training: np.ndarray) -> np.ndarray:
        """Takes one station's variables × rows."""
        return np.quantile(training, (_RANKS * 0.996 + 1) / 2, axis=-1).T

    def of(self, station: int, values: np.ndarray) -> np.ndarray:
        """Takes variables × anything. A variable that the station lacks is 0."""
        ranks = np.zeros(values.shape)
        for variable in np.flatnonzero(self.present[station]):
            ranks[variable] = np.interp(values[variable], self.knots[station, variable], _RANKS)
        return ranks

    def network_mean(self, values: np.ndarray) -> np.ndarray:
        """Over the stations that were trained on."""
        total = sum(self.of(station, values[station]) for station in range(len(self.knots)))
        return (np.transpose(total) / self.present.sum(axis=0).clip(1)).T

    def completed(self, station: int, values: np.ndarray, network: np.ndarray) -> np.ndarray:
        """The station's ranks, with the network's for a variable that it lacks. A new station has the network's."""
        if station >= len(self.knots):
            return network
        ranks, lacking = self.of(station, values), ~self.present[station]
        ranks[lacking] = network[lacking]
        return ranks


class PastInputs:
    """The inputs as they stood at some origins. `same_hour` holds the newest row at each target's clock time."""

    def __init__(
        self, ranks: Ranks, samples: Samples, network: np.ndarray, origins: np.ndarray, same_hour: np.ndarray
    ) -> None:
        """`network` is the stations' mean rank, as variables × rows."""
        day = samples.clock.per_day
        self.ranks, self.samples, self.network, self.origins = ranks, samples, network, origins
        self.shared: Features = {}
        self.slow: Features = {}
        self.at_leads: Features = {}
        for name, series in with_wind(samples.variables[1:], self.network).items():
            profile = same_hour_mean(series, MEMORY_DAYS, day)
            self.shared |= block_means(f"network_{name}", series - profile, origins, _NETWORK_HOURS, day)
            self.shared[f"network_{name}"] = series[origins]
            self.slow[f"network_{name}_level"] = fading_mean(profile, day)[origins]
            if name in _DAILY_DRIVERS:
                self.at_leads[f"{name}_profile"] = profile[same_hour]
                self.at_leads[f"{name}_day_before"] = (series - profile)[same_hour]

    def columns(self, station: int, inputs: np.ndarray) -> Features:
        day, columns = self.samples.clock.per_day, dict(self.shared)
        own = self.ranks.completed(station, inputs, self.network)
        for name, series in with_wind(self.samples.variables[1:], own).items():
            departure = series - same_hour_mean(series, MEMORY_DAYS, day)
            columns |= block_means(f"own_{name}", series, self.origins, (4, 10, 21, 27), day)
            columns |= block_means(f"own_{name}_departure", departure, self.origins, (2, 24), day)
        return columns


def with_wind(names: tuple[str, ...], ranks: np.ndarray) -> Features:
    """Adds the wind as a vector, because its direction matters less in a calm."""
    columns = dict(zip(names, ranks, strict=True))
    if columns.keys() >= set(_WIND):
        speed, east, north = (columns[name] for name in _WIND)
        columns |= {"wind_east": east * (speed + 1), "wind_north": north * (speed + 1)}
    return columns
