"""Lets a model read forecast archives that are shorter than the measurements, or have holes."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.baselines import Climatology
from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.samples.columns import chemistry_forecasts, column_of
from ozonelab.samples.samples import Samples

_LEAST_DAYS = 10
"""With fewer days of an archive in training, the model does without it."""
_LEAST_DAYS_ALONE = 60
_NEARLY_ALL = 0.9
_DAYS_FOR_HALF_SHARE = 365


@dataclass(frozen=True)
class ArchiveUse:
    """How one copy of the model uses the archives."""

    variables: tuple[str, ...]
    share: float = 1.0
    """Its weight where its variables were out, as a share of what the copies before it have left."""
    archive_days_only: bool = False

    def inputs(self, samples: Samples) -> Samples:
        left_out = set(samples.issued_ahead.from_archive) - set(self.variables)
        return samples.with_ahead([name for name in samples.ahead_variables if name not in left_out])

    def training(self, samples: Samples) -> Samples:
        if not self.archive_days_only:
            return self.inputs(samples)
        with_issue = samples.has_issue(self.variables).any(axis=(0, 2))
        return replace(self.inputs(samples), origins=samples.origins[with_issue], needs_issue=self.variables)


class WithFallback(Forecaster):
    """Copies of one model: with all the archives, with their weather alone, and with none of them.

    Each forecast comes from the first copy whose inputs were all out. Every copy learns from the whole training period,
    in which the mean stands in for missing issues. That blurs what a short archive adds, so one more copy learns from
    the archive's days alone, and has a share that grows with their number.
    """

    def __init__(self, model: Forecaster) -> None:
        self.model = model

    def fit(self, samples: Samples) -> Self:
        self.uses_ = _uses(samples)
        self.fitted_ = [self._fitted(use, samples) for use in self.uses_]
        self.converged_ = all(model.converged_ for model in self.fitted_)
        return self

    def predict(self, samples: Samples) -> Forecast:
        weights = _weights(self.uses_, samples)
        models = dict(zip(self.uses_, self.fitted_, strict=True))
        return _weighted([models[use].predict(use.inputs(samples)) for use in weights], list(weights.values()))

    def fit_predict(self, training: Samples, samples: Samples) -> Forecast:
        return self._fit_predict(training, samples, 1, lambda model, *both: [model.fit_predict(*both)])[0]

    def fit_predict_stages(self, training: Samples, samples: Samples, stages: Sequence[int]) -> list[Forecast]:
        return self._fit_predict(
            training, samples, len(stages), lambda model, *both: model.fit_predict_stages(*both, stages)
        )

    def describe(self) -> dict[str, Any]:
        """Of the first copy that serves forecasts on its own."""
        return next(model for use, model in zip(self.uses_, self.fitted_, strict=True) if use.share == 1).describe()

    def _fitted(self, use: ArchiveUse, training: Samples) -> Forecaster:
        try:
            return deepcopy(self.model).fit(use.training(training))
        except NotApplicable as reason:
            return _without_any_input(use.training(training), reason)

    def _fit_predict(
        self, training: Samples, samples: Samples, count: int, run: Callable[..., Sequence[Any]]
    ) -> list[Forecast]:
        """Only the copies that these samples need are fitted. `run` fits one, and gives `count` forecasts."""
        weights = _weights(_uses(training), samples)
        self.uses_ = list(weights)
        self.fitted_, outputs = [], []
        for use in self.uses_:
            model = deepcopy(self.model)
            try:
                outputs.append(list(run(model, use.training(training), use.inputs(samples))))
            except NotApplicable as reason:
                model = _without_any_input(use.training(training), reason)
                outputs.append([model.predict(samples)] * count)
            self.fitted_.append(model)
        self.converged_ = all(model.converged_ for model in self.fitted_)
        return [_weighted(stage, list(weights.values())) for stage in zip(*outputs, strict=True)]


def _uses(training: Samples) -> list[ArchiveUse]:
    """The copies that the training period allows, in the order in which they are tried."""
    archived = training.issued_ahead.from_archive
    ozone = {column_of(name) for name in chemistry_forecasts(archived)}
    weather = tuple(name for name in archived if column_of(name) not in ozone)
    chemistry = tuple(name for name in archived if name not in weather)
    learnable = ~np.isnan(training.targets())
    uses: list[ArchiveUse] = []
    for variables in filter(None, dict.fromkeys([archived, chemistry, weather])):
        covered = learnable & training.has_issue(variables)
        days = len(np.unique(training.origins[covered.any(axis=(0, 2))] // training.clock.per_day))
        is_short = covered.sum() < _NEARLY_ALL * learnable.sum()
        if not uses and is_short and days >= _LEAST_DAYS_ALONE:
            uses.append(ArchiveUse(variables, days / (days + _DAYS_FOR_HALF_SHARE), archive_days_only=True))
        if days >= _LEAST_DAYS:
            uses.append(ArchiveUse(variables))
    return [*uses, ArchiveUse(())]


def _without_any_input(training: Samples, reason: NotApplicable) -> Forecaster:
    """Where the archives are all that a feature set has, climatology is the model without them."""
    features = training.features
    if training.variables[1:] or training.ahead_variables or features.reads_ozone or features.calendar:
        raise reason
    return Climatology().fit(training)


def _weights(uses: Sequence[ArchiveUse], samples: Samples) -> dict[ArchiveUse, np.ndarray]:
    """Each copy's weight in each forecast. Copies without any are left out."""
    weights, left = {}, np.ones(samples.shape)
    for use in uses:
        if left.any() and (weight := left * use.share * samples.has_issue(use.variables)).any():
            weights[use] = weight
            left = left - weight
    return weights


def _weighted(outputs: Sequence[Any], weights: Sequence[np.ndarray]) -> Forecast:
    """Days are left to the hourly forecast, since one day's hours may come from different copies."""
    forecasts = [Forecast.of(output) for output in outputs]

    def mean(arrays: list[np.ndarray]) -> np.ndarray:
        parts = [np.where(weight > 0, weight * array, 0) for weight, array in zip(weights, arrays, strict=True)]
        return np.sum(parts, axis=0)

    # Where a copy without quantiles of its own has a say, they are left to the calibration.
    levels = dict.fromkeys(level for forecast in forecasts for level in forecast.quantiles)
    quantiles = {level: mean([one.quantiles.get(level, one.point * np.nan) for one in forecasts]) for level in levels}
    return Forecast(mean([one.point for one in forecasts]), quantiles)
