"""What all pooled forecasters learn about the stations before they learn to forecast."""

from functools import cache
from typing import Self

import numpy as np

from ozonelab.models.pooled.ahead.scales import AheadScales
from ozonelab.models.pooled.history import MEMORY_DAYS, fading_mean
from ozonelab.models.pooled.inputs import Ranks
from ozonelab.models.pooled.ozone import Ozone
from ozonelab.models.tabular.scaled import sample_rows
from ozonelab.samples.samples import Samples
from ozonelab.samples.yearly_cycle import YearlyCycle

_STATISTICS_ROWS = 5_000
_PATTERNS = 4
_DAYS_FOR_SEASON, _DAYS_FOR_CYCLE = 330, 660
"""With less training than this, the time of year is new at each forecast, and a yearly cycle is one year's weather."""
_DAYS_FOR_UNITS = 7
"""A station with less ozone than this in training borrows the network's units."""
_HOURS_BETWEEN_ORIGINS = 3


class Context:
    """Each station's units, neighbours and yearly cycle, from training rows.

    Samples to forecast may hold new stations after those of the fit. Each of those gets the mean of the others' values.
    """

    # Models that were stored in format 1 lack these.
    ahead_scales: AheadScales | None = None
    ahead_ranks: Ranks
    high_level: np.ndarray | None = None

    def fit(self, samples: Samples) -> Self:
        per_day, origins = samples.clock.per_day, training_origins(samples)
        rows = origins[sample_rows(len(origins), _STATISTICS_ROWS, 0)]
        ozone, knots = np.empty(samples.truth.shape), []
        for station in range(len(ozone)):
            known = samples.station(station).known[0]
            ozone[station] = known[0]
            knots.append(Ranks.knots_of(known[1:, rows]))
        self.ranks = Ranks(np.array(knots))
        self._fit_units(samples.truth, ozone, per_day)
        days = np.ptp(samples.origins) / per_day
        self.knows_season = bool(days >= _DAYS_FOR_SEASON)
        self.cycle = self._yearly_cycle(samples, ozone) if days >= _DAYS_FOR_CYCLE else None
        self.ahead_scales = AheadScales(samples)

        departures = np.array([self.ozone(samples, *one).departure[rows] for one in enumerate(ozone)])
        departures /= np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9
        likeness = departures @ departures.T
        # The strongest pattern is the network's mean, which is a feature already.
        self.patterns = np.linalg.eigh(likeness)[1].T[::-1][1 : 1 + _PATTERNS].copy()
        weights = closeness(likeness)
        np.fill_diagonal(weights, 0)
        self.neighbours = weights / weights.sum(axis=1, keepdims=True).clip(1e-12)
        return self

    @property
    def trained(self) -> int:
        """How many stations the fit had."""
        return len(self.spread)

    def ozone(self, samples: Samples, station: int, filled: np.ndarray) -> Ozone:
        """`filled` is the station's ozone without gaps, as in `samples.known`."""
        per_day = samples.clock.per_day
        series = self._in_units(station, filled, _level(filled, per_day))
        return Ozone.of(series, ~np.isnan(samples.measured[station]), per_day)

    def _fit_units(self, truth: np.ndarray, ozone: np.ndarray, per_day: int) -> None:
        valid = ~np.isnan(truth)
        enough = min(_DAYS_FOR_UNITS * per_day, valid.sum(axis=1).max())

        def levels(station: int) -> np.ndarray:
            return _level(ozone[station], per_day)[valid[station]]

        @cache
        def network_units() -> tuple[float, float, float, float]:
            return _units(truth[valid], np.concatenate([levels(station) for station in range(len(truth))]))

        units = []
        for station, rows in enumerate(valid):
            own = truth[station, rows]
            borrows = len(own) < enough or np.ptp(np.quantile(own, [0.02, 0.98])) == 0
            units.append(network_units() if borrows else _units(own, levels(station)))
        low, high, self.high_level, spread = np.array(units).T.copy()
        self.limits = np.column_stack([low, high])
        self.spread = np.where(spread > 0, spread, spread.max() or 1)

    def _yearly_cycle(self, samples: Samples, ozone: np.ndarray) -> YearlyCycle:
        """A station that has not seen a whole year takes the mean cycle of those that have."""
        in_units = np.empty(ozone.shape)
        for station, truth in enumerate(samples.truth):
            in_units[station] = self._in_units(station, truth, _level(ozone[station], samples.clock.per_day))
        cycle = YearlyCycle().fit(in_units, samples.clock)
        day_of_year = samples.clock.day_of_year(np.arange(ozone.shape[1]))
        days = np.array([np.count_nonzero(np.bincount(day_of_year[~np.isnan(one)])) for one in samples.truth])
        complete = days >= 0.75 * days.max()
        cycle.curves[~complete] = cycle.curves[complete].mean(axis=0)
        return cycle

    def _in_units(self, station: int, ozone: np.ndarray, level: np.ndarray) -> np.ndarray:
        low, high = at_station(self.limits, station)
        if self.high_level is not None and (seen := at_station(self.high_level, station)) > 0:
            # Training may have lacked the high season, so the limit rises with a level that it seldom saw.
            high = high * (level / seen).clip(1)
        return ozone.clip(low, high) / at_station(self.spread, station)


def training_origins(samples: Samples) -> np.ndarray:
    """A task with one origin a day gives few examples, so the other hours of those days serve as well."""
    per_day = samples.clock.per_day
    if np.ptp(samples.origins % per_day):
        return samples.origins
    earlier = np.arange(0, per_day, max(_HOURS_BETWEEN_ORIGINS * per_day // 24, 1))
    origins = np.unique(samples.origins[:, None] - earlier)
    return origins[origins >= 0]


def at_station(by_station: np.ndarray, station: int) -> np.ndarray:
    """What was learned for a station. A new one gets the mean of the others."""
    return by_station[station] if station < len(by_station) else by_station.mean(axis=0)


def closeness(correlation: np.ndarray) -> np.ndarray:
    return correlation.clip(0.01) ** 4


def _level(ozone: np.ndarray, per_day: int) -> np.ndarray:
    return fading_mean(np.abs(ozone), MEMORY_DAYS * per_day)


def _units(ozone: np.ndarray, levels: np.ndarray) -> tuple[float, float, float, float]:
    """The limits beyond which a value is taken for a spike, a level that is seldom passed, and the spread."""
    low, median, high = np.quantile(ozone, [0.02, 0.5, 0.98])
    low, high = low - 0.75 * (high - low), high + 0.75 * (high - low)
    return low, high, float(np.quantile(levels, 0.9)), np.abs(ozone.clip(low, high) - median).mean()
