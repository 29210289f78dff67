"""Filling gaps in inputs, from training rows and from what is known at each row."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from ozonelab.samples.clock import Clock

CARRY_LIMIT = timedelta(hours=6)
_MIN_REGRESSION_ROWS = 30


def newest_valid(series: np.ndarray) -> np.ndarray:
    """For each position along the last axis, the newest one that holds a value, or -1."""
    return np.maximum.accumulate(np.where(np.isnan(series), -1, np.arange(series.shape[-1])), axis=-1)


def carry_forward(series: np.ndarray) -> np.ndarray:
    return np.take_along_axis(series, np.maximum(newest_valid(series), 0), axis=-1)


def month_and_hour(clock: Clock, rows: np.ndarray) -> np.ndarray:
    return (clock.month(rows) - 1) * 24 + (np.arange(clock.per_day) * 24 // clock.per_day)[rows % clock.per_day]


def profile(series: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """The mean by month and hour. An unseen month gets the hour's mean, and an unseen hour the overall one."""
    valid = ~np.isnan(series)
    sums = np.bincount(slots[valid], series[valid], 12 * 24).reshape(12, 24)
    counts = np.bincount(slots[valid], minlength=12 * 24).reshape(12, 24)
    means = np.full((12, 24), sums.sum() / max(counts.sum(), 1))
    for total, count in ((sums.sum(axis=0), counts.sum(axis=0)), (sums, counts)):
        means = np.where(count > 0, total / np.maximum(count, 1), means)
    return means.ravel()


class GapFiller:
    """Fills one station's variables × rows, where ozone is the first variable."""

    def __init__(self, method: str) -> None:
        self.method = method

    def fit(self, known: np.ndarray, nearby: np.ndarray, slots: np.ndarray, scope: np.ndarray) -> "GapFiller":
        """Takes training rows only. `scope` marks those in the task's months and hours."""
        if self.method in ("mean", "median"):
            average = np.mean if self.method == "mean" else np.median
            valid = [series[scope & ~np.isnan(series)] for series in known]
            self.profiles = np.array([np.full(12 * 24, average(values) if len(values) else 0.0) for values in valid])
        else:
            self.profiles = np.array([profile(series, slots) for series in known])
        if self.method == "neighbours":
            self.nearby_profiles = np.array([profile(series, slots) for series in nearby])
        if self.method in ("regression", "neighbours"):
            self.slopes = []
            for variable, departure in enumerate(known - self.profiles[:, slots]):
                valid_rows = ~np.isnan(departure)
                predictors = self._predictors(variable, known, nearby, slots)[valid_rows]
                slopes = np.linalg.lstsq(predictors, departure[valid_rows], rcond=1e-8)[0]
                self.slopes.append(slopes if valid_rows.sum() >= _MIN_REGRESSION_ROWS else np.zeros_like(slopes))
        return self

    @classmethod
    def average(cls, fillers: Sequence["GapFiller"]) -> "GapFiller":
        """For a station that had no part in training. A station that never measured a variable does not count."""
        filler = cls("carry" if fillers[0].method == "carry" else "profile")
        profiles = np.array([one.profiles for one in fillers])
        filler.profiles = profiles.sum(axis=0) / np.maximum(profiles.any(axis=2).sum(axis=0), 1)[:, None]
        return filler

    def fill(self, known: np.ndarray, nearby: np.ndarray, slots: np.ndarray, clock: Clock) -> np.ndarray:
        filled = known.copy()
        for variable, series in enumerate(known):
            gaps = np.flatnonzero(np.isnan(series))
            guess = self.profiles[variable, slots[gaps]]
            if self.method == "carry" and len(gaps):
                source = np.maximum.accumulate(np.where(np.diff(gaps, prepend=-2) > 1, gaps, 0)) - 1
                guess = np.where((source >= 0) & (gaps - source <= clock.steps(CARRY_LIMIT)), series[source], guess)
            elif self.method in ("regression", "neighbours"):
                guess += (
                    self._predictors(variable, known[:, gaps], nearby[:, gaps], slots[gaps]) @ self.slopes[variable]
                )
            filled[variable, gaps] = guess
        return filled

    def _predictors(self, variable: int, known: np.ndarray, nearby: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Departures from the profile, so that a predictor which is missing too has no effect."""
        if self.method == "neighbours":
            return np.nan_to_num(nearby[variable] - self.nearby_profiles[variable, slots])[:, None]
        # Ozone is no predictor: it would reach models that are meant to do without it.
        others = [other for other in range(1, len(known)) if other != variable]
        return np.nan_to_num(known[others] - self.profiles[others][:, slots]).T
