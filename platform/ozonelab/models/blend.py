"""A weighted mean of forecasters, and how its weights are learned."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import clone

from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.samples import Samples

_MAX_CASES = 500_000


class Blend(Forecaster):
    """`weights` has one entry for each part. Without it, the parts weigh the same."""

    def __init__(self, parts: dict[str, Forecaster], weights: list[float] | None = None) -> None:
        self.parts, self.weights = parts, weights

    def fit(self, samples: Samples) -> Self:
        self.fitted_ = {name: clone(part).fit(samples) for name, part in self.parts.items()}
        return self

    def predict_parts(self, samples: Samples) -> np.ndarray:
        """Parts × stations × origins × leads."""
        return np.stack([part.predict(samples) for part in self.fitted_.values()])

    def predict(self, samples: Samples) -> np.ndarray:
        return combine(self.predict_parts(samples), self.weights)

    def describe(self) -> dict[str, Any]:
        return {"weights": dict(zip(self.parts, self.weights or _equal(len(self.parts)), strict=True))}


def combine(forecasts: np.ndarray, weights: list[float] | None) -> np.ndarray:
    """The weighted mean over the first axis."""
    return np.tensordot(weights or _equal(len(forecasts)), forecasts, axes=1)


def learn_weights(forecasts: np.ndarray, observed: np.ndarray) -> list[float]:
    """The non-negative weights, with a sum of 1, whose `combine` has the least absolute error."""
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
