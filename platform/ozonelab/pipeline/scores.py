"""A station's scores as distributions: CRPS, pinball loss and those of its daily values."""

import math
from typing import Any

import numpy as np

from ozonelab.evaluation.probability import SCORED_LEVELS, crps_and_pinball, daily_metrics
from ozonelab.pipeline.calibration import Calibration
from ozonelab.pipeline.daily import known_outcomes
from ozonelab.pipeline.days import DAILY_METRICS
from ozonelab.pipeline.tables import ForecastTables

DISTRIBUTION_METRICS = ("crps", *DAILY_METRICS)
"""The tuning metrics that need a calibration."""
_ROWS_AT_ONCE = 8192


def row_losses(rows: dict[str, np.ndarray], observed: np.ndarray, calibration: Calibration) -> np.ndarray:
    """Each row's CRPS and pinball loss, as 2 × rows."""
    losses = np.empty((2, len(observed)), np.float32)
    for start in range(0, len(observed), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        quantiles = calibration.quantiles({name: values[part] for name, values in rows.items()}, SCORED_LEVELS)
        losses[:, part] = crps_and_pinball(observed[part].astype(np.float32), quantiles)
    return losses


def mean_losses(losses: np.ndarray) -> dict[str, float]:
    known = ~np.isnan(losses[0])
    means = [float(one[known].mean(dtype=float)) if known.any() else math.nan for one in losses]
    return dict(zip(("crps", "pinball"), means, strict=True))


def validation_scores(
    tables: ForecastTables, station: int, calibration: Calibration, days: dict[str, Any] | None = None
) -> dict[str, float]:
    """Coverage is left out: on the rows that it was calibrated on it would say nothing.

    `days` are the station's daily columns, for a caller that has them already.
    """
    days = days or tables.daily_columns(station, calibration)
    cases = tables.cases(station)
    losses = row_losses(tables.distributions(station, cases, calibration), cases.measured, calibration)
    daily = daily_metrics(days | known_outcomes(days), tables.goal.standard)
    return mean_losses(losses) | {name: value for name, value in daily.items() if name != "mda8_coverage"}
