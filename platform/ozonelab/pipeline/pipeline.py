"""Preparation and a model together: panel in, ozone out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ozonelab.models.ensemble.blend import Blend
from ozonelab.models.ensemble.weights import combine
from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.panel import Panel
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.splits import Fold

_ABSURD = 1e30
"""Beyond this, squared errors could overflow."""


@dataclass
class Pipeline:
    preparation: Preparation
    model: Forecaster

    def fit(self, panel: Panel, fold: Fold) -> Self:
        self.model.fit(self.preparation.fit(panel, fold))
        return self

    def predict(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Stations × origins × leads."""
        parts = self.predict_parts(panel, origins)
        return combine(parts, self.model.weights) if isinstance(self.model, Blend) else parts[0]

    def predict_parts(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """The same for each part of a blend, whose weights may not be known yet. Other models have one part."""
        return self._to_ozone(self.model.predict_parts(self.preparation.samples(panel, origins)), panel, origins)

    def fit_predict(self, panel: Panel, fold: Fold, stages: Sequence[int] | None = None) -> np.ndarray:
        """The parts' forecasts, or those at each number of iterations, when the fitted model is not needed."""
        training, samples = self.preparation.fit(panel, fold), self.preparation.samples(panel, fold.test)
        output = self.model.fit_predict(training, samples, *([stages] if stages else []))
        return self._to_ozone(output, panel, fold.test)

    @property
    def converged(self) -> bool:
        return getattr(self.model, "converged_", True)

    def _to_ozone(self, output: np.ndarray, panel: Panel, origins: np.ndarray) -> np.ndarray:
        if not (np.abs(output) < _ABSURD).all():
            raise ValueError("the model diverged: its forecasts are not all finite")
        rows = origins[:, None] + np.array(self.preparation.task.leads)
        return np.maximum(np.asarray(output, float) + self.preparation.baseline(panel, rows), 0)
