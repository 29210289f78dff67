"""How large a model's errors are: in general, from validation, and lately, from those known at each origin."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ozonelab.pipeline.shapes import Shapes, group_means, level_groups

MEMORY_DAYS = 42
_DAY_WEIGHTS = 0.5 ** (np.arange(MEMORY_DAYS) / 14)
_USUAL_WEIGHT = 2.0
"""Errors of the usual size count as so many days, so that a few known days do not decide alone."""
_CHANCE_BIAS = 0.3
"""A bias of this share of the errors' size is followed half way."""
_USUAL_RMS = 1.3
"""The root mean square of errors whose mean absolute value is 1, for a bell curve with somewhat heavy tails."""
_WORST_DAY = 10.0
"""In usual errors. One day of a failed instrument must not widen the intervals for weeks."""
_CASES_PER_LEAD = 60
_TRUST_LINE = 30
"""With so many days, the line through them counts as much as the default one."""


@dataclass(frozen=True)
class Cases:
    """Point forecasts of one station, a value each, beside what was then measured."""

    point: np.ndarray
    measured: np.ndarray
    horizon: np.ndarray
    """The lead, or the number of days ahead."""
    day: np.ndarray
    """The target's day, counted from 1970."""
    known_day: np.ndarray
    """The newest day whose errors are all known at the origin."""
    unaided: np.ndarray
    """The share of the forecast that was made without the weather or chemistry forecast that the model reads."""
    teaches: np.ndarray
    """Whether later forecasts learn from this one's error."""

    def __getitem__(self, marked: np.ndarray) -> "Cases":
        return self if marked.all() else Cases(*(values[marked] for values in vars(self).values()))

    @staticmethod
    def joined(periods: Sequence["Cases"]) -> "Cases":
        return Cases(*map(np.concatenate, zip(*(vars(one).values() for one in periods), strict=True)))

    def with_errors(self) -> "Cases":
        return self[~np.isnan(self.point + self.measured)]


class _ErrorsByDay(NamedTuple):
    days: np.ndarray
    means: np.ndarray
    squares: np.ndarray

    def newest(self) -> dict[int, tuple[float, float]]:
        days, means, squares = (values[-MEMORY_DAYS:].tolist() for values in self)
        return dict(zip(days, zip(means, squares, strict=True), strict=True))


