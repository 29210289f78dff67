"""A champion's forecast for the whole network, beside its baselines', with what was wrong with the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.errors import DataError, unknown
from ozonelab.evaluation.launch import BASELINE, CELL
from ozonelab.models.registry import BASELINES
from ozonelab.operations import new_stations
from ozonelab.operations.champion import CHAMPION, Champion
from ozonelab.operations.fit_files import load_fit
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.operations.input_checks import InputCheck, check_inputs
from ozonelab.operations.model_tables import ModelTables
from ozonelab.operations.origins import HOUR, due_times, earliest_present, live_origin, replay_origins
from ozonelab.operations.panels import Panels
from ozonelab.pipeline import daily
from ozonelab.pipeline.daily import DailyCalibration, Goal
from ozonelab.pipeline.network import ALL, network_rows
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.pipeline.warnings import Threshold
from ozonelab.samples.columns import Columns, column_of
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Fold
from ozonelab.samples.timing import delay
from ozonelab.spec.task import DAY, FeatureSet, Preprocessing
from ozonelab.standards.limits import STANDARDS, Standard, UnitNeeded, rule_of, standard
from ozonelab.standards.units import ozone_factor

_UNSAFE_DAY = 0.25
"""The share of a day's leads that may be unsafe before the day is."""
_OVERDUE = 3 * HOUR
_HISTORY = 30 * DAY
"""Data that ended longer ago is a study of the past, and not a feed that has stopped."""


@dataclass
class Tables:
    """The predictions table and the daily table. Both have `degraded`, and the daily one `unsafe`."""

    predictions: pd.DataFrame
    daily: pd.DataFrame


@dataclass
class NetworkForecast:
    """Ozone is in the champion's unit."""

    models: Tables
    baselines: Tables | None
    standard: Standard | None
    standard_name: str | float
    measured: pd.DataFrame
    """`station`, `time` and `o3`, at the task's step and after quality checks."""
    problems: dict[str, list[str]]
    """By station, why its forecast is degraded."""
    left_out: dict[str, str]
    """By station, why it has no forecast."""
    notes: list[str]
    simulated: bool

    def what_was_missing(self) -> list[str]:
        """A sentence for each problem, with all the stations that have it."""
        stations: dict[str, list[str]] = {}
        for station, problems in self.problems.items():
            for problem in dict.fromkeys(problems):
                stations.setdefault(problem, []).append(station)
        left_out = [f"{station} is left out: {reason}" for station, reason in self.left_out.items()]
        served = self.models.predictions["station"].nunique()
        places = {text: "every station" if len(at) == served > 1 else ", ".join(at) for text, at in stations.items()}
        return [*left_out, *(f"Degraded at {place}: {problem}." for problem, place in places.items())]


@dataclass(frozen=True)
class LoadedChampion:
    champion: Champion
    fits: dict[str, Pipeline]

    @classmethod
    def read(cls, folder: Path, with_baselines: bool = True) -> "LoadedChampion":
        champion = Champion.read(folder)
        models = champion.models | (champion.baselines if with_baselines else {})
        return cls(champion, {file: load_fit(fitted.recipe, folder / file) for file, fitted in models.items()})

    def forecast(
        self,
        observations: Observations,
        origins: Sequence[pd.Timestamp] = (),
        stations: Sequence[str] = (),
        other_standard: str | float | None = None,
        with_baselines: bool = False,
    ) -> NetworkForecast:
        """From the newest origin up to each time, or without any from the data's end."""
        return _Forecaster(self, observations, origins, stations, other_standard).run(with_baselines)


@dataclass
class _Rows:
    """The stations' tables, until they are joined."""

    predictions: list[pd.DataFrame] = field(default_factory=list)
    daily: list[pd.DataFrame] = field(default_factory=list)


