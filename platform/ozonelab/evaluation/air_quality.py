"""Scores that say whether a forecast can warn the public: exceedances, peaks and the FAIRMODE objective."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ozonelab.evaluation.metrics import ratio

OUTCOMES = ["hits", "misses", "false_alarms", "correct_negatives"]
PEAK_BANDS = (1, 5, 10, 15, 20)  # upper ends, in per cent
DATA_NEEDED = 0.75


def contingency(observed: np.ndarray, predicted: np.ndarray, limit: float) -> dict[str, np.ndarray]:
    """Count the four outcomes along the last axis, where both are known. An exceedance is strictly above."""
    known = ~np.isnan(observed + predicted)
    # Rounding error in a mean or a change of unit must not lift a value that equals the limit above it.
    happened, warned = observed > limit * (1 + 1e-9), predicted > limit * (1 + 1e-9)
    cases = (happened & warned, happened & ~warned, ~happened & warned, ~happened & ~warned)
    return {name: (case & known).sum(axis=-1) for name, case in zip(OUTCOMES, cases, strict=True)}


def exceedance_scores(hits: int, misses: int, false_alarms: int, correct_negatives: int) -> dict[str, float]:
    total, happened, warned = hits + misses + false_alarms + correct_negatives, hits + misses, hits + false_alarms
    by_chance = ratio(happened * warned, total)
    return {
        "accuracy": ratio(hits + correct_negatives, total),
        "success_ratio": ratio(hits, warned),
        "pod": ratio(hits, happened),
        "frequency_bias": ratio(warned, happened),
        "threat_score": ratio(hits, happened + false_alarms),
        "gilbert_skill": ratio(hits - by_chance, happened + false_alarms - by_chance),
    }


def peak_bands(observed: np.ndarray, predicted: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
    """Of the rows observed above `threshold`: their number, their summed error, and the count in each error band."""
    peak = observed > threshold
    error = predicted[..., peak] - observed[peak]
    band = np.searchsorted(PEAK_BANDS, 100 * np.abs(error) / observed[peak])
    names = [f"{low}–{high}%" for low, high in zip((0, *PEAK_BANDS), PEAK_BANDS, strict=False)]
    counts = {name: (band == number).sum(axis=-1) for number, name in enumerate([*names, f"over {PEAK_BANDS[-1]}%"])}
    return {"peaks": peak.sum(), "error": error.sum(axis=-1), **counts}


def uncertainty(mda8: ArrayLike) -> np.ndarray:
    """FAIRMODE's measurement uncertainty for ozone, in µg/m³."""
    return 0.18 * np.sqrt((1 - 0.79**2) * np.square(mda8) + 0.79**2 * 120**2)


def forecast_mqi(
    observed: np.ndarray, predicted: np.ndarray, forecast_day: int = 0, days: int | None = None
) -> np.ndarray:
    """FAIRMODE's indicator from MDA8 in µg/m³ on consecutive days: the error over that of persistence.

    It is NaN with data for less than 75% of `days`, which are by default all those given.
    """
    persistence = pd.Series(observed).shift(1 + forecast_day).to_numpy()
    allowed = np.abs(observed - persistence) + uncertainty(persistence)
    error = predicted - observed
    known = ~np.isnan(error + allowed)
    enough = known.any(axis=-1) & ((~np.isnan(error)).sum(axis=-1) >= DATA_NEEDED * (days or len(observed)))
    error_sum, allowed_sum = (np.where(known, values**2, 0).sum(axis=-1) for values in (error, allowed))
    return np.sqrt(error_sum / np.where(enough, allowed_sum, np.nan))


def network_mqi(mqis: ArrayLike) -> float:
    """The stations' 90th percentile, as FAIRMODE interpolates it. The network passes at 1 or less."""
    values = np.asarray(mqis, dtype=float)
    ordered = np.sort(values[~np.isnan(values)])
    n = len(ordered)
    return float(np.interp(0.9 * n, np.arange(n + 1), [0, *ordered])) if n else math.nan
