"""The limits that ozone is judged by."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ozonelab.errors import SpecError, unknown
from ozonelab.standards.units import ozone_factor


@dataclass(frozen=True)
class Standard:
    """Limits in `unit`. An exceedance is strictly above one."""

    name: str
    unit: str | None
    limit_8h: float
    limits_1h: tuple[float, ...] = ()
    rule: str = "eu"  # how MDA8 is computed and ppb converted
    resolution: float | None = None  # MDA8 is truncated to a multiple of this

    def truncated(self, mda8: np.ndarray) -> np.ndarray:
        return np.floor(mda8 / self.resolution + 1e-9) * self.resolution if self.resolution else mda8


STANDARDS = {
    "who": Standard("WHO", "ug/m3", 100),
    "eu": Standard("EU", "ug/m3", 120, (180, 240)),
    "us": Standard("US", "ppb", 70, rule="us", resolution=1),
    "india": Standard("India", "ug/m3", 100, (180,)),
    "china": Standard("China", "ug/m3", 160, (200,)),
}


class UnitNeeded(SpecError):
    """A named standard cannot be applied to ozone in an unknown unit."""


def standard(name_or_number: str | float, unit: str | None) -> Standard:
    """A named standard in the data's unit, or a number as an 8-hour limit that is in that unit already."""
    if named := STANDARDS.get(str(name_or_number).lower()):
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
            resolution=named.resolution and named.resolution * factor,
        )
    try:
        limit = float(name_or_number)
    except ValueError:
        raise SpecError(unknown("standard", name_or_number, STANDARDS) + " A number is an 8-hour limit.") from None
    if not 0 < limit < math.inf:
        raise SpecError(f"the standard {name_or_number} is no limit: give a positive number or a name, such as eu.")
    return Standard("custom", unit, limit)
