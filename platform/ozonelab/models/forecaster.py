"""The interface that every model meets."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ozonelab.samples.samples import Samples


class Forecaster(BaseEstimator, ABC):
    """A scikit-learn estimator of samples, where a tabular one is an estimator of rows.

    It sees one station unless the registry marks it as pooled, and raises `NotApplicable` for a task that it
    cannot serve.
    """

    @abstractmethod
    def fit(self, samples: Samples) -> Self: ...

    @abstractmethod
    def predict(self, samples: Samples) -> np.ndarray:
        """A finite forecast for every station, origin and lead."""

    def predict_parts(self, samples: Samples) -> np.ndarray:
        """Only a blend has more than one part."""
        return self.predict(samples)[None]

    def fit_predict(self, training: Samples, samples: Samples) -> np.ndarray:
        """As `fit` and `predict_parts`. A model may do less work here, as the fit is not kept."""
        return self.fit(training).predict_parts(samples)

    def describe(self) -> dict[str, Any]:
        """Facts about the fit, for MLflow and the report."""
        return {}
