"""Autoregression from whole days to the next day: on every step of the day (VAR), or on a few smooth shapes (FAR)."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from ozonelab.errors import NotApplicable
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.parameters import check_estimator
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples

_LEAST_DAYS = 10
_DAYS_PER_SLOPE = 3
"""With fewer, least squares would add over half to the squared error, so the slopes are shrunk."""
_PENALTIES = np.logspace(-3, 3, 25)
_NEGLIGIBLE = 1e-10


def _best_penalties(scores: np.ndarray, power: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each target's ridge penalty on uncorrelated `scores`, by generalised cross-validation."""
    penalties = _PENALTIES * power.mean()
    kept = power / (power + penalties[:, None])
    squares = (targets**2).sum(axis=0) - kept * (2 - kept) / power @ (scores.T @ targets) ** 2
    # Counting each degree of freedom 1.4 times stops the criterion from choosing a fit that interpolates.
    free = np.maximum(len(scores) - 1 - 1.4 * kept.sum(axis=1), _NEGLIGIBLE)
    return penalties[np.argmin(squares / free[:, None] ** 2, axis=0)]


def _regress(inputs: np.ndarray, targets: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Intercepts, slopes, and whether any were shrunk. Each target has its own valid rows, on `days` days."""
    centre, missing, filled = inputs.mean(axis=0), np.isnan(targets), np.nan_to_num(targets)
    inputs = inputs - centre
    power, axes = np.linalg.eigh(inputs.T @ inputs)
    real = power > _NEGLIGIBLE * max(power[-1], 1)
    power, axes = power[real], axes[:, real]
    design = np.column_stack([np.ones(len(inputs)), inputs @ axes])
    shrunk = (days < _DAYS_PER_SLOPE * inputs.shape[1]) & real.any()
    diagonals = np.tile(np.append(len(inputs), power) * (1 + _NEGLIGIBLE), (len(days), 1))
    if shrunk.any():
        diagonals[shrunk, 1:] += _best_penalties(design[:, 1:], power, filled[:, shrunk])[:, None]
    # The design's columns are orthogonal, so only a target with gaps has equations to solve.
    moments = design.T @ filled
    weights = moments / diagonals.T
    for target in np.flatnonzero(missing.any(axis=0) & (days > 0)):
        absent = design[missing[:, target]]
        factor = linalg.cho_factor(np.diag(diagonals[target]) - absent.T @ absent)
        weights[:, target] = linalg.cho_solve(factor, moments[:, target])
    slopes = axes @ weights[1:]
    return weights[0] - centre @ slopes, slopes, bool(shrunk[days > 0].any())


class VAR(Forecaster):
    """Each step of the next day from every step of the last `order` days, by least squares.

    A day is the 24 hours that end with the newest known value, so each time of issue has a fit of its own. An origin
    at another time goes back to the last one that has. Later days are forecast from the forecasts before them.
    """

    def __init__(self, order: int = 5) -> None:
        self.order = order

    def fit(self, samples: Samples) -> Self:
        check_estimator(self)
        per_day = samples.clock.per_day
        span = self.order * per_day
        origins = samples.origins[samples.origins - samples.delay + 1 >= span]
        phases = [
            phase
            for phase in np.unique(origins % per_day)
            if len(np.unique(origins[origins % per_day == phase])) >= _LEAST_DAYS
        ]
        if not phases:
            raise NotApplicable(f"it needs at least {self.order + _LEAST_DAYS} days of ozone to train on")
        fits = [self._fit_phase(samples, origins[origins % per_day == phase]) for phase in phases]
        self.phases_ = np.array(phases)
        self.means_, self.intercepts_, self.slopes_, self.shrunk_ = map(np.array, zip(*fits, strict=True))
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        per_day, span = samples.clock.per_day, self.slopes_.shape[1]
        fits = np.searchsorted(self.phases_, samples.origins % per_day, side="right") - 1
        forecast = np.empty(samples.shape[1:])
        for fit in np.unique(fits):
            origins = samples.origins[fits == fit, None]
            back = (origins - self.phases_[fit]) % per_day
            columns = span - 1 + back + samples.delay + samples.leads
            offsets = np.arange((columns.max() // per_day + 1) * per_day) - span + 1
            mean = np.resize(self.means_[fit], len(offsets))
            path = np.where(offsets <= back, take(samples.ozone, origins - back + offsets)[0], np.nan) - mean
            path[:, :span] = np.nan_to_num(path[:, :span])
            for start in range(span, len(offsets), per_day):
                # Unlike a matrix product, einsum rounds a row the same whatever other rows there are.
                guess = np.einsum("oi,ij->oj", path[:, start - span : start], self.slopes_[fit])
                day = path[:, start : start + per_day]
                np.copyto(day, guess + self.intercepts_[fit], where=np.isnan(day))
            forecast[fits == fit] = np.take_along_axis(path + mean, columns, axis=1)
        return forecast[None]

    def describe(self) -> dict[str, Any]:
        return {"method": "ridge, for want of days" if self.shrunk_.any() else "least squares"}

    def _fit_phase(self, samples: Samples, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        per_day = samples.clock.per_day
        past = samples.ozone[0, origins[:, None] + np.arange(1 - self.order * per_day, 1)]
        past = past.reshape(len(origins), self.order, per_day)
        mean = past[:, -1].mean(axis=0)
        past -= mean
        targets = take(samples.truth, origins[:, None] - samples.delay + np.arange(1, per_day + 1))[0] - mean
        days = (~np.isnan(targets[np.unique(origins, return_index=True)[1]])).sum(axis=0)
        return mean, *self._operator(past, targets, days)

    def _operator(self, past: np.ndarray, targets: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        return _regress(past.reshape(len(past), -1), targets, days)


class FAR(VAR):
    """Each day is a curve of `basis` cubic B-splines, and the autoregression runs on the scores of the curves' leading
    principal `components`. Neither count exceeds the steps in a day."""

    def __init__(self, order: int = 1, components: int = 12, basis: int = 14) -> None:
        self.order, self.components, self.basis = order, components, basis

    def _operator(self, past: np.ndarray, targets: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        splines = _orthonormal_splines(self.basis, past.shape[2])
        curves = past[:, -1] @ splines
        axes = np.linalg.eigh(curves.T @ curves)[1][:, -self.components :]
        shapes = splines @ axes
        # Days with gaps have no scores. Projecting each step's own fit uses them, and is the same without gaps.
        intercepts, slopes, shrunk = super()._operator(past @ shapes, targets, days)
        slopes = shapes @ slopes.reshape(self.order, shapes.shape[1], -1)
        projection = shapes @ shapes.T
        return intercepts @ projection, np.concatenate(slopes) @ projection, shrunk


def _orthonormal_splines(count: int, points: int) -> np.ndarray:
    if count >= points:
        return np.eye(points)
    degree = min(3, count - 1)
    knots = np.pad(np.linspace(0, 1, count - degree + 1), degree, mode="edge")
    return linalg.orth(BSpline.design_matrix(np.linspace(0, 1, points), knots, degree).toarray())