class _Forecaster:
    def __init__(
        self,
        loaded: LoadedChampion,
        observations: Observations,
        times: Sequence[pd.Timestamp],
        stations: Sequence[str],
        other_standard: str | float | None,
    ) -> None:
        self.whole, self.fits, self.observations, self.times = loaded.champion, dict(loaded.fits), observations, times
        self.notes: list[str] = []
        self.problems: dict[str, list[str]] = {}
        self.left_out: dict[str, str] = {}
        self.checks: dict[str, InputCheck] = {}
        self.origins: dict[str, np.ndarray] = {}
        self.champion = self._served(stations)
        name = self.standard_name = self._in_own_unit(other_standard) if other_standard else self.whole.standard
        self.other_standard = name != self.whole.standard
        self.goal = Goal(self.whole.coverage, self._standard(name), self.whole.warn_above)
        self.panels = Panels(observations, rule_of(name), times)
        self.present = earliest_present(self.whole.clock_of(observations))

    def run(self, with_baselines: bool) -> NetworkForecast:
        rows = _Rows()
        for file, fitted in self.champion.models.items():
            self._check(fitted)
            self._add(rows, fitted, self.fits[file])
        if not self.checks:
            raise DataError(list(self.left_out.values())[-1])
        by_baseline: dict[str, _Rows] = {}
        for fitted, pipeline in self._baselines() if with_baselines else ():
            self._add(by_baseline.setdefault(fitted.model, _Rows()), fitted, pipeline)
        baselines = [self._joined(own, name) for name, own in by_baseline.items() if own.predictions]
        simulated = self.observations.simulated or any(one.simulated for one in self.champion.models.values())
        self._add_general_notes(simulated)
        return NetworkForecast(
            models=self._joined(rows, CHAMPION),
            baselines=concatenated(baselines) if baselines else None,
            standard=self.goal.standard,
            standard_name=self.standard_name,
            measured=pd.concat(map(self._measured, self.checks), ignore_index=True),
            problems=self.problems,
            left_out=self.left_out,
            notes=list(dict.fromkeys(self.notes)),
            simulated=simulated,
        )

    def _add_general_notes(self, simulated: bool) -> None:
        if self.observations.unit and not self.whole.unit:
            self.notes.append(
                f"The model was trained on ozone in no stated unit, which is taken to be {self.observations.unit}."
            )
        if simulated:
            self.notes.append("The data, or that which the model was trained on, is SIMULATED.")
        if any(fitted.is_format_1 for fitted in self.champion.models.values()):
            self.notes.append(
                "An earlier ozonelab promoted this model, so it gives no probabilities or warnings. Run the experiment "
                "and promote it again to get them."
            )

    def _in_own_unit(self, name: str | float) -> str | float:
        """A number is a limit in the data's unit."""
        if str(name).lower() in STANDARDS:
            return str(name).lower()
        own, given = self.whole.unit, self.observations.unit
        return standard(name, None).limit_8h * (ozone_factor(given, own) if own and given else 1)

    def _served(self, stations: Sequence[str]) -> Champion:
        """The champion for the wanted stations that the data holds."""
        whole, given = self.whole, list(self.observations.table["station"].unique())
        wanted = stations or whole.stations
        strangers = [name for name in stations or given if name not in whole.stations]
        pooled = self._for_new_stations([name for name in strangers if stations or name not in whole.known_stations])
        champion = whole.only([name for name in wanted if name in given])
        champion = replace(champion, models=champion.models | pooled)
        if not champion.models:
            if stations and strangers:
                raise DataError(
                    f"no model was promoted for {strangers[0]}. A pooled one could serve it from "
                    f"{new_stations.FEWEST_DAYS} days of its ozone."
                )
            raise DataError(
                f"the data holds none of the stations to forecast: {unknown('station', given[0], wanted)} "
                "For a file that names no station, use --set data.station_name=NAME."
            )
        if unserved := [name for name in strangers if name not in champion.stations]:
            self.notes.append(f"No model was promoted for {', '.join(unserved)}.")
        self.left_out = {name: f"the data holds nothing of {name}." for name in wanted if name not in given}
        return champion

    def _for_new_stations(self, stations: list[str]) -> dict[str, FittedModel]:
        pooled = [file for file, fitted in self.whole.models.items() if fitted.recipe.model.pooled]
        if not stations or not pooled or self.whole.models[pooled[-1]].is_format_1:
            return {}
        fitted = self.whole.models[pooled[-1]]
        stations = [name for name in stations if name not in fitted.trained_on]
        if not (new := new_stations.with_enough_history(self.observations, stations, min(self.times, default=None))):
            return {}
        self.notes.append(f"{fitted.model} was not trained at {', '.join(new)}, so expect larger errors there.")
        self.fits["new stations"] = self.fits[pooled[-1]]
        return {"new stations": new_stations.serving(fitted, new, self.observations)}

    def _standard(self, name: str | float) -> Standard | None:
        try:
            return standard(name, self.whole.unit or self.observations.unit)
        except UnitNeeded:
            self.notes.append("Ozone's unit is not known, so no standard was applied. Give it with --unit.")
            return None

    def _check(self, fitted: FittedModel) -> None:
        """Choose the model's origins, and find out which of its stations can be forecast from them."""
        task, panel, live = fitted.recipe.task, self.panels.panel(fitted), not self.times
        if absent := [name for name in fitted.trained_on if name not in self.panels.network(fitted).stations]:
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
                    origins = live_origin(task, panel.clock, len(panel), self._data_end(fitted), self.present)
                else:
                    origins = replay_origins(task, panel.clock, len(panel), self.times)
                check = check_inputs(fitted, panel, station, origins, live)
            except DataError as error:
                self.left_out[station] = str(error)
                continue
            if live:
                self._check_timing(fitted, panel, station, origins, check)
            self.checks[station], self.origins[station] = check, panel.clock.times(origins)
            if check.problems:
                self.problems[station] = check.problems

    def _data_end(self, fitted: FittedModel, station: str | None = None) -> pd.Timestamp:
        """When the network's newest ozone is complete. Other columns may run ahead of it, but at lead 0 they count."""
        table = self.observations.table
        inputs = [column_of(name) for name in fitted.recipe.columns.past[1:] if not fitted.recipe.task.horizon]
        names = [name for name in inputs if name in table] or ["o3"]
        rows = table[names].notna().any(axis=1) & table["station"].isin(
            [station] if station else [*self.whole.stations, *fitted.serves]
        )
        if not rows.any():
            raise DataError(f"the data holds no {' or '.join(names)}.")
        return table["time"][rows].max() + self.observations.step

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
        behind = self.present - due
        if between_origins + _OVERDUE < behind <= _HISTORY:
            check.add(every, f"the newest origin is {origin:%Y-%m-%d %H:%M}, as no newer data has come")
        elif behind > _HISTORY:
            self.notes.append(
                f"The newest origin is {origin:%Y-%m-%d %H:%M}, {behind.days:,} days ago. This is no forecast for "
                "tomorrow."
            )

    def _baselines(self) -> Iterator[tuple[FittedModel, Pipeline]]:
        for file, fitted in self.champion.baselines.items():
            yield fitted, self.fits[file]
        stored = {station for fitted in self.champion.baselines.values() for station in fitted.serves}
        for station in [name for name in self.checks if name not in stored]:
            yield from self._unfitted_baselines(station)

    def _unfitted_baselines(self, station: str) -> Iterator[tuple[FittedModel, Pipeline]]:
        """Format 1 stored none, and a new station has none. Those that repeat the past need only the data at hand."""
        own = self.champion.model_at[station]
        for name, model in BASELINES.items():
            recipe = Recipe(model, own.recipe.task, FeatureSet(), Columns(), Preprocessing())
            fitted = FittedModel(
                name, BASELINE, recipe, (station,), {station: Served("")}, own.step, own.units, own.quality,
                own.trained_until, {}, own.simulated,
            )  # fmt: skip
            panel = self.panels.panel(fitted)
            known = np.arange(panel.clock.row(self.origins[station][0]))
            if not model.learns and not np.isnan(panel.values["o3"][:, known]).all():
                yield fitted, recipe.pipeline({}, 0).fit(panel, Fold(known, np.ones(len(known), bool), known[:0]))

    def _add(self, rows: _Rows, fitted: FittedModel, pipeline: Pipeline) -> None:
        stations = [station for station in fitted.serves if station in self.checks]
        if not stations:
            return
        if self.other_standard:
            serves = {name: self._for_other_standard(served) for name, served in fitted.serves.items()}
            fitted = replace(fitted, serves=serves)
        panel = self.panels.panel(fitted)
        origins = (self.origins[stations[0]] - panel.clock.start) // panel.clock.step
        if origins.min() < 0:  # a baseline at a station whose ozone starts later than its model's inputs
            return
        tables = ModelTables(fitted, pipeline, panel, origins, self.goal)
        for station in stations:
            check, hours, days = self.checks[station], tables.predictions(station), tables.daily(station)
            degraded = check.degraded[np.searchsorted(tables.origin_times, hours["origin"])]
            rows.predictions.append(hours.assign(degraded=degraded))
            rows.daily.append(_flagged(days, check, tables, fitted))

    def _for_other_standard(self, served: Served) -> Served:
        days = self._with_threshold(served.calibration.days)
        return replace(served, calibration=replace(served.calibration, days=days))

    def _with_threshold(self, days: DailyCalibration) -> DailyCalibration:
        """A probability that was chosen for one standard's limit says nothing about another's."""
        return replace(days, threshold=Threshold()) if self.other_standard and not self.whole.warn_above else days

    def _joined(self, rows: _Rows, name: str) -> Tables:
        days = pd.concat(rows.daily, ignore_index=True).astype(dict.fromkeys(CELL, "str"))
        wanted = days[days["wanted"]]
        if len(wanted) and ALL not in self.checks:
            wanted = pd.concat([wanted, self._network(days, name)])
        hours = pd.concat(rows.predictions).astype(dict.fromkeys(CELL, "str"))
        return Tables(
            hours.sort_values(["station", "origin", "lead"], ignore_index=True),
            wanted[[*daily.COLUMNS, "degraded", "unsafe"]]
            .assign(is_network=wanted["station"] == ALL)
            .sort_values(["is_network", "station", "origin", "day"], ignore_index=True)
            .drop(columns="is_network"),
        )

    def _network(self, days: pd.DataFrame, name: str) -> pd.DataFrame:
        """The calibration holds for the whole network. For a part of it, each value is the highest station's."""
        keys = ["origin", "day", "days_ahead"]
        is_whole = {*self.checks, *self.left_out} >= {*self.whole.stations}
        calibration = self.whole.network.get(name) if is_whole else None
        rows = network_rows(days, self._with_threshold(calibration or DailyCalibration()), self.goal)
        stations = days[days["wanted"]].groupby(keys)
        flags = stations[["degraded", "unsafe"]].any() | bool(self.left_out)
        if not calibration:
            flags["warning"] = stations["warning"].max()
        return rows.drop(columns=flags.columns, errors="ignore").merge(flags.reset_index(), on=keys)

    def _measured(self, station: str) -> pd.DataFrame:
        panel = self.panels.panel(self.champion.model_at[station])
        ozone, times = panel.values["o3"][panel.stations.index(station)], panel.clock.times(np.arange(len(panel)))
        recent = (times <= self.origins[station][-1]) & (times > self.origins[station][-1] - np.timedelta64(14, "D"))
        return pd.DataFrame({"station": station, "time": times[recent], "o3": ozone[recent]})


def _flagged(days: pd.DataFrame, check: InputCheck, tables: ModelTables, fitted: FittedModel) -> pd.DataFrame:
    """Adds whether each row's origin is `wanted`, and whether the row is `degraded` and `unsafe`."""
    wanted = np.isin(days["origin"], tables.daily_origin_times)
    origin = np.searchsorted(tables.daily_origin_times, days["origin"][wanted])
    targets = tables.origin_times[origin, None] + np.array(fitted.recipe.task.leads) * np.timedelta64(fitted.step)
    on_the_day = targets.astype("datetime64[D]") == days["day"].to_numpy()[wanted, None]
    degraded, unsafe = np.zeros((2, len(days)), bool)
    degraded[wanted] = check.degraded[origin]
    unsafe[wanted] = (check.unsafe[origin] & on_the_day).sum(axis=1) > _UNSAFE_DAY * on_the_day.sum(axis=1)
    return days.assign(wanted=wanted, degraded=degraded, unsafe=unsafe)


def concatenated(tables: Sequence[Tables]) -> Tables:
    return Tables(
        pd.concat([one.predictions for one in tables], ignore_index=True),
        pd.concat([one.daily for one in tables], ignore_index=True),
    )
