"""ARIMA on each hour's own series, by exact maximum likelihood."""

from typing import Any

import numpy as np
from scipy import optimize

from ozonelab.models.native.arima_kernel import KalmanFilter
from ozonelab.models.series.own_hour import HourByHour, Series

_ITERATIONS = 100
_TOLERANCE = 1e-8


class ARIMA(HourByHour):
    """`p` autoregressive and `q` moving-average terms on `d` differences, kept stationary and invertible.

    Without differences it has a mean. The likelihood passes over gaps, so no filled value is learned from.
    """

    def __init__(self, p: int = 5, d: int = 0, q: int = 0) -> None:
        self.p, self.d, self.q = p, d, q

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        return all(fit["converged"] for fit in self.fitted_ if fit)

    def _days_before_first_target(self) -> int:
        return 0

    def _fit_hour(self, series: Series) -> dict[str, Any]:
        p, d, q = self.p, self.d, self.q
        valid = np.flatnonzero(~np.isnan(series.truth))
        centre, scale = series.truth[valid].mean(), series.truth[valid].std() or 1.0
        counts = series.counts.astype(float)
        counts[0] = counts[1]  # no origin forecasts the first day
        counts[valid[:d]] = 0  # these only fix the level
        values, counts = (series.truth[valid[0] :] - centre) / scale, counts[valid[0] :]
        means = 0 if d else 1
        free, converged = np.zeros(p + q + means), True
        if np.count_nonzero(counts) <= 2 * len(free):
            converged = False
        elif len(free):
            kalman = KalmanFilter((p, d, q), values, counts)
            # MINPACK's difference steps are shares of each number, so it works one away from zero.
            point, *_, status = optimize.leastsq(
                lambda point: kalman.errors(point - 1),
                free + 1,
                full_output=True,
                ftol=_TOLERANCE,
                epsfcn=1e-12,
                maxfev=_ITERATIONS * (len(free) + 1),
                factor=0.5,
            )
            free, converged = point - 1, status != 5
        return {"free": free, "centre": float(centre), "scale": float(scale), "converged": converged}

    def _predict_hour(self, fitted: Any, known: np.ndarray, mean: float, days: np.ndarray, steps: int) -> np.ndarray:
        values = (known - fitted["centre"]) / fitted["scale"]
        states, ar = KalmanFilter((self.p, self.d, self.q), values, np.zeros(len(values))).states(fitted["free"])
        path = states[np.maximum(days + 1, 0)]
        for _ in range(steps):
            path = np.column_stack([path, (path[:, -len(ar) :] * ar).sum(axis=1)])
        level = 0 if self.d else fitted["free"][-1]
        return (path[:, 1 : steps + 1] + level) * fitted["scale"] + fitted["centre"]
