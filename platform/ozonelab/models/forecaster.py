"""The interface that every model meets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ozonelab.models.forecast import Forecast
from ozonelab.samples.rolling import RollingSamples
from ozonelab.samples.samples import Samples


class Forecaster(BaseEstimator, ABC):
    """A scikit-learn estimator of samples, where a tabular one is an estimator of rows.

    It sees one station unless it is declared as pooled, and raises `NotApplicable` for a task that it cannot serve.
    """

    converged_ = True
    """A fit that stopped at its limit of iterations sets this to False."""

    @abstractmethod
    def fit(self, samples: Samples) -> Self: ...

    @abstractmethod
    def predict(self, samples: Samples) -> np.ndarray | Forecast:
        """A finite forecast for every station, origin and lead."""

    def fit_predict(self, training: Samples, samples: Samples) -> np.ndarray | Forecast:
        """As `fit` and `predict`. A model may do less work here, as the fit is not kept."""
        return self.fit(training).predict(samples)

    def fit_predict_variants(
        self, variants: Sequence[Self], training: Samples, samples: Samples
    ) -> Sequence[np.ndarray | Forecast]:
        """The forecast of each of these copies of the model, which differ in their settings and may share work."""
        return [variant.fit_predict(training, samples) for variant in variants]

    def fit_predict_stages(
        self, training: Samples, samples: Samples, stages: Sequence[int]
    ) -> Sequence[np.ndarray | Forecast]:
        """The forecast at each number of iterations, from one fit. Only a model that is declared as staged has it."""
        raise NotImplementedError

    def forecast_refits(self, rolling: RollingSamples) -> np.ndarray:
        """The forecasts of a run of refits, in one array. Only a model that is declared with `updates` has it."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Facts about the fit, for MLflow and the report."""
        return {}
