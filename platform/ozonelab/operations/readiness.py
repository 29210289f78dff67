"""Which stations can be forecast from the data at hand, from which origins, and with what missing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.errors import DataError
from ozonelab.operations.champion import Champion
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.operations.input_checks import InputCheck, check_inputs
from ozonelab.operations.origins import HOUR, due_times, earliest_present, live_origin, replay_origins
from ozonelab.operations.panels import Panels
from ozonelab.samples.columns import column_of
from ozonelab.samples.panel import Panel
from ozonelab.samples.timing import delay
from ozonelab.spec.task import DAY

_OVERDUE = 3 * HOUR
_HISTORY = 30 * DAY
"""Data that ended longer ago is a study of the past, and not a feed that has stopped."""


class Readiness:
    """Gathers the outcome, by station, as each model is checked. Without `times`, the forecast is a live one."""

    def __init__(
        self, champion: Champion, observations: Observations, panels: Panels, times: Sequence[pd.Timestamp]
    ) -> None:
        self._champion, self._observations, self._panels, self._times = champion, observations, panels, times
        self._present = earliest_present(champion.clock_of(observations))
        self.checks: dict[str, InputCheck] = {}
        self.origins: dict[str, np.ndarray] = {}
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []

    @property
    def problems(self) -> dict[str, list[str]]:
        return {station: check.problems for station, check in self.checks.items() if check.problems}

    @property
    def minor_gaps(self) -> dict[str, list[str]]:
        return {station: check.minor_gaps for station, check in self.checks.items() if check.minor_gaps}

    def check(self, fitted: FittedModel) -> None:
        """Choose the model's origins, and find out which of its stations can be forecast from them."""
        task, panel, live = fitted.recipe.task, self._panels.panel(fitted), not self._times
        if absent := [name for name in fitted.trained_on if name not in self._panels.network(fitted).stations]:
            self.notes.append(
                f"{fitted.model} also reads {', '.join(absent)}, which the data lacks. Their usual values stand in."
            )
        columns = fitted.recipe.columns
        if not live and (measured := [column_of(name) for name in columns.ahead if name not in columns.issued]):
            self.notes.append(
                f"{fitted.model} reads {', '.join(dict.fromkeys(measured))} ahead without issue times, so this replay "
                "is a perfect-forecast upper bound."
            )
        for station in fitted.serves:
            try:
                if live:
                    origins = live_origin(task, panel.clock, len(panel), self._data_end(fitted), self._present)
                else:
                    origins = replay_origins(task, panel.clock, len(panel), self._times)
                check = check_inputs(fitted, panel, station, origins, live)
            except DataError as error:
                self.left_out[station] = str(error)
                continue
            if live:
                self._check_timing(fitted, panel, station, origins, check)
            self.checks[station], self.origins[station] = check, panel.clock.times(origins)

    def _data_end(self, fitted: FittedModel, station: str | None = None) -> pd.Timestamp:
        """When the network's newest ozone is complete. Other columns may run ahead of it, but at lead 0 they count."""
        table = self._observations.table
        inputs = [column_of(name) for name in fitted.recipe.columns.past[1:] if not fitted.recipe.task.horizon]
        names = [name for name in inputs if name in table] or ["o3"]
        rows = table[names].notna().any(axis=1) & table["station"].isin(
            [station] if station else [*self._champion.stations, *fitted.serves]
        )
        if not rows.any():
            raise DataError(f"the data holds no {' or '.join(names)}.")
        return table["time"][rows].max() + self._observations.step

    def _check_timing(
        self, fitted: FittedModel, panel: Panel, station: str, origins: np.ndarray, check: InputCheck
    ) -> None:
        task, clock, every = fitted.recipe.task, panel.clock, np.ones(1, bool)
        origin = pd.Timestamp(clock.times(origins)[0])
        due = pd.Timestamp(due_times(task, clock, origins)[0])
        needed = due - fitted.step * (delay(task, clock, "o3") if task.horizon else 0)
        if task.daily and fitted.recipe.reads_ozone and not check.problems:
            check.add(every & (self._data_end(fitted, station) < needed), "the day's last hours of ozone are missing")
        if self._data_end(fitted) >= needed + fitted.step:
            self.notes.append(
                f"The task's newest origin is {origin:%Y-%m-%d %H:%M}, so newer readings are not used (see "
                "task.origin_hour, task.months and task.hours)."
            )
        between_origins = fitted.step if task.origin_hour is None else DAY
        behind = self._present - due
        if between_origins + _OVERDUE < behind <= _HISTORY:
            check.add(every, f"the newest origin is {origin:%Y-%m-%d %H:%M}, as no newer data has come")
        elif behind > _HISTORY:
            self.notes.append(
                f"The newest origin is {origin:%Y-%m-%d %H:%M}, {behind.days:,} days ago. This is no forecast for "
                "tomorrow."
            )
