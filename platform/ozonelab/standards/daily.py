"""The daily maximum 8-hour mean (MDA8), by the EU's rule and the US's."""

from enum import StrEnum

import numpy as np

from ozonelab.errors import SpecError, unknown

# The hour at which a day's first window starts, its number of windows, and how many of them must be valid.
RULES = {"eu": (-7, 24, 18), "us": (7, 17, 13)}
HOURS_NEEDED = 6


class Measure(StrEnum):
    """The daily values that limits apply to."""

    MDA8 = "mda8"
    MAXIMUM = "maximum"


def mda8(hourly: np.ndarray, rule: str = "eu") -> np.ndarray:
    """One value a day from whole days of hourly values, starting at midnight, along the last axis.

    A day with too few hours is NaN. An EU day reads the evening before it and a US day the morning after it.
    The US's truncation to whole ppb needs a unit, so it is left to `Standard.resolution`.
    """
    if rule not in RULES:
        raise SpecError(unknown("MDA8 rule", rule, RULES))
    first, windows, needed = RULES[rule]
    hourly = np.asarray(hourly, dtype=float)
    padded = np.pad(hourly, [(0, 0)] * (hourly.ndim - 1) + [(7, 7)], constant_values=np.nan)
    starts = 7 + first + np.arange(0, hourly.shape[-1], 24)[:, None] + np.arange(windows)

    def window_sums(values: np.ndarray) -> np.ndarray:
        for half in (1, 2, 4):  # sums of 2, 4, then 8 neighbours
            values = values[..., :-half] + values[..., half:]
        return values[..., starts]

    known = ~np.isnan(padded)
    hours = window_sums(known.astype(np.int8))
    valid = hours >= HOURS_NEEDED
    means = np.where(valid, window_sums(np.where(known, padded, 0)) / np.maximum(hours, 1), -np.inf)
    return np.where(valid.sum(axis=-1) >= needed, means.max(axis=-1), np.nan)


def mda8_of_days(days: np.ndarray, following: np.ndarray, rule: str) -> np.ndarray:
    """Both arrays are series × days × hours. `following` is each next day, as far as the same origin forecast it."""
    if rule == "us":
        return mda8(np.concatenate([days, following], axis=2), rule)[..., 0]
    return mda8(days.reshape(len(days), -1), rule)


def with_own_morning(days: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Past its last lead a forecast repeats its own morning: the next origin's would be a look ahead."""
    return np.where(np.isnan(following), days, following)
