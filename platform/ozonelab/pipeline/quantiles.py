"""A distribution as a few of its quantiles. Between and beyond them it is linear in the log-odds of the level."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

KNOTS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.995])


def log_odds(levels: ArrayLike) -> np.ndarray:
    levels = np.asarray(levels, float)
    return np.log(levels / (1 - levels))


def at_levels(quantiles: np.ndarray, levels: ArrayLike, knots: Sequence[float] | np.ndarray = KNOTS) -> np.ndarray:
    """From the quantiles at `knots`, along the last axis, those at other levels."""
    given, wanted = log_odds(knots), log_odds(levels)
    left = np.clip(np.searchsorted(given, wanted) - 1, 0, len(given) - 2)
    share = ((wanted - given[left]) / (given[left + 1] - given[left])).astype(quantiles.dtype)
    return quantiles[..., left] + share * (quantiles[..., left + 1] - quantiles[..., left])


def chance_above(quantiles: np.ndarray, value: float) -> np.ndarray:
    """The probability of more than `value`, from rows × `KNOTS`."""
    odds, rows = log_odds(KNOTS), np.arange(len(quantiles))
    left = np.clip((quantiles <= value).sum(axis=1) - 1, 0, len(KNOTS) - 2)
    low, high = quantiles[rows, left], quantiles[rows, left + 1]
    below = odds[left] + (value - low) / np.maximum(high - low, 1e-9) * (odds[left + 1] - odds[left])
    return 1 / (1 + np.exp(np.clip(below, -30, 30)))


def interval_levels(coverage: float) -> list[float]:
    return [(1 - coverage) / 2, (1 + coverage) / 2]
