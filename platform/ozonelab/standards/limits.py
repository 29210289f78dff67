"""The standards that ozone is judged by. A new one is an entry in `STANDARDS`."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ozonelab.errors import SpecError, unknown
from ozonelab.standards import daily, indices
from ozonelab.standards.units import ozone_factor

# A value at a limit must stay there through a mean, a change of unit or storage in single precision.
_ROUNDING = 2e-7


def exceeds(values: ArrayLike, limit: float) -> np.ndarray:
    """Which values are strictly above a limit. NaN is not."""
    return np.asarray(values, dtype=float) > limit * (1 + _ROUNDING)


@dataclass(frozen=True)
class Standard:
    """Limits in `unit`, with the rule for the daily values that they apply to."""

    name: str
    unit: str | None
    limit_8h: float
    limits_1h: tuple[float, ...] = ()
    rule: str = "eu"  # how MDA8 is computed and ppb converted
    resolution: float | None = None  # MDA8 is truncated to a multiple of this
    index: indices.Index | None = indices.EUROPEAN  # None where ozone's unit is unknown

    def mda8(self, hourly: np.ndarray) -> np.ndarray:
        """One value a day, as this standard reports it, from whole days of hours along the last axis."""
        means = daily.mda8(hourly, self.rule, lambda mean: exceeds(self.truncated(mean), self.limit_8h))
        return self.truncated(means)

    def truncated(self, mda8: np.ndarray) -> np.ndarray:
        """MDA8 as it is compared with the limit. Truncating again changes nothing."""
        if not self.resolution:
            return mda8
        return np.floor(np.asarray(mda8, dtype=float) / self.resolution * (1 + _ROUNDING)) * self.resolution

    def category(self, mda8: ArrayLike, maximum: ArrayLike) -> np.ndarray:
        """The names of the days' index categories, or "" where the value that the index goes by is unknown."""
        if self.index is None:
            return np.full(np.shape(mda8), "", dtype=object)
        by_mda8 = self.index.measure is daily.Measure.MDA8
        values = self.truncated(np.asarray(mda8, dtype=float)) if by_mda8 else np.asarray(maximum, dtype=float)
        categories = self.index.categories
        level = np.sum([exceeds(values, category.up_to) for category in categories], axis=0)
        names = np.array([category.name for category in categories], dtype=object)
        return np.where(np.isnan(values), "", names[level]).astype(object)


STANDARDS = {
    "who": Standard("WHO", "ug/m3", 100),
    "eu": Standard("EU", "ug/m3", 120, (180, 240)),
    "us": Standard("US", "ppb", 70, rule="us", resolution=1, index=indices.US),
    "india": Standard("India", "ug/m3", 100, (180,), index=indices.INDIA),
    "china": Standard("China", "ug/m3", 160, (200,), rule="china", index=indices.CHINA),
}


class UnitNeeded(SpecError):
    """A named standard cannot be applied to ozone in an unknown unit."""


def rule_of(name_or_number: str | float | None) -> str:
    """The rule by which a standard computes MDA8 and converts ppb. It needs no unit."""
    named = STANDARDS.get(str(name_or_number).lower())
    return named.rule if named else "eu"


def standard(name_or_number: str | float, unit: str | None) -> Standard:
    """A named standard in the data's unit, or a number as an 8-hour limit that is in that unit already."""
    named = STANDARDS.get(str(name_or_number).lower())
    if named is None:
        index = _in_unit(indices.EUROPEAN, unit, "eu")
        return Standard("custom", unit, _custom_limit(name_or_number), index=index)
    if unit is None:
        raise UnitNeeded(
            f"the {named.name} standard needs ozone's unit, which the data does not state. "
            "Give ppb or ug/m3, as in `--set data.unit=ppb`, or `--unit ppb` for `ozonelab score`."
        )
    factor = ozone_factor(str(named.unit), unit, named.rule)
    return replace(
        named,
        unit=unit,
        limit_8h=named.limit_8h * factor,
        limits_1h=tuple(limit * factor for limit in named.limits_1h),
        resolution=named.resolution * factor if named.resolution else None,
        index=_in_unit(named.index, unit, named.rule),
    )


def _in_unit(index: indices.Index | None, unit: str | None, rule: str) -> indices.Index | None:
    return index.converted(unit, ozone_factor(index.unit, unit, rule)) if index and unit else None


def _custom_limit(number: str | float) -> float:
    try:
        limit = float(number)
    except ValueError:
        raise SpecError(unknown("standard", number, STANDARDS) + " A number is an 8-hour limit.") from None
    if not 0 < limit < math.inf:
        raise SpecError(f"the standard {number} is no limit: give a positive number or a name, such as eu.")
    return limit
