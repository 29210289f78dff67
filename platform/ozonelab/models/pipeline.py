"""Preparation and a model together: panel in, ozone out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.panel import Panel
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.splits import Fold


@dataclass
class Pipeline:
    preparation: Preparation
    model: Forecaster

    def fit(self, panel: Panel, fold: Fold) -> Self:
        self.model.fit(self.preparation.fit(panel, fold))
        return self

    def predict(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Stations × origins × leads."""
        return self.to_ozone(self.model.predict(self.preparation.samples(panel, origins)), panel, origins)

    def to_ozone(self, output: np.ndarray, panel: Panel, origins: np.ndarray) -> np.ndarray:
        if not np.isfinite(output).all():
            raise ValueError("the model's forecasts are not all finite")
        rows = origins[:, None] + np.array(self.preparation.task.leads)
        return np.maximum(np.asarray(output, float) + self.preparation.baseline(panel, rows), 0)
