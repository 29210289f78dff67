"""A champion's forecast for the whole network, beside its baselines'."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.errors import DataError, unknown
from ozonelab.evaluation.launch import BASELINE
from ozonelab.models.registry import BASELINES
from ozonelab.operations import new_stations
from ozonelab.operations.champion import CHAMPION, Champion
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.operations.network_forecast import NetworkForecast, Tables, concatenated
from ozonelab.operations.network_tables import NetworkTables
from ozonelab.operations.panels import Panels
from ozonelab.operations.readiness import Readiness
from ozonelab.operations.storage.fit_files import load_fit
from ozonelab.pipeline.daily import DailyCalibration, Goal
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.pipeline.warnings import Threshold
from ozonelab.samples.columns import Columns
from ozonelab.samples.splits import Fold
from ozonelab.spec.task import FeatureSet, Preprocessing
from ozonelab.standards.limits import STANDARDS, Standard, UnitNeeded, rule_of, standard
from ozonelab.standards.units import ozone_factor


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
        self.left_out: dict[str, str] = {}
        self.champion = self._served(stations)
        name = self.standard_name = self._in_own_unit(other_standard) if other_standard else self.whole.standard
        self.keeps_thresholds = name == self.whole.standard or bool(self.whole.warn_above)
        self.goal = Goal(self.whole.coverage, self._standard(name), self.whole.warn_above)
        self.panels = Panels(observations, rule_of(name), times)
        self.readiness = Readiness(self.whole, observations, self.panels, times)

    def run(self, with_baselines: bool) -> NetworkForecast:
        for fitted in self.champion.models.values():
            self.readiness.check(fitted)
        self.left_out |= self.readiness.left_out
        self.notes += self.readiness.notes
        if not self.readiness.checks:
            raise DataError(list(self.left_out.values())[-1])
        models = self._tables(CHAMPION, [(fitted, self.fits[file]) for file, fitted in self.champion.models.items()])
        assert models
        by_baseline: dict[str, list[tuple[FittedModel, Pipeline]]] = {}
        for fitted, pipeline in self._baselines() if with_baselines else ():
            by_baseline.setdefault(fitted.model, []).append((fitted, pipeline))
        baselines = [tables for name, fits in by_baseline.items() if (tables := self._tables(name, fits))]
        simulated = self.observations.simulated or any(one.simulated for one in self.champion.models.values())
        self._add_general_notes(simulated)
        return NetworkForecast(
            models=models,
            baselines=concatenated(baselines) if baselines else None,
            standard=self.goal.standard,
            standard_name=self.standard_name,
            measured=pd.concat(map(self._measured, self.readiness.checks), ignore_index=True),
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

    def _baselines(self) -> Iterator[tuple[FittedModel, Pipeline]]:
        for file, fitted in self.champion.baselines.items():
            yield fitted, self.fits[file]
        stored = {station for fitted in self.champion.baselines.values() for station in fitted.serves}
        for station in [name for name in self.readiness.checks if name not in stored]:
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
            known = np.arange(panel.clock.row(self.readiness.origins[station][0]))
            if not model.learns and not np.isnan(panel.values["o3"][:, known]).all():
                yield fitted, recipe.pipeline({}, 0).fit(panel, Fold(known, np.ones(len(known), bool), known[:0]))

    def _tables(self, name: str, fits: list[tuple[FittedModel, Pipeline]]) -> Tables | None:
        tables = NetworkTables(self.readiness, self.panels, self.goal)
        for fitted, pipeline in fits:
            serves = {station: self._for_standard(served) for station, served in fitted.serves.items()}
            tables.add(replace(fitted, serves=serves), pipeline)
        if tables.is_empty:
            return None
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

    def _measured(self, station: str) -> pd.DataFrame:
        panel = self.panels.panel(self.champion.model_at[station])
        ozone, times = panel.values["o3"][panel.stations.index(station)], panel.clock.times(np.arange(len(panel)))
        recent = (times <= self.readiness.origins[station][-1]) & (
            times > self.readiness.origins[station][-1] - np.timedelta64(14, "D")
        )
        return pd.DataFrame({"station": station, "time": times[recent], "o3": ozone[recent]})
