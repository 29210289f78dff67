"""The weights of a blend's parts."""

import numpy as np

from ozonelab.models.forecast import Forecast

_MAX_CASES = 500_000


def hourly_parts(parts: dict[str, Forecast]) -> np.ndarray:
    """Their point forecasts, stacked."""
    return np.stack([part.point for part in parts.values() if not part.daily_only])


def combine(forecasts: np.ndarray, weights: list[float] | None) -> np.ndarray:
    """The weighted mean over the first axis."""
    return np.tensordot(weights or _equal(len(forecasts)), forecasts, axes=1)


def learn_weights(forecasts: np.ndarray, observed: np.ndarray) -> list[float]:
    """The non-negative weights, with a sum of 1, whose `combine` has the least absolute error."""
    from scipy.optimize import minimize  # the driver imports this module, and never needs it

    count = len(forecasts)
    cases = np.flatnonzero(~np.isnan(observed))
    if len(cases) > _MAX_CASES:
        cases = np.random.default_rng(0).choice(cases, _MAX_CASES, replace=False)
    errors = forecasts.reshape(count, -1)[:, cases].astype(float) - observed.ravel()[cases]
    if not errors.any():
        return _equal(count)
    errors /= np.abs(errors).mean()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        error = weights @ errors
        return np.abs(error).mean(), errors @ np.sign(error) / len(error)

    found = minimize(
        loss,
        _equal(count),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-9},
    ).x.clip(0)
    return (found / found.sum()).tolist()


def _equal(count: int) -> list[float]:
    return [1 / count] * count
