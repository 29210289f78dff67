"""A champion's forecast for the whole network, beside its baselines'."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ozonelab.errors import DataError, some, unknown
from ozonelab.evaluation.launch import BASELINE
from ozonelab.models.registry import BASELINES
from ozonelab.operations import new_stations
from ozonelab.operations.champion import CHAMPION, Champion
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.operations.network_forecast import NetworkForecast, Tables, concatenated
from ozonelab.operations.network_tables import NetworkTables
from ozonelab.operations.panels import Feed, Panels
from ozonelab.operations.readiness import Readiness
from ozonelab.operations.storage.fit_files import fit_from_bytes
from ozonelab.operations.storage.zip_files import Calibrations, FitFiles
from ozonelab.pipeline.daily import DailyCalibration, Goal
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.pipeline.warnings import Threshold
from ozonelab.samples.columns import Columns
from ozonelab.samples.splits import Fold
from ozonelab.spec.task import FeatureSet, Preprocessing
from ozonelab.standards.limits import STANDARDS, Standard, UnitNeeded, rule_of, standard
from ozonelab.standards.units import ozone_factor

Fit = tuple[FittedModel, Pipeline]
_NEW_STATIONS = "new stations"
_MEASURED_DAYS = 14


class LoadedChampion:
    """A champion's folder. A fit and its calibrations are read when they are needed, and are not kept."""

    def __init__(self, folder: Path, keep_models: bool = False) -> None:
        """`keep_models` is for a server, which reads them once."""
        self.champion = Champion.read(folder)
        self._files, self._calibrations = FitFiles(folder), Calibrations(folder)
        self._kept: dict[str, Pipeline] = {}
        if keep_models:
            self._kept = {file: self.pipeline(file) for file in self.champion.models}

    def pipeline(self, file: str) -> Pipeline:
        fitted = self.champion.models.get(file) or self.champion.baselines[file]
        return self._kept.get(file) or fit_from_bytes(self._files.read(file), fitted.recipe)

    def calibrated(self, fitted: FittedModel) -> FittedModel:
        serves = {name: replace(one, calibration=self._calibrations.of(one)) for name, one in fitted.serves.items()}
        return replace(fitted, serves=serves)

    def forecast(
        self,
        feed: Feed,
        origins: Sequence[pd.Timestamp] = (),
        stations: Sequence[str] = (),
        other_standard: str | float | None = None,
        with_baselines: bool = False,
    ) -> NetworkForecast:
        """From the newest origin up to each time, or without any from the data's end."""
        return _Forecaster(self, feed, origins, stations, other_standard).run(with_baselines)


