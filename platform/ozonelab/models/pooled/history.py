"""Running statistics along the last axis. Each row depends on that row and earlier ones alone."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.signal import lfilter

MEMORY_DAYS = 10
"""How far back "lately" reaches."""

Features = dict[str, np.ndarray]
"""Arrays by name, which broadcast to one shape."""


def fading_mean(series: np.ndarray, memory: float, weights: np.ndarray | None = None, axis: int = -1) -> np.ndarray:
    """The mean of the past, in which a value's weight falls by a factor of e every `memory` rows."""
    if weights is None:
        total_weights = _total_weights(series.shape[axis], memory)
        return _fading_sum(series, memory, axis) / total_weights.reshape(-1, *(1 for _ in series.shape[axis:][1:]))
    return _fading_sum(series * weights, memory, axis) / _fading_sum(weights, memory, axis)


def same_hour_mean(series: np.ndarray, days: float, per_day: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The fading mean of the values at each row's clock time."""
    weights = None if weights is None else _by_day(weights, per_day)
    means = fading_mean(_by_day(series, per_day), days, weights, axis=-2)
    return means.reshape(*series.shape[:-1], -1)[..., : series.shape[-1]]


def block_means(name: str, series: np.ndarray, origins: np.ndarray, hours: Sequence[int], per_day: int) -> Features:
    """The newest value at each origin, then the means of ever older blocks, which end so many hours back."""
    edges = np.array(sorted({0, 1, *(math.ceil(span * per_day / 24) for span in hours)}))
    running = np.zeros(edges[-1] + len(series))
    series.cumsum(out=running[edges[-1] :])
    means = -np.diff(running[origins + edges[-1] - edges[:, None]], axis=0) / np.diff(edges)[:, None]
    return {f"{name}_{edge}": mean for edge, mean in zip(edges[1:], means, strict=True)}


def mean_of_valid(values: np.ndarray, axis: int) -> np.ndarray:
    """NaN, and no warning, where there is no valid value."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis, dtype=float) / np.where(count > 0, count, np.nan)


def _fading_sum(series: np.ndarray, memory: float, axis: int = -1) -> np.ndarray:
    return lfilter([1.0], [1, -math.exp(-1 / memory)], series, axis)


@lru_cache(maxsize=8)
def _total_weights(rows: int, memory: float) -> np.ndarray:
    """Kept, because every variable at every station has the same."""
    return _fading_sum(np.ones(rows), memory)


def _by_day(series: np.ndarray, per_day: int) -> np.ndarray:
    if missing := -series.shape[-1] % per_day:
        series = np.concatenate([series, series[..., -1:].repeat(missing, axis=-1)], axis=-1)
    return series.reshape(*series.shape[:-1], -1, per_day)
