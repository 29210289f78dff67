"""Inputs known ahead as ranks. Only models that were stored in format 1 read them so; newer ones, as anomalies."""

import math

import numpy as np

from ozonelab.models.pooled.history import MEMORY_DAYS, Features, same_hour_mean
from ozonelab.models.pooled.inputs import Ranks, with_wind
from ozonelab.samples.samples import Samples

_AROUND_TARGET = {"at": (0,), "before": (-2, -4), "long_before": (-9, -16), "after": (2,)}
"""Hours from the target at which an input is read."""
_PAIRS_AT_ONCE = 500_000


class RankedAhead:
    """The inputs known ahead, around each target, beside what they have lately been at that clock time."""

    def __init__(self, ranks: Ranks, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> None:
        self.ranks, self.samples = ranks, samples
        self.same_hour = (origins[:, None] - np.mod(-leads, samples.clock.per_day)).clip(0)
        self.past = _ahead_at(samples, np.arange(origins.max() + 1), np.array(0))
        self.network_past = ranks.network_mean(self.past)
        pieces = math.ceil(leads.size * samples.shape[0] / _PAIRS_AT_ONCE)
        pairs = list(zip(np.array_split(origins, pieces), np.array_split(leads, pieces), strict=True))
        self.around = {
            name: np.concatenate([self._read(*pair, hours) for pair in pairs], axis=2)
            for name, hours in _AROUND_TARGET.items()
        }

    def columns(self, station: int) -> Features:
        names = self.samples.ahead_variables
        columns: Features = {}
        for when, ranks in self.around.items():
            columns |= {f"{name}_{when}": one for name, one in with_wind(names, ranks[station].astype("f4")).items()}
        past = self.ranks.completed(station, self.past[station], self.network_past)
        for name, series in with_wind(names, past).items():
            usual = same_hour_mean(series, MEMORY_DAYS, self.samples.clock.per_day)
            columns[f"{name}_unusual"] = columns[f"{name}_at"] - usual[self.same_hour]
        return columns

    def _read(self, origins: np.ndarray, leads: np.ndarray, hours: tuple[int, ...]) -> np.ndarray:
        """Stations × variables × origins × leads. Nothing is read beyond the task's last lead."""
        steps = np.rint(np.array(hours) * self.samples.clock.per_day / 24).astype(int)
        last = self.samples.leads[-1]
        values = np.mean(
            [_ahead_at(self.samples, origins[:, None], np.minimum(leads + n, last)) for n in steps], axis=0
        )
        network = self.ranks.network_mean(values)
        return np.array([self.ranks.completed(station, one, network) for station, one in enumerate(values)], "f2")


def _ahead_at(samples: Samples, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Stations × variables × the shape of the origins and leads."""
    return np.moveaxis(samples.ahead(origins, leads), -1, 1)
