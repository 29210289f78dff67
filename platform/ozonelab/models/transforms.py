"""Target transforms: steps that change what a model learns, and are undone in its forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from ozonelab.errors import NotApplicable
from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.samples import Samples

_FADING_HOURS = 8
_LEVEL_FADING_HOURS = 24
_LARGEST_EXPONENT = 30


@dataclass(frozen=True)
class Fade:
    """Takes off the newest ozone's departure from the mean, which fades with the lead. Left to learn that too, one
    model for all leads blurs the first ones."""

    mean: float

    def apply(self, targets: np.ndarray, samples: Samples) -> np.ndarray:
        return targets - self._carried(samples)

    def invert(self, forecast: np.ndarray, samples: Samples) -> np.ndarray:
        return forecast + self._carried(samples)

    def _carried(self, samples: Samples) -> np.ndarray | float:
        if len(samples.leads) == 1 or not samples.features.ozone_lags:
            return 0.0
        hours = (samples.leads + samples.delay) * 24 / samples.clock.per_day
        return (samples.ozone[:, samples.origins, None] - self.mean) * np.exp(-hours / _FADING_HOURS)


@dataclass(frozen=True)
class Anomaly:
    """Takes off the mean daily cycle and two departures from it that fade with the lead: the last day's mean one
    slowly, and the newest quickly. Trees need many splits for either a cycle or a mean."""

    cycle: np.ndarray
    """The training mean at each time of day."""

    @classmethod
    def of(cls, samples: Samples) -> Self:
        per_day = samples.clock.per_day
        _, rows = np.nonzero(~np.isnan(samples.truth))
        ozone = samples.truth[~np.isnan(samples.truth)]
        sums, counts = np.bincount(rows % per_day, ozone, per_day), np.bincount(rows % per_day, minlength=per_day)
        return cls(np.where(counts > 0, sums / np.maximum(counts, 1), ozone.mean()))

    def apply(self, targets: np.ndarray, samples: Samples) -> np.ndarray:
        return targets - self._carried(samples)

    def invert(self, forecast: np.ndarray, samples: Samples) -> np.ndarray:
        return forecast + self._carried(samples)

    def _carried(self, samples: Samples) -> np.ndarray:
        per_day, origins = samples.clock.per_day, samples.origins[:, None]
        rows = np.maximum(origins - np.arange(min(samples.features.ozone_lags, per_day)), 0)
        departures = samples.ozone[:, rows] - self.cycle[(rows - samples.delay) % per_day]
        level, newest = departures.mean(axis=2, keepdims=True), departures[..., :1]
        hours = (samples.leads + samples.delay) * 24 / per_day
        faded = level * np.exp(-hours / _LEVEL_FADING_HOURS) + (newest - level) * np.exp(-hours / _FADING_HOURS)
        return self.cycle[(origins + samples.leads) % per_day] + faded


class Rescaling(NamedTuple):
    """A rising function and its inverse. Analysers report small negative values, so both are odd functions."""

    apply: Callable[[np.ndarray], np.ndarray]
    invert: Callable[[np.ndarray], np.ndarray]


SCALES = {
    "log": Rescaling(
        lambda ozone: np.sign(ozone) * np.log1p(np.abs(ozone)),
        lambda values: np.sign(values) * np.expm1(np.minimum(np.abs(values), _LARGEST_EXPONENT)),
    ),
    "sqrt": Rescaling(lambda ozone: np.sign(ozone) * np.sqrt(np.abs(ozone)), lambda values: values * np.abs(values)),
}


class Rescaled(Forecaster):
    """Any model, with ozone's targets and its past on one of the `SCALES`."""

    def __init__(self, estimator: Any, scale: str) -> None:
        self.estimator, self.scale = estimator, scale

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        return self.fitted_.converged_

    def fit(self, samples: Samples) -> Self:
        self.fitted_ = clone(self.estimator)
        self.fitted_.fit(self._apply(samples))
        return self

    def predict(self, samples: Samples) -> Forecast:
        return self._invert(self.fitted_.predict(self._apply(samples)))

    def fit_predict(self, training: Samples, samples: Samples) -> Forecast:
        self.fitted_ = clone(self.estimator)
        return self._invert(self.fitted_.fit_predict(self._apply(training), self._apply(samples)))

    def fit_predict_stages(self, training: Samples, samples: Samples, stages: Sequence[int]) -> list[Forecast]:
        self.fitted_ = clone(self.estimator)
        outputs = self.fitted_.fit_predict_stages(self._apply(training), self._apply(samples), stages)
        return [self._invert(output) for output in outputs]

    def describe(self) -> dict[str, Any]:
        facts = self.fitted_.describe()
        facts["transform"] = ", ".join(filter(None, [self.scale, facts.get("transform")]))
        if "equation" in facts:
            facts["equation"] += f" (ozone on the {self.scale} scale)"
        return facts

    def _apply(self, samples: Samples) -> Samples:
        if samples.features.yearly_cycle:
            raise NotApplicable(f"transform: {self.scale} takes ozone itself, not its departure from yearly_cycle")
        apply, known = SCALES[self.scale].apply, samples.known.copy()
        known[:, 0] = apply(samples.ozone)
        return replace(samples, known_by_station=known, measured=apply(samples.measured), truth=apply(samples.truth))

    def _invert(self, output: Forecast | np.ndarray) -> Forecast:
        """Quantiles survive a rising function. A daily value that is a mean of hours does not, so those are dropped."""
        forecast, invert = Forecast.of(output), SCALES[self.scale].invert
        return Forecast(invert(forecast.point), {level: invert(one) for level, one in forecast.quantiles.items()})
