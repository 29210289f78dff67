"""One fitted cell of a champion, and its forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from ozonelab.data.conversions import conversion
from ozonelab.data.observations import Observations
from ozonelab.errors import DataError
from ozonelab.operations.input_checks import check_inputs
from ozonelab.pipeline.intervals import Intervals
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.columns import column_of
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.predictions import predictions_table
from ozonelab.samples.timing import delay, in_scope, is_origin
from ozonelab.spec.quality import Quality

_LATE_FEED = timedelta(hours=3)
"""If the data stops this little short of the day's origin, stepping back would forecast a day that is over."""


@dataclass(frozen=True)
class Served:
    """A station that a member forecasts."""

    intervals: Intervals
    run_id: str
    """The cell's run in the sweep."""
    lacks: tuple[str, ...] = ()
    """Inputs of a pooled model that this station never had."""


@dataclass(frozen=True)
class FittedModel:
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
    ranges: dict[str, tuple[float, float]]
    """Each variable's lowest and highest value in training."""
    simulated: bool

    def forecast(
        self, pipeline: Pipeline, observations: Observations, origins: Sequence[pd.Timestamp], notes: list[str]
    ) -> tuple[list[pd.DataFrame], list[DataError]]:
        """Each station's forecasts from the newest origin up to each time, or from the data's end, and why other
        stations have none. Doubts are added to `notes`."""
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

        leads, tables, refusals, rows_of = np.array(task.leads), [], [], {}
        for station in filter(network.stations.__contains__, self.serves):
            try:
                rows = self._origins(panel, self.trained_on.index(station), origins, notes)
                notes += check_inputs(self, panel, station, rows)
                rows_of[station] = rows
            except DataError as error:
                refusals.append(error)
        if not rows_of:
            return [], refusals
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
        return tables, refusals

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

    def _origins(self, panel: Panel, position: int, wanted: Sequence[pd.Timestamp], notes: list[str]) -> np.ndarray:
        task, clock, station = self.recipe.task, panel.clock, panel.stations[position]
        rows = np.arange(len(panel))
        if wanted:
            # A day's value is known only once its last hour is in.
            last_hour = (task.hours[1] if task.target == "daily_max" else 24) - 1 if clock.per_day == 1 else 0
            latest = (np.array(wanted, "datetime64[us]") - np.timedelta64(last_hour, "h") - clock.start) // clock.step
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
        grace = 0 if wanted or task.origin_hour is None else _LATE_FEED // self.step
        found = np.searchsorted(possible, latest + grace, side="right") - 1
        if found.min() < 0:
            raise DataError(
                f"the data of {station} starts on {clock.start.item():%Y-%m-%d}, and holds no origin{task.scope_text} "
                "up to the time asked for."
            )
        if not wanted and (origin := possible[found[0]]) != latest[0]:
            when = f"{clock.times(origin).item():%Y-%m-%d %H:%M}"
            notes.append(
                f"At {station}, the last readings before the origin, {when}, are missing and were filled in."
                if origin > latest[0]
                else f"The task's newest origin is {when}, so newer readings are not used (see task.origin_hour, "
                "task.months and task.hours)."
            )
        return np.unique(possible[found])
