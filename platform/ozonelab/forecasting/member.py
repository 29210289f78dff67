"""One fitted cell of a champion, and its forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from ozonelab.data.conversions import conversion
from ozonelab.data.observations import Observations
from ozonelab.errors import DataError
from ozonelab.models.intervals import Intervals
from ozonelab.models.pipeline import Pipeline
from ozonelab.models.recipe import Recipe
from ozonelab.samples.columns import column_of
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.predictions import predictions_table
from ozonelab.samples.timing import delay, in_scope, is_origin
from ozonelab.spec.data import Quality

_ENOUGH_HISTORY = 0.5


@dataclass(frozen=True)
class Served:
    """A station that a member forecasts."""

    intervals: Intervals
    run_id: str
    """The cell's run in the sweep."""
    lacks: tuple[str, ...] = ()
    """Inputs of a pooled model that this station never had."""


@dataclass(frozen=True)
class Member:
    model: str
    feature_set: str
    recipe: Recipe
    trained_on: tuple[str, ...]
    """All stations of a pooled model, in its order."""
    serves: dict[str, Served]
    step: timedelta
    units: dict[str, str]
    quality: Quality
    trained_until: str

    def forecast(
        self, pipeline: Pipeline, observations: Observations, origins: Sequence[pd.Timestamp], notes: list[str]
    ) -> pd.DataFrame:
        """Forecast from the newest origin up to each time, or from the data's end. Doubts are added to `notes`."""
        task, columns = self.recipe.task, self.recipe.columns
        observations = self._in_own_units(observations)
        network = Network(
            observations, self.quality, task if task.daily else task.model_copy(update={"step": self.step})
        )
        times = observations.table["time"]
        # As in the sweep, the series starts with ozone's first day.
        start = network.span(network.with_ozone)[0] if network.with_ozone and self.recipe.reads_ozone else times.min()
        span = start, max([times.max(), *origins]) + (task.horizon + 1) * self.step
        names = [column_of(variable) for variable in (*columns.past, *columns.ahead)]
        panel = network.panel(self.trained_on, names, span, self.recipe.preprocessing.fill == "neighbours")
        if absent := [station for station in self.trained_on if station not in network.stations]:
            notes.append(
                f"{self.model} also reads {', '.join(absent)}, which the data lacks. Their usual values stand in."
            )

        leads, tables = np.array(task.leads), []
        present = [station for station in self.serves if station in network.stations]
        rows_of = {station: self._origins(panel, self.trained_on.index(station), origins) for station in present}
        for station, rows in rows_of.items():
            self._check_inputs(panel, station, rows, notes)
        every = np.unique(np.concatenate(list(rows_of.values())))
        forecasts = pipeline.predict(panel, every)
        for station, rows in rows_of.items():
            position, targets = self.trained_on.index(station), rows[:, None] + leads
            predicted = forecasts[position, np.searchsorted(every, rows)]
            lower, upper = self.serves[station].intervals.around(predicted)
            observed, kept = take(panel.observed, targets)[position], in_scope(task, panel.clock, targets)
            cell = station, self.model, self.feature_set
            tables.append(
                predictions_table(
                    cell,
                    panel.clock,
                    rows,
                    leads,
                    kept,
                    observed=observed,
                    predicted=predicted,
                    lower=lower,
                    upper=upper,
                )
            )
        return pd.concat(tables)

    def _in_own_units(self, observations: Observations) -> Observations:
        """This member's stations, in the units that it was trained on."""
        table, forecasts = observations.table, observations.forecasts
        if self.recipe.preprocessing.fill != "neighbours":
            table = table[table["station"].isin(self.trained_on)]
        for name, unit in observations.units.items():
            if self.units.get(name, unit) != unit:
                factor, offset = conversion(name, unit, self.units[name])
                table = table.assign(**{name: table[name] * factor + offset}) if name in table else table
                if forecasts is not None and name in forecasts:
                    forecasts = forecasts.assign(**{name: forecasts[name] * factor + offset})
        return replace(
            observations,
            table=table,
            forecasts=forecasts,
            unit=self.units.get("o3"),
            units=observations.units | self.units,
        )

    def _origins(self, panel: Panel, position: int, wanted: Sequence[pd.Timestamp]) -> np.ndarray:
        task, clock, station = self.recipe.task, panel.clock, panel.stations[position]
        rows = np.arange(len(panel))
        if wanted:
            latest = (np.array(wanted, "datetime64[us]") - clock.start) // clock.step
        else:
            # Ozone marks the data's end, as other columns may run ahead of it. At lead 0 the inputs do.
            inputs = [name for name in self.recipe.columns.inputs if name in panel.values and not task.horizon]
            filled = np.flatnonzero(
                np.any([~np.isnan(panel.values[name][position]) for name in inputs or ["o3"]], axis=0)
            )
            if not len(filled):
                raise DataError(f"the data holds no valid {' or '.join(inputs or ['ozone'])} at {station}.")
            latest = filled[-1:] + (0 if inputs else delay(task, clock, "o3"))
        possible = rows[is_origin(task, clock, rows) & in_scope(task, clock, rows[:, None] + task.leads).any(axis=1)]
        found = np.searchsorted(possible, latest, side="right") - 1
        if found.min() < 0:
            raise DataError(
                f"{self.model} forecasts only months {list(task.months)} and hours {list(task.hours)}, "
                f"and the data of {station} "
                "holds no such origin up to the time asked for."
            )
        return np.unique(possible[found])

    def _check_inputs(self, panel: Panel, station: str, origins: np.ndarray, notes: list[str]) -> None:
        """Gaps are filled as in the sweep, but an input that is missing altogether would give a wrong forecast."""
        task, features, columns, clock = self.recipe.task, self.recipe.features, self.recipe.columns, panel.clock
        position, served = panel.stations.index(station), self.serves[station]
        days = max(features.same_hour, self.recipe.model.history_days)
        for variable in columns.past[not self.recipe.reads_ozone :]:
            if variable in served.lacks:
                continue
            needed = max(features.ozone_lags, days * clock.per_day, 1) if variable == "o3" else features.input_lags
            needed = max([needed, *(size for name, size in columns.rolling if name == variable)])
            values = panel.values.get(variable, np.full(panel.observed.shape, np.nan))[[position]]
            if np.isnan(values[0, : origins.max() + 1]).all():
                raise DataError(
                    f"{self.model} needs {column_of(variable)} at {station}, and the data holds none up to the origin."
                )
            counts = np.cumsum(~np.isnan(values), axis=1, dtype=float)
            newest = origins - delay(task, clock, variable)
            share = np.min(np.nan_to_num(take(counts, newest)) - np.nan_to_num(take(counts, newest - needed))) / needed
            if share < _ENOUGH_HISTORY:
                notes.append(
                    f"At {station}, {column_of(variable)} has {share:.0%} of the {needed} newest values that "
                    f"{self.model} reads. "
                    "The rest is filled in, so trust this forecast less."
                )
        for variable in columns.ahead:
            if variable in served.lacks:
                continue
            share = np.mean(~np.isnan(panel.ahead(variable, origins[:, None], np.array(task.leads))[position]))
            if not share:
                raise DataError(
                    f"{self.model} needs {column_of(variable)} at {station} for the times that it forecasts. "
                    "Add those future rows."
                )
            if share < 1:
                notes.append(
                    f"At {station}, {column_of(variable)} is known ahead for only {share:.0%} of the leads. "
                    "Its mean fills the rest."
                )