class Drift(NamedTuple):
    """How far the newest errors lie to one side, and their root mean square around that. Both are in usual errors."""

    shift: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Errors(ABC):
    """The distribution of what is measured after a point forecast: centre + spread × (shift + scale × shape)."""

    unaided_factor: float = 1.0
    """How much larger errors are without the weather or chemistry forecast."""
    recent: dict[int, tuple[float, float]] = field(default_factory=dict)
    """The mean error and the mean squared error of the last days that it was fitted on, in usual errors."""

    @abstractmethod
    def centre(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def spread(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        """The usual absolute error."""

    @abstractmethod
    def shape(self, point: np.ndarray, horizon: np.ndarray, levels: ArrayLike) -> np.ndarray: ...

    def quantiles(self, point: np.ndarray, horizon: np.ndarray, drift: Drift, levels: ArrayLike) -> np.ndarray:
        """Cases × levels. They never cross."""
        quantiles, spread = self.shape(point, horizon, levels), self.spread(point, horizon)
        quantiles *= (spread * drift.scale).astype(quantiles.dtype)[:, None]
        quantiles += (self.centre(point, horizon) + spread * drift.shift).astype(quantiles.dtype)[:, None]
        return quantiles

    def drift(self, cases: Cases) -> Drift:
        """For each case, from the errors known at its origin."""
        return self._drift(cases, self._errors_by_day(cases, self._relative(cases)))

    def _drift(self, cases: Cases, errors: _ErrorsByDay) -> Drift:
        if not len(cases.point):
            return Drift(np.empty(0), np.empty(0))
        first, last = cases.known_day.min(), cases.known_day.max()
        start = first - MEMORY_DAYS + 1
        # For each day from `start` on: whether it has errors, their mean and their mean square.
        history = np.zeros((3, last - start + 1))
        remembered = np.array(list(self.recent), int), *np.reshape(list(self.recent.values()), (-1, 2)).T
        for days, means, squares in (errors, remembered):
            inside = (days >= start) & (days <= last)
            history[:, days[inside] - start] = np.array([np.ones(len(days)), means, squares])[:, inside]
        weights, means, squares = (np.convolve(values, _DAY_WEIGHTS, "valid") for values in history)
        total = weights + _USUAL_WEIGHT
        bias, square = means / total, (squares + _USUAL_WEIGHT * _USUAL_RMS**2) / total
        # A spell of weather looks like a bias too, so a small one is mostly ignored.
        shift = bias * bias**2 / (bias**2 + _CHANCE_BIAS**2 * square)
        scale = np.sqrt(square - 2 * shift * bias + shift**2)
        position = cases.known_day - first
        return Drift(shift[position], scale[position] * _widening(cases, self.unaided_factor))

    def _relative(self, cases: Cases) -> np.ndarray:
        return (cases.measured - self.centre(cases.point, cases.horizon)) / self.spread(cases.point, cases.horizon)

    def _without_drift(self, cases: Cases) -> tuple[np.ndarray, _ErrorsByDay]:
        """The relative errors less their drift, and the errors by day that the drift came from."""
        relative = self._relative(cases)
        by_day = self._errors_by_day(cases, relative)
        drift = self._drift(cases, by_day)
        return (relative - drift.shift) / drift.scale, by_day

    def _errors_by_day(self, cases: Cases, relative: np.ndarray) -> _ErrorsByDay:
        teaches = cases.teaches & ~np.isnan(relative)
        errors = (relative / _widening(cases, self.unaided_factor))[teaches].clip(-_WORST_DAY, _WORST_DAY)
        first = cases.day.min() if len(cases.day) else 0
        position = cases.day[teaches] - first
        counts = np.bincount(position)
        days = np.flatnonzero(counts)
        means, squares = (np.bincount(position, values)[days] / counts[days] for values in (errors, errors**2))
        return _ErrorsByDay(first + days, means, squares)


def _seasons_seen(cases: Cases) -> float:
    """From 0 to 1. A bias that was seen in part of the year may be its reverse in the rest, so it counts for less."""
    first = cases.day.min()
    days = first + np.flatnonzero(np.bincount(cases.day - first))
    weeks = np.count_nonzero(np.bincount(days % 365 // 7))
    return min(int(weeks) / 48, 1) ** 3


def _widening(cases: Cases, unaided_factor: float) -> np.ndarray:
    return 1 + (unaided_factor - 1) * cases.unaided


@dataclass(frozen=True, kw_only=True)
class StepErrors(Errors):
    """Errors of single steps. Their size follows the lead and the forecast's level, and their skew the level."""

    ozone_levels: list[float]
    typical_errors: list[float]
    shapes: Shapes
    lead_factors: list[float]

    @classmethod
    def fit(cls, cases: Cases, unaided_factor: float = 1.0) -> "StepErrors | None":
        """None if nothing was measured."""
        leads, cases = int(cases.horizon.max(initial=0)) + 1, cases.with_errors()
        if not len(cases.point):
            return None
        misses = np.abs(cases.measured - cases.point) / _widening(cases, unaided_factor)
        group = level_groups(cases.point, cases.day)
        ozone_levels, typical = group_means(group, cases.point), group_means(group, misses)
        typical = np.maximum(typical, 0.1 * misses.mean() + 1e-9)
        sized = cls(
            ozone_levels=ozone_levels.tolist(),
            typical_errors=typical.tolist(),
            shapes=Shapes([], []),
            lead_factors=_by_lead(misses / np.interp(cases.point, ozone_levels, typical), cases.horizon, leads),
            unaided_factor=unaided_factor,
        )
        errors, by_day = sized._without_drift(cases)
        shapes = Shapes.fit(cases.point, errors, group, _seasons_seen(cases))
        return replace(sized, shapes=shapes, recent=by_day.newest())

    def centre(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        return point

    def spread(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        return np.interp(point, self.ozone_levels, self.typical_errors) * np.take(
            self.lead_factors, horizon, mode="clip"
        )

    def shape(self, point: np.ndarray, horizon: np.ndarray, levels: ArrayLike) -> np.ndarray:
        return self.shapes.at(point, levels)


def _by_lead(sizes: np.ndarray, lead: np.ndarray, leads: int) -> list[float]:
    """Each lead's mean. A lead with few errors borrows its neighbours', or one outlier would decide it."""
    counts, sums = np.bincount(lead, minlength=leads), np.bincount(lead, sizes, leads)
    enough = counts >= _CASES_PER_LEAD
    means = sums / np.maximum(counts, 1)
    for one in np.flatnonzero(~enough):
        distance = np.abs(np.arange(leads) - one)
        near = distance <= np.searchsorted(np.bincount(distance, counts).cumsum(), _CASES_PER_LEAD)
        means[one] = sums[near].sum() / counts[near].sum()
    return np.maximum(means, 0.01).tolist()


@dataclass(frozen=True)
class DayFit:
    """The errors of one forecast day. The lines are (intercept, slope) in the point forecast."""

    centre: tuple[float, float]
    spread: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class DayErrors(Errors):
    """Errors of a daily value. A year holds few days, so centre and spread are straight lines in the point forecast."""

    days: list[DayFit]
    shapes: list[Shapes] = field(default_factory=list)
    """Both go by the number of days ahead."""

    @classmethod
    def fit(cls, cases: Cases, unaided_factor: float = 1.0) -> "DayErrors | None":
        """None if fewer than three days were measured."""
        horizons, cases = range(int(cases.horizon.max(initial=0)) + 1), cases.with_errors()
        if len(cases.point) < 3:
            return None
        # A number of days ahead with too few cases of its own, marked None, takes the fit of all cases.
        counts = np.bincount(cases.horizon, minlength=len(horizons))
        sources = [ahead if counts[ahead] >= 3 else None for ahead in horizons]
        if np.count_nonzero(counts) == 1:
            sources = [None] * len(horizons)
        rows = {one: np.ones(len(cases.point), bool) if one is None else cases.horizon == one for one in set(sources)}
        lines = {one: _lines(cases[own], unaided_factor) for one, own in rows.items()}
        sized = cls(days=[lines[one] for one in sources], unaided_factor=unaided_factor)
        errors, by_day = sized._without_drift(cases)
        seen, shapes = _seasons_seen(cases), {}
        for one, own in rows.items():
            point = cases.point[own]
            shapes[one] = Shapes.fit(point, errors[own], level_groups(point, cases.day[own]), seen)
        return replace(sized, shapes=[shapes[one] for one in sources], recent=by_day.newest())

    def centre(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        intercept, slope = np.take([day.centre for day in self.days], horizon, axis=0, mode="clip").T
        return intercept + slope * point

    def spread(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        intercept, slope = np.take([day.spread for day in self.days], horizon, axis=0, mode="clip").T
        return intercept + slope * point

    def shape(self, point: np.ndarray, horizon: np.ndarray, levels: ArrayLike) -> np.ndarray:
        horizon = np.minimum(horizon, len(self.shapes) - 1)
        shape = np.empty((len(point), np.size(levels)), order="F")
        for ahead in np.flatnonzero(np.bincount(horizon)):
            rows = horizon == ahead
            shape[rows] = self.shapes[ahead].at(point[rows], levels)
        return shape


def _lines(cases: Cases, unaided_factor: float) -> DayFit:
    point, count = cases.point, len(cases.point)
    seen, level = _seasons_seen(cases), point.mean()
    error = cases.measured - point

    # A slope is only as sure as the forecasts are spread out: those of one season say little about another.
    doubt = _TRUST_LINE * (np.var(cases.measured) + (0.5 * level) ** 2) + 1e-9
    variation = np.square(point - level).sum() + doubt
    slope = seen * max(float((point - level) @ error / variation), -0.9)
    intercept = seen * count / (count + _TRUST_LINE) * error.mean() - slope * level
    misses = np.abs(error - intercept - slope * point) / _widening(cases, unaided_factor)
    usual = misses.mean() * (count + 1) / (count - 1) + 1e-6
    proportional = usual / max(level, 1e-6)
    # By default, half of the error is in proportion to the forecast.
    growth = np.clip(((point - level) @ misses + 0.5 * proportional * doubt) / variation, 0, 0.8 * proportional)
    return DayFit((float(intercept), 1 + slope), (float(usual - growth * level), float(growth)))
