"""Scores of predictions against measurements. One that is undefined is NaN, never 0 or infinite."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


class Pairs:
    """Measured values, their predictions, and the sums that several metrics share."""

    def __init__(self, observed: np.ndarray, predicted: np.ndarray) -> None:
        self.observed, self.predicted = observed, predicted
        self.n = len(observed)
        self.error = predicted - observed
        self.miss = np.abs(self.error)
        self.squared_error = self.error @ self.error
        self.absolute_error = self.miss.sum()

    @cached_property
    def anomaly(self) -> np.ndarray:
        return _centred(self.observed)

    @cached_property
    def variation(self) -> float:
        return self.anomaly @ self.anomaly


def _centred(values: np.ndarray) -> np.ndarray:
    # Shifting first makes a constant series exactly zero, which subtracting a rounded mean does not.
    shifted = values - values[0]
    return shifted - shifted.mean()


def ratio(top: float | np.integer, bottom: float | np.integer) -> float:
    """The quotient, or NaN where it has no finite value."""
    return float(top / bottom) if bottom and math.isfinite(top) and math.isfinite(bottom) else math.nan


def correlation(pairs: Pairs) -> float:
    predicted = _centred(pairs.predicted)
    return ratio(pairs.anomaly @ predicted, np.sqrt(pairs.variation * (predicted @ predicted)))


def agreement(pairs: Pairs) -> float:
    """Willmott's index of agreement, d."""
    potential = np.abs(pairs.error + pairs.anomaly) + np.abs(pairs.anomaly)
    return 1 - ratio(pairs.squared_error, potential @ potential) if pairs.variation else math.nan


def refined_agreement(pairs: Pairs) -> float:
    """Willmott's d_r with c = 2, which openair calls IOA."""
    share = ratio(pairs.absolute_error, 2 * np.abs(pairs.anomaly).sum())
    return 1 / share - 1 if share > 1 else 1 - share


def within_factor_of_two(pairs: Pairs) -> float:
    """The share of rows with 0.5 <= P/O <= 2. As in openair, 0/0 is left out."""
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = pairs.predicted / pairs.observed
    return ratio(np.count_nonzero((factor >= 0.5) & (factor <= 2)), np.count_nonzero(~np.isnan(factor)))


METRICS: dict[str, Callable[[Pairs], float]] = {
    "rmse": lambda pairs: math.sqrt(pairs.squared_error / pairs.n),
    "mse": lambda pairs: pairs.squared_error / pairs.n,
    "mae": lambda pairs: pairs.absolute_error / pairs.n,
    "bias": lambda pairs: pairs.error.mean(),
    "nmb": lambda pairs: ratio(pairs.error.sum(), pairs.observed.sum()),
    "nmge": lambda pairs: ratio(pairs.absolute_error, pairs.observed.sum()),
    "fac2": within_factor_of_two,
    "mape": lambda pairs: (pairs.miss / np.maximum(np.abs(pairs.observed), 1e-8)).mean(),
    "r2": lambda pairs: 1 - ratio(pairs.squared_error, pairs.variation),
    "r": correlation,
    "ia": agreement,
    "ia_refined": refined_agreement,
    "pep": lambda pairs: 100 * ratio(pairs.observed.max() - pairs.predicted.max(), pairs.observed.max()),
}


def scores(
    observed: ArrayLike,
    predicted: ArrayLike,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    metrics: Iterable[str] = METRICS,
) -> dict[str, float]:
    """`n` and the metrics over the measured rows; with an interval, its `coverage` and mean `width` too."""
    measured = ~np.isnan(np.asarray(observed, dtype=float))

    def kept(values: ArrayLike) -> np.ndarray:
        return np.asarray(values, dtype=float)[measured]

    with np.errstate(over="ignore", invalid="ignore"):
        pairs = Pairs(kept(observed), kept(predicted))
        defined = pairs.n > 0 and math.isfinite(pairs.squared_error)
        result = {"n": pairs.n} | {name: float(METRICS[name](pairs)) if defined else math.nan for name in metrics}
        if lower is not None and upper is not None:
            low, high = kept(lower), kept(upper)
            width = high - low
            given = ~np.isnan(width)
            inside = (low <= pairs.observed) & (pairs.observed <= high)
            result["coverage"] = ratio(np.count_nonzero(inside), np.count_nonzero(given))
            result["width"] = ratio(width[given].sum(), np.count_nonzero(given))
    return result


def skill(error: float, baseline_error: float) -> float:
    """The share of a baseline's error that a model removes."""
    return 1 - ratio(error, baseline_error)


def j2(test_rmse: float, train_rmse: float) -> float:
    """Squared test error over squared training error: far above 1 means overfitting."""
    return ratio(test_rmse**2, train_rmse**2)
