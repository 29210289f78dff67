"""A cell's chosen setting, calibrated on validation and scored once on the test period."""

import io
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.metrics import j2, scores
from ozonelab.evaluation.probability import daily_metrics
from ozonelab.models.forecast import Forecast
from ozonelab.operations.data_extent import DataExtent
from ozonelab.pipeline.blending import blended
from ozonelab.pipeline.calibration import Calibration, numeric_columns
from ozonelab.pipeline.days import Days
from ozonelab.pipeline.scores import mean_losses, row_losses, validation_scores
from ozonelab.pipeline.tables import ForecastTables, calibrate
from ozonelab.pipeline.warnings import Choice
from ozonelab.samples.panel import Panel
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.trial import Test, Validation, splits_of, targets, validation_tables, validation_targets

_SPREAD_OF = ("rmse", "mae", "r2")


@dataclass
class CellResult:
    station: str
    metrics: dict[str, float]
    details: dict[str, Any]
    files: dict[str, bytes]
    """What its run stores, encoded by the worker to spare the driver."""


def score(panel: Panel, cell: Cell, validation: Validation, repeats: list[list[Test]]) -> list[CellResult]:
    """A result per station. `repeats` holds each seed's blocks of test origins."""
    splits, blocks = splits_of(cell, panel), repeats[0]
    origins, names = splits.test_origins, (cell.model, cell.feature_set)
    observed, validated = targets(panel.observed, splits, origins), validation_targets(panel, splits)

    def weighted(forecast: Forecast, at: np.ndarray) -> Forecast:
        return blended(forecast, Days(panel, cell.recipe.task, at), validation.weights)

    forecasts = [weighted(Forecast.joined([block.forecast for block in seed]), origins) for seed in repeats]
    assert blocks[0].training is not None
    training_origins, trained_on, fitted = blocks[0].training
    fitted = weighted(fitted, training_origins)
    before = validation_tables(panel, cell, splits, validation.forecast)
    tested = ForecastTables.of(panel, cell.recipe, origins, forecasts[0], cell.goal, names, scope=splits.scope)
    calibrations = calibrate([before], validation.unaided_factor)
    # A champion that is refitted on all the data may learn from the test's errors too.
    final = calibrate([before, tested], validation.unaided_factor)

    results = []
    for station, calibration in enumerate(calibrations):
        table, daily = tested.predictions(station, calibration), tested.daily(station, calibration)
        losses = row_losses(numeric_columns(table), table["observed"].to_numpy(), calibration)
        metrics = scores(table["observed"], table["predicted"], table["lower"], table["upper"])
        metrics |= mean_losses(losses) | daily_metrics(daily, cell.goal.standard) | _threshold(daily, calibration)
        on_validation = scores(validated[station], validation.forecast.point[station])
        on_validation |= validation_scores(before, station, calibration)
        metrics |= {f"val_{name}": value for name, value in on_validation.items()}
        metrics["j2"] = j2(metrics["rmse"], scores(trained_on[station], fitted.point[station])["rmse"])
        metrics["fit_seconds"] = sum(block.fit_seconds for block in blocks)
        metrics["predict_seconds"] = sum(block.predict_seconds for block in blocks)
        if len(forecasts) > 1:
            by_seed = [scores(observed[station], forecast.point[station]) for forecast in forecasts]
            metrics |= {f"{name}_std": float(np.std([one[name] for one in by_seed], ddof=1)) for name in _SPREAD_OF}

        days = pd.concat([before.daily(station, calibration).assign(tested=False), daily.assign(tested=True)])
        files = {
            "predictions.parquet": _parquet(table.assign(crps=losses[0])),
            "daily.parquet": _parquet(days),
            "calibration.json": calibration.to_json(),
            "final_calibration.json": final[station].to_json(),
        }
        details = _details(cell, validation, blocks, forecasts[0])
        details["launched_on"] = asdict(DataExtent.of(panel, station))
        results.append(CellResult(panel.stations[station], metrics, details, files))
    return results


def _threshold(daily: pd.DataFrame, calibration: Calibration) -> dict[str, float]:
    if daily["warning"].isna().all():
        return {}
    threshold = calibration.days.threshold
    return {"warn_above": threshold.probability, "warn_by_default": float(threshold.choice == Choice.DEFAULT)}


def _details(cell: Cell, validation: Validation, blocks: list[Test], forecast: Forecast) -> dict[str, Any]:
    columns = cell.recipe.columns
    details = {"inputs": [*columns.prepared[1:], *(f"{name} ahead" for name in columns.ahead)]} | blocks[0].details
    if any(block.details.get("converged") is False for block in blocks):
        details["converged"] = False
    if weights := validation.weights.get("weights"):
        hourly = [name for name, part in forecast.parts.items() if not part.daily_only]
        details["weights"] = dict(zip(hourly, weights, strict=True))
    return details | {"learned": validation.weights}


def _parquet(table: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    names = [name for name, kind in table.dtypes.items() if kind != "float64" and kind != "float32"]
    # Looking for repeats among forecasts takes longer than writing them.
    table.to_parquet(
        file,
        index=False,
        compression="zstd",
        write_statistics=False,
        use_dictionary=[*names, "observed", "shift", "scale"],
    )
    return file.getvalue()
