"""The cells of a launch that a promotion takes: chosen, checked against the data, and refitted."""

import json
import math
import uuid
from datetime import timedelta
from functools import cached_property

import pandas as pd

from ozonelab.api.launch import Names
from ozonelab.api.observations import Data, observations_for, sources
from ozonelab.data.store import StationStore
from ozonelab.errors import SpecError, unknown
from ozonelab.evaluation.launch import BASELINE, CELL, PAIR
from ozonelab.evaluation.leaderboard import leaderboard, scored
from ozonelab.operations.champion import CHAMPION, Champion, Place
from ozonelab.operations.data_extent import DataExtent
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.pipeline.calibration import Calibration
from ozonelab.pipeline.daily import DailyCalibration
from ozonelab.pipeline.network import fit_network
from ozonelab.samples.timing import no_is_late
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.values import each_name
from ozonelab.spec.yaml_text import parse_yaml
from ozonelab.sweep.plan import Plan, resolve_models
from ozonelab.sweep.refit import LaunchedCell, check_launched, refit
from ozonelab.tracking.launches import StoredLaunch

_SCORES = ("rmse", "mae", "bias", "r2", "skill", "coverage", "crps", "brier", "threat_score", "mda8_rmse", "mda8_mae")


def winners_of(
    launch: StoredLaunch, stations: Names, models: Names, feature_sets: Names, dropped: list[str]
) -> pd.DataFrame:
    """The rows of the launch's results that are best on validation at each station."""
    results = launch.table("results")
    chosen = choose_stations(stations, list(results["station"].unique()))
    cells = scored(results)
    cells = cells[cells["station"].isin(chosen) & ~cells["station"].isin(dropped)]
    for column, wanted in ("model", each_name(models)), ("feature_set", each_name(feature_sets)):
        if absent := sorted(set(wanted) - set(cells[column])):
            what = unknown(column.replace("_", " "), absent[0], cells[column].unique())
            raise SpecError(f"launch {launch.number} has no such result: {what}")
        cells = cells[cells[column].isin(wanted)] if wanted else cells
    if unscored := [name for name in chosen if each_name(stations) and name not in {*cells["station"]}]:
        raise SpecError(f"launch {launch.number} scored nothing at {', '.join(unscored)} that could be promoted.")
    if cells.empty:
        raise SpecError(f"no cell of launch {launch.number} has a result to promote.")
    best = [rows.merge(leaderboard(rows, launch.metric).query("best")[PAIR]) for _, rows in cells.groupby("station")]
    winners = pd.concat(best, ignore_index=True)
    launch.require_cells(winners["run_id"])
    return winners


