"""The arrays that a trial reads: one station, or all of them for a pooled model."""

import hashlib
from dataclasses import dataclass, field, replace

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
    completed: np.ndarray | None = None
    """Where a day's MDA8 reads the next morning, ozone once that is in. `values` has it as it stood at midnight."""
    held_out: int = 0
    """So many of the last stations are forecast, but never trained on."""

    def __len__(self) -> int:
        return self.observed.shape[1]

    def at_stations(self, stations: slice) -> "Panel":
        """Some of the stations, with the split of all."""
        return replace(
            self,
            stations=self.stations[stations],
            values={name: array[stations] for name, array in self.values.items()},
            observed=self.observed[stations],
            issued={name: archives[stations] for name, archives in self.issued.items()},
            neighbours={name: array[stations] for name, array in self.neighbours.items()},
            completed=None if self.completed is None else self.completed[stations],
            held_out=0,
        )

    def without_held_out(self) -> "Panel":
        return self.at_stations(slice(len(self.stations) - self.held_out))

    def ozone_known_at(self, row: int) -> np.ndarray:
        """Ozone up to and including a row, as it stands at the end of that row."""
        ozone = self.values["o3"][:, : row + 1].copy()
        if self.completed is not None:
            ozone[:, :-1] = self.completed[:, : ozone.shape[1]][:, :-1]
        return ozone

    def archives_start(self) -> int:
        """The first row that any archive forecasts, or 0 without one."""
        firsts = [archive.rows[0] for archives in self.issued.values() for archive in archives if len(archive.keys)]
        return int(min(firsts, default=0))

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

    def fingerprint(self, variable: str, ahead: bool = False) -> str:
        """A hash of a variable's past, or of what is known of it ahead. A cell depends only on those that it reads."""
        if ahead and variable in self.issued:
            arrays = [array for archive in self.issued[variable] for array in (archive.keys, archive.values)]
        else:
            arrays = [source[variable] for source in (self.values, self.neighbours) if variable in source]
        if variable == "o3":
            arrays += [self.observed, self.reported]
        digest = hashlib.sha256(
            repr((self.stations, self.held_out, str(self.clock.start), str(self.clock.step))).encode()
        )
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]


def take(series: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`series[:, rows]`, with NaN for rows outside it."""
    inside = (rows >= 0) & (rows < series.shape[1])
    return np.where(inside, series.take(rows, axis=1, mode="clip"), np.nan)
