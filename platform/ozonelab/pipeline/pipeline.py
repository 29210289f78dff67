"""Preparation and a model together: they take a panel, and give ozone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.pipeline.blending import blended
from ozonelab.pipeline.days import Days
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.rolling import RollingSamples
from ozonelab.samples.samples import Samples
from ozonelab.samples.splits import Fold, Refits
from ozonelab.samples.timing import delay

_ABSURD = 1e30
"""Beyond this, squared errors could overflow."""
_ABOVE_RECORD = 2
"""No forecast is higher than so many times the station's highest known ozone, however odd its inputs are."""


@dataclass
class Pipeline:
    preparation: Preparation
    model: Forecaster
    records: np.ndarray | None = None
    """Each station's highest ozone in training. Without them, forecasts have no upper bound."""

    def fit(self, panel: Panel, fold: Fold) -> Self:
        self.model.fit(self._training(panel, fold))
        return self

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        return self.forecast_samples(panel, self.preparation.samples(panel, origins))

    def forecast_samples(self, panel: Panel, samples: Samples) -> Forecast:
        return self._to_ozone(self.model.predict(samples), panel, samples.origins)

    def predict(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """The point forecast alone: stations × origins × leads."""
        return self.forecast(panel, origins).point

    def fit_predict(self, panel: Panel, fold: Fold) -> Forecast:
        """As `fit` and `forecast`, when the fitted model is not needed."""
        training = self._training(panel, fold)
        output = self.model.fit_predict(training, self.preparation.samples(panel, fold.test))
        return self._to_ozone(output, panel, fold.test)

    def fit_predict_variants(self, panel: Panel, fold: Fold, variants: Sequence[Forecaster]) -> list[Forecast]:
        """The same for each of several settings of the model, from one preparation."""
        training = self._training(panel, fold)
        outputs = self.model.fit_predict_variants(variants, training, self.preparation.samples(panel, fold.test))
        return [self._to_ozone(output, panel, fold.test) for output in outputs]

    def fit_predict_stages(self, panel: Panel, fold: Fold, stages: Sequence[int]) -> list[Forecast]:
        """The same at each number of iterations, from one fit."""
        training = self._training(panel, fold)
        outputs = self.model.fit_predict_stages(training, self.preparation.samples(panel, fold.test), stages)
        return [self._to_ozone(output, panel, fold.test) for output in outputs]

    def forecast_refits(self, panel: Panel, refits: Refits) -> Forecast:
        """As `fit_predict` for each refit in turn, where `Recipe.updates_refits` allows it."""
        # The first refit's records serve for all: a ceiling also counts what was measured up to its origin.
        rolling = RollingSamples(self.preparation, panel, refits, self._training(panel, refits.first))
        return self._to_ozone(self.model.forecast_refits(rolling), panel, np.concatenate(refits.tests))

    def _training(self, panel: Panel, fold: Fold) -> Samples:
        seen = np.where(fold.seen, panel.values["o3"][:, : len(fold.seen)], np.nan)
        self.records = np.fmax.reduce(seen, axis=1, initial=0)
        return self.preparation.fit(panel, fold)

    def _to_ozone(self, output: Forecast | np.ndarray, panel: Panel, origins: np.ndarray) -> Forecast:
        task = self.preparation.task
        cycle = self.preparation.baseline(panel, origins[:, None] + np.array(task.leads))
        ceiling = self._ceiling(panel, origins)

        def converted(forecast: Forecast, point: np.ndarray) -> Forecast:
            """It works on `point` in place, as a large network's forecasts leave no room for a copy."""
            if np.ndim(cycle) and not forecast.daily_only:
                point += cycle
            return Forecast(
                point.clip(0, ceiling, out=point),
                {level: np.clip(values + cycle, 0, ceiling) for level, values in forecast.quantiles.items()},
                # A maximum of departures from the yearly cycle cannot be turned back into one of ozone.
                {} if np.ndim(cycle) else {one: np.clip(values, 0, ceiling) for one, values in forecast.daily.items()},
            )

        forecast, shape = Forecast.of(output), (len(panel.stations), len(origins), len(task.leads))
        if not (np.abs(forecast.point) < _ABSURD).all():
            raise ValueError("the model diverged: its forecasts are not all finite")
        if forecast.point.shape not in (shape, shape[1:]):
            raise ValueError(
                f"the forecast has the shape {forecast.point.shape}, not stations × origins × leads {shape}"
            )
        if not forecast.parts:
            return converted(forecast, np.array(np.broadcast_to(forecast.point, shape), float, order="C"))
        parts = {name: converted(part, np.require(part.point, "f4", "W")) for name, part in forecast.parts.items()}
        return blended(replace(forecast, parts=parts), Days(panel, task, origins), forecast.weights)

    def _ceiling(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        if self.records is None:
            return np.full((len(panel.stations), 1, 1), np.inf)
        records = np.pad(self.records, (0, len(panel.stations) - len(self.records)))  # for stations that are new to it
        newest = origins - delay(self.preparation.task, panel.clock, "o3")
        so_far = take(np.fmax.accumulate(panel.values["o3"], axis=1), newest)
        highest = np.fmax(records[:, None], so_far)[..., None]
        return np.where(highest > 0, _ABOVE_RECORD * highest, np.inf)
