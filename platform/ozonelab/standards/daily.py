"""Daily values from hourly ozone: the maximum 8-hour mean (MDA8) and the 1-hour maximum."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ozonelab.errors import SpecError, unknown

WINDOW_HOURS = 8
HOURS_NEEDED = 6  # of a window
SHARE_NEEDED = 0.75  # of the hours that a 1-hour maximum is taken over


class Measure(StrEnum):
    """The daily values that limits apply to."""

    MDA8 = "mda8"
    MAXIMUM = "maximum"


@dataclass(frozen=True)
class Rule:
    """Which 8-hour windows belong to a day, and how many of them it needs."""

    first_hour: int  # at which the first window starts; negative is the evening before
    windows: int
    windows_needed: int
    keeps_exceedances: bool = False  # an incomplete window or day counts if it exceeds the limit all the same

    @property
    def hours_before(self) -> int:
        """The hours of the day before that a day's windows read."""
        return max(-self.first_hour, 0)

    @property
    def hours_after(self) -> int:
        """The hours of the next day that a day's windows read."""
        last_start = self.first_hour + self.windows - 1
        return max(last_start + WINDOW_HOURS - 24, 0)


RULES = {
    "eu": Rule(first_hour=-7, windows=24, windows_needed=18),
    "us": Rule(first_hour=7, windows=17, windows_needed=13, keeps_exceedances=True),
    "china": Rule(first_hour=0, windows=17, windows_needed=14),
}


def mda8(hourly: np.ndarray, rule: str = "eu", exceeds: Callable[[np.ndarray], np.ndarray] | None = None) -> np.ndarray:
    """One value a day from whole days of hourly values, starting at midnight, along the last axis.

    A day with too few hours is NaN. `exceeds` says which means are above the limit, for a rule that keeps those.
    `Standard.mda8` supplies it and truncates as the standard says, so use that for a value that is judged.
    """
    if rule not in RULES:
        raise SpecError(unknown("MDA8 rule", rule, RULES))
    day = RULES[rule]
    hourly = np.asarray(hourly, dtype=float)
    margins = [(0, 0)] * (hourly.ndim - 1) + [(day.hours_before, day.hours_after)]
    padded = np.pad(hourly, margins, constant_values=np.nan)
    midnights = day.hours_before + np.arange(0, hourly.shape[-1], 24)
    starts = midnights[:, None] + day.first_hour + np.arange(day.windows)

    def window_sums(values: np.ndarray) -> np.ndarray:
        for half in (1, 2, 4):  # sums of 2, 4, then 8 neighbours
            values = values[..., :-half] + values[..., half:]
        return values[..., starts]

    known = ~np.isnan(padded)
    hours, sums = window_sums(known.astype(np.int8)), window_sums(np.where(known, padded, 0))
    valid = hours >= HOURS_NEEDED
    highest = np.where(valid, sums / np.maximum(hours, 1), -np.inf).max(axis=-1)
    if not (exceeds and day.keeps_exceedances):
        return np.where(valid.sum(axis=-1) >= day.windows_needed, highest, np.nan)
    with_zeros = np.where(valid, -np.inf, sums / WINDOW_HOURS).max(axis=-1)
    highest = np.where(exceeds(with_zeros), np.maximum(highest, with_zeros), highest)
    return np.where((valid.sum(axis=-1) >= day.windows_needed) | exceeds(highest), highest, np.nan)


def daily_maximum(hourly: np.ndarray, hours: tuple[int, int] = (0, 24)) -> np.ndarray:
    """Each day's highest hour from `hours[0]` up to `hours[1]`, from whole days along the last axis.

    A day that lacks more than a quarter of those hours is NaN.
    """
    hourly = np.asarray(hourly, dtype=float)
    days = hourly.reshape(*hourly.shape[:-1], hourly.shape[-1] // 24, 24)[..., hours[0] : hours[1]]
    complete = (~np.isnan(days)).mean(axis=-1) >= SHARE_NEEDED
    return np.where(complete, np.fmax.reduce(days, axis=-1), np.nan)
