"""Models that take each hour of the day (each step, for finer data) as a daily series of its own."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from ozonelab.errors import NotApplicable
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.multistep.shortcuts import PredictsWhileFitting
from ozonelab.models.parameters import check_estimator
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples

_LEAST_DAYS = 10


class Series(NamedTuple):
    """One hour's training data, by day."""

    known: np.ndarray
    truth: np.ndarray
    counts: np.ndarray
    """How often a fit learns from the day."""


def _by_hour(series: np.ndarray, per_day: int, delay: int = 0) -> np.ndarray:
    """Hours × days of one station's rows, each value at the time it was measured."""
    days = math.ceil(series.shape[1] / per_day)
    return take(series, np.arange(per_day)[:, None] + np.arange(days) * per_day + delay)[0]


class HourByHour(Forecaster):
    """One fit for each hour. An hour with too few days to learn from is forecast by its mean."""

    def fit(self, samples: Samples) -> Self:
        self.fitted_ = [self._fit_hour(series) if series else None for series in self._training_series(samples)]
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        return self._forecast(samples, self.fitted_, self._predict_hour)

    def describe(self) -> dict[str, Any]:
        return {"converged": self.converged_}

    @abstractmethod
    def _days_before_first_target(self) -> int: ...

    @abstractmethod
    def _fit_hour(self, series: Series) -> Any: ...

    @abstractmethod
    def _predict_hour(self, fitted: Any, known: np.ndarray, mean: float, days: np.ndarray, steps: int) -> np.ndarray:
        """Days × steps: the forecasts that follow each of `days`, which are negative before the series begins."""

    def _training_series(self, samples: Samples) -> list[Series | None]:
        check_estimator(self)
        per_day, first_lead = samples.clock.per_day, samples.leads[0]
        known, truth = _by_hour(samples.ozone, per_day, samples.delay), _by_hour(samples.truth, per_day)
        valid = ~np.isnan(truth)
        # A row counts as often as the last origin that forecasts it, so overlapping forecasts do not repeat it.
        rows = np.arange(per_day)[:, None] - first_lead
        steps_since_origin = (rows - np.unique(samples.origins % per_day)) % per_day
        rows = rows - steps_since_origin.min(axis=1, keepdims=True, initial=per_day)
        issued = take(np.bincount(samples.origins, minlength=1)[None], rows + np.arange(truth.shape[1]) * per_day)[0]
        counts = np.nan_to_num(issued).astype(int) * valid
        counts[:, : self._days_before_first_target()] = 0
        counts[:, 1:] *= ~np.isnan(known[:, :-1])  # after a long delay, the newest days have no inputs yet
        enough = np.count_nonzero(counts, axis=1) >= _LEAST_DAYS
        if not enough.any():
            least = _LEAST_DAYS + self._days_before_first_target()
            raise NotApplicable(f"it needs at least {least} days of ozone to train on")
        totals, sizes = np.nansum(truth, axis=1), valid.sum(axis=1)
        self.means_ = np.where(sizes, totals / np.maximum(sizes, 1), totals.sum() / sizes.sum())
        return [Series(known[hour], truth[hour], counts[hour]) if enough[hour] else None for hour in range(per_day)]

    def _forecast(self, samples: Samples, fitted: list[Any], predict_hour: Callable[..., np.ndarray]) -> np.ndarray:
        per_day = samples.clock.per_day
        known = _by_hour(samples.ozone, per_day, samples.delay)
        newest = samples.same_hour_rows(samples.origins[:, None], samples.leads) - samples.delay
        steps = (samples.origins[:, None] + samples.leads - newest) // per_day
        days, hours = np.divmod(newest, per_day)
        forecast = self.means_[hours]
        for hour, model in enumerate(fitted):
            asked = hours == hour
            if model is not None and asked.any():
                distinct, positions = np.unique(days[asked], return_inverse=True)
                paths = predict_hour(model, known[hour], self.means_[hour], distinct, steps[asked].max())
                forecast[asked] = paths[positions, steps[asked] - 1]
        return forecast[None]


class OwnHour(HourByHour):
    """A copy of a scikit-learn regressor for each hour, on that hour's last `lags` days, the newest first."""

    def __init__(self, estimator: Any, lags: int = 2) -> None:
        self.estimator, self.lags = estimator, lags

    def fit_predict(self, training: Samples, samples: Samples) -> np.ndarray:
        """The numbers of `fit` and then `predict`, sooner and without keeping a model."""
        self.fitted_ = []
        return self._forecast(samples, self._training_series(training), self._fit_predict_hour)

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        return all(getattr(model, "converged_", True) for model in self.fitted_)

    def _days_before_first_target(self) -> int:
        return self.lags

    def _fit_hour(self, series: Series) -> Any:
        return clone(self.estimator).fit(*self._table(series))

    def _predict_hour(self, fitted: Any, known: np.ndarray, mean: float, days: np.ndarray, steps: int) -> np.ndarray:
        path = self._recent(known, mean, days)
        for _ in range(steps):
            path = np.column_stack([fitted.predict(path[:, : self.lags]), path])
        return path[:, steps - 1 :: -1]

    def _fit_predict_hour(
        self, series: Series, known: np.ndarray, mean: float, days: np.ndarray, steps: int
    ) -> np.ndarray:
        if steps == 1 and isinstance(self.estimator, PredictsWhileFitting):
            return self.estimator.fit_predict(*self._table(series), self._recent(known, mean, days))[:, None]
        self.fitted_.append(self._fit_hour(series))
        return self._predict_hour(self.fitted_[-1], known, mean, days, steps)

    def _table(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        days = np.repeat(np.arange(len(series.counts)), series.counts)
        return self._recent(series.known, np.nan, days - 1), series.truth[days]

    def _recent(self, known: np.ndarray, mean: float, days: np.ndarray) -> np.ndarray:
        lagged = days[:, None] - np.arange(self.lags)
        return np.where(lagged >= 0, known.take(lagged, mode="clip"), mean)
