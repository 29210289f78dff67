"""What a model is handed: origins, and all that is known at each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ozonelab.samples.ahead import Ahead
from ozonelab.samples.clock import Clock
from ozonelab.samples.panel import take
from ozonelab.spec.task import FeatureSet


@dataclass(frozen=True)
class LazyStations:
    """Stands for an array by station that may be too large to hold. A slice of it makes only those stations."""

    make: Callable[[int], np.ndarray]
    stations: range

    def __getitem__(self, stations: slice) -> "LazyStations":
        return LazyStations(self.make, self.stations[stations])

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        if len(self.stations) == 1:
            return self.make(self.stations[0])[None]
        return np.array([self.make(station) for station in self.stations])


@dataclass(frozen=True)
class Samples:
    """The forecast from origin `t` may read `known` and `measured` up to row `t`, the inputs ahead of `t` or an
    earlier origin, and the clock.

    For a fit, the arrays end where training does. For a forecast, `truth` is all NaN.
    """

    clock: Clock
    features: FeatureSet
    origins: np.ndarray
    leads: np.ndarray
    variables: tuple[str, ...]
    """Ozone, the inputs, then the rolling statistics."""
    input_count: int
    known_by_station: np.ndarray | LazyStations
    """What `known` is made from when it is first read."""
    measured: np.ndarray
    """Stations × rows: ozone as in `known`, but NaN where that was filled in."""
    delay: int
    """Ozone in row `t` of `known` and `measured` was measured at row `t - delay`."""
    truth: np.ndarray
    """Stations × rows: ozone at its own time, where a fit may learn from it, and NaN elsewhere."""
    scope: np.ndarray
    """Whether each row of `truth` lies in the task's months and hours."""
    ahead_variables: tuple[str, ...]
    ahead: Ahead
    """Takes origins and leads that broadcast to one shape, and gives stations × that shape × `ahead_variables`.
    Where no forecast was out, the training mean stands in."""
    issued_ahead: Ahead
    """As `ahead`, but NaN where no forecast was out. It takes any origin up to the forecast's own, and any lead."""
    needs_issue: tuple[str, ...] = ()
    """A target may be learned only where forecasts of all these were out."""

    @cached_property
    def known(self) -> np.ndarray:
        """Stations × variables × rows, without gaps. Row `t` holds each variable's newest value at origin `t`.

        A model of a large network reads that of one `station` after another, and so never holds them all.
        """
        return np.asarray(self.known_by_station)

    @property
    def ozone(self) -> np.ndarray:
        return self.known[:, 0]

    @property
    def shape(self) -> tuple[int, int, int]:
        """Stations × origins × leads, the shape of targets and forecasts."""
        return len(self.measured), len(self.origins), len(self.leads)

    def targets(self) -> np.ndarray:
        """NaN where nothing was measured, or nothing may be learned."""
        targets = take(np.where(self.scope, self.truth, np.nan), self.origins[:, None] + self.leads)
        return np.where(self.has_issue(self.needs_issue), targets, np.nan) if self.needs_issue else targets

    def has_issue(self, variables: Sequence[str]) -> np.ndarray:
        """Stations × origins × leads: whether forecasts of all these variables were out."""
        out = np.ones(self.shape, bool)
        for name in variables:
            out &= ~np.isnan(self.issued_ahead.only([name])(self.origins[:, None], self.leads)[..., 0])
        return out

    def station(self, position: int) -> "Samples":
        """One station's samples."""
        one = slice(position, position + 1)
        return replace(
            self,
            known_by_station=self.known_by_station[one],
            measured=self.measured[one],
            truth=self.truth[one],
            ahead=self.ahead.at_stations(one),
            issued_ahead=self.issued_ahead.at_stations(one),
        )

    def with_ahead(self, variables: Sequence[str]) -> "Samples":
        """The samples with only these of `ahead_variables`."""
        return replace(
            self,
            ahead_variables=tuple(variables),
            ahead=self.ahead.only(variables),
            issued_ahead=self.issued_ahead.only(variables),
        )

    def same_hour_rows(self, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """The row of `known` with the newest ozone, known at each origin, at its target's clock time."""
        per_day = self.clock.per_day
        rows = origins + leads + self.delay
        days_back = (leads + self.delay + per_day - 1) // per_day
        return rows - days_back * per_day

    def measured_at(self, origins: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Stations × the broadcast shape: the ozone of each row, or NaN if its origin does not know it."""
        arrivals = rows + self.delay
        return np.where(arrivals <= origins, take(self.measured, np.minimum(arrivals, origins)), np.nan)
