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
    count = min(len(point) // _CASES_PER_GROUP, len(np.unique(day)) // _DAYS_PER_GROUP, _GROUPS)
    edges = np.unique(np.quantile(point, np.arange(1, count) / count))
    return np.unique(np.searchsorted(edges, point), return_inverse=True)[1]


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
        quantiles = [_quantiles(errors[group == one], seen) for one in range(group.max() + 1)]
        return cls(group_means(group, point).tolist(), quantiles)

    def at(self, point: np.ndarray, levels: ArrayLike) -> np.ndarray:
        """Forecasts × levels."""
        quantiles = at_levels(np.array(self.quantiles, np.float32), levels)
        position = np.interp(np.nan_to_num(point), self.ozone_levels, np.arange(len(quantiles)))
        below = position.astype(int)
        steps = np.diff(quantiles, axis=0, append=quantiles[-1:])
        return quantiles[below] + (position - below).astype(np.float32)[:, None] * steps[below]


def _quantiles(errors: np.ndarray, seen: float) -> list[float]:
    """Only a whole year tells the errors' median and width. Few errors do not tell their form either."""
    # This method takes the order statistics that conformal prediction does.
    own = np.quantile(errors, KNOTS, method="weibull")
    median, deviation = np.median(errors), errors.std()
    logistic = log_odds(KNOTS) * np.sqrt(3) / np.pi
    trust = len(errors) / (len(errors) + _TRUSTED_CASES) * (1 + seen) / 2 if deviation > 1e-9 else 0
    form = trust * (own - median) / max(deviation, 1e-9) + (1 - trust) * logistic
    return (seen * median + (seen * deviation + 1 - seen) * form).tolist()
