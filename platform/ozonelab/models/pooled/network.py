"""A network's past as pooled models read it: a few series of the whole network, and then one station at a time."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ozonelab.models.pooled.ahead.scales import measured_weather
from ozonelab.models.pooled.context import Context, at_station, closeness
from ozonelab.models.pooled.history import MEMORY_DAYS, fading_mean
from ozonelab.models.pooled.ozone import Ozone
from ozonelab.samples.samples import Samples

_FORGOTTEN_DAYS = 30 * MEMORY_DAYS
"""Older inputs weigh less than a rounding error, and reading them would slow a single forecast."""
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Station:
    number: int
    ozone: Ozone
    spread: np.ndarray
    """The unit of `ozone`."""
    inputs: np.ndarray
    """Variables × rows, from the network's `first_row` on."""


class NetworkPast:
    """Of all stations' series it keeps one, `nearby`. New stations change no other station's features."""

    def __init__(self, context: Context, samples: Samples) -> None:
        self.context, self.samples = context, samples
        day, (stations, rows), trained = samples.clock.per_day, samples.measured.shape, context.trained
        self.first_row = max(int(samples.origins.min()) // day - _FORGOTTEN_DAYS, 0) * day

        # It holds each station's own departure at first, which is replaced block by block.
        self.nearby = np.empty((stations, rows))
        """Stations × rows: the departure of the stations that are most like each one."""
        self.profile = np.zeros(rows)
        """The mean of the stations' profiles above their levels."""
        ranks = np.zeros((len(samples.variables) - 1, rows - self.first_row))
        valid = ~np.isnan(samples.measured[:trained])
        for station in self.stations():
            ozone = station.ozone
            if station.number < trained:
                self.nearby[station.number] = ozone.departure
                self.profile += (ozone.profile - ozone.level) / ozone.scale / trained
                ranks += context.ranks.of(station.number, station.inputs)
            else:
                self.nearby[station.number] = _near_new_station(ozone, self.nearby[:trained], valid)
        self.ranks = ranks / context.ranks.present.sum(axis=0).clip(1)[:, None]
        """Variables × rows from `first_row` on: the mean of the stations' ranks."""

        self.departure = np.empty(rows)
        """The mean of the stations that report."""
        self.patterns = np.empty((1 + len(context.patterns), rows))
        """How far the stations scatter, and then how strong each pattern of their differences is."""
        for start in range(0, rows, _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            self._read_departures(block, valid[:, block])

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        return cls(Context().fit(samples), samples)

    def stations(self) -> Iterator[Station]:
        for number in range(self.samples.shape[0]):
            known = self.samples.station(number).known[0]
            ozone = self.context.ozone(self.samples, number, known[0])
            yield Station(number, ozone, at_station(self.context.spread, number), known[1:, self.first_row :])

    def usual(self, station: int, rows: int) -> np.ndarray | None:
        """The station's yearly cycle over so many rows, if training was long enough to learn one."""
        if self.context.cycle is None:
            return None
        cycle = copy(self.context.cycle)
        cycle.curves = at_station(cycle.curves, station)[None]
        return cycle.at(self.samples.clock, np.arange(rows))[0]

    @cached_property
    def measured_spreads(self) -> dict[str, float]:
        """Of the measured weather's anomalies, which stand in for forecasts in training."""
        scales = self.context.ahead_scales
        return scales.spreads_of(self.samples, measured_weather) if scales else {}

    def _read_departures(self, rows: slice, valid: np.ndarray) -> None:
        departures, reporting = self.nearby[: len(valid), rows], valid.sum(axis=0).clip(1)
        mean = self.departure[rows] = departures.sum(axis=0) / reporting
        self.patterns[0, rows] = (np.abs(departures - mean) * valid).sum(axis=0) / reporting
        self.patterns[1:, rows] = self.context.patterns @ np.where(valid, departures, mean)
        neighbours = self.context.neighbours
        departures[:] = neighbours @ departures / (neighbours @ valid + 0.02)


def _near_new_station(ozone: Ozone, departures: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Its neighbours are the stations that it has followed so far."""
    memory = 60 * ozone.per_day
    own = fading_mean(ozone.departure**2, memory)
    total, reporting, everyone = np.zeros((3, len(own)))
    for departure, reports in zip(departures, valid, strict=True):
        together, other = (
            fading_mean(one, memory) for one in (ozone.departure * departure, departure**2 * ozone.valid)
        )
        weight = closeness(together / (np.sqrt(own * other) + 1e-9))
        total += weight * departure
        reporting += weight * reports
        everyone += weight
    return total / (reporting + 0.02 * everyone)
