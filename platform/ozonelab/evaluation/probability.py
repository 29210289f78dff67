"""Scores of forecasts that are distributions. One that is undefined is NaN."""

import numpy as np
import pandas as pd

from ozonelab.evaluation.metrics import ratio, scores
from ozonelab.standards.limits import Standard, exceeds

SCORED_LEVELS = np.arange(1, 20) / 20
"""The quantiles that the CRPS is summed over. Every second one is a decile."""


def pinball_loss(observed: np.ndarray, quantiles: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """`quantiles` and the result are rows × levels."""
    error = observed[:, None] - quantiles
    return np.maximum(levels * error, (levels - 1) * error)


def crps_and_pinball(observed: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's CRPS, and its mean pinball loss over the deciles, from its quantiles at `SCORED_LEVELS`."""
    loss = pinball_loss(observed, quantiles, SCORED_LEVELS.astype(quantiles.dtype))
    # The trapezoid rule, as the loss falls to 0 at the levels 0 and 1.
    return 2 * loss.sum(axis=1) / (len(SCORED_LEVELS) + 1), loss[:, 1::2].mean(axis=1)


def warning_cases(daily: pd.DataFrame, standard: Standard | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows of a daily table can be judged, and of those the probability and whether the limit was passed.

    The limit is the 8-hour one, unless the task gives only the day's highest hour.
    """
    observed, probability, limit = daily["observed"], daily["probability"], standard.limit_8h if standard else np.nan
    if standard and standard.limits_1h and probability.isna().all():
        observed, probability, limit = daily["observed_maximum"], daily["maximum_probability"], standard.limits_1h[0]
    judged = (observed.notna() & probability.notna()).to_numpy()
    return judged, probability.to_numpy(float)[judged], exceeds(observed.to_numpy(float)[judged], limit)


def daily_metrics(daily: pd.DataFrame, standard: Standard | None) -> dict[str, float]:
    """The scores of a daily table, over all of its forecast days."""
    forecast = daily[daily["mda8"].notna()]
    errors = scores(forecast["observed"], forecast["mda8"], forecast["lower"], forecast["upper"])
    judged, probability, happened = warning_cases(daily, standard)
    warned = daily["warning"].to_numpy(bool, na_value=False)[judged]
    return {f"mda8_{name}": errors[name] for name in ("rmse", "mae", "coverage")} | {
        "brier": ratio(np.square(probability - happened).sum(), len(happened)),
        "threat_score": ratio((warned & happened).sum(), (warned | happened).sum()),
    }
