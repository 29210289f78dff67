"""A weighted mean of forecasters."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ozonelab.models.ensemble.weights import combine
from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.samples import Samples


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
        return {"weights": dict(zip(self.parts, combine(np.eye(len(self.parts)), self.weights).tolist(), strict=True))}
