"""The arrays that a trial reads: one station, or all of them for a pooled model."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from ozonelab.samples.clock import Clock

_ISSUE_ROWS = 2**32


@dataclass(frozen=True)
class Issued:
    """One station's forecasts of one variable, each with the row during which it was issued."""

    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, issue_rows: np.ndarray, values: np.ndarray) -> "Issued":
        """Of several issues within one step, the one given last counts."""
        keys = rows * _ISSUE_ROWS + np.maximum(issue_rows, 0)
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], values[order])

    def newest(self, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """The newest forecast for each row that was out by the end of its origin."""
        if not len(self.keys):
            return np.full(rows.shape, np.nan)
        found = np.searchsorted(self.keys, rows * _ISSUE_ROWS + origins, side="right") - 1
        return np.where((found >= 0) & (self.keys[found] // _ISSUE_ROWS == rows), self.values[found], np.nan)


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
