"""The features that all pooled forecasters share. Their number does not depend on the number of stations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.pooled.history import block_means
from ozonelab.models.pooled.inputs import InputsAhead, PastInputs, Ranks, ahead_at
from ozonelab.models.pooled.ozone import Columns, Ozone
from ozonelab.samples.clock import Clock
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples
from ozonelab.samples.table import calendar

_NETWORK_HOURS = (1, 2, 4, 8, 16, 24, 48, 96)
_STATISTICS_ROWS = 5_000


@dataclass(frozen=True)
class Table:
    """A row for each station and origin. Ozone is `profile + scale * departure`, and models forecast the departure."""

    station: np.ndarray
    origin: np.ndarray
    past: np.ndarray
    """Rows × features: ozone's past and the origin's time."""
    inputs: np.ndarray
    """Rows × features: the other instruments' past."""
    at_leads: np.ndarray
    """Rows × leads × features: ozone's past at the target's clock time."""
    exact: np.ndarray
    """Rows × leads × features: the lead, the target's time and the inputs known ahead."""
    profile: np.ndarray
    """Rows × leads."""
    scale: np.ndarray
    """Rows × 1."""


@dataclass(frozen=True)
class Examples:
    table: Table
    departure: np.ndarray
    """Rows × leads, NaN where there is nothing to learn."""
    weight: np.ndarray
    """Rows × 1. It turns an error in the departure into one in ozone, over the station's spread."""


class Context:
    """Learns each station's units and neighbours from the training rows, and turns samples into tables."""

    def fit(self, samples: Samples) -> Self:
        trained = ~np.isnan(samples.truth).all(axis=1, keepdims=True)
        everywhere = samples.truth[~np.isnan(samples.truth)]
        # A station that has yet to measure ozone borrows the whole network's units.
        ozone = [one[~np.isnan(one)] if own else everywhere for one, own in zip(samples.truth, trained, strict=True)]
        low, high = np.array([np.quantile(one, [0.001, 0.999]) for one in ozone]).T
        self.limits = np.array([low - (high - low) / 4, high + (high - low) / 4]).T
        spread = np.array(
            [np.abs(one.clip(*ends) - np.median(one)).mean() for one, ends in zip(ozone, self.limits, strict=True)]
        )
        self.spread = np.where(spread > 0, spread, spread.max() or 1)

        rows = _some(samples.origins, _STATISTICS_ROWS, np.random.default_rng(0))
        self.ranks = Ranks(samples.known[:, 1:, rows])
        ends = rows + samples.leads[0] < samples.truth.shape[1]
        self.ahead_ranks = Ranks(ahead_at(samples, rows[ends], samples.leads[0]))
        departures = np.array([one.departure[rows] for one in self._ozone(samples)])
        departures /= np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9
        closeness = (departures @ departures.T).clip(0.01) ** 4
        np.fill_diagonal(closeness, 0)
        self.neighbours = closeness / closeness.sum(axis=1, keepdims=True).clip(1e-12)
        return self

    def examples(self, samples: Samples, rows: int, leads: int, random: np.random.Generator) -> Examples:
        """At most `rows` random pairs of station and origin, each with at most `leads` of its leads."""
        origins = _some(samples.origins, max(rows // len(samples.known), 1), random)
        ends = np.linspace(0, len(samples.leads), min(leads, len(samples.leads)) + 1).astype(int)
        drawn = samples.leads[random.integers(ends[:-1], ends[1:], (len(origins), len(ends) - 1))]
        targets = take(np.where(samples.scope, samples.truth, np.nan), origins[:, None] + drawn)
        useful = ~np.isnan(targets).all(axis=2)
        if not useful.any():
            raise NotApplicable("no valid ozone to learn from in the training period")
        pieces = [
            [values[kept] for values in vars(table).values()]
            for table, kept in zip(self._tables(samples, origins, drawn), useful, strict=True)
        ]
        table = Table(*map(np.concatenate, zip(*pieces, strict=True)))
        departure = (targets[useful] - table.profile) / table.scale
        return Examples(table, departure.astype("f4"), (table.scale / self.spread[table.station, None]).astype("f4"))

    def forecast(self, samples: Samples, departure: Callable[[Table], np.ndarray]) -> np.ndarray:
        """Stations × origins × leads, from a model of the departure."""
        leads = np.broadcast_to(samples.leads, samples.shape[1:])
        tables = self._tables(samples, samples.origins, leads)
        return np.array([table.profile + table.scale * departure(table) for table in tables])

    def _ozone(self, samples: Samples) -> list[Ozone]:
        return [
            Ozone.of(series.clip(*limits) / spread, ~np.isnan(measured), samples.clock.per_day)
            for series, measured, limits, spread in zip(
                samples.ozone, samples.measured, self.limits, self.spread, strict=True
            )
        ]

    def _tables(self, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> Iterator[Table]:
        """One station at a time, to bound the memory."""
        day, stations = samples.clock.per_day, self._ozone(samples)
        same_hour = samples.same_hour_rows(origins[:, None], leads).clip(0)
        departures, valid = np.array([one.departure for one in stations]), np.array([one.valid for one in stations])
        nearby = self.neighbours @ departures / (self.neighbours @ valid + 0.02)
        reporting = valid.sum(axis=0).clip(1)
        network = departures.sum(axis=0) / reporting
        scatter = (np.abs(departures - network) * valid).sum(axis=0) / reporting
        shape = sum((one.profile - one.level) / one.scale for one in stations) / len(stations)

        shared = calendar(samples.clock, origins) | block_means("network", network, origins, _NETWORK_HOURS, day)
        shared |= block_means("scatter", scatter, origins, (2, 24), day)
        shared_at_leads = {"network_profile": np.take(shape, same_hour), "network_day_before": network[same_hour]}
        timing = _timing(samples.clock, origins, leads)
        inputs = PastInputs(self.ranks, samples, origins)
        ahead = InputsAhead(self.ahead_ranks, samples, origins, leads) if samples.ahead_variables else None
        for station, ozone in enumerate(stations):
            past, at_leads = ozone.columns(nearby[station], origins, same_hour)
            yield Table(
                station=np.full(len(origins), station),
                origin=origins,
                past=_stack(past | shared, origins.shape),
                inputs=_stack(inputs.columns(station), origins.shape),
                at_leads=_stack(at_leads | shared_at_leads, leads.shape),
                exact=_stack(timing | (ahead.columns(station) if ahead else {}), leads.shape),
                profile=ozone.profile[same_hour] * self.spread[station],
                scale=ozone.scale[origins, None] * self.spread[station],
            )


def _timing(clock: Clock, origins: np.ndarray, leads: np.ndarray) -> Columns:
    targets, hours = origins[:, None] + leads, leads * 24 / clock.per_day
    weekday, half_day = clock.weekday(targets), clock.hour(targets) * np.pi / 6
    columns = {"lead": hours, "lead_log": np.log1p(hours), "lead_fading": np.exp(-hours / 3)}
    columns |= {"monday": weekday == 0, "friday": weekday == 4}
    return columns | calendar(clock, targets) | {"half_day_sin": np.sin(half_day), "half_day_cos": np.cos(half_day)}


def _some(origins: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.choice(origins, min(count, len(origins)), replace=False))


def _stack(columns: Columns, shape: tuple[int, ...]) -> np.ndarray:
    table = np.empty((len(columns), *shape), "f4")
    for row, values in zip(table, columns.values(), strict=True):
        row[...] = values
    return np.ascontiguousarray(np.moveaxis(table, 0, -1))
