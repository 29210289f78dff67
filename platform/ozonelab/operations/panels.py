"""The data given to a champion, as the panels that its models read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import partial

import pandas as pd

from ozonelab.data.conversions import conversion
from ozonelab.data.observations import Observations
from ozonelab.data.store import OBSERVED, REPORTED, StationData, StationStore
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.samples.columns import column_of
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel
from ozonelab.samples.timing import no_is_late
from ozonelab.spec.quality import Quality

_LATEST_ORIGIN = timedelta(days=3)
"""How far past the data's end an origin may lie when a feed is late."""


class Feed:
    """The data, after the quality checks of each model. They differ only if the models are from several launches."""

    def __init__(self, check: Callable[[Quality, bool], StationStore], first: FittedModel) -> None:
        """`check` takes the quality settings, and whether NO arrives later than ozone."""
        self._check, self._stores = check, dict[tuple[str, bool], StationStore]()
        self.store = self.checked_for(first)
        """For what no check changes: the stations, their times and the units."""
        self.start = min(entry.first for entry in self.store.index.values())
        self.end = max(entry.last for entry in self.store.index.values())

    @classmethod
    def of(cls, observations: Observations, first: FittedModel) -> "Feed":
        return cls(partial(StationStore.of, observations), first)

    def checked_for(self, fitted: FittedModel) -> StationStore:
        is_late = no_is_late(fitted.recipe.task)
        if (key := (repr(fitted.quality), is_late)) not in self._stores:
            self._stores[key] = self._check(fitted.quality, is_late)
        return self._stores[key]


class Panels:
    """Keeps only the panels of the stations that were last asked for, which a model and its baselines share."""

    def __init__(self, feed: Feed, rule: str, origins: Sequence[pd.Timestamp] = ()) -> None:
        self._feed, self._rule = feed, rule
        self._end = max([feed.end, *origins]) + _LATEST_ORIGIN
        self._networks: dict[str, Network] = {}
        self._stations: tuple[str, ...] = ()
        self._panels: dict[tuple, tuple[set[str], Panel]] = {}

    def network(self, fitted: FittedModel) -> Network:
        key = repr((fitted.recipe.task, fitted.step, fitted.quality, fitted.units))
        if key not in self._networks:
            store = _in_units(self._feed.checked_for(fitted), fitted.units, self._rule)
            self._networks[key] = Network(store, fitted.task)
        return self._networks[key]

    def panel(self, fitted: FittedModel) -> Panel:
        if fitted.trained_on != self._stations:
            self._stations, self._panels = fitted.trained_on, {}
        network, recipe = self.network(fitted), fitted.recipe
        names = [column_of(variable) for variable in (*recipe.columns.past, *recipe.columns.ahead)]
        neighbours = recipe.preprocessing.fill == "neighbours"
        with_ozone = [station for station in fitted.trained_on if station in network.with_ozone]
        # As in the sweep, the series starts with ozone's first day.
        start = network.span(with_ozone)[0] if with_ozone and recipe.reads_ozone else self._feed.start
        span = start.normalize(), self._end + (recipe.task.horizon + 1) * fitted.step
        key = id(network), span, neighbours
        if key not in self._panels or not self._panels[key][0].issuperset(names):
            self._panels[key] = set(names), network.panel(fitted.trained_on, names, span, neighbours)
        return self._panels[key][1]

    def ozone(self, fitted: FittedModel, station: str) -> Panel | None:
        """A station's ozone alone, as this model's task has it. None if the data holds none."""
        network = self.network(fitted)
        return network.panel([station], (), network.span([station])) if station in network.with_ozone else None


@dataclass(frozen=True, kw_only=True)
class _Converted(StationStore):
    conversions: dict[str, tuple[float, float]]
    """By column, a factor and an offset."""

    def station(self, name: str, variables: Collection[str] | None = None) -> StationData:
        table, forecasts = super().station(name, variables)
        return StationData(self._converted(table), None if forecasts is None else self._converted(forecasts))

    def _converted(self, table: pd.DataFrame) -> pd.DataFrame:
        held = {name: line for name, line in self.conversions.items() if name in table}
        return table.assign(**{name: table[name] * factor + offset for name, (factor, offset) in held.items()})


def _in_units(store: StationStore, units: dict[str, str], rule: str) -> StationStore:
    """In the units that a model was trained on."""
    conversions = {
        name: conversion(name, unit, units[name], rule)
        for name, unit in store.units.items()
        if units.get(name, unit) != unit
    }
    if "o3" in conversions:
        conversions |= dict.fromkeys([OBSERVED, REPORTED], conversions["o3"])
    given = {field.name: getattr(store, field.name) for field in fields(store) if field.init}
    given |= {"unit": units.get("o3"), "units": store.units | units}
    return _Converted(**given, conversions=conversions) if conversions else StationStore(**given)
