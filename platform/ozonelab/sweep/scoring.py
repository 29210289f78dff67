"""A cell's chosen setting, scored once on the test period."""

import io
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ozonelab.evaluation.metrics import j2, scores
from ozonelab.models.ensemble.weights import combine
from ozonelab.pipeline.intervals import Intervals
from ozonelab.samples.panel import Panel
from ozonelab.samples.predictions import predictions_table
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.trial import Test, Validation, splits_of, targets, validation_targets

_SPREAD_OF = ("rmse", "mae", "r2")


@dataclass
class CellResult:
    station: str
    metrics: dict[str, float]
    details: dict[str, Any]
    predictions: bytes
    """Parquet, encoded by the worker to spare the driver."""


def score(panel: Panel, cell: Cell, validation: Validation, repeats: list[list[Test]]) -> list[CellResult]:
    """A result per station. `repeats` holds each seed's blocks of test origins."""
    splits, blocks = splits_of(cell, panel), repeats[0]
    origins = splits.test_origins
    observed, validated = targets(panel.observed, splits, origins), validation_targets(panel, splits)

    def combined(parts: np.ndarray) -> np.ndarray:
        return combine(parts, **validation.learned) if validation.learned else parts[0]

    forecasts = [combined(np.concatenate([block.forecasts for block in seed], axis=2)) for seed in repeats]
    assert blocks[0].training is not None
    trained_on, fitted = blocks[0].training[0], combined(blocks[0].training[1])
    details: dict[str, Any] = {
        "inputs": [*cell.recipe.columns.past[1:], *(f"{name} ahead" for name in cell.recipe.columns.ahead)]
    }
    details |= blocks[0].details
    if any(block.details.get("converged") is False for block in blocks):
        details["converged"] = False
    if validation.learned:
        details["weights"] = dict(zip(cell.recipe.model.parts, validation.learned["weights"], strict=True))

    results = []
    for position, station in enumerate(panel.stations):
        truth, predicted = observed[position], forecasts[0][position]
        intervals = Intervals.calibrate(validated[position], validation.forecasts[position], cell.coverage)
        lower, upper = intervals.around(predicted)
        metrics = scores(truth, predicted, lower, upper)
        on_validation = scores(
            validated[position], validation.forecasts[position], *intervals.around(validation.forecasts[position])
        )
        metrics |= {f"val_{name}": value for name, value in on_validation.items()}
        metrics["j2"] = j2(metrics["rmse"], scores(trained_on[position], fitted[position])["rmse"])
        metrics["fit_seconds"] = sum(block.fit_seconds for block in blocks)
        metrics["predict_seconds"] = sum(block.predict_seconds for block in blocks)
        if len(forecasts) > 1:
            by_seed = [scores(truth, forecast[position]) for forecast in forecasts]
            metrics |= {f"{name}_std": float(np.std([one[name] for one in by_seed], ddof=1)) for name in _SPREAD_OF}

        in_scope = splits.scope[origins[:, None] + splits.leads]
        table = predictions_table(
            (station, cell.model, cell.feature_set), panel.clock, origins, splits.leads, in_scope,
            observed=truth, predicted=predicted, lower=lower, upper=upper,
        )  # fmt: skip
        parquet = io.BytesIO()
        table.to_parquet(parquet, index=False, compression="zstd", write_statistics=False)
        calibration = {"intervals": asdict(intervals), "learned": validation.learned}
        results.append(CellResult(station, metrics, details | calibration, parquet.getvalue()))
    return results
