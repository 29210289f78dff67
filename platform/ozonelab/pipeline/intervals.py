"""Conformal intervals: for each lead, the validation error that the stated share of errors stays within."""

import math
from dataclasses import dataclass

import numpy as np

_LEVELS = 10
_ROWS_PER_LEVEL = 100
_ROWS_PER_LEAD = 60
"""A lead with fewer errors borrows its neighbours', or its bound would be one outlier."""


@dataclass(frozen=True)
class Intervals:
    """Errors grow with ozone, so each is measured against the typical error of forecasts of its size."""

    levels: list[float]
    typical_errors: list[float]
    widths: list[float]
    """Per lead, in typical errors."""

    @classmethod
    def calibrate(cls, observed: np.ndarray, predicted: np.ndarray, coverage: float) -> "Intervals":
        """Both arrays are origins × leads."""
        valid = ~np.isnan(observed)
        if not valid.any():
            return cls([0.0], [1.0], [math.nan] * observed.shape[1])
        errors = np.abs(observed - predicted)
        count = int(np.clip(valid.any(axis=1).sum() // _ROWS_PER_LEVEL, 1, _LEVELS))
        edges = np.unique(np.quantile(predicted[valid], np.linspace(0, 1, count + 1)[1:-1]))
        group = np.unique(np.searchsorted(edges, predicted[valid]), return_inverse=True)[1]
        levels, typical = (np.bincount(group, values[valid]) / np.bincount(group) for values in (predicted, errors))
        typical = np.maximum(typical, 0.1 * errors[valid].mean() + 1e-9)
        relative = errors / np.interp(predicted, levels, typical)

        def bound(scores: np.ndarray) -> float:
            rank = min(math.ceil((len(scores) + 1) * coverage), len(scores)) - 1
            return float(np.partition(scores, rank)[rank])

        def scores_near(lead: int) -> np.ndarray:
            distance = np.abs(np.arange(valid.shape[1]) - lead)
            within = np.bincount(distance, counts).cumsum()
            near = distance <= np.searchsorted(within, _ROWS_PER_LEAD)
            return relative[:, near][valid[:, near]]

        counts = valid.sum(axis=0)
        return cls(levels.tolist(), typical.tolist(), [bound(scores_near(lead)) for lead in range(len(counts))])

    def around(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reach = np.interp(predicted, self.levels, self.typical_errors) * self.widths
        return np.maximum(predicted - reach, 0), predicted + reach
