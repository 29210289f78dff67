"""Running statistics along the last axis. Each row depends on that row and earlier ones alone."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

MEMORY_DAYS = 10
"""How far back "lately" reaches."""

Features = dict[str, np.ndarray]
"""Arrays by name, which broadcast to one shape."""


def fading_mean(series: np.ndarray, memory: float, weights: np.ndarray | None = None, axis: int = -1) -> np.ndarray:
    """The mean of the past, in which a value's weight falls by a factor of e every `memory` rows."""
    if weights is None:
        weights = np.ones(series.shape[axis:])
    decay = [1, -np.exp(-1 / memory)]
    return lfilter([1], decay, series * weights, axis) / lfilter([1], decay, weights, axis)


def same_hour_mean(series: np.ndarray, days: float, per_day: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The fading mean of the values at each row's clock time."""
    weights = None if weights is None else _by_day(weights, per_day)
    means = fading_mean(_by_day(series, per_day), days, weights, axis=-2)
    return means.reshape(*series.shape[:-1], -1)[..., : series.shape[-1]]


def block_means(name: str, series: np.ndarray, origins: np.ndarray, hours: Sequence[int], per_day: int) -> Features:
    """The newest value at each origin, then the means of ever older blocks, which end so many hours back."""
    edges = np.unique([0, 1, *(math.ceil(span * per_day / 24) for span in hours)])
    totals = np.pad(series, (edges[-1], 0)).cumsum()[origins + edges[-1] - edges[:, None]]
    means = -np.diff(totals, axis=0) / np.diff(edges)[:, None]
    return {f"{name}_{edge}": mean for edge, mean in zip(edges[1:], means, strict=True)}


def mean_of_valid(values: np.ndarray, axis: int) -> np.ndarray:
    """NaN, and no warning, where there is no valid value."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis, dtype=float) / np.where(count > 0, count, np.nan)


def _by_day(series: np.ndarray, per_day: int) -> np.ndarray:
    padding = [(0, 0)] * (series.ndim - 1) + [(0, -series.shape[-1] % per_day)]
    return np.pad(series, padding, mode="edge").reshape(*series.shape[:-1], -1, per_day)
