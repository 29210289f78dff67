"""The features that all pooled forecasters share. Their number does not grow with the number of stations."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.pooled.ahead.anomalies import InputsAhead
from ozonelab.models.pooled.ahead.ranked import RankedAhead
from ozonelab.models.pooled.context import training_origins
from ozonelab.models.pooled.history import Features, block_means
from ozonelab.models.pooled.inputs import PastInputs
from ozonelab.models.pooled.network import NetworkPast, Station
from ozonelab.models.pooled.ozone import OzonePast
from ozonelab.models.pooled.table import FeatureTable, stack
from ozonelab.models.tabular.scaled import sample_rows
from ozonelab.samples.panel import take
from ozonelab.samples.table import calendar

DepartureModel = Callable[[FeatureTable], np.ndarray]
"""It gives rows × leads, and leaves the table as it is."""

_WITHOUT_FORECASTS = 0.2
"""The share of examples whose forecasts are hidden, so that a model learns what to do when an issue is missing."""
_PAIRS_AT_ONCE = 8192
"""Of origin and lead. Few enough for a model's work on them to stay in the cache."""
_VALUES_AHEAD_AT_ONCE = 100_000_000
"""The inputs known ahead are held for all stations, so a forecast of more than this goes in blocks of origins."""


class StationTables:
    """Makes any station's table for some origins and their leads. Only training gives `hidden`: see `InputsAhead`."""

    def __init__(
        self, network: NetworkPast, origins: np.ndarray, leads: np.ndarray, hidden: np.ndarray | None = None
    ) -> None:
        context, samples, day = network.context, network.samples, network.samples.clock.per_day
        self.network, self.origins, self.targets = network, origins, origins[:, None] + leads
        self.same_hour = samples.same_hour_rows(origins[:, None], leads).clip(0)
        first = network.first_row
        self.inputs = PastInputs(context.ranks, samples, network.ranks, origins - first, self.same_hour - first)
        self.ahead = self.ranked = None
        if context.ahead_scales and context.ahead_scales.names:
            spreads = {} if hidden is None else network.measured_spreads
            self.ahead = InputsAhead(context.ahead_scales, samples, origins, leads, hidden, spreads)
        elif context.ahead_scales is None and samples.ahead_variables:
            self.ranked = RankedAhead(context.ahead_ranks, samples, origins, leads)

        self.season, time = self._calendar(origins)
        self.shared = block_means("network", network.departure, origins, (2, 4, 8, 16, 24, 48, 96), day)
        for number, pattern in enumerate(network.patterns):
            self.shared |= block_means(f"pattern{number}", pattern, origins, (2, 24), day)
        self.shared |= time

        target_season, self.timing = self._calendar(self.targets)
        self.shared_at_leads = {
            "network_profile": network.profile[self.same_hour],
            "network_day_before": network.departure[self.same_hour],
        }
        self.shared_at_leads |= self.inputs.at_leads | target_season
        self.hours = hours = np.maximum((leads + samples.delay) * 24 / day, 1)
        self.timing |= {"lead": hours, "lead_log": np.log(hours), "lead_fading": np.exp(-hours / 3)}
        self.typical = context.neighbours.sum(axis=0).argmax()

    def of(self, station: Station) -> FeatureTable:
        number, ozone, origins, ahead = station.number, station.ozone, self.origins, self.ahead
        past = OzonePast(ozone, self.network.nearby[number], origins, self.same_hour)
        cycle = self.network.usual(number, self.targets.max() + 1)
        usual = {} if cycle is None else past.against_cycle(cycle, self.targets)
        profile, scale = ozone.profile[self.same_hour] * station.spread, ozone.scale[origins, None] * station.spread
        at_origin = {
            "recent": past.recent() | self.shared,
            "slow": past.slow() | self.inputs.slow | self.season,
            "inputs": self.inputs.columns(number, station.inputs),
        }
        reader = ahead or self.ranked
        at_leads = {
            "same_hour": past.at_leads() | usual | self.shared_at_leads,
            "ahead": reader.columns(number) if reader else {},
            "chemistry": ahead.chemistry(number, profile, scale) if ahead else {},
            "issued": ahead.issued(number) if ahead else {},
            "timing": self.timing,
            "carried": past.carried(self.hours),
        }
        return FeatureTable(
            station=np.full(len(origins), number if number < self.network.context.trained else self.typical),
            target=self.targets,
            hours=self.hours.astype("f4"),
            profile=profile,
            scale=scale,
            at_origin=stack(at_origin, origins.shape),
            at_leads=stack(at_leads, self.targets.shape),
            widths={kind: len(columns) for kind, columns in (at_origin | at_leads).items()},
        )

    def _calendar(self, rows: np.ndarray) -> tuple[Features, Features]:
        """The time of year, and the time of the week and the day."""
        clock = self.network.samples.clock
        columns = calendar(clock, rows)
        season = {name: columns.pop(name) for name in ("year_sin", "year_cos")}
        weekday, half_day = clock.weekday(rows), clock.hour(rows) * np.pi / 6
        columns |= {"monday": weekday == 0, "friday": weekday == 4}
        columns |= {"half_day_sin": np.sin(half_day), "half_day_cos": np.cos(half_day)}
        return season if self.network.context.knows_season else {}, columns


