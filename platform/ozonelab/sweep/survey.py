"""What a plan must know of the data itself: each station's periods, and what each feature set reads there.

Each step reads only its own stations, so a large network is surveyed in tasks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from ozonelab.errors import NotApplicable
from ozonelab.evaluation.launch import BASELINE
from ozonelab.samples.columns import Columns, chemistry_forecasts
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Splits
from ozonelab.spec.task import Split
from ozonelab.spread import Spread
from ozonelab.sweep.inputs import ResolvedInputs, notes_on_inputs_ahead
from ozonelab.sweep.keys import key
from ozonelab.sweep.periods import Group, OwnTest, Periods, days_with_ozone, shared_groups

CHEMISTRY, BESIDE_CHEMISTRY = "@chemistry", "@beside chemistry"
"""What baselines read, in place of a feature set: the chemistry forecasts, or those with the other forecasts."""


@dataclass(frozen=True)
class Reads:
    """What one feature set reads of one panel."""

    columns: Columns = field(default_factory=Columns)
    fingerprint: str = ""
    notes: tuple[str, ...] = ()
    skipped: str = ""


@dataclass(frozen=True)
class PanelFacts:
    stations: tuple[str, ...]
    pooled: bool
    refits: int
    periods: Periods
    notes: tuple[str, ...]
    reads: dict[str, Reads]


@dataclass(frozen=True)
class Survey:
    groups: list[Group]
    panels: list[PanelFacts]
    unusable: dict[str, str]
    """The stations at which nothing can be scored, and why."""


@dataclass(frozen=True)
class Surveyor:
    inputs: ResolvedInputs
    split: Split
    seed: int
    neighbours: bool
    held_out: tuple[str, ...]
    at_stations: tuple[str, ...]
    """The feature sets of the models that are fitted at each station."""
    pooled: tuple[str, ...]
    """Those of the pooled models."""

    def survey(self, network: Network, stations: Sequence[str], spread: Spread) -> Survey:
        unusable = {station: "no ozone values" for station in stations if station not in network.with_ozone}
        usable = [station for station in stations if station not in unusable]
        groups, tests, panels = {}, {}, []
        parts = (network.part([station], self._neighbouring) for station in usable)
        for station, found in zip(usable, spread(self._by_itself, parts), strict=True):
            if isinstance(found, str):
                unusable[station] = found
            else:
                groups[station], tests[station], facts = found
                panels += facts
        if self.pooled:
            for group in shared_groups(tests, partial(self._joined, network, spread)):
                groups |= dict.fromkeys(group.stations, group)
            wanted = [
                (tuple(sorted(group.stations, key=self.held_out.__contains__)), group, True)
                for group in dict.fromkeys(groups.values())
                if not set(group.stations) <= set(self.held_out)
            ]
            wanted += [((station,), group, False) for station, group in groups.items()]
            panels += spread(self._facts, ((network.part(one[0], self._neighbouring), *one) for one in wanted))
        return Survey(list(dict.fromkeys(groups.values())), panels, unusable)

    def panel(self, network: Network, stations: tuple[str, ...], group: Group) -> Panel:
        panel = network.panel(stations, self.inputs.columns, group.span, self.neighbours, self.inputs.archived)
        held_out = len(set(self.held_out).intersection(stations)) if len(stations) > 1 else 0
        return replace(group.applied_to(panel), held_out=held_out)

    def panel_source(self, network: Network, stations: tuple[str, ...], group: Group) -> partial[Panel]:
        return partial(self.panel, network.part(stations, self._neighbouring), stations, group)

    @property
    def _neighbouring(self) -> list[str]:
        return ["o3", *self.inputs.columns] if self.neighbours else []

    def _by_itself(self, network: Network) -> tuple[Group, OwnTest, list[PanelFacts]] | str:
        """One station with periods of its own, or why it can have none."""
        try:
            group, splits, panel = self._group(network)
        except NotApplicable as reason:
            return str(reason)
        if lack := splits.lack_of_ozone(panel, 0):
            return lack
        # Beside a pooled model, its periods are not settled yet.
        return group, OwnTest.of(splits), [] if self.pooled else [self._facts((network, group.stations, group, False))]

    def _joined(self, network: Network, spread: Spread, stations: Sequence[str]) -> tuple[Group, list[str]]:
        return next(spread(self._together, [network.part(stations)]))

    def _together(self, network: Network) -> tuple[Group, list[str]]:
        """The stations as a group, and those that its periods do not serve."""
        group, splits, panel = self._group(network)
        return group, [one for position, one in enumerate(group.stations) if splits.lack_of_ozone(panel, position)]

    def _group(self, network: Network) -> tuple[Group, Splits, Panel]:
        stations = network.stations
        first, last = span = network.span(stations)
        panel = network.panel(stations, (), span, ahead=self.inputs.archived)
        days = days_with_ozone(panel) if len(stations) > 1 else ""
        group = Group(tuple(stations), first.to_pydatetime(), last.to_pydatetime(), self.split, days)
        splits = Splits(group.applied_to(panel), network.task, group.split, self.seed)
        return replace(group, split=splits.split), splits, panel

    def _facts(self, subject: tuple[Network, tuple[str, ...], Group, bool]) -> PanelFacts:
        network, stations, group, pooled = subject
        panel = self.panel(network, stations, group)
        splits = Splits(panel, network.task, group.split, self.seed)
        fingerprint = cache(panel.fingerprint)
        reads = {}
        for name in self.pooled if pooled else self.at_stations:
            try:
                columns = self._columns(name, panel, splits)
            except NotApplicable as reason:
                reads[name] = Reads(skipped=str(reason))
                continue
            read = [*map(fingerprint, columns.past), *(fingerprint(variable, ahead=True) for variable in columns.ahead)]
            feature_set = name if name in self.inputs.feature_sets else BASELINE
            reads[name] = Reads(columns, key(read), tuple(notes_on_inputs_ahead(feature_set, columns, panel, splits)))
        self.inputs.check_look_ahead([one.columns for one in reads.values()], panel)
        return PanelFacts(stations, pooled, splits.refits, Periods.of(splits), tuple(splits.notes), reads)

    def _columns(self, name: str, panel: Panel, splits: Splits) -> Columns:
        if name == BASELINE:
            return Columns()
        if name not in (CHEMISTRY, BESIDE_CHEMISTRY):
            return self.inputs.at(name, panel, splits)
        issued = self.inputs.beside_chemistry(panel, splits)
        if name == CHEMISTRY:
            issued = tuple(chemistry_forecasts(issued))
        return Columns(ahead=issued, issued=issued)
