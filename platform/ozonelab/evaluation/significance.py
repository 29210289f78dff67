"""Tests of whether a difference between models is real. A test that is undefined gives NaN.

They need only scipy.special, which loads several times faster than scipy.stats.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr, stdtr

LEVEL = 0.05
FEWEST_PERIODS = 4


class Significance(NamedTuple):
    statistic: float
    p: float


UNDEFINED = Significance(math.nan, math.nan)


def _known(differences: ArrayLike) -> np.ndarray:
    values = np.asarray(differences, dtype=float)
    return values[np.isfinite(values)]


def _student(mean: float, variance: float, freedom: int) -> Significance:
    if mean == 0:
        return Significance(0.0, 1.0)
    if variance < 0:
        return UNDEFINED
    statistic = float(mean / math.sqrt(variance)) if variance else math.copysign(math.inf, mean)
    return Significance(statistic, float(2 * stdtr(freedom, -abs(statistic))))


def diebold_mariano(differences: ArrayLike, horizon: int | None = None, bartlett: bool = False) -> Significance:
    """Is the mean of these loss differences, in time order, zero? A negative statistic favours the first model.

    By default the variance comes from the series' slowest cosines, which holds the level when differences stay
    correlated for days and when they are few. With a `horizon` it is the textbook test, with the
    Harvey-Leybourne-Newbold correction, which assumes no correlation beyond that horizon.
    """
    values = _known(differences)
    n = len(values)
    if n < FEWEST_PERIODS or (horizon or 0) >= n:
        return UNDEFINED
    centred = values - values.mean()
    if horizon is None:
        terms = max(3, round(0.4 * n ** (2 / 3)))
        spectrum = np.fft.rfft(centred, 2 * n)[1 : terms + 1]
        cosines = (spectrum * np.exp(-0.5j * np.pi * np.arange(1, terms + 1) / n)).real
        return _student(values.mean(), 2 * float(cosines @ cosines) / (terms * n * n), terms)
    covariances = [(1 - bartlett * lag / horizon) * (centred[lag:] @ centred[: n - lag]) for lag in range(horizon)]
    correction = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
    return _student(values.mean(), float(2 * sum(covariances) - covariances[0]) / (n * n * correction), n - 1)


def paired_t(differences: ArrayLike) -> Significance:
    """Student's test on paired differences, which it takes to be independent."""
    values = _known(differences)
    n = len(values)
    return _student(values.mean(), values.var(ddof=1) / n, n - 1) if n > 1 else UNDEFINED


def wilcoxon(differences: ArrayLike) -> Significance:
    """The signed-rank test, without zeros: exact up to 50 differences, ties included, then by the normal law."""
    values = _known(differences)
    if len(values) < 2:
        return UNDEFINED
    values = values[values != 0]
    _, group, ties = np.unique(np.abs(values), return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - (ties - 1) / 2)[group]
    statistic = float(min(ranks[values > 0].sum(), ranks[values < 0].sum()))
    if len(values) > 50:
        return Significance(statistic, float(2 * ndtr((2 * statistic - ranks.sum()) / math.sqrt(ranks @ ranks))))
    chances = np.zeros(int(2 * ranks.sum()) + 1)
    chances[0] = 1
    for doubled in (2 * ranks).astype(int):
        chances = (chances + np.roll(chances, doubled)) / 2
    return Significance(statistic, min(1.0, float(2 * chances[: int(2 * statistic) + 1].sum())))


TESTS = {"dm": diebold_mariano, "wilcoxon": wilcoxon, "t": paired_t}


def holm(p: ArrayLike) -> np.ndarray:
    """Holm's correction for the number of tests that are defined."""
    raw = np.asarray(p, dtype=float)
    order = np.argsort(raw)[: np.isfinite(raw).sum()]
    adjusted = np.full(len(raw), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


class Ranking(NamedTuple):
    """Friedman's test, and Nemenyi's: mean ranks differ when further apart than the critical difference."""

    statistic: float
    p: float
    mean_ranks: pd.Series
    critical_difference: float
    stations: int


def friedman(errors: pd.DataFrame) -> Ranking:
    """Rank the models (columns) at each station (row) where all of them ran, the least error first."""
    ranks = errors.dropna().rank(axis=1)
    stations, models = ranks.shape
    centred = ranks.to_numpy() - (models + 1) / 2
    spread = (centred**2).sum()
    if stations < 2 or not spread:
        return Ranking(math.nan, math.nan, ranks.mean(), math.nan, stations)
    statistic = float((models - 1) * (centred.sum(axis=0) ** 2).sum() / spread)
    difference = _critical_range(models) * math.sqrt(models * (models + 1) / (12 * stations))
    return Ranking(statistic, float(chdtrc(models - 1, statistic)), ranks.mean(), difference, stations)


def _critical_range(count: int) -> float:
    """The range that `count` standard normal values exceed with probability LEVEL."""
    top, width = np.linspace(-8, 8, 161), np.linspace(2, 8, 601)
    density = count * np.exp(-(top**2) / 2) / math.sqrt(2 * math.pi)
    below = np.trapezoid(density * (ndtr(top) - ndtr(top - width[:, None])) ** (count - 1), top)
    return float(np.interp(1 - LEVEL, below, width))