def examples(
    network: NetworkPast, rows: int, leads: int, seed: int, hidden_share: float = _WITHOUT_FORECASTS
) -> tuple[FeatureTable, np.ndarray]:
    """At most `rows` random rows with at most `leads` leads each, and their departures, NaN where unmeasured."""
    samples = network.samples
    random, origins = np.random.default_rng(seed), training_origins(samples)
    origins = origins[sample_rows(len(origins), max(rows // samples.shape[0], 1), seed)]
    ends = np.linspace(0, len(samples.leads), min(leads, len(samples.leads)) + 1).astype(int)
    drawn = samples.leads[random.integers(ends[:-1], ends[1:], (len(origins), len(ends) - 1))]
    targets = learnable_ozone(network, origins[:, None] + drawn)
    useful = ~np.isnan(targets).all(axis=2)
    if useful.sum() < 2:
        raise NotApplicable("too little valid ozone to learn from in the training period")
    tables = StationTables(network, origins, drawn, hidden=random.random(len(origins)) < hidden_share)
    # Filled in place, because joining the stations' tables would double the memory.
    arrays: dict[str, np.ndarray] = {}
    stops = useful.sum(axis=1).cumsum()
    for station, kept, stop in zip(network.stations(), useful, stops, strict=True):
        own = tables.of(station)
        for name, part in own.arrays().items():
            if name not in arrays:
                arrays[name] = np.empty((stops[-1], *part.shape[1:]), part.dtype)
            arrays[name][stop - kept.sum() : stop] = part[kept]
    table = FeatureTable(widths=own.widths, **arrays)
    return table, ((targets[useful] - table.profile) / table.scale).astype("f4")


def learnable_ozone(network: NetworkPast, rows: np.ndarray) -> np.ndarray:
    """Stations × the shape of the rows, with NaN where nothing was measured or nothing may be learned."""
    samples = network.samples
    return np.where(samples.scope.take(rows, mode="clip"), take(samples.truth, rows), np.nan)


def forecasts(network: NetworkPast, models: Sequence[DepartureModel]) -> list[np.ndarray]:
    """Each model's stations × origins × leads. They all read the same tables, one station at a time."""
    samples = network.samples
    results = [np.empty(samples.shape, "f4") for _ in models]
    blocks = math.ceil(math.prod(samples.shape) * len(samples.ahead_variables) / _VALUES_AHEAD_AT_ONCE) or 1
    size = math.ceil(_PAIRS_AT_ONCE / len(samples.leads))

    def fill(station: int, origins: np.ndarray, whole: FeatureTable) -> None:
        for start in range(0, len(origins), size):
            rows = slice(start, start + size)
            table = whole.rows(rows)
            for result, model in zip(results, models, strict=True):
                result[station, origins[rows]] = table.profile + table.scale * model(table)

    for block in np.array_split(np.arange(len(samples.origins)), min(blocks, len(samples.origins))):
        leads = np.broadcast_to(samples.leads, (len(block), len(samples.leads)))
        tables = StationTables(network, samples.origins[block], leads)
        for station in network.stations():
            fill(station.number, block, tables.of(station))
    return results
