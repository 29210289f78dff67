"""A cell's chosen setting, calibrated on validation and scored once on the test period."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ozonelab.evaluation.metrics import j2, scores
from ozonelab.evaluation.probability import daily_metrics
from ozonelab.models.forecast import Forecast
from ozonelab.operations.data_extent import DataExtent
from ozonelab.pipeline.parquet import cell_parquet
from ozonelab.pipeline.scores import mean_losses, row_losses, validation_scores
from ozonelab.pipeline.tables import ForecastTables, calibrate, station_forecast
from ozonelab.pipeline.warnings import Choice, Threshold
from ozonelab.samples.panel import Panel
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.trial import Test, Validation, splits_of, validation_tables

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
    return list(station_results(panel, cell, validation, repeats))


def station_results(
    panel: Panel, cell: Cell, validation: Validation, repeats: list[list[Test]]
) -> Iterator[CellResult]:
    """As `score`, with each station's tables made only when it is asked for."""
    splits, blocks, task = splits_of(cell, panel), repeats[0], cell.recipe.task
    origins = splits.test_origins
    forecasts, weights = [Forecast.joined([block.forecast for block in seed]) for seed in repeats], validation.weights
    assert blocks[0].training is not None
    training_origins, trained_on, fitted = blocks[0].training
    before = validation_tables(panel, cell, splits, validation.forecast)
    tested = ForecastTables.of(
        panel, cell.recipe, origins, forecasts[0], cell.goal, scope=splits.scope, weights=weights
    )
    calibrations = calibrate([before], validation.unaided_factor)
    # A champion that is refitted on all the data may learn from the test's errors too.
    final = calibrate([before, tested], validation.unaided_factor)
    details = _details(cell, validation, blocks, forecasts[0])

    for station, calibration in enumerate(calibrations):
        table = tested.prediction_columns(station, calibration)
        days_before, days = (period.daily_columns(station, calibration) for period in (before, tested))
        losses = row_losses(table, table["observed"], calibration)
        metrics = scores(table["observed"], table["predicted"], table["lower"], table["upper"])
        metrics |= mean_losses(losses) | daily_metrics(days, cell.goal.standard)
        if not days["warning"].isna().all():
            metrics |= _threshold_metrics(calibration.days.threshold)

        validated = before.cases(station)
        on_validation = scores(validated.measured, validated.point)
        on_validation |= validation_scores(before, station, calibration, days_before)
        metrics |= {f"val_{name}": value for name, value in on_validation.items()}

        in_training = station_forecast(panel, task, training_origins, fitted, station, weights).point[0]
        metrics["j2"] = j2(metrics["rmse"], scores(trained_on[station], in_training, metrics=["rmse"])["rmse"])
        metrics["fit_seconds"] = sum(block.fit_seconds for block in blocks)
        metrics["predict_seconds"] = sum(block.predict_seconds for block in blocks)
        if len(forecasts) > 1:
            points = (station_forecast(panel, task, origins, one, station, weights).point[0] for one in forecasts)
            by_seed = [scores(table["observed"], point[tested.scope], metrics=_SPREAD_OF) for point in points]
            metrics |= {f"{name}_std": float(np.std([one[name] for one in by_seed], ddof=1)) for name in _SPREAD_OF}

        labels = panel.stations[station], cell.model, cell.feature_set
        files = {
            "predictions.parquet": cell_parquet(labels, [table | {"crps": losses[0]}]),
            "daily.parquet": cell_parquet(labels, [_marked(days_before, tested=False), _marked(days, tested=True)]),
            "calibration.json": calibration.to_json(),
            "final_calibration.json": final[station].to_json(),
        }
        extent = asdict(DataExtent.of(panel, station))
        yield CellResult(panel.stations[station], metrics, details | {"launched_on": extent}, files)


def _marked(days: dict[str, Any], tested: bool) -> dict[str, Any]:
    return days | {"tested": np.full(len(days["day"]), tested)}


def _threshold_metrics(threshold: Threshold) -> dict[str, float]:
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
