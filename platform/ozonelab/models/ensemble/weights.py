"""The weights of a blend's parts."""

from collections.abc import Sequence

import numpy as np

from ozonelab.models.forecast import Forecast

_MAX_CASES = 500_000
_MOST_DOUBLES = 20_000_000
"""A larger mean is kept in single precision, as the parts are."""


def hourly_parts(parts: dict[str, Forecast]) -> list[np.ndarray]:
    """Their point forecasts."""
    return [part.point for part in parts.values() if not part.daily_only]


def combine(forecasts: Sequence[np.ndarray], weights: list[float] | None) -> np.ndarray:
    """The weighted mean. It goes station by station, since a large network's forecasts leave no room for a copy."""
    mean = np.zeros(forecasts[0].shape, float if forecasts[0].size <= _MOST_DOUBLES else "f4")
    for weight, forecast in zip(np.array(weights or _equal(len(forecasts))), forecasts, strict=True):
        for total, values in zip(mean, forecast, strict=True):
            total += weight * values
    return mean


def learn_weights(forecasts: Sequence[np.ndarray], observed: np.ndarray) -> list[float]:
    """The non-negative weights, with a sum of 1, whose `combine` has the least absolute error."""
    from scipy.optimize import minimize  # the driver imports this module, and never needs it

    count = len(forecasts)
    cases = _drawn_cases(observed)
    errors = np.array([forecast.flat[cases] for forecast in forecasts], float) - observed.flat[cases]
    if not errors.any():
        return _equal(count)
    errors /= np.abs(errors).mean()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        error = weights @ errors
        return np.abs(error).mean(), errors @ np.sign(error) / len(error)

    found = minimize(
        loss,
        _equal(count),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-9},
    ).x.clip(0)
    return (found / found.sum()).tolist()


def _drawn_cases(observed: np.ndarray) -> np.ndarray:
    """The flat positions of at most `_MAX_CASES` measured values. A list of them all could take gigabytes."""
    counts = np.array([np.count_nonzero(~np.isnan(station)) for station in observed])
    if counts.sum() <= _MAX_CASES:
        return np.flatnonzero(~np.isnan(observed))
    drawn = np.sort(np.random.default_rng(0).choice(counts.sum(), _MAX_CASES, replace=False))
    firsts = counts.cumsum() - counts
    by_station = np.split(drawn, np.searchsorted(drawn, firsts[1:]))
    return np.concatenate(
        [
            station * observed[0].size + np.flatnonzero(~np.isnan(observed[station]))[own - firsts[station]]
            for station, own in enumerate(by_station)
        ]
    )


def _equal(count: int) -> list[float]:
    return [1 / count] * count
