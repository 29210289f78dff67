"""The work that a worker does: pure functions of a cell, its data and a setting."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.evaluation.metrics import scores
from ozonelab.models.forecast import Forecast, Weights
from ozonelab.pipeline import blending
from ozonelab.pipeline.days import Days
from ozonelab.pipeline.scores import DISTRIBUTION_METRICS, validation_scores
from ozonelab.pipeline.tables import ForecastTables, calibrate, unaided
from ozonelab.samples.archive import Issued
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Fold, Splits
from ozonelab.sweep.cell import Cell

if TYPE_CHECKING:
    from ozonelab.pipeline.pipeline import Pipeline

_TRIAL_METRICS = ("rmse", "mae", "r2", "ia")
"""Each one costs MLflow time in every trial. The chosen setting gets them all."""
_TRAINING_SAMPLE = 2000
_MIN_TRAINING_ORIGINS = 200


@dataclass
class Validation:
    """One setting's forecasts of the validation folds."""

    forecast: Forecast
    scores: dict[str, float]
    """Means over stations."""
    details: dict[str, Any]
    weights: Weights
    """A blend's, which are learned from these forecasts."""
    unaided_factor: float
    """How much larger its errors are when the forecast archives hold nothing."""


@dataclass
class Test:
    """Forecasts from a block of test origins. A blend's parts are not weighted yet."""

    forecast: Forecast
    fit_seconds: float
    predict_seconds: float
    details: dict[str, Any] = field(default_factory=dict)
    training: tuple[np.ndarray, np.ndarray, Forecast] | None = None
    """A sample of the training origins, with their targets and forecasts."""


def splits_of(cell: Cell, panel: Panel) -> Splits:
    return Splits(panel, cell.recipe.task, cell.split, cell.seed)


def targets(ozone: np.ndarray, splits: Splits, origins: np.ndarray) -> np.ndarray:
    # Targets past the end get the gap that is added there.
    padded = np.pad(np.where(splits.scope, ozone, np.nan), [(0, 0), (0, 1)], constant_values=np.nan)
    return padded.take(origins[:, None] + splits.leads, axis=1, mode="clip")


def validation_origins(splits: Splits) -> np.ndarray:
    return np.concatenate([fold.test for fold in splits.validation])


def validation_targets(panel: Panel, splits: Splits) -> np.ndarray:
    # Not `observed`, whose quality checks may have looked into the test period.
    return targets(panel.values["o3"], splits, validation_origins(splits))


def validation_tables(panel: Panel, cell: Cell, splits: Splits, forecast: Forecast) -> ForecastTables:
    origins, known = validation_origins(splits), splits.training_rows
    return ForecastTables.of(panel, cell.recipe, origins, forecast, cell.goal, known_rows=known, scope=splits.scope)


def validate(
    panel: Panel, cell: Cell, settings: Sequence[dict[str, Any]], prune_above: list[float] | None
) -> list[Validation]:
    """The settings share a preparation. Those of a staged model differ only in `iterations`, and share one fit."""
    model = cell.recipe.model
    if len(settings) > 1 and not model.staged and (cell.recipe.columns.issued or model.prunable):
        # Each needs its fitted model afterwards.
        return [result for setting in settings for result in validate(panel, cell, [setting], prune_above)]
    splits, started = splits_of(cell, panel), perf_counter()
    learned, is_target = len(panel.stations) - panel.held_out, np.zeros(len(panel), bool)
    is_target[validation_origins(splits)[:, None] + splits.leads] = True
    if np.isnan(panel.values["o3"][:learned, is_target & splits.scope]).all():
        raise NotApplicable("no valid ozone in the validation period")
    stages = [setting["iterations"] for setting in settings] if len(settings) > 1 and model.staged else []
    setting = settings[0] | ({"iterations": max(stages)} if stages else {})
    folds: list[list[Forecast]] = []
    details: dict[str, Any] = {}
    unaided_factor = 1.0
    for fold in splits.validation:
        # The bar comes from the first fold's curves.
        pruning = {"prune_above": prune_above} if prune_above and not folds else {}
        pipeline = cell.recipe.pipeline(setting | pruning, cell.seed)
        if stages:
            folds.append(pipeline.fit_predict_stages(panel, fold, stages))
        elif len(settings) > 1:
            variants = [cell.recipe.pipeline(one, cell.seed).model for one in settings]
            folds.append(pipeline.fit_predict_variants(panel, fold, variants))
        elif cell.recipe.columns.issued and fold is splits.validation[-1]:
            folds.append([pipeline.fit(panel, fold).forecast(panel, fold.test)])
            unaided_factor = _unaided_factor(pipeline, panel, cell, splits, fold, folds[-1][0])
        else:
            folds.append([pipeline.fit_predict(panel, fold)])
        folds[-1] = [blending.without_mean(forecast) for forecast in folds[-1]]
        if model.prunable and not details:
            details = pipeline.model.describe()
    seconds = (perf_counter() - started) / len(settings)

    observed = validation_targets(panel, splits)
    observed[learned:] = np.nan  # a station that is held out has no say in tuning either
    results = []
    for blocks in zip(*folds, strict=True):
        forecast, weights = Forecast.joined(blocks), Weights()
        if forecast.parts:
            days = Days(panel, cell.recipe.task, validation_origins(splits))
            ozone = panel.values["o3"][:, : splits.training_rows].copy()
            ozone[learned:] = np.nan
            weights = blending.learn(forecast, observed, days, ozone)
            forecast = replace(blending.blended(forecast, days, weights), parts={})
        means = _mean_scores(panel, cell, splits, forecast, observed, unaided_factor)
        results.append(Validation(forecast, means | {"fit_seconds": seconds}, details, weights, unaided_factor))
    return results


