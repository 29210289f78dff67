"""What a model is handed: origins, and all that is known at each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ozonelab.samples.clock import Clock
from ozonelab.samples.panel import take
from ozonelab.spec.task import FeatureSet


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
    known: np.ndarray
    """Stations × variables × rows, without gaps. Row `t` holds each variable's newest value at origin `t`."""
    measured: np.ndarray
    """Stations × rows: ozone as in `known`, but NaN where that was filled in."""
    delay: int
    """Ozone in row `t` of `known` and `measured` was measured at row `t - delay`."""
    truth: np.ndarray
    """Stations × rows: ozone at its own time, where a fit may learn from it, and NaN elsewhere."""
    scope: np.ndarray
    """Whether each row of `truth` lies in the task's months and hours."""
    ahead_variables: tuple[str, ...]
    ahead: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Takes origins and leads that broadcast to one shape, and gives stations × that shape × `ahead_variables`.
    Where no forecast was out, the training mean stands in."""
    issued_ahead: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """As `ahead`, but NaN where no forecast was out. It takes any origin up to the forecast's own, and any lead."""

    @property
    def ozone(self) -> np.ndarray:
        return self.known[:, 0]

    @property
    def shape(self) -> tuple[int, int, int]:
        """Stations × origins × leads, the shape of targets and forecasts."""
        return len(self.known), len(self.origins), len(self.leads)

    def targets(self) -> np.ndarray:
        """NaN where nothing was measured, or nothing may be learned."""
        return take(np.where(self.scope, self.truth, np.nan), self.origins[:, None] + self.leads)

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
