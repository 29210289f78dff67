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
    length = hourly.shape[-1]
    # Time goes first, so that each step below works on whole rows of all the series.
    padded = np.full((day.hours_before + length + day.hours_after, *hourly.shape[:-1]), np.nan)
    padded[day.hours_before : day.hours_before + length] = np.moveaxis(hourly, -1, 0)
    midnights = day.hours_before + np.arange(0, length, 24)
    starts = midnights + day.first_hour + np.arange(day.windows)[:, None]

    def window_sums(values: np.ndarray) -> np.ndarray:
        """Windows × days × series."""
        for half in (1, 2, 4):  # sums of 2, 4, then 8 neighbours
            values = values[:-half] + values[half:]
        return values.take(starts, axis=0)

    missing = np.isnan(padded)
    padded[missing] = 0
    hours, sums = WINDOW_HOURS - window_sums(missing.view(np.int8)), window_sums(padded)
    valid = hours >= HOURS_NEEDED
    highest = np.where(valid, sums / np.maximum(hours, 1), -np.inf).max(axis=0)
    reported = valid.sum(axis=0, dtype=np.int8) >= day.windows_needed
    if exceeds and day.keeps_exceedances:
        with_zeros = np.where(valid, -np.inf, sums / WINDOW_HOURS).max(axis=0)
        highest = np.where(exceeds(with_zeros), np.maximum(highest, with_zeros), highest)
        reported |= exceeds(highest)
    return np.moveaxis(np.where(reported, highest, np.nan), 0, -1)


def daily_maximum(hourly: np.ndarray, hours: tuple[int, int] = (0, 24)) -> np.ndarray:
    """Each day's highest hour from `hours[0]` up to `hours[1]`, from whole days along the last axis.

    A day that lacks more than a quarter of those hours is NaN.
    """
    hourly = np.asarray(hourly, dtype=float)
    days = hourly.reshape(*hourly.shape[:-1], hourly.shape[-1] // 24, 24)[..., hours[0] : hours[1]]
    by_hour = np.ascontiguousarray(np.moveaxis(days, -1, 0))  # reducing over a short last axis is slow
    complete = (~np.isnan(by_hour)).sum(axis=0, dtype=np.int8) >= SHARE_NEEDED * len(by_hour)
    return np.where(complete, np.fmax.reduce(by_hour), np.nan)
