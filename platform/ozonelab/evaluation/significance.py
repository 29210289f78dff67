"""Tests of whether a difference between models is real. A test that is undefined gives NaN.

They are written out here because importing scipy.stats takes longer than a whole small report.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr, stdtr, stdtrit

LEVEL = 0.05
FEWEST_PERIODS = 4
EXACT_UP_TO, EXACT_WITH_TIES_UP_TO = 50, 13  # periods, for Wilcoxon's test, as in scipy
CAP = 3  # times the upper quartile of the differences' sizes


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


def _cosine_variance(values: np.ndarray) -> tuple[float, int]:
    """The variance of a series' mean, from its slowest cosines, and the degrees of freedom."""
    n = len(values)
    terms = max(3, round(0.4 * n ** (2 / 3)))
    spectrum = np.fft.rfft(values - values.mean(), 2 * n)[1 : terms + 1]
    cosines = (spectrum * np.exp(-0.5j * np.pi * np.arange(1, terms + 1) / n)).real
    return 2 * float(cosines @ cosines) / (terms * n * n), terms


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
    if horizon is None:
        return _student(values.mean(), *_cosine_variance(values))
    centred = values - values.mean()
    weights = [1 - lag / horizon if bartlett else 1 for lag in range(horizon)]
    covariances = [weight * (centred[lag:] @ centred[: n - lag]) for lag, weight in enumerate(weights)]
    correction = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
    return _student(values.mean(), float(2 * sum(covariances) - covariances[0]) / (n * n * correction), n - 1)


def _with_and_without_blunders(values: np.ndarray) -> list[np.ndarray]:
    """The differences as they are and, if the same model still loses, with the loser's worst days capped.

    One blunder inflates the variance more than the mean, so a model could escape a clear loss by getting worse.
    Capping only ever helps the loser, which is why trying both keeps the level.
    """
    side = np.sign(values.mean())
    capped = side * np.minimum(side * values, CAP * np.quantile(np.abs(values), 0.75))
    return [values, capped] if side * capped.mean() > 0 else [values]


def capped_diebold_mariano(differences: ArrayLike) -> Significance:
    """The default test: Diebold-Mariano, in which a few very bad days cannot hide that a model loses the others."""
    values = _known(differences)
    if len(values) < FEWEST_PERIODS:
        return UNDEFINED
    return min(map(diebold_mariano, _with_and_without_blunders(values)), key=lambda result: result.p)


def mean_interval(differences: ArrayLike) -> tuple[float, float]:
    """A 95% interval for the mean difference, which excludes zero exactly when the default test finds a gap."""
    values = _known(differences)
    if len(values) < FEWEST_PERIODS:
        return math.nan, math.nan
    lows, highs = [], []
    for series in _with_and_without_blunders(values):
        variance, freedom = _cosine_variance(series)
        margin = stdtrit(freedom, 1 - LEVEL / 2) * math.sqrt(variance)
        lows.append(float(series.mean() - margin))
        highs.append(float(series.mean() + margin))
    # The capped series understates the gap, so it can only bound the end that is nearer to zero.
    return (max(lows), highs[0]) if values.mean() > 0 else (lows[0], min(highs))


def paired_t(differences: ArrayLike) -> Significance:
    """Student's test on paired differences, which it takes to be independent."""
    values = _known(differences)
    if len(values) < 2:
        return UNDEFINED
    constant = np.allclose(values, values[0], rtol=1e-9, atol=0)
    return _student(values.mean(), 0 if constant else values.var(ddof=1) / len(values), len(values) - 1)


def wilcoxon(differences: ArrayLike) -> Significance:
    """The signed-rank test on paired differences, which it takes to be independent. Zeros have no rank."""
    values = _known(differences)
    if len(values) < 2:
        return UNDEFINED
    if not values.any():
        return Significance(0.0, 1.0)
    signed = values[values != 0]
    _, size, ties = np.unique(np.abs(signed), return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[size]
    statistic = float(min(ranks[signed > 0].sum(), ranks[signed < 0].sum()))
    if len(values) > (EXACT_UP_TO if len(ties) == len(values) else EXACT_WITH_TIES_UP_TO):
        return Significance(statistic, float(2 * ndtr((2 * statistic - ranks.sum()) / math.sqrt(ranks @ ranks))))
    # The chance of each sum of ranks under random signs. Tied ranks end in a half, so all are doubled.
    chances = np.ones(1)
    for rank in np.rint(2 * ranks).astype(int):
        chances = (np.append(chances, np.zeros(rank)) + np.append(np.zeros(rank), chances)) / 2
    return Significance(statistic, min(float(2 * chances[: round(2 * statistic) + 1].sum()), 1.0))


TESTS = {"dm": capped_diebold_mariano, "wilcoxon": wilcoxon, "t": paired_t}


def holm(p: ArrayLike) -> np.ndarray:
    """Holm's correction for the number of tests that are defined."""
    adjusted = np.array(p, dtype=float)
    defined = np.count_nonzero(~np.isnan(adjusted))
    rising = np.argsort(adjusted)[:defined]
    adjusted[rising] = np.maximum.accumulate(adjusted[rising] * np.arange(defined, 0, -1)).clip(max=1)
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
    """The range that this many standard normal values exceed with the probability LEVEL."""
    lowest, spacing = np.linspace(-9, 9, 361, retstep=True)
    density = np.exp(-(lowest**2) / 2) / math.sqrt(2 * math.pi)

    def chance_within(width: float) -> float:
        return count * spacing * density @ (ndtr(lowest + width) - ndtr(lowest)) ** (count - 1)

    per_unit = 10**9
    return bisect_left(range(12 * per_unit), 1 - LEVEL, key=lambda width: chance_within(width / per_unit)) / per_unit
