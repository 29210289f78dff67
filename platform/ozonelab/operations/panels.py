"""The data given to a champion, as the panels that its models read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import pandas as pd

from ozonelab.data.conversions import conversion
from ozonelab.data.observations import Observations
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.samples.columns import column_of
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel

_LATEST_ORIGIN = timedelta(days=3)
"""How far past the data's end an origin may lie when a feed is late."""


class Panels:
    """Builds each panel once, since a station's baselines and often its model read the same one."""

    def __init__(self, observations: Observations, rule: str, origins: Sequence[pd.Timestamp] = ()) -> None:
        self._observations, self._rule = observations, rule
        self._end = max([observations.table["time"].max(), *origins]) + _LATEST_ORIGIN
        self._networks: dict[str, Network] = {}
        self._panels: dict[tuple, Panel] = {}

    def network(self, fitted: FittedModel) -> Network:
        key = repr((fitted.task, fitted.quality, fitted.units))
        if key not in self._networks:
            observations = in_units(self._observations, fitted.units, self._rule)
            self._networks[key] = Network.of(observations, fitted.quality, fitted.task)
        return self._networks[key]

    def panel(self, fitted: FittedModel) -> Panel:
        network, recipe = self.network(fitted), fitted.recipe
        names = tuple(column_of(variable) for variable in (*recipe.columns.past, *recipe.columns.ahead))
        with_ozone = [station for station in fitted.trained_on if station in network.with_ozone]
        # As in the sweep, the series starts with ozone's first day.
        from_ozone = with_ozone and recipe.reads_ozone
        start = network.span(with_ozone)[0] if from_ozone else self._observations.table["time"].min()
        span = start, self._end + (recipe.task.horizon + 1) * fitted.step
        neighbours = recipe.preprocessing.fill == "neighbours"
        key = id(network), fitted.trained_on, names, span, neighbours
        if key not in self._panels:
            self._panels[key] = network.panel(fitted.trained_on, names, span, neighbours)
        return self._panels[key]

    def ozone(self, fitted: FittedModel, station: str) -> Panel | None:
        """A station's ozone alone, as this model's task has it. None if the data holds none."""
        network = self.network(fitted)
        return network.panel([station], (), network.span([station])) if station in network.with_ozone else None


def in_units(observations: Observations, units: dict[str, str], rule: str) -> Observations:
    """In the units that a model was trained on."""
    table, forecasts = observations.table, observations.forecasts
    for name, unit in observations.units.items():
        if units.get(name, unit) != unit:
            factor, offset = conversion(name, unit, units[name], rule)
            if name in table:
                table = table.assign(**{name: table[name] * factor + offset})
            if forecasts is not None and name in forecasts:
                forecasts = forecasts.assign(**{name: forecasts[name] * factor + offset})
    return replace(
        observations, table=table, forecasts=forecasts, unit=units.get("o3"), units=observations.units | units
    )