def _mean_scores(
    panel: Panel, cell: Cell, splits: Splits, forecast: Forecast, observed: np.ndarray, unaided_factor: float
) -> dict[str, float]:
    metric = cell.search.metric
    by_station = [scores(*pair) for pair in zip(observed, forecast.point, strict=True)]
    if metric in DISTRIBUTION_METRICS:
        tables = validation_tables(panel, cell, splits, forecast)
        for station, calibration in enumerate(calibrate([tables], unaided_factor)):
            by_station[station] |= validation_scores(tables, station, calibration)
    by_station = [one for one in by_station if one["n"] and not np.isnan(one[metric])]
    if not by_station:
        raise NotApplicable(f"the validation period holds nothing that {metric} could score")
    # The UI plots the metric that was logged first.
    return {f"val_{name}": float(np.mean([one[name] for one in by_station])) for name in (metric, *_TRIAL_METRICS)}


def _unaided_factor(
    pipeline: "Pipeline", panel: Panel, cell: Cell, splits: Splits, fold: Fold, aided: Forecast
) -> float:
    """Forecasts the fold again with empty archives, and compares the errors where the first forecast had an issue."""
    nothing = Issued(np.empty(0, int), np.empty(0))
    emptied = replace(panel, issued={name: (nothing,) * len(issues) for name, issues in panel.issued.items()})
    observed = np.where(unaided(panel, cell.recipe, fold.test), np.nan, targets(panel.values["o3"], splits, fold.test))
    without, with_issues = (
        np.nansum(np.abs(point - observed)) for point in (pipeline.predict(emptied, fold.test), aided.point)
    )
    return max(float(without / with_issues), 1.0) if with_issues else 1.0


def test(panel: Panel, cell: Cell, setting: dict[str, Any], repeat: int, refits: range) -> Test:
    """The first refit of the first repeat also describes the model."""
    splits, forecasts = splits_of(cell, panel), []
    result = Test(Forecast(np.empty(0)), 0.0, 0.0)
    if refits[0] == 0 and repeat == 0:
        fold, pipeline = splits.test_fold(0), cell.recipe.pipeline(setting, cell.seed)
        started = perf_counter()
        pipeline.fit(panel, fold)
        result.fit_seconds, started = perf_counter() - started, perf_counter()
        forecasts.append(blending.without_mean(pipeline.forecast(panel, fold.test)))
        result.predict_seconds = perf_counter() - started
        result.details = pipeline.model.describe()
        result.training = _training_sample(pipeline, panel, splits, fold)
        refits = refits[1:]

    started = perf_counter()
    # Where the next morning completes a day's ozone, the newest target of one refit changes in the next.
    if refits and cell.recipe.updates_refits(cell.refits) and panel.completed is None:
        pipeline = cell.recipe.pipeline(setting, cell.seed + repeat)
        forecasts.append(pipeline.forecast_refits(panel, splits.test_folds(refits)))
    else:
        for refit in refits:
            pipeline = cell.recipe.pipeline(setting, cell.seed + repeat)
            forecasts.append(blending.without_mean(pipeline.fit_predict(panel, splits.test_fold(refit))))
            if not pipeline.model.converged_:
                result.details["converged"] = False
    result.fit_seconds += perf_counter() - started
    result.forecast = Forecast.joined(forecasts)
    return result


def _training_sample(
    pipeline: "Pipeline", panel: Panel, splits: Splits, fold: Fold
) -> tuple[np.ndarray, np.ndarray, Forecast]:
    size = min(max(_TRAINING_SAMPLE // len(splits.leads), _MIN_TRAINING_ORIGINS), len(fold.train))
    origins = np.sort(np.random.default_rng(0).choice(fold.train, size, replace=False))
    ozone = np.where(np.pad(fold.seen, (0, len(panel) - len(fold.seen))), panel.values["o3"], np.nan)
    return origins, targets(ozone, splits, origins), pipeline.forecast(panel, origins)
