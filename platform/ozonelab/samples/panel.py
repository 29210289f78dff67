"""The arrays that a trial reads: one station, or all of them for a pooled model."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from ozonelab.samples.archive import Issued
from ozonelab.samples.clock import Clock


@dataclass(frozen=True)
class Panel:
    """Every array is stations × rows."""

    stations: tuple[str, ...]
    clock: Clock
    values: dict[str, np.ndarray]
    """By variable, after those quality checks that need no later value."""
    observed: np.ndarray
    """The ozone that a test is scored against."""
    reported: np.ndarray
    """Where the files hold ozone. Splits count these, so that no value can move their boundaries."""
    issued: dict[str, tuple[Issued, ...]] = field(default_factory=dict)
    """By variable, each station's archive of forecasts."""
    neighbours: dict[str, np.ndarray] = field(default_factory=dict)
    """The mean of the other stations, by variable."""

    def __len__(self) -> int:
        return self.observed.shape[1]

    def ahead(self, variable: str, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """A variable at the targets' times. Without issue times, its measurements stand in for a perfect forecast."""
        origins, rows = np.broadcast_arrays(origins, origins + leads)
        if variable in self.issued:
            return np.array([one.newest(rows, origins) for one in self.issued[variable]])
        return take(self.values.get(variable, np.full((len(self.stations), 1), np.nan)), rows)

    def training_ahead(self, variable: str, seen: np.ndarray) -> list[np.ndarray]:
        """By station, all values that `ahead` can give for the seen rows, from origins up to the last of those."""
        if variable not in self.issued:
            return [series[~np.isnan(series)] for series in self.values[variable][:, np.flatnonzero(seen)]]
        return [
            archive.values[np.isin(archive.rows, np.flatnonzero(seen)) & (archive.first_origins < len(seen))]
            for archive in self.issued[variable]
        ]

    def fingerprints(self) -> dict[str, str]:
        """A hash per variable, so that a cell depends only on the columns that it reads."""
        prints = {}
        for name in {*self.values, *self.issued}:
            arrays = [source[name] for source in (self.values, self.neighbours) if name in source]
            arrays += [array for one in self.issued.get(name, ()) for array in (one.keys, one.values)]
            arrays += [self.observed, self.reported] if name == "o3" else []
            digest = hashlib.sha256(repr((self.stations, str(self.clock.start), str(self.clock.step))).encode())
            for array in arrays:
                digest.update(np.ascontiguousarray(array).data)
            prints[name] = digest.hexdigest()[:16]
        return prints


def take(series: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`series[:, rows]`, with NaN for rows outside it."""
    inside = (rows >= 0) & (rows < series.shape[1])
    return np.where(inside, series.take(rows, axis=1, mode="clip"), np.nan)
