"""The work that a worker does: pure functions of a cell, its data and a setting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.evaluation.metrics import scores
from ozonelab.models.ensemble.weights import combine, learn_weights
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.splits import Splits
from ozonelab.sweep.cell import Cell

if TYPE_CHECKING:
    from ozonelab.pipeline.pipeline import Pipeline

_TRIAL_METRICS = ("rmse", "mae", "r2", "ia")
"""Each one costs MLflow time in every trial. The chosen setting gets them all."""
_TRAINING_SAMPLE = 2000
_MIN_TRAINING_ORIGINS = 200


@dataclass
class Validation:
    """One setting's forecasts of the validation folds, stations × origins × leads."""

    forecasts: np.ndarray
    scores: dict[str, float]
    """Means over stations."""
    details: dict[str, Any]
    learned: dict[str, Any]
    """Parameters that are learned from these forecasts: a blend's weights."""


@dataclass
class Test:
    """Forecasts of a block of test origins, parts × stations × origins × leads. Only a blend has several parts."""

    forecasts: np.ndarray
    fit_seconds: float
    predict_seconds: float
    details: dict[str, Any] = field(default_factory=dict)
    training: tuple[np.ndarray, np.ndarray] | None = None
    """Observations and forecasts for a sample of the training origins."""


def splits_of(cell: Cell, panel: Panel) -> Splits:
    return Splits(panel, cell.recipe.task, cell.split, cell.seed)


def targets(ozone: np.ndarray, splits: Splits, origins: np.ndarray) -> np.ndarray:
    return take(np.where(splits.scope, ozone, np.nan), origins[:, None] + splits.leads)


def validation_targets(panel: Panel, splits: Splits) -> np.ndarray:
    # Not `observed`, whose quality checks may have looked into the test period.
    return targets(panel.values["o3"], splits, np.concatenate([fold.test for fold in splits.validation]))


def validate(
    panel: Panel, cell: Cell, settings: Sequence[dict[str, Any]], prune_above: list[float] | None
) -> list[Validation]:
    """Several settings differ only in `iterations`, and are read from one fit."""
    splits, started = splits_of(cell, panel), perf_counter()
    observed = validation_targets(panel, splits)
    if np.isnan(observed).all():
        raise NotApplicable("no valid ozone in the validation period")
    stages = [setting["iterations"] for setting in settings] if len(settings) > 1 else None
    setting = settings[0] | ({"iterations": max(stages)} if stages else {})
    folds: list[np.ndarray] = []
    details: dict[str, Any] = {}
    for fold in splits.validation:
        # The bar comes from the first fold's curves.
        pruning = {"prune_above": prune_above} if prune_above and not folds else {}
        pipeline = cell.recipe.pipeline(setting | pruning, cell.seed)
        folds.append(pipeline.fit_predict(panel, fold, stages))
        if cell.recipe.model.prunable and not details:
            details = pipeline.model.describe()
    seconds = (perf_counter() - started) / len(settings)

    # The UI plots the metric that was logged first.
    results, names = [], dict.fromkeys([cell.search.metric, *_TRIAL_METRICS])
    for forecasts in np.split(np.concatenate(folds, axis=2), len(settings)):
        learned = {"weights": learn_weights(forecasts, observed)} if cell.recipe.model.parts else {}
        forecast = combine(forecasts, learned["weights"]) if learned else forecasts[0]
        by_station = [scores(*pair) for pair in zip(observed, forecast, strict=True) if not np.isnan(pair[0]).all()]
        means = {f"val_{name}": float(np.mean([one[name] for one in by_station])) for name in names}
        results.append(Validation(forecast, means | {"fit_seconds": seconds}, details, learned))
    return results


def test(panel: Panel, cell: Cell, setting: dict[str, Any], repeat: int, refits: range) -> Test:
    """The first refit of the first repeat also describes the model."""
    splits = splits_of(cell, panel)
    result, forecasts = Test(np.empty(0), 0.0, 0.0), []
    for refit in refits:
        fold, pipeline = splits.test_fold(refit), cell.recipe.pipeline(setting, cell.seed + repeat)
        started = perf_counter()
        if refit or repeat:
            forecasts.append(pipeline.fit_predict(panel, fold))
            result.fit_seconds += perf_counter() - started
            if not pipeline.converged:
                result.details["converged"] = False
            continue
        pipeline.fit(panel, fold)
        result.fit_seconds, started = perf_counter() - started, perf_counter()
        forecasts.append(pipeline.predict_parts(panel, fold.test))
        result.predict_seconds = perf_counter() - started
        result.details = pipeline.model.describe()
        result.training = _training_sample(pipeline, panel, splits, fold.train, fold.seen)
    result.forecasts = np.concatenate(forecasts, axis=2)
    return result


def _training_sample(
    pipeline: "Pipeline", panel: Panel, splits: Splits, origins: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    size = min(max(_TRAINING_SAMPLE // len(splits.leads), _MIN_TRAINING_ORIGINS), len(origins))
    origins = np.sort(np.random.default_rng(0).choice(origins, size, replace=False))
    ozone = np.where(np.pad(seen, (0, len(panel) - len(seen))), panel.values["o3"], np.nan)
    return targets(ozone, splits, origins), pipeline.predict_parts(panel, origins)
