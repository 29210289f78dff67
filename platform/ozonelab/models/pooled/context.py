"""The features that all pooled forecasters share. Their number does not grow with the number of stations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.pooled.history import Columns, block_means
from ozonelab.models.pooled.inputs import InputsAhead, PastInputs, Ranks, ahead_at
from ozonelab.models.pooled.ozone import Ozone, OzonePast
from ozonelab.models.tabular.scaled import sample_rows
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples
from ozonelab.samples.table import calendar
from ozonelab.samples.yearly_cycle import YearlyCycle

_STATISTICS_ROWS = 5_000
_PATTERNS = 4
_DAYS_FOR_SEASON, _DAYS_FOR_CYCLE = 330, 660
"""With less training than this, the time of year is new at each forecast, and a yearly cycle is one year's weather."""


@dataclass(frozen=True)
class Table:
    """A row for each station and origin. Ozone is `profile + scale * departure`, and models forecast the departure."""

    station: np.ndarray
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


class Context:
    """Learns each station's units, neighbours and yearly cycle from training rows, and turns samples into tables."""

    def fit(self, samples: Samples) -> Self:
        ozone = [series[~np.isnan(series)] for series in samples.truth]
        # A station that has yet to measure any ozone borrows the whole network's units.
        ozone = [own if len(own) else np.concatenate(ozone) for own in ozone]
        low, high = np.array([np.quantile(one, [0.02, 0.98]) for one in ozone]).T
        # Beyond these, a value is taken for a spike.
        self.limits = np.array([low - 0.75 * (high - low), high + 0.75 * (high - low)]).T
        spread = np.array(
            [np.abs(one.clip(*ends) - np.median(one)).mean() for one, ends in zip(ozone, self.limits, strict=True)]
        )
        self.spread = np.where(spread > 0, spread, spread.max() or 1)

        days = np.ptp(samples.origins) / samples.clock.per_day
        self.knows_season = bool(days >= _DAYS_FOR_SEASON)
        self.cycle = (
            YearlyCycle().fit(self._in_units(samples.truth), samples.clock) if days >= _DAYS_FOR_CYCLE else None
        )

        rows = samples.origins[sample_rows(len(samples.origins), _STATISTICS_ROWS, 0)]
        self.ranks = Ranks(samples.known[:, 1:, rows])
        self.ahead_ranks = Ranks(ahead_at(samples, rows, samples.leads[0]))
        departures = np.array([one.departure[rows] for one in self._ozone(samples)])
        departures /= np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9
        likeness = departures @ departures.T
        # The strongest pattern is the network's mean, which is a feature already.
        self.patterns = np.linalg.eigh(likeness)[1].T[::-1][1 : 1 + _PATTERNS].copy()
        closeness = likeness.clip(0.01) ** 4
        np.fill_diagonal(closeness, 0)
        self.neighbours = closeness / closeness.sum(axis=1, keepdims=True).clip(1e-12)
        return self

    def examples(self, samples: Samples, rows: int, leads: int, seed: int) -> tuple[Table, np.ndarray]:
        """At most `rows` random rows with at most `leads` leads each, and their departures, NaN where unmeasured."""
        origins = samples.origins[sample_rows(len(samples.origins), max(rows // len(samples.known), 1), seed)]
        ends = np.linspace(0, len(samples.leads), min(leads, len(samples.leads)) + 1).astype(int)
        drawn = samples.leads[np.random.default_rng(seed).integers(ends[:-1], ends[1:], (len(origins), len(ends) - 1))]
        targets = take(np.where(samples.scope, samples.truth, np.nan), origins[:, None] + drawn)
        useful = ~np.isnan(targets).all(axis=2)
        if useful.sum() < 2:
            raise NotApplicable("too little valid ozone to learn from in the training period")
        # Filled in place, because joining the stations' pieces would double the memory.
        arrays: dict[str, np.ndarray] = {}
        stops = useful.sum(axis=1).cumsum()
        for piece, kept, stop in zip(self._tables(samples, origins, drawn), useful, stops, strict=True):
            for name, part in vars(piece).items():
                if isinstance(part, np.ndarray):
                    whole = arrays.setdefault(name, np.empty((stops[-1], *part.shape[1:]), part.dtype))
                    whole[stop - kept.sum() : stop] = part[kept]
        table = Table(widths=piece.widths, **arrays)
        return table, ((targets[useful] - table.profile) / table.scale).astype("f4")

    def forecast(self, samples: Samples, departure: Callable[[Table], np.ndarray]) -> np.ndarray:
        """Stations × origins × leads, from a model of the departure."""
        tables = self._tables(samples, samples.origins, np.broadcast_to(samples.leads, samples.shape[1:]))
        return np.array([table.profile + table.scale * departure(table) for table in tables])

    def _in_units(self, ozone: np.ndarray) -> np.ndarray:
        return ozone.clip(self.limits[:, :1], self.limits[:, 1:]) / self.spread[:, None]

    def _ozone(self, samples: Samples) -> list[Ozone]:
        pairs = zip(self._in_units(samples.ozone), ~np.isnan(samples.measured), strict=True)
        return [Ozone.of(series, valid, samples.clock.per_day) for series, valid in pairs]

    def _tables(self, samples: Samples, origins: np.ndarray, leads: np.ndarray) -> Iterator[Table]:
        """One station at a time, to bound the memory."""
        stations, targets = self._ozone(samples), origins[:, None] + leads
        same_hour = samples.same_hour_rows(origins[:, None], leads).clip(0)
        nearby, network, network_at_leads = self._network(stations, origins, same_hour)
        inputs = PastInputs(self.ranks, samples, origins, same_hour)
        ahead = InputsAhead(self.ahead_ranks, samples, origins, leads) if samples.ahead_variables else None
        cycles = self.cycle.at(samples.clock, np.arange(targets.max() + 1)) if self.cycle else None

        season, time = self._calendar(samples, origins)
        target_season, timing = self._calendar(samples, targets)
        hours = np.maximum((leads + samples.delay) * 24 / samples.clock.per_day, 1)
        timing |= {"lead": hours, "lead_log": np.log(hours), "lead_fading": np.exp(-hours / 3)}
        for station, ozone in enumerate(stations):
            past = OzonePast(ozone, nearby[station], origins, same_hour)
            usual = {} if cycles is None else past.against_cycle(cycles[station], targets)
            at_origin = {
                "recent": past.recent() | network | time,
                "slow": past.slow() | inputs.slow | season,
                "inputs": inputs.columns(station),
            }
            at_leads = {
                "same_hour": past.at_leads() | usual | network_at_leads | inputs.at_leads | target_season,
                "ahead": ahead.columns(station) if ahead else {},
                "timing": timing,
                "carried": past.carried(hours),
            }
            yield Table(
                station=np.full(len(origins), station),
                hours=hours.astype("f4"),
                profile=ozone.profile[same_hour] * self.spread[station],
                scale=ozone.scale[origins, None] * self.spread[station],
                at_origin=_stack(at_origin, origins.shape),
                at_leads=_stack(at_leads, leads.shape),
                widths={kind: len(columns) for kind, columns in (at_origin | at_leads).items()},
            )

    def _network(
        self, stations: list[Ozone], origins: np.ndarray, same_hour: np.ndarray
    ) -> tuple[np.ndarray, Columns, Columns]:
        """The departure near each station, and the whole network's ozone at the origins and at the leads."""
        departures, valid = np.array([one.departure for one in stations]), np.array([one.valid for one in stations])
        reporting, day = valid.sum(axis=0).clip(1), stations[0].per_day
        mean = departures.sum(axis=0) / reporting
        scatter = (np.abs(departures - mean) * valid).sum(axis=0) / reporting
        columns = block_means("network", mean, origins, (2, 4, 8, 16, 24, 48, 96), day)
        for number, pattern in enumerate([scatter, *self.patterns @ np.where(valid, departures, mean)]):
            columns |= block_means(f"pattern{number}", pattern, origins, (2, 24), day)
        profile = np.mean([(one.profile - one.level) / one.scale for one in stations], axis=0)
        nearby = self.neighbours @ departures / (self.neighbours @ valid + 0.02)
        return nearby, columns, {"network_profile": profile[same_hour], "network_day_before": mean[same_hour]}

    def _calendar(self, samples: Samples, rows: np.ndarray) -> tuple[Columns, Columns]:
        """The time of year, and the time of the week and the day."""
        columns = calendar(samples.clock, rows)
        season = {name: columns.pop(name) for name in ("year_sin", "year_cos")}
        weekday, half_day = samples.clock.weekday(rows), samples.clock.hour(rows) * np.pi / 6
        columns |= {"monday": weekday == 0, "friday": weekday == 4}
        columns |= {"half_day_sin": np.sin(half_day), "half_day_cos": np.cos(half_day)}
        return season if self.knows_season else {}, columns


def _stack(kinds: dict[str, Columns], shape: tuple[int, ...]) -> np.ndarray:
    columns = [np.broadcast_to(values, shape) for kind in kinds.values() for values in kind.values()]
    return np.ascontiguousarray(np.moveaxis(np.array(columns, "f4"), 0, -1))
