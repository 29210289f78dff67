"""Bagging for models that take samples and not rows."""

from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import clone

from ozonelab.models.ensemble.bagging import bag_rows
from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.parameters import check_estimator
from ozonelab.samples.samples import Samples


class BaggedForecaster(Forecaster):
    """The mean of copies that each learn from a share of the origins, drawn with replacement."""

    def __init__(self, estimator: Forecaster, iterations: int = 10, bag_size: float = 1.0, seed: int = 0) -> None:
        self.estimator, self.iterations, self.bag_size, self.seed = estimator, iterations, bag_size, seed

    def fit(self, samples: Samples) -> Self:
        check_estimator(self)
        rng = np.random.default_rng(self.seed)
        seeds = [name for name in self.estimator.get_params() if name.split("__")[-1] == "seed"]
        self.members_ = []
        for _ in range(self.iterations):
            origins = np.sort(rng.choice(samples.origins, bag_rows(len(samples.origins), self.bag_size)))
            member = clone(self.estimator).set_params(**{name: int(rng.integers(2**31)) for name in seeds})
            self.members_.append(member.fit(replace(samples, origins=origins)))
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        return np.mean([Forecast.of(member.predict(samples)).point for member in self.members_], axis=0)
