"""The form of a model's errors. It changes with the forecast: low ozone can only rise, and high ozone can collapse."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ozonelab.pipeline.quantiles import KNOTS, at_levels, log_odds

_GROUPS, _CASES_PER_GROUP, _DAYS_PER_GROUP = 10, 80, 10
_TRUSTED_CASES = 60
"""With so many errors, their own form counts as much as the default one, which is logistic."""


def level_groups(point: np.ndarray, day: np.ndarray) -> np.ndarray:
    """A number for each forecast, which puts those of a like level together in groups of a useful size."""
    days = int(np.count_nonzero(np.bincount(day - day.min())))
    count = min(len(point) // _CASES_PER_GROUP, days // _DAYS_PER_GROUP, _GROUPS)
    edges = _at_ranks(np.sort(point), np.arange(1, count) / count * (len(point) - 1))
    group = (point > edges[:, None]).sum(axis=0, dtype=np.uint8)
    # Many equal forecasts leave a group empty, and it gets no number.
    return (np.cumsum(np.bincount(group) > 0) - 1).take(group)


def _at_ranks(ordered: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Quantiles of sorted values. `np.quantile` takes ten times as long, and a cell needs dozens of them."""
    return np.interp(ranks, np.arange(len(ordered)), ordered)


def group_means(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(group, values) / np.bincount(group)


@dataclass(frozen=True)
class Shapes:
    ozone_levels: list[float]
    quantiles: list[list[float]]
    """At `KNOTS`, for each ozone level."""

    @classmethod
    def fit(cls, point: np.ndarray, errors: np.ndarray, group: np.ndarray, seen: float) -> "Shapes":
        """`errors` are scaled to a root mean square of about 1, and `seen` says how far they cover the year."""
        by_group = [np.sort(errors[group == one]) for one in range(group.max() + 1)]
        return cls(group_means(group, point).tolist(), _quantiles(by_group, seen).tolist())

    def at(self, point: np.ndarray, levels: ArrayLike) -> np.ndarray:
        """Forecasts × levels. Each level is contiguous in memory, which makes arithmetic on them quick."""
        quantiles = at_levels(np.array(self.quantiles, np.float32), levels).T
        position = np.interp(np.where(np.isnan(point), 0, point), self.ozone_levels, np.arange(len(self.quantiles)))
        below = position.astype(int)
        shape = np.diff(quantiles, append=quantiles[:, -1:]).take(below, axis=1)
        shape *= (position - below).astype(np.float32)
        shape += quantiles.take(below, axis=1)
        return shape.T


def _quantiles(by_group: list[np.ndarray], seen: float) -> np.ndarray:
    """Groups × `KNOTS`, from each group's sorted errors.

    Only a whole year tells the errors' median and width. Few errors do not tell their form either.
    """
    # These are the order statistics that conformal prediction takes.
    own = np.array([_at_ranks(errors, KNOTS * (len(errors) + 1) - 1) for errors in by_group])
    median = own[:, KNOTS == 0.5]
    count, deviation = np.array([(len(errors), errors.std()) for errors in by_group]).T[..., None]
    logistic = log_odds(KNOTS) * np.sqrt(3) / np.pi
    trust = np.where(deviation > 1e-9, count / (count + _TRUSTED_CASES) * (1 + seen) / 2, 0)
    form = trust * (own - median) / np.maximum(deviation, 1e-9) + (1 - trust) * logistic
    return seen * median + (seen * deviation + 1 - seen) * form
