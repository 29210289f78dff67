"""The features that all pooled forecasters share. Their number does not grow with the number of stations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.pooled.ahead import AheadScales, InputsAhead
from ozonelab.models.pooled.history import MEMORY_DAYS, Features, block_means, fading_mean
from ozonelab.models.pooled.inputs import PastInputs, Ranks
from ozonelab.models.pooled.ozone import Ozone, OzonePast
from ozonelab.models.pooled.ranked_ahead import RankedAhead
from ozonelab.models.tabular.scaled import sample_rows
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples
from ozonelab.samples.table import calendar
from ozonelab.samples.yearly_cycle import YearlyCycle

_STATISTICS_ROWS = 5_000
_PATTERNS = 4
_KINDS_AT_ORIGIN = ("recent", "slow", "inputs")
_DAYS_FOR_SEASON, _DAYS_FOR_CYCLE = 330, 660
"""With less training than this, the time of year is new at each forecast, and a yearly cycle is one year's weather."""
_DAYS_FOR_UNITS = 7
"""A station with less ozone than this in training borrows the network's units."""
_HOURS_BETWEEN_ORIGINS = 3
_WITHOUT_FORECASTS = 0.2
"""The share of examples whose forecasts are hidden, so that a model learns what to do when an issue is missing."""


@dataclass(frozen=True)
class FeatureTable:
    """A row for each station and origin. Ozone is `profile + scale * departure`, and models forecast the departure."""

    station: np.ndarray
    """A station that was not trained on takes the number of the most typical one that was."""
    target: np.ndarray
    """Rows × leads: the target's row of the clock."""
    hours: np.ndarray
    """Rows × leads: from the newest known ozone to the target."""
    profile: np.ndarray
    """Rows × leads."""
    scale: np.ndarray
    """Rows × 1."""
    at_origin: np.ndarray
    """Rows × features."""
    at_leads: np.ndarray
    """Rows × leads × features."""
    widths: dict[str, int]
    """How many features there are of each kind, in their order."""

    def of_kind(self, kind: str) -> np.ndarray:
        """The part of `at_origin` or of `at_leads` that holds the features of one kind."""
        kinds = list(self.widths)
        start = sum(self.widths[one] for one in kinds[: kinds.index(kind)])
        if kind in _KINDS_AT_ORIGIN:
            return self.at_origin[:, start : start + self.widths[kind]]
        start -= self.at_origin.shape[1]
        return self.at_leads[..., start : start + self.widths[kind]]


