"""Checks of a regression's inputs and residuals. A statistic that is undefined is None."""

import numpy as np
from scipy import linalg, stats

# An eigenvalue of a correlation matrix below this is rounding error.
SINGULAR = 1e-10


def vif(correlation: np.ndarray) -> np.ndarray:
    """Variance inflation factors: about 1e10 for an input that the others determine, or that is constant."""
    root = linalg.cholesky(correlation + SINGULAR * np.eye(len(correlation)))
    return (linalg.lapack.dtrtri(root)[0] ** 2).sum(axis=1)


def kmo(correlation: np.ndarray) -> float | None:
    """The Kaiser-Meyer-Olkin measure of sampling adequacy."""
    pairs = ~np.eye(len(correlation), dtype=bool)
    shared = (correlation[pairs] ** 2).sum()
    if not shared or np.linalg.eigvalsh(correlation)[0] < SINGULAR:
        return None
    precision = np.linalg.inv(correlation)
    squared_partial = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    return float(shared / (shared + squared_partial[pairs].sum()))


def bartlett_p(correlation: np.ndarray, rows: int) -> float | None:
    """The p-value of Bartlett's test that the inputs are uncorrelated."""
    inputs = len(correlation)
    if not 1 < inputs < rows:
        return None
    log_determinant = np.log(np.linalg.eigvalsh(correlation).clip(SINGULAR)).sum()
    statistic = -(rows - 1 - (2 * inputs + 5) / 6) * log_determinant
    return float(stats.chi2.sf(statistic, inputs * (inputs - 1) / 2))


def ks_p(residuals: np.ndarray) -> float | None:
    """The p-value of Lilliefors' Kolmogorov-Smirnov test of normality, from a table that spans 0.001 to 0.99."""
    from statsmodels.stats.diagnostic import lilliefors

    if len(residuals) < 4 or not np.ptp(residuals):
        return None
    return float(lilliefors(residuals)[1])
