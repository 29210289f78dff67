"""Scores of forecasts that are distributions. One that is undefined is NaN."""

from typing import Any, Protocol

import numpy as np

from ozonelab.evaluation.metrics import ratio, scores
from ozonelab.standards.daily import Measure
from ozonelab.standards.limits import Standard, exceeds

# The daily table's columns for each measure. Its median is under the measure's own name.
OBSERVED = {Measure.MDA8: "observed", Measure.MAXIMUM: "observed_maximum"}
BOUNDS = {Measure.MDA8: ("lower", "upper"), Measure.MAXIMUM: ("maximum_lower", "maximum_upper")}
PROBABILITIES = {Measure.MDA8: ("probability",), Measure.MAXIMUM: ("maximum_probability", "alert_probability")}

SCORED_LEVELS = np.arange(1, 20) / 20
"""The quantiles that the CRPS is summed over. Every second one is a decile."""


class Table(Protocol):
    """Columns by name: a DataFrame, or a dict of arrays, which is much quicker for the few rows of one cell."""

    def __getitem__(self, name: str, /) -> Any: ...


def crps_and_pinball(observed: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's CRPS, and its mean pinball loss over the deciles, from its quantiles at `SCORED_LEVELS`."""
    levels = SCORED_LEVELS.astype(quantiles.dtype)[:, None]
    error = observed - quantiles.T
    pinball = levels * error
    error *= levels - 1
    np.maximum(pinball, error, out=pinball)
    # The trapezoid rule, as the loss falls to 0 at the levels 0 and 1.
    return 2 * pinball.sum(axis=0) / (len(levels) + 1), pinball[1::2].mean(axis=0)


def warning_cases(daily: Table, standard: Standard | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows of a daily table can be judged, and of those the probability and whether the limit was passed.

    The limit is the 8-hour one, unless the task gives only the day's highest hour.
    """
    measure, limit = Measure.MDA8, standard.limit_8h if standard else np.nan
    if standard and standard.limits_1h and np.isnan(np.asarray(daily["probability"], float)).all():
        measure, limit = Measure.MAXIMUM, standard.limits_1h[0]
    observed, probability = (np.asarray(daily[name], float) for name in (OBSERVED[measure], PROBABILITIES[measure][0]))
    judged = ~np.isnan(observed + probability)
    return judged, probability[judged], exceeds(observed[judged], limit)


def daily_metrics(daily: Table, standard: Standard | None) -> dict[str, float]:
    """The scores of a daily table, over all of its forecast days."""
    observed, mda8, lower, upper = (np.asarray(daily[name], float) for name in ("observed", "mda8", "lower", "upper"))
    errors = scores(np.where(np.isnan(mda8), np.nan, observed), mda8, lower, upper, metrics=("rmse", "mae"))
    judged, probability, happened = warning_cases(daily, standard)
    warned = daily["warning"].to_numpy(bool, na_value=False)[judged]
    return {f"mda8_{name}": errors[name] for name in ("rmse", "mae", "coverage")} | {
        "brier": ratio(np.square(probability - happened).sum(), len(happened)),
        "threat_score": ratio((warned & happened).sum(), (warned | happened).sum()),
    }
