"""Filling gaps in inputs, from training rows and from what is known at each row."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from ozonelab.samples.clock import Clock

CARRY_LIMIT = timedelta(hours=6)
SLOTS = 12 * 24
"""A profile has a mean for each month and hour."""
_MIN_REGRESSION_ROWS = 30


def newest_valid(series: np.ndarray) -> np.ndarray:
    """For each position along the last axis, the newest one that holds a value, or -1."""
    return np.maximum.accumulate(np.where(np.isnan(series), -1, np.arange(series.shape[-1])), axis=-1)


def carry_forward(series: np.ndarray) -> np.ndarray:
    return np.take_along_axis(series, np.maximum(newest_valid(series), 0), axis=-1)


def carry_over_gaps(series: np.ndarray, gaps: np.ndarray, clock: Clock) -> None:
    """Fill the first hours of each gap, in place, with the value before it. `gaps` are the rows without a value."""
    source = np.maximum.accumulate(np.where(np.diff(gaps, prepend=-2) > 1, gaps, 0)) - 1
    near = (source >= 0) & (gaps - source <= clock.steps(CARRY_LIMIT))
    series[gaps[near]] = series[source[near]]


def month_and_hour(clock: Clock, rows: np.ndarray) -> np.ndarray:
    """Each row's slot in a profile."""
    per_day = clock.per_day
    first_day, last_day = rows.min(initial=0) // per_day, rows.max(initial=0) // per_day
    months = clock.month(np.arange(first_day, last_day + 1) * per_day)
    slots = (months[:, None] - 1) * 24 + np.arange(per_day) * 24 // per_day
    return slots.take(rows - first_day * per_day)


def profile(series: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """The mean by month and hour. An unseen month gets the hour's mean, and an unseen hour the overall one."""
    return _means(*_totals(series, slots, SLOTS))


def running_profiles(series: np.ndarray, slots: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The profile of the rows from each start to before its end."""
    edges = np.union1d(starts, ends)
    stretch = np.repeat(np.arange(len(edges)), np.diff(edges, prepend=0))
    totals = _totals(series[: edges[-1]], stretch * SLOTS + slots[: edges[-1]], len(edges) * SLOTS)
    before_edges = (total.reshape(-1, SLOTS).cumsum(axis=0) for total in totals)
    first, last = np.searchsorted(edges, starts), np.searchsorted(edges, ends)
    return _means(*(before[last] - before[first] for before in before_edges))


def _totals(series: np.ndarray, slots: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the number of the values in each slot."""
    slots = np.where(np.isnan(series), count, slots)
    return np.bincount(slots, series, count)[:count], np.bincount(slots, minlength=count)[:count]


def _means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    by_month = sums.reshape(-1, 12, 24), counts.reshape(-1, 12, 24)
    by_hour = [total.sum(axis=1, keepdims=True) for total in by_month]
    means = by_hour[0].sum(axis=2, keepdims=True) / np.maximum(by_hour[1].sum(axis=2, keepdims=True), 1)
    for total, count in by_hour, by_month:
        means = np.where(count > 0, total / np.maximum(count, 1), means)
    return means.reshape(sums.shape)


class GapFiller:
    """Fills one station's variables × rows, where ozone is the first variable."""

    def __init__(self, method: str) -> None:
        self.method = method

    def fit(self, known: np.ndarray, nearby: np.ndarray, slots: np.ndarray, scope: np.ndarray) -> "GapFiller":
        """Takes training rows only. `scope` marks those in the task's months and hours."""
        if self.method in ("mean", "median"):
            average = np.mean if self.method == "mean" else np.median
            valid = [series[scope & ~np.isnan(series)] for series in known]
            self.profiles = np.array([np.full(SLOTS, average(values) if len(values) else 0.0) for values in valid])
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
        for variable, series in enumerate(filled):
            gaps = np.flatnonzero(np.isnan(series))
            if self.method == "carry" and len(gaps):
                carry_over_gaps(series, gaps, clock)
                gaps = gaps[np.isnan(series[gaps])]
            guess = self.profiles[variable, slots[gaps]]
            if self.method in ("regression", "neighbours"):
                guess += (
                    self._predictors(variable, known[:, gaps], nearby[:, gaps], slots[gaps]) @ self.slopes[variable]
                )
            series[gaps] = guess
        return filled

    def _predictors(self, variable: int, known: np.ndarray, nearby: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Departures from the profile, so that a predictor which is missing too has no effect."""
        if self.method == "neighbours":
            return np.nan_to_num(nearby[variable] - self.nearby_profiles[variable, slots])[:, None]
        # Ozone is no predictor: it would reach models that are meant to do without it.
        others = [other for other in range(1, len(known)) if other != variable]
        return np.nan_to_num(known[others] - self.profiles[others][:, slots]).T
