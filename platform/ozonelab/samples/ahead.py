"""Inputs that are read at the target's time, such as a weather forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ozonelab.samples.panel import Panel

UNBOUNDED = -np.inf, np.inf


@dataclass(frozen=True)
class Ahead:
    """Called with origins and leads that broadcast to one shape, it gives stations × that shape × variables."""

    panel: Panel
    variables: tuple[str, ...]
    from_archive: tuple[str, ...]
    """Variables whose measurements never stand in for their forecasts."""
    bounds: Mapping[str, tuple[float, float]]
    origins_end: int
    """Nothing is read from this origin on."""
    rows_end: int
    """No measurement is read from this row on."""
    fill: np.ndarray | None = None
    """Stations × variables: what stands in where nothing is known. Without it, NaN."""

    def __call__(self, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
        rows = np.asarray(origins + leads)
        values = np.full((len(self.panel.stations), *rows.shape, len(self.variables)), np.nan)
        for position, name in enumerate(self.variables):
            if name in self.panel.issued:
                readable = origins < self.origins_end
            elif name in self.from_archive:
                continue
            else:
                readable = rows < self.rows_end
            bounded = self.panel.ahead(name, origins, leads).clip(*self.bounds.get(name, UNBOUNDED))
            values[..., position] = np.where(readable, bounded, np.nan)
        if self.fill is None:
            return values
        return np.where(np.isnan(values), np.expand_dims(self.fill, tuple(range(1, values.ndim - 1))), values)

    def at_stations(self, stations: slice) -> "Ahead":
        fill = None if self.fill is None else self.fill[stations]
        return replace(self, panel=self.panel.at_stations(stations), fill=fill)

    def only(self, variables: Sequence[str]) -> "Ahead":
        positions = [self.variables.index(name) for name in variables]
        return replace(
            self,
            variables=tuple(variables),
            from_archive=tuple(name for name in self.from_archive if name in variables),
            fill=None if self.fill is None else self.fill[:, positions],
        )