class _Forecaster:
    def __init__(
        self,
        loaded: LoadedChampion,
        feed: Feed,
        times: Sequence[pd.Timestamp],
        stations: Sequence[str],
        other_standard: str | float | None,
    ) -> None:
        self.loaded, self.whole, self.observations, self.times = loaded, loaded.champion, feed.store, times
        self.notes: list[str] = []
        self.left_out: dict[str, str] = {}
        self.champion = self._served(stations)
        name = self.standard_name = self._in_own_unit(other_standard) if other_standard else self.whole.standard
        self.keeps_thresholds = name == self.whole.standard or bool(self.whole.warn_above)
        self.goal = Goal(self.whole.coverage, self._standard(name), self.whole.warn_above)
        self.panels = Panels(feed, rule_of(name), times)
        self.readiness = Readiness(self.whole, feed, self.panels, times)

    def run(self, with_baselines: bool) -> NetworkForecast:
        """One model at a time, followed by the baselines of its stations, so that each station is read once."""
        tables: dict[str, NetworkTables] = {}
        measured = []

        def add(name: str, fitted: FittedModel, pipeline: Pipeline) -> None:
            if name not in tables:
                tables[name] = NetworkTables(self.readiness, self.panels, self.goal)
            serves = {station: self._for_standard(served) for station, served in fitted.serves.items()}
            tables[name].add(replace(fitted, serves=serves), pipeline)

        for file, fitted in self.champion.models.items():
            self.readiness.check(fitted)
            if not (ready := [station for station in fitted.serves if station in self.readiness.checks]):
                continue
            add(CHAMPION, *self._fit(file, fitted))
            measured += [self._measured(fitted, station) for station in ready]
            for station in ready if with_baselines else ():
                for baseline, pipeline in self._baselines(station):
                    add(baseline.model, baseline, pipeline)
        self.left_out |= self.readiness.left_out
        self.notes += self.readiness.notes
        if not self.readiness.checks:
            raise DataError(list(self.left_out.values())[-1])
        joined = {name: self._joined(name, one) for name, one in tables.items() if not one.is_empty}
        models, baselines = joined.pop(CHAMPION), list(joined.values())
        simulated = self.observations.simulated or any(one.simulated for one in self.champion.models.values())
        self._add_general_notes(simulated)
        return NetworkForecast(
            models=models,
            baselines=concatenated(baselines) if baselines else None,
            standard=self.goal.standard,
            standard_name=self.standard_name,
            measured=pd.concat(measured, ignore_index=True),
            problems=self.readiness.problems,
            minor_gaps=self.readiness.minor_gaps,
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
        whole, given = self.whole, self.observations.index
        wanted = stations or whole.stations
        strangers = [name for name in stations or given if name not in whole.model_at]
        known = set(whole.known_stations)
        pooled = self._for_new_stations([name for name in strangers if stations or name not in known])
        champion = whole.only([name for name in wanted if name in given])
        champion = replace(champion, models=champion.models | pooled)
        if not champion.models:
            if stations and strangers:
                raise DataError(
                    f"no model was promoted for {strangers[0]}. A pooled one could serve it from "
                    f"{new_stations.FEWEST_DAYS} days of its ozone."
                )
            raise DataError(
                f"the data holds none of the stations to forecast: {unknown('station', next(iter(given)), wanted)} "
                "For a file that names no station, use --set data.station_name=NAME."
            )
        if unserved := [name for name in strangers if name not in champion.model_at]:
            self.notes.append(f"No model was promoted for {some(unserved)}.")
        self.left_out = {name: f"the data holds nothing of {name}." for name in wanted if name not in given}
        return champion

    def _for_new_stations(self, stations: list[str]) -> dict[str, FittedModel]:
        if not stations or not self._pooled or self.whole.models[self._pooled].is_format_1:
            return {}
        fitted = self.whole.models[self._pooled]
        stations = [name for name in stations if name not in fitted.trained_on]
        if not (new := new_stations.with_enough_history(self.observations, stations, min(self.times, default=None))):
            return {}
        self.notes.append(f"{fitted.model} was not trained at {some(new)}, so expect larger errors there.")
        return {_NEW_STATIONS: new_stations.serving(self.loaded.calibrated(fitted), new, self.observations)}

    @cached_property
    def _pooled(self) -> str:
        """The file of the model that serves new stations, if there is one."""
        return next((file for file, fitted in reversed(self.whole.models.items()) if fitted.recipe.model.pooled), "")

    def _fit(self, file: str, fitted: FittedModel) -> Fit:
        if file == _NEW_STATIONS:
            return fitted, self.loaded.pipeline(self._pooled)
        return self.loaded.calibrated(fitted), self.loaded.pipeline(file)

    def _standard(self, name: str | float) -> Standard | None:
        try:
            return standard(name, self.whole.unit or self.observations.unit)
        except UnitNeeded:
            self.notes.append("Ozone's unit is not known, so no standard was applied. Give it with --unit.")
            return None

    @cached_property
    def _baseline_files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for file, fitted in self.champion.baselines.items():
            for station in fitted.serves:
                files.setdefault(station, []).append(file)
        return files

    def _baselines(self, station: str) -> Iterator[Fit]:
        if station not in self._baseline_files:
            return self._unfitted_baselines(station)
        return (self._fit(file, self.champion.baselines[file]) for file in self._baseline_files[station])

    def _unfitted_baselines(self, station: str) -> Iterator[Fit]:
        """Format 1 stored none, and a new station has none. Those that repeat the past need only the data at hand."""
        own = self.champion.model_at[station]
        for name, model in BASELINES.items():
            recipe = Recipe(model, own.recipe.task, FeatureSet(), Columns(), Preprocessing())
            fitted = FittedModel(
                name, BASELINE, recipe, (station,), {station: Served("")}, own.step, own.units, own.quality,
                own.trained_until, {}, own.simulated,
            )  # fmt: skip
            panel = self.panels.panel(fitted)
            known = np.arange(panel.clock.row(self.readiness.origins[station][0]))
            if not model.learns and not np.isnan(panel.values["o3"][:, known]).all():
                yield fitted, recipe.pipeline({}, 0).fit(panel, Fold(known, np.ones(len(known), bool), known[:0]))

    def _joined(self, name: str, tables: NetworkTables) -> Tables:
        # The network's calibration does not hold for a part of it.
        is_whole = {*self.readiness.checks, *self.left_out} >= {*self.whole.stations}
        calibration = self.whole.network.get(name) if is_whole else None
        return tables.joined(calibration and self._with_threshold(calibration), bool(self.left_out))

    def _for_standard(self, served: Served) -> Served:
        calibration = served.calibration
        days = self._with_threshold(calibration.days)
        curve_days = calibration.curve_days and self._with_threshold(calibration.curve_days)
        return replace(served, calibration=replace(calibration, days=days, curve_days=curve_days))

    def _with_threshold(self, days: DailyCalibration) -> DailyCalibration:
        """A probability that was chosen for one standard's limit says nothing about another's."""
        return days if self.keeps_thresholds else replace(days, threshold=Threshold())

    def _measured(self, fitted: FittedModel, station: str) -> pd.DataFrame:
        panel = self.panels.panel(fitted)
        origin = panel.clock.row(self.readiness.origins[station][-1])
        rows = np.arange(max(origin + 1 - _MEASURED_DAYS * panel.clock.per_day, 0), origin + 1)
        ozone = panel.values["o3"][panel.stations.index(station), rows]
        return pd.DataFrame({"station": station, "time": panel.clock.times(rows), "o3": ozone})
