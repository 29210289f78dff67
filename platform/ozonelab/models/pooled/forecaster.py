"""What the pooled forecasters have in common, so that a blend of them reads the network once."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.pooled.context import Context
from ozonelab.models.pooled.features import DepartureModel, forecasts
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.samples.samples import Samples


class PooledForecaster(Forecaster):
    context_: Context

    def fit(self, samples: Samples) -> Self:
        return self.fit_network(NetworkPast.fit(samples))

    def fit_network(self, network: NetworkPast) -> Self:
        self.context_ = network.context
        self._learn(network)
        return self

    def predict(self, samples: Samples) -> np.ndarray | Forecast:
        return self.predict_network(NetworkPast(self.context_, samples))

    @abstractmethod
    def predict_network(self, network: NetworkPast) -> np.ndarray | Forecast: ...

    @abstractmethod
    def _learn(self, network: NetworkPast) -> None: ...


class PooledHourly(PooledForecaster):
    """It forecasts each lead's departure from the station's profile."""

    def predict_network(self, network: NetworkPast) -> np.ndarray:
        return forecasts(network, [self.departure_model(network.samples)])[0]

    @abstractmethod
    def departure_model(self, samples: Samples) -> DepartureModel: ...


def predict_together(models: Mapping[str, PooledForecaster], samples: Samples) -> dict[str, Forecast]:
    """The forecasts of models that were fitted on the same samples, and so have the same context."""
    hourly = {name: model for name, model in models.items() if isinstance(model, PooledHourly)}
    network = NetworkPast(next(iter(hourly.values())).context_, samples)
    outputs = {name: model.predict_network(network) for name, model in models.items() if name not in hourly}
    outputs |= zip(hourly, forecasts(network, [one.departure_model(samples) for one in hourly.values()]), strict=True)
    return {name: Forecast.of(outputs[name]) for name in models}
