"""A weighted mean of pooled forecasters."""

from typing import Self

from sklearn.base import clone

from ozonelab.models.ensemble.weights import combine, hourly_parts
from ozonelab.models.forecast import Forecast, Weights
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.pooled.forecaster import PooledForecaster, predict_together
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.samples.samples import Samples


class Blend(Forecaster):
    """`weights` has an entry for each part that forecasts hours. For each daily measure, `daily_weights` has one for
    the blended curve and one for each part that forecasts days. Without them, all weigh the same."""

    daily_weights = None

    def __init__(
        self,
        parts: dict[str, PooledForecaster],
        weights: list[float] | None = None,
        daily_weights: dict[str, list[float]] | None = None,
    ) -> None:
        self.parts, self.weights, self.daily_weights = parts, weights, daily_weights

    def fit(self, samples: Samples) -> Self:
        network = NetworkPast.fit(samples)
        self.fitted_ = {name: clone(part).fit_network(network) for name, part in self.parts.items()}
        return self

    def predict(self, samples: Samples) -> Forecast:
        parts = predict_together(self.fitted_, samples)
        weights = Weights(weights=self.weights, daily_weights=self.daily_weights)
        return Forecast(combine(hourly_parts(parts), self.weights), parts=parts, weights=weights)
