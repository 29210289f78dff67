"""Each hour's yearly cycle, as a periodic smoothing spline over the day of the year."""

import numpy as np

from ozonelab.samples.clock import Clock

_KNOTS = 36
_SMOOTHING = 1.0
"""The roughness penalty per day of data. It leaves a year about 5 degrees of freedom. Cross-validation would pick far
less, because it takes weather that lasts for days to be part of the cycle."""

_distance = np.abs((np.arange(366)[:, None] * _KNOTS / 366 - np.arange(_KNOTS) + _KNOTS / 2) % _KNOTS - _KNOTS / 2)
_BASIS = (np.maximum(2 - _distance, 0) ** 3 - 4 * np.maximum(1 - _distance, 0) ** 3) / 6
_PRODUCTS = np.einsum("di,dj->dij", _BASIS, _BASIS).reshape(366, -1)
_curvature = np.roll(np.eye(_KNOTS), 1, axis=1) + np.roll(np.eye(_KNOTS), -1, axis=1) - 2 * np.eye(_KNOTS)
# The small ridge keeps the curve near the mean in seasons that have no data.
_PENALTY = _SMOOTHING * _curvature.T @ _curvature + 1e-4 * np.eye(_KNOTS)


def _cells(clock: Clock, rows: np.ndarray) -> np.ndarray:
    return rows % clock.per_day * 366 + clock.day_of_year(rows)


class YearlyCycle:
    def fit(self, ozone: np.ndarray, clock: Clock) -> "YearlyCycle":
        """`ozone` is stations × rows, with NaN wherever the fit may not look."""
        cells = _cells(clock, np.arange(ozone.shape[1]))
        self.curves = np.array([self._fit_station(series, cells, clock.per_day) for series in ozone])
        return self

    def at(self, clock: Clock, rows: np.ndarray) -> np.ndarray:
        return self.curves[:, _cells(clock, rows)]

    @staticmethod
    def _fit_station(series: np.ndarray, cells: np.ndarray, per_day: int) -> np.ndarray:
        valid = ~np.isnan(series)
        counts = np.bincount(cells[valid], minlength=per_day * 366).reshape(per_day, 366).astype(float)
        sums = np.bincount(cells[valid], series[valid], per_day * 366).reshape(per_day, 366)
        days = counts.sum(axis=1, keepdims=True)
        mean = np.where(
            days > 0, sums.sum(axis=1, keepdims=True) / np.maximum(days, 1), sums.sum() / max(days.sum(), 1)
        )
        normal = (counts @ _PRODUCTS).reshape(per_day, _KNOTS, _KNOTS) + np.maximum(days, 1)[:, :, None] * _PENALTY
        weights = np.linalg.solve(normal, ((sums - counts * mean) @ _BASIS)[:, :, None])[:, :, 0]
        return (mean + weights @ _BASIS.T).ravel()
