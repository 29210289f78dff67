"""Alarms: has the champion fallen behind its baseline, or have its intervals stopped holding?

This is asked every day at every station, so one test at 5% would cry wolf all the time. An alarm needs a failure that
is large enough to matter, that still goes on, and that is significant after allowing for all the tests. The launch's
Diebold-Mariano test is of no use here, as it takes a drift inside its window for noise.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

_WINDOWS = (14, 28)
_STILL_DAYS, _FEWEST_DAYS = 5, 8
_LEVEL = 0.01
_CORRELATION = 0.4
"""Of one day's errors with the next day's. It is assumed, since so few days cannot tell it from a drift."""
_WORSE_BY, _COVERAGE_SHORT_BY = 1.1, 0.15
_USUAL_SHORTFALL = 0.05
"""Sound intervals may cover this much less for a season."""
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class DailyScores:
    """Each is days × stations, with NaN where nothing was verified."""

    error: pd.DataFrame
    """The champion's RMSE or MAE."""
    baseline_error: pd.DataFrame
    coverage: pd.DataFrame


def alarms(scores: DailyScores, baseline: str, promised_coverage: float) -> list[str]:
    """A sentence for each failure, in the network as a whole or at a station."""
    stations = list(scores.error.columns)
    places = {f"At {station}": [station] for station in stations}
    # The network gets half of the level, and the stations share the rest.
    levels = dict.fromkeys(places, _LEVEL / 2 / len(places)) | {"In the network": _LEVEL / 2}
    if len(stations) > 1:
        places = {"In the network": stations} | places
    found = []
    for place, columns in places.items():
        ours, theirs, covered = (
            table[columns].mean(axis=1).to_numpy() for table in (scores.error, scores.baseline_error, scores.coverage)
        )
        level = levels[place] / len(_WINDOWS)
        # As a share of both errors, so that one wild day counts no more than any other lost day.
        behind = (ours - theirs) / np.maximum(ours + theirs, 1e-9)
        if days := _failing_days(behind, (_WORSE_BY - 1) / (_WORSE_BY + 1), level):
            found.append(
                f"{place}, the champion's error over the last {days} days was {np.nanmean(ours[-days:]):.3g}, and "
                f"{baseline}'s {np.nanmean(theirs[-days:]):.3g}."
            )
        if days := _failing_days(
            promised_coverage - _USUAL_SHORTFALL - covered, _COVERAGE_SHORT_BY - _USUAL_SHORTFALL, level
        ):
            found.append(
                f"{place}, the {promised_coverage:.0%} intervals held {np.nanmean(covered[-days:]):.0%} of the "
                f"measurements of the last {days} days."
            )
    return found


def _failing_days(shortfall: np.ndarray, matters: float, level: float) -> int:
    """The window over which a daily shortfall is significantly above 0, and on average above what matters, or 0."""
    for window in _WINDOWS:
        values = shortfall[-window:]
        values = values[~np.isnan(values)]
        if len(values) < _FEWEST_DAYS or values.mean() < matters:
            continue
        if values[-_STILL_DAYS:].mean() < max(matters, values.mean() / 2):
            continue
        independent_days = len(values) * (1 - _CORRELATION) / (1 + _CORRELATION)
        statistic = values.mean() / max(values.std(ddof=1), _LEAST_SPREAD) * np.sqrt(independent_days)
        if stdtr(len(values) - 1, -statistic) < level:
            return window
    return 0