class Context:
    """Learns each station's units, neighbours and yearly cycle from training rows, and turns samples into tables.

    Samples to forecast may hold new stations after those of the fit. They change no other station's features.
    """

    # Models that were stored in format 1 lack these.
    ahead_scales: AheadScales | None = None
    ahead_ranks: Ranks
    high_level: np.ndarray | None = None

    def fit(self, samples: Samples) -> Self:
        self._fit_units(samples)
        days = np.ptp(samples.origins) / samples.clock.per_day
        self.knows_season = bool(days >= _DAYS_FOR_SEASON)
        self.cycle = self._yearly_cycle(samples) if days >= _DAYS_FOR_CYCLE else None

        origins = training_origins(samples)
        rows = origins[sample_rows(len(origins), _STATISTICS_ROWS, 0)]
        self.ranks = Ranks(samples.known[:, 1:, rows])
        self.ahead_scales = AheadScales(samples)
        departures = np.array([one.departure[rows] for one in self.ozone(samples)])
        departures /= np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9
        likeness = departures @ departures.T
        # The strongest pattern is the network's mean, which is a feature already.
        self.patterns = np.linalg.eigh(likeness)[1].T[::-1][1 : 1 + _PATTERNS].copy()
        closeness = _closeness(likeness)
        np.fill_diagonal(closeness, 0)
        self.neighbours = closeness / closeness.sum(axis=1, keepdims=True).clip(1e-12)
        return self

    def examples(
        self, samples: Samples, rows: int, leads: int, seed: int, hidden_share: float = _WITHOUT_FORECASTS
    ) -> tuple[FeatureTable, np.ndarray]:
        """At most `rows` random rows with at most `leads` leads each, and their departures, NaN where unmeasured."""
        random, origins = np.random.default_rng(seed), training_origins(samples)
        origins = origins[sample_rows(len(origins), max(rows // len(samples.known), 1), seed)]
        ends = np.linspace(0, len(samples.leads), min(leads, len(samples.leads)) + 1).astype(int)
        drawn = samples.leads[random.integers(ends[:-1], ends[1:], (len(origins), len(ends) - 1))]
        targets = take(np.where(samples.scope, samples.truth, np.nan), origins[:, None] + drawn)
        useful = ~np.isnan(targets).all(axis=2)
        if useful.sum() < 2:
            raise NotApplicable("too little valid ozone to learn from in the training period")
        tables = self.tables(samples, origins, drawn, hidden=random.random(len(origins)) < hidden_share)
        # Filled in place, because joining the stations' tables would double the memory.
        arrays: dict[str, np.ndarray] = {}
        stops = useful.sum(axis=1).cumsum()
        for own, kept, stop in zip(tables, useful, stops, strict=True):
            for name, part in vars(own).items():
                if isinstance(part, np.ndarray):
                    whole = arrays.setdefault(name, np.empty((stops[-1], *part.shape[1:]), part.dtype))
                    whole[stop - kept.sum() : stop] = part[kept]
        table = FeatureTable(widths=own.widths, **arrays)
        return table, ((targets[useful] - table.profile) / table.scale).astype("f4")

    def forecast(self, samples: Samples, departure: Callable[[FeatureTable], np.ndarray]) -> np.ndarray:
        """Stations × origins × leads, from a model of the departure."""
        tables = self.tables(samples, samples.origins, np.broadcast_to(samples.leads, samples.shape[1:]))
        return np.array([table.profile + table.scale * departure(table) for table in tables])

    def spreads(self, samples: Samples) -> np.ndarray:
        """Stations × 1: the unit of each station's `Ozone`."""
        return _with_new_stations(self.spread, len(samples.known))[:, None]

    def ozone(self, samples: Samples) -> list[Ozone]:
        pairs = zip(self._in_units(samples, samples.ozone), ~np.isnan(samples.measured), strict=True)
        return [Ozone.of(series, valid, samples.clock.per_day) for series, valid in pairs]

    def tables(
        self, samples: Samples, origins: np.ndarray, leads: np.ndarray, hidden: np.ndarray | None = None
    ) -> Iterator[FeatureTable]:
        """One station at a time, to bound the memory. Only training gives `hidden`: see `InputsAhead`."""
        stations, targets, spreads = self.ozone(samples), origins[:, None] + leads, self.spreads(samples)
        same_hour = samples.same_hour_rows(origins[:, None], leads).clip(0)
        nearby, network, network_at_leads = self._network(stations, origins, same_hour)
        inputs = PastInputs(self.ranks, samples, origins, same_hour)
        ahead = ranked = cycles = None
        if self.ahead_scales and self.ahead_scales.names:
            ahead = InputsAhead(self.ahead_scales, samples, origins, leads, hidden)
        elif self.ahead_scales is None and samples.ahead_variables:
            ranked = RankedAhead(self.ahead_ranks, samples, origins, leads)
        if self.cycle:
            cycles = _with_new_stations(self.cycle.at(samples.clock, np.arange(targets.max() + 1)), len(stations))

        season, time = self._calendar(samples, origins)
        target_season, timing = self._calendar(samples, targets)
        hours = np.maximum((leads + samples.delay) * 24 / samples.clock.per_day, 1)
        timing |= {"lead": hours, "lead_log": np.log(hours), "lead_fading": np.exp(-hours / 3)}
        typical = self.neighbours.sum(axis=0).argmax()
        for station, ozone in enumerate(stations):
            past = OzonePast(ozone, nearby[station], origins, same_hour)
            usual = {} if cycles is None else past.against_cycle(cycles[station], targets)
            profile, scale = ozone.profile[same_hour] * spreads[station], ozone.scale[origins, None] * spreads[station]
            at_origin = {
                "recent": past.recent() | network | time,
                "slow": past.slow() | inputs.slow | season,
                "inputs": inputs.columns(station),
            }
            reader = ahead or ranked
            at_leads = {
                "same_hour": past.at_leads() | usual | network_at_leads | inputs.at_leads | target_season,
                "ahead": reader.columns(station) if reader else {},
                "chemistry": ahead.chemistry(station, profile, scale) if ahead else {},
                "issued": ahead.issued(station) if ahead else {},
                "timing": timing,
                "carried": past.carried(hours),
            }
            yield FeatureTable(
                station=np.full(len(origins), station if station < len(self.spread) else typical),
                target=targets,
                hours=hours.astype("f4"),
                profile=profile,
                scale=scale,
                at_origin=stack(at_origin, origins.shape),
                at_leads=stack(at_leads, leads.shape),
                widths={kind: len(columns) for kind, columns in (at_origin | at_leads).items()},
            )

    def _fit_units(self, samples: Samples) -> None:
        valid = ~np.isnan(samples.truth)
        enough = min(_DAYS_FOR_UNITS * samples.clock.per_day, valid.sum(axis=1).max())
        level, ozone, levels = _level(samples), [], []
        for station, rows in enumerate(valid):
            own = samples.truth[station, rows]
            borrows = len(own) < enough or np.ptp(np.quantile(own, [0.02, 0.98])) == 0
            ozone.append(samples.truth[valid] if borrows else own)
            levels.append(level[valid] if borrows else level[station, rows])
        low, high = np.array([np.quantile(one, [0.02, 0.98]) for one in ozone]).T
        # Beyond these, a value is taken for a spike.
        self.limits = np.array([low - 0.75 * (high - low), high + 0.75 * (high - low)]).T
        self.high_level = np.array([np.quantile(one, 0.9) for one in levels])
        spread = np.array(
            [np.abs(one.clip(*ends) - np.median(one)).mean() for one, ends in zip(ozone, self.limits, strict=True)]
        )
        self.spread = np.where(spread > 0, spread, spread.max() or 1)

    def _yearly_cycle(self, samples: Samples) -> YearlyCycle:
        """A station that has not seen a whole year takes the mean cycle of those that have."""
        cycle = YearlyCycle().fit(self._in_units(samples, samples.truth), samples.clock)
        rows = np.arange(samples.truth.shape[1])
        days = np.array([len(set(samples.clock.day_of_year(rows[~np.isnan(one)]))) for one in samples.truth])
        complete = days >= 0.75 * days.max()
        cycle.curves[~complete] = cycle.curves[complete].mean(axis=0)
        return cycle

    def _in_units(self, samples: Samples, ozone: np.ndarray) -> np.ndarray:
        low, high = _with_new_stations(self.limits, len(ozone)).T[..., None]
        if self.high_level is not None:
            # Training may have lacked the high season, so the limit rises with a level that it seldom saw.
            seen = _with_new_stations(self.high_level, len(ozone))[:, None]
            high = high * (_level(samples) / np.where(seen > 0, seen, np.inf)).clip(1)
        return ozone.clip(low, high) / self.spreads(samples)

    def _network(
        self, stations: list[Ozone], origins: np.ndarray, same_hour: np.ndarray
    ) -> tuple[np.ndarray, Features, Features]:
        """The departure near each station, and the whole network's ozone at the origins and at the leads."""
        stations, new = stations[: len(self.spread)], stations[len(self.spread) :]
        departures, valid = np.array([one.departure for one in stations]), np.array([one.valid for one in stations])
        reporting, day = valid.sum(axis=0).clip(1), stations[0].per_day
        mean = departures.sum(axis=0) / reporting
        scatter = (np.abs(departures - mean) * valid).sum(axis=0) / reporting
        columns = block_means("network", mean, origins, (2, 4, 8, 16, 24, 48, 96), day)
        for number, pattern in enumerate([scatter, *self.patterns @ np.where(valid, departures, mean)]):
            columns |= block_means(f"pattern{number}", pattern, origins, (2, 24), day)
        profile = np.mean([(one.profile - one.level) / one.scale for one in stations], axis=0)
        nearby = self.neighbours @ departures / (self.neighbours @ valid + 0.02)
        nearby = np.vstack([nearby, *(_near_new_station(one, departures, valid) for one in new)])
        return nearby, columns, {"network_profile": profile[same_hour], "network_day_before": mean[same_hour]}

    def _calendar(self, samples: Samples, rows: np.ndarray) -> tuple[Features, Features]:
        """The time of year, and the time of the week and the day."""
        columns = calendar(samples.clock, rows)
        season = {name: columns.pop(name) for name in ("year_sin", "year_cos")}
        weekday, half_day = samples.clock.weekday(rows), samples.clock.hour(rows) * np.pi / 6
        columns |= {"monday": weekday == 0, "friday": weekday == 4}
        columns |= {"half_day_sin": np.sin(half_day), "half_day_cos": np.cos(half_day)}
        return season if self.knows_season else {}, columns


def training_origins(samples: Samples) -> np.ndarray:
    """A task with one origin a day gives few examples, so the other hours of those days serve as well."""
    per_day = samples.clock.per_day
    if np.ptp(samples.origins % per_day):
        return samples.origins
    earlier = np.arange(0, per_day, max(_HOURS_BETWEEN_ORIGINS * per_day // 24, 1))
    origins = np.unique(samples.origins[:, None] - earlier)
    return origins[origins >= 0]


def _level(samples: Samples) -> np.ndarray:
    return fading_mean(np.abs(samples.ozone), MEMORY_DAYS * samples.clock.per_day)


def _with_new_stations(by_station: np.ndarray, stations: int) -> np.ndarray:
    """Each new station gets the mean of the others."""
    new = np.repeat(by_station.mean(axis=0, keepdims=True), stations - len(by_station), axis=0)
    return np.concatenate([by_station, new])


def _closeness(correlation: np.ndarray) -> np.ndarray:
    return correlation.clip(0.01) ** 4


def _near_new_station(ozone: Ozone, departures: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Its neighbours are the stations that it has followed so far."""
    together, own, others = (
        fading_mean(one, 60 * ozone.per_day)
        for one in (ozone.departure * departures, ozone.departure**2, departures**2 * ozone.valid)
    )
    weights = _closeness(together / (np.sqrt(own * others) + 1e-9))
    weights /= weights.sum(axis=0)
    return (weights * departures).sum(axis=0) / ((weights * valid).sum(axis=0) + 0.02)


def stack(kinds: dict[str, Features], shape: tuple[int, ...]) -> np.ndarray:
    """The features along a last axis."""
    columns = [np.broadcast_to(values, shape) for kind in kinds.values() for values in kind.values()]
    return np.ascontiguousarray(np.moveaxis(np.array(columns, "f4"), 0, -1))
