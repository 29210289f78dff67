"""Which stations can be forecast from the data at hand, from which origins, and with what missing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ozonelab.errors import DataError, some
from ozonelab.operations.champion import Champion
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.operations.input_checks import InputCheck, check_inputs
from ozonelab.operations.origins import HOUR, due_times, earliest_present, live_origin, replay_origins
from ozonelab.operations.panels import Feed, Panels
from ozonelab.samples.columns import column_of
from ozonelab.samples.panel import Panel
from ozonelab.samples.timing import delay
from ozonelab.spec.task import DAY

_OVERDUE = 3 * HOUR
_HISTORY = 30 * DAY
"""Data that ended longer ago is a study of the past, and not a feed that has stopped."""


class Readiness:
    """Gathers the outcome, by station, as each model is checked. Without `times`, the forecast is a live one."""

    def __init__(self, champion: Champion, feed: Feed, panels: Panels, times: Sequence[pd.Timestamp]) -> None:
        self._champion, self._store, self._panels, self._times = champion, feed.store, panels, times
        self._present = earliest_present(champion.clock_of(feed.store))
        self._ends: dict[tuple[str, ...], pd.Timestamp | None] = {}
        """By columns, the time of their newest value at the champion's stations."""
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
        if absent := [name for name in fitted.trained_on if name not in self._store.index]:
            self.notes.append(
                f"{fitted.model} also reads {some(absent)}, which the data lacks. Their usual values stand in."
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
        inputs = [column_of(name) for name in fitted.recipe.columns.past[1:] if not fitted.recipe.task.horizon]
        names = tuple(name for name in inputs if name in self._store.variables) or ("o3",)
        if station:
            end = self._newest(names, [station])
        else:
            if names not in self._ends:
                self._ends[names] = self._newest(names, self._champion.stations)
            new = self._newest(names, [name for name in fitted.serves if name not in self._champion.model_at])
            end = max(filter(None, [self._ends[names], new]), default=None)
        if end is None:
            raise DataError(f"the data holds no {' or '.join(names)}.")
        return end + self._store.step

    def _newest(self, names: tuple[str, ...], stations: Sequence[str]) -> pd.Timestamp | None:
        """The time of the newest value in one of these columns. Ozone's is known without reading."""
        entries = {name: self._store.index[name] for name in stations if name in self._store.index}
        if names == ("o3",):
            return max((entry.ozone_span[1] for entry in entries.values() if entry.ozone_span), default=None)
        newest = None
        for station in sorted(entries, key=lambda name: entries[name].last, reverse=True):
            if newest and newest >= entries[station].last:
                break
            table = self._store.station(station, names).table
            if len(times := table["time"][table[table.columns.intersection(names)].notna().any(axis=1)]):
                newest = max(times.iloc[-1], newest or times.iloc[-1])
        return newest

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
