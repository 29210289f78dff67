"""A user's own model, as small as one can be."""

import numpy as np

from ozonelab.models.forecaster import Forecaster


class HalfWay(Forecaster):
    """Half way between the newest ozone and the training mean."""

    def fit(self, samples):
        self.mean_ = float(np.nanmean(samples.targets()))
        return self

    def predict(self, samples):
        return np.broadcast_to((samples.ozone[:, samples.origins, None] + self.mean_) / 2, samples.shape)
