"""Signs of a failed ozone analyser: jumps, saturation and short flat runs at high levels.

A high reading alone is no sign. Levels are in µg/m³, and no sign needs a later reading.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

_HIGH = 120  # only readings from here on are suspected
_JUMP, _JUMP_RATIO = 100, 2.5  # between two readings
_LEAP, _CLEAN = 250, 60  # not even a plume rises by so much after two readings this low
_LOW_NEIGHBOUR, _MODEST_NEIGHBOUR = 50, 80
_NEIGHBOURS_NEEDED = 2
_MUCH_NO = 100  # this much NO removes ozone within a minute
_SATURATED, _SATURATED_HOURS = 400, 3
_FLAT_HOURS, _JITTER = 4, 2
_FROZEN, _FROZEN_HOURS = 150, 6  # a flat run that needs no other evidence
_HOUR = np.timedelta64(1, "h")


class Reason(StrEnum):
    """Why a reading is set aside. Of several, the first is given."""

    IMPOSSIBLE = "impossible"
    STUCK = "stuck"
    SATURATED = "saturated"
    FLAT = "flat at a high level"
    JUMP = "jump"


@dataclass(frozen=True)
class Fault:
    """Which readings a check sets aside."""

    known: np.ndarray  # from the reading at which the fault could be told
    whole: np.ndarray  # with hindsight


@dataclass(frozen=True)
class Readings:
    """Ozone without its gaps, sorted by station and time."""

    ozone: np.ndarray
    no: np.ndarray  # NaN where it is not measured
    stations: np.ndarray
    times: np.ndarray
    step: np.timedelta64


@dataclass(frozen=True)
class NetworkCounts:
    """All that stations need to know of each other: how many report at each moment, and how many read low ozone."""

    times: np.ndarray  # in order
    counts: np.ndarray  # a row each for those that report, are low, and are modest

    @classmethod
    def none(cls) -> "NetworkCounts":
        return cls(np.empty(0, "M8[us]"), np.empty((3, 0), np.int32))

    @classmethod
    def of(cls, readings: Readings) -> "NetworkCounts":
        times, moments = np.unique(readings.times, return_inverse=True)
        counted = [moments, *(moments[readings.ozone < level] for level in (_LOW_NEIGHBOUR, _MODEST_NEIGHBOUR))]
        return cls(times, np.array([np.bincount(each, minlength=len(times)) for each in counted], np.int32))

    def plus(self, other: "NetworkCounts") -> "NetworkCounts":
        both = np.sort(np.concatenate([self.times, other.times]), kind="stable")  # which is quick for two runs
        times = np.delete(both, np.flatnonzero(both[1:] == both[:-1]))
        counts = np.zeros((3, len(times)), np.int32)
        for part in (self, other):
            moments = slice(None) if len(part.times) == len(times) else np.searchsorted(times, part.times)
            counts[:, moments] += part.counts
        return NetworkCounts(times, counts)


def failures(readings: Readings, network: NetworkCounts) -> dict[Reason, Fault]:
    """`network` has counted these readings too."""
    if readings.step > _HOUR or not (readings.ozone >= _HIGH).any():
        return {}
    ozone, stations = readings.ozone, readings.stations
    first = np.diff(stations, prepend=-1) != 0
    before = np.where(first, np.nan, np.roll(ozone, 1))
    pause = (readings.times - np.roll(readings.times, 1)) / _HOUR
    # Across a gap ozone has had longer to change.
    change = (ozone - before) / np.sqrt(np.maximum(pause, 1))
    much_no = readings.no >= _MUCH_NO
    high = ozone >= _HIGH
    low, modest = _most_neighbours_below(readings.times, high, network)
    contradicted = high & (low | much_no)

    def steps(hours: int) -> int:
        return int(hours * _HOUR // readings.step)

    def ends(hours: int, jitter: float = 0) -> np.ndarray:
        return run_ends(ozone, stations, steps(hours), jitter)

    steady = np.abs(ozone - before) <= _JITTER
    clean = before < _CLEAN
    leap = (change >= _LEAP) & clean & np.roll(clean, 1)
    jump = (change >= _JUMP) & (ozone >= _JUMP_RATIO * before)
    still_wrong = (ozone >= _LEAP) | (high & (modest | much_no | steady))
    jumped = _lasting(leap | (jump & contradicted) | (high & low & much_no), still_wrong & ~first)

    began_with_jump = np.roll(np.abs(change) >= _JUMP, steps(_FLAT_HOURS) - 1)
    flat = _lasting(high & began_with_jump & ends(_FLAT_HOURS, _JITTER), steady)
    frozen = ((ozone >= _FROZEN) | contradicted) & ends(_FROZEN_HOURS)
    saturated = (ozone >= _SATURATED) & ends(_SATURATED_HOURS)
    return {
        Reason.SATURATED: Fault(saturated, whole_runs(saturated, steps(_SATURATED_HOURS))),
        Reason.FLAT: Fault(
            flat | frozen, whole_runs(flat, steps(_FLAT_HOURS)) | whole_runs(frozen, steps(_FROZEN_HOURS))
        ),
        Reason.JUMP: Fault(jumped, jumped),
    }


def _most_neighbours_below(times: np.ndarray, high: np.ndarray, network: NetworkCounts) -> np.ndarray:
    """At which high readings most of the other stations that report are low, and at which they are modest."""
    counts = network.counts[:, np.searchsorted(network.times, times[high])]
    others, below = counts[0] - 1, counts[1:]
    found = np.zeros((2, len(times)), dtype=bool)
    found[:, high] = (below >= _NEIGHBOURS_NEEDED) & (below > others / 2)
    return found


def _lasting(starts: np.ndarray, continues: np.ndarray) -> np.ndarray:
    """Each start, and the readings after it for as long as they continue it."""
    position = np.arange(len(starts))
    last_start = np.maximum.accumulate(np.where(starts, position, -1))
    last_break = np.maximum.accumulate(np.where(continues, 0, position))
    return last_start >= last_break


def run_ends(values: np.ndarray, stations: np.ndarray, steps: int, jitter: float) -> np.ndarray:
    """Where a reading and those before it, `steps` in all at one station, lie within `jitter` of each other."""
    position = np.arange(len(values))
    breaks = (np.abs(np.diff(values, prepend=np.inf)) > jitter) | (np.diff(stations, prepend=-1) != 0)
    ends = position - np.maximum.accumulate(np.where(breaks, position, 0)) >= steps - 1
    if jitter and ends.any():
        window = pd.Series(values).rolling(steps)
        ends &= (window.max() - window.min()).to_numpy() <= jitter
    return ends


def whole_runs(ends: np.ndarray, steps: int) -> np.ndarray:
    """Each of `run_ends`, with the readings that lead up to it."""
    position = np.arange(len(ends))
    next_end = np.minimum.accumulate(np.where(ends, position, len(ends) + steps)[::-1])[::-1]
    return next_end - position < steps