class Candidates:
    """The winners and their stations' baselines, on the data that they are to be refitted on."""

    def __init__(self, launch: StoredLaunch, winners: pd.DataFrame, data: Data, training_only: bool) -> None:
        if launch.format == 1:
            raise SpecError(
                f"launch {launch.number} was made by an earlier ozonelab, whose code has changed since, so its scores "
                "no longer hold. Run the experiment first."
            )
        self._launch, self._winners, self._training_only = launch, winners, training_only
        self._results, self._data = launch.table("results"), sources(data)
        cells = scored(self._results)
        self._baselines = cells[(cells["feature_set"] == BASELINE) & cells["station"].isin(winners["station"])]
        self._records = {
            (row["station"], row["model"], row["feature_set"]): self._record(row)
            for _, row in pd.concat([winners, self._baselines]).iterrows()
        }
        self.plan = self._plan(data)

    @cached_property
    def data_until(self) -> pd.Timestamp:
        return max(last for _, last in self.plan.network.with_ozone.values())

    def fitted(self) -> LoadedChampion:
        loaded = self._refit(self._winners, None)
        baselines = self._refit(self._baselines, None)
        loaded.champion.baselines.update(baselines.champion.models)
        return LoadedChampion(loaded.champion, loaded.fits | baselines.fits)

    def fitted_until(self, until: pd.Timestamp) -> LoadedChampion:
        return self._refit(self._winners, until)

    def network_calibrations(self, champion: Champion) -> dict[str, DailyCalibration]:
        """Of the highest station: for the champion's models together, and for each baseline."""
        groups: dict[str, list[Served]] = {CHAMPION: []}
        for fitted in champion.models.values():
            groups[CHAMPION] += fitted.serves.values()
        for fitted in champion.baselines.values():
            groups.setdefault(fitted.model, []).extend(fitted.serves.values())
        calibrations = {}
        for name, stations in groups.items():
            if len(stations) > 1 and all(served.calibration.days.errors for served in stations):
                days = pd.concat([self._launch.cell_table(served.run_id, "daily") for served in stations])
                days = days.astype(dict.fromkeys(CELL, "str"))
                calibrations[name] = fit_network(days, self.plan.goal, self._training_only)
        return calibrations

    def notes(self) -> list[str]:
        plan, winners, metric = self.plan, self._winners, self._launch.metric
        notes = [*plan.observations.warnings, *sorted(plan.notes)]
        if plan.observations.simulated:
            notes.append("The data is SIMULATED.")
        # The choice stays with validation, but nobody should deploy a model unaware that it lost to its baseline.
        for _, row in winners[winners["skill"] < 0].iterrows():
            notes.append(
                f"At {row['station']}, {row['model']} is best on validation, but its test {metric.upper()} of "
                f"{row[metric]:.3g} is above {row['baseline']}'s {row[metric] / (1 - row['skill']):.3g}."
            )
        if self._data and (strangers := sorted({*plan.network.with_ozone} - {*self._results["station"]})):
            notes.append(
                f"The launch did not know {', '.join(strangers)}, whose data was left out. If files that name no "
                "station belong together, set data.station_name and run the experiment again."
            )
        if unproven := list(winners["station"][winners[f"val_{metric}"].isna()]):
            notes.append(
                f"There was no ozone to validate on at {', '.join(unproven)}, so forecasts there lack intervals."
            )
        return notes

    def _record(self, row: pd.Series) -> LaunchedCell:
        launch, run_id = self._launch, row["run_id"]
        details = json.loads(launch.cell_file(run_id, "details.json"))
        # A fit on all the data may learn from the test's errors too.
        file = "calibration.json" if self._training_only else "final_calibration.json"
        scores = {name: row.get(name, math.nan) for name in (f"val_{launch.metric}", *_SCORES)}
        scores = {name: float(value) for name, value in scores.items() if pd.notna(value)}
        tags = launch.store.run(run_id).data.tags
        return LaunchedCell(
            Served(run_id, Calibration.from_json(launch.cell_file(run_id, file)), scores),
            json.loads(row["params"]) | details["learned"],
            tags["code_fingerprint"],
            tags["data_fingerprint"],
            DataExtent(**details["launched_on"]),
        )

    def _plan(self, data: Data) -> Plan:
        settings = parse_yaml(self._launch.read("experiment.yaml").decode(), "the stored experiment")
        experiment = Experiment.model_validate(settings)
        if not experiment.data.source and not self._data:
            raise SpecError("the launch ran on a DataFrame, which was not stored. Give the data again.")
        if self._data:  # newer data is given in order to be learned from
            experiment = experiment.model_copy(update={"data": experiment.data.model_copy(update={"end": None})})
        self.observations = observations = observations_for(experiment, data)
        if (unit := self._results.attrs["unit"]) != observations.unit:
            raise SpecError(
                f"the launch's ozone was in {unit or 'no stated unit'}, and this data's is in "
                f"{observations.unit or 'no stated unit'}. Run the experiment on it first."
            )
        step = timedelta(seconds=next(iter(self._records.values())).extent.step_seconds)
        if not experiment.task.daily and step != (experiment.task.step or observations.step):
            experiment = experiment.model_copy(update={"task": experiment.task.model_copy(update={"step": step})})
        store = StationStore.of(observations, experiment.quality, no_is_late(experiment.task))
        return Plan(experiment, resolve_models(experiment), store)

    def _refit(self, rows: pd.DataFrame, until: pd.Timestamp | None) -> LoadedChampion:
        plan, waiting = self.plan, set(rows[CELL].itertuples(index=False, name=None))
        models: dict[str, FittedModel] = {}
        fits = {}
        for cell in plan.cells:
            names = waiting & {(station, cell.model, cell.feature_set) for station in cell.stations}
            if names:
                waiting -= names
                launched = {name[0]: self._records[name] for name in sorted(names)}
                panel, file = plan.panel(cell.stations), f"{uuid.uuid4().hex[:12]}.fit"
                check_launched(cell, panel, launched, new_data=bool(self._data))
                models[file], fits[file] = refit(plan, cell, panel, launched, self._training_only, until)
        if waiting:
            station, model, _ = min(waiting)
            raise SpecError(f"{model} cannot be fitted on this data at {station}. Run the experiment on it first.")
        return LoadedChampion(self._champion(models), fits)

    def _champion(self, models: dict[str, FittedModel]) -> Champion:
        experiment, observations = self.plan.experiment, self.plan.observations
        places = [] if observations.stations is None else observations.stations.to_dict("records")
        named = ["a DataFrame" if isinstance(one, pd.DataFrame) else str(one) for one in self._data]
        return Champion(
            reading=experiment.data,
            standard=experiment.standard,
            metric=self._launch.metric,
            coverage=experiment.intervals,
            data_until=str(self.data_until),
            models=models,
            source=", ".join(named or experiment.data.source)[:500],
            known_stations=tuple(self.plan.network.stations),
            warn_above=experiment.warn_above,
            utc_offset=observations.utc_offset,
            end_stamped=observations.end_stamped,
            places={place["station"]: Place(place["latitude"], place["longitude"]) for place in places},
        )
