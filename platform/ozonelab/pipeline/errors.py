"""How large a model's errors are: in general, from validation, and lately, from those known at each origin."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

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

    def __getitem__(self, rows: np.ndarray) -> "Cases":
        return Cases(*(getattr(self, one.name)[rows] for one in fields(self)))

    def __add__(self, other: "Cases") -> "Cases":
        return Cases(*(np.concatenate([getattr(self, one.name), getattr(other, one.name)]) for one in fields(self)))

    def with_errors(self) -> "Cases":
        return self[~np.isnan(self.point + self.measured)]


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
        history, widening = self._errors_by_day(cases) | self.recent, _widening(cases, self.unaided_factor)
        known_days, position = np.unique(cases.known_day, return_inverse=True)
        if not history:
            return Drift(np.zeros_like(widening), _USUAL_RMS * widening)
        days = np.array(sorted(history))
        wanted = known_days[:, None] - np.arange(MEMORY_DAYS)
        found = np.minimum(np.searchsorted(days, wanted), len(days) - 1)
        weights = _DAY_WEIGHTS * (days[found] == wanted)
        means, squares = (weights * np.array([history[day] for day in days]).T[:, found]).sum(axis=2)
        total = weights.sum(axis=1) + _USUAL_WEIGHT
        bias, square = means / total, (squares + _USUAL_WEIGHT * _USUAL_RMS**2) / total
        # A spell of weather looks like a bias too, so a small one is mostly ignored.
        shift = bias**3 / (bias**2 + _CHANCE_BIAS**2 * square)
        scale = np.sqrt(square - 2 * shift * bias + shift**2)
        return Drift(shift[position], scale[position] * widening)

    def _relative(self, cases: Cases) -> np.ndarray:
        return (cases.measured - self.centre(cases.point, cases.horizon)) / self.spread(cases.point, cases.horizon)

    def _without_drift(self, cases: Cases) -> np.ndarray:
        drift = self.drift(cases)
        return (self._relative(cases) - drift.shift) / drift.scale

    def _errors_by_day(self, cases: Cases) -> dict[int, tuple[float, float]]:
        cases = cases[cases.teaches].with_errors()
        days, position = np.unique(cases.day, return_inverse=True)
        errors = np.clip(self._relative(cases) / _widening(cases, self.unaided_factor), -_WORST_DAY, _WORST_DAY)
        means = [group_means(position, values).tolist() for values in (errors, errors**2)]
        return dict(zip(days.tolist(), zip(*means, strict=True), strict=True))

    def _remembering(self, cases: Cases) -> Self:
        return replace(self, recent=dict(list(self._errors_by_day(cases).items())[-MEMORY_DAYS:]))


def _seasons_seen(cases: Cases) -> float:
    """From 0 to 1. A bias that was seen in part of the year may be its reverse in the rest, so it counts for less."""
    return min(len(np.unique(cases.day % 365 // 7)) / 48, 1) ** 3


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
        shapes = Shapes.fit(cases.point, sized._without_drift(cases), group, _seasons_seen(cases))
        return replace(sized, shapes=shapes)._remembering(cases)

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
    means = []
    for one in range(leads):
        distance = np.abs(np.arange(leads) - one)
        near = distance <= np.searchsorted(np.bincount(distance, counts).cumsum(), _CASES_PER_LEAD)
        means.append(max(float(sums[near].sum() / counts[near].sum()), 0.01))
    return means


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
        own = [cases.horizon == ahead for ahead in horizons]
        own = [rows if rows.sum() >= 3 else np.ones_like(rows) for rows in own]
        sized = cls(days=[_lines(cases[rows], unaided_factor) for rows in own], unaided_factor=unaided_factor)
        relative = sized._without_drift(cases)
        shapes = [
            Shapes.fit(
                point := cases.point[rows], relative[rows], level_groups(point, cases.day[rows]), _seasons_seen(cases)
            )
            for rows in own
        ]
        return replace(sized, shapes=shapes)._remembering(cases)

    def centre(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        intercept, slope = np.take([day.centre for day in self.days], horizon, axis=0, mode="clip").T
        return intercept + slope * point

    def spread(self, point: np.ndarray, horizon: np.ndarray) -> np.ndarray:
        intercept, slope = np.take([day.spread for day in self.days], horizon, axis=0, mode="clip").T
        return intercept + slope * point

    def shape(self, point: np.ndarray, horizon: np.ndarray, levels: ArrayLike) -> np.ndarray:
        by_day = np.stack([shapes.at(point, levels) for shapes in self.shapes])
        return by_day[np.minimum(horizon, len(by_day) - 1), np.arange(len(point))].astype(float)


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
