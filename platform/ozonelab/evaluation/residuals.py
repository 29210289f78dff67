"""What is left in a series or in a model's errors. A series has one value a step, and NaN in its gaps."""

import numpy as np
from scipy.special import chdtrc

from ozonelab.evaluation.metrics import Pairs, correlation
from ozonelab.evaluation.significance import UNDEFINED, Significance, diebold_mariano

FEWEST_PAIRS = 10
MOST_STEPS = 2_000_000


def on_clock(times: np.ndarray, values: np.ndarray, step: np.timedelta64) -> np.ndarray:
    """Values by step from the first time, so that a lag never jumps over a gap."""
    position = np.rint((times - times.min()) / step).astype(int)
    kept = position < MOST_STEPS
    series = np.full(position[kept].max() + 1, np.nan)
    series[position[kept]] = values[kept]
    return series


def _lagged_products(values: np.ndarray, lags: int) -> np.ndarray:
    return np.correlate(np.append(values, np.zeros(lags, values.dtype)), values, "valid")


def _pairs_by_lag(known: np.ndarray, lags: int) -> np.ndarray:
    if known.all():
        return (len(known) - np.arange(lags + 1)).clip(min=0)
    return _lagged_products(known.astype(np.float32), lags).astype(float)  # exact up to MOST_STEPS, and twice as quick


def autocorrelation(series: np.ndarray, lags: int) -> np.ndarray:
    """At lags 0 to `lags`, each from the pairs in which both values are known."""
    known = ~np.isnan(series)
    if known.sum() < FEWEST_PAIRS:
        return np.full(lags + 1, np.nan)
    pairs = _pairs_by_lag(known, lags)
    products = _lagged_products(np.where(known, series - series[known].mean(), 0), lags)
    # The usual estimate, which tapers with the lag, scaled up by the share of pairs that gaps took.
    covariance = products / np.where(pairs < FEWEST_PAIRS, np.nan, pairs) * (len(series) - np.arange(lags + 1))
    return np.clip(covariance / (covariance[0] or np.nan), -1, 1)


def partial_autocorrelation(correlations: np.ndarray) -> np.ndarray:
    """From an autocorrelation function, by Durbin and Levinson's recursion, as far as that is a valid one."""
    partial = np.full(len(correlations), np.nan)
    partial[0], weights, unexplained = correlations[0], np.empty(0), 1.0
    for lag in range(1, len(correlations)):
        value = (correlations[lag] - weights @ correlations[lag - 1 : 0 : -1]) / unexplained
        if not abs(value) < 1:
            break
        partial[lag], weights = value, np.append(weights - value * weights[::-1], value)
        unexplained *= 1 - value**2
    return partial


def ljung_box(series: np.ndarray, lags: int) -> Significance:
    """Is there autocorrelation at any lag up to `lags`?"""
    correlations = autocorrelation(series, lags)
    used = np.flatnonzero(~np.isnan(correlations))[1:]
    if not len(used):
        return UNDEFINED
    known, n = ~np.isnan(series), len(series)
    pairs = _pairs_by_lag(known, lags)[used]
    statistic = float((n + 2) * n * (correlations[used] ** 2 * pairs / (n - used) ** 2).sum())
    return Significance(statistic, float(chdtrc(len(used), statistic)))


def breusch_pagan(errors: np.ndarray, predicted: np.ndarray, robust: bool = False) -> Significance:
    """Does the errors' variance change with the prediction? Koenker's form, on the errors about their mean.

    The `robust` form tests the same covariance, but allows for errors that are correlated in time.
    """
    known = ~np.isnan(errors)
    if known.sum() < FEWEST_PAIRS:
        return UNDEFINED
    squares = (errors[known] - errors[known].mean()) ** 2
    if robust:
        return diebold_mariano((squares - squares.mean()) * (predicted[known] - predicted[known].mean()))
    statistic = float(known.sum() * correlation(Pairs(squares, predicted[known])) ** 2)
    return Significance(statistic, float(chdtrc(1, statistic)))
