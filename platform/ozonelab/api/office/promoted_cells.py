"""A launch's winners and their baselines, checked against the data and refitted."""

import json
import math
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ozonelab.api.observations import Data, sources, store_for
from ozonelab.data.parquet_columns import ParquetColumns
from ozonelab.data.store import StationStore
from ozonelab.errors import SpecError, some
from ozonelab.evaluation.launch import BASELINE
from ozonelab.evaluation.leaderboard import scored
from ozonelab.operations.champion import CHAMPION, Champion, Place
from ozonelab.operations.data_extent import DataExtent
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.operations.panels import Feed
from ozonelab.operations.storage.zip_files import Calibrations, ZipWriter
from ozonelab.pipeline.daily import DailyCalibration
from ozonelab.pipeline.network import HighestStation
from ozonelab.samples.timing import no_is_late
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.quality import Quality
from ozonelab.spec.yaml_text import parse_yaml
from ozonelab.spread import Spread
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.plan import Plan, resolve_models
from ozonelab.sweep.refit import Candidate, LaunchedCell, RefitJob, Refitter
from ozonelab.threads import in_threads
from ozonelab.tracking.backend import View
from ozonelab.tracking.launches import StoredLaunch

Row = dict[Any, Any]
"""Of a launch's results."""

_SCORES = ("rmse", "mae", "bias", "r2", "skill", "coverage", "crps", "brier", "threat_score", "mda8_rmse", "mda8_mae")
_SECONDS_PER_PANEL, _WORTH_SPREADING_SECONDS, _FEWEST_JOBS = 0.1, 20, 16
"""Starting Ray and its workers takes about ten seconds."""
_READ_AT_ONCE, _NAMED_LOSERS = 64, 12


def _by_cell(results: pd.DataFrame) -> dict[tuple[str, str, str], Row]:
    return {(row["station"], row["model"], row["feature_set"]): row for row in results.to_dict("records")}


class Refits(NamedTuple):
    champion: Champion
    for_contest: Champion
    """The winners as fitted without the contest's days."""


class Candidates:
    """The winners and their stations' baselines, on the data that they are to be refitted on."""

    def __init__(
        self, launch: StoredLaunch, winners: pd.DataFrame, data: Data, training_only: bool, spread: Spread
    ) -> None:
        if launch.format == 1:
            raise SpecError(
                f"launch {launch.number} was made by an earlier ozonelab, whose code has changed since, so its scores "
                "no longer hold. Run the experiment first."
            )
        self._launch, self._winners, self._training_only, self._spread = launch, winners, training_only, spread
        self._results, self._data = launch.table("results"), sources(data)
        cells = scored(self._results)
        baselines = cells[(cells["feature_set"] == BASELINE) & cells["station"].isin(winners["station"])]
        self._winning, self._baselines = _by_cell(winners), _by_cell(baselines)
        self._rows = self._winning | self._baselines
        self.plan = self._plan()

    @cached_property
    def data_until(self) -> pd.Timestamp:
        return max(last for _, last in self.plan.network.with_ozone.values())

    def feed(self, first: FittedModel) -> Feed:
        """The data, also as a champion from another launch checks it."""
        plan = self.plan

        def checked(quality: Quality, is_late: bool) -> StationStore:
            if (quality, is_late) == (plan.experiment.quality, no_is_late(plan.task)):
                return plan.observations
            task = plan.experiment.task.model_copy(update={"delay": {"no": timedelta(hours=1)} if is_late else {}})
            other = plan.experiment.model_copy(update={"quality": quality, "task": task})
            return store_for(other, self._data, self._spread)

        return Feed(checked, first)

    def refit(self, folder: Path, contest_folder: Path, contest_start: pd.Timestamp | None) -> Refits:
        """Each fit goes to its folder as it comes, and so does each calibration. No manifest is written yet."""
        plan, store, jobs = self.plan, self.plan.observations, self._cells_by_panel()
        refitter = Refitter(
            step=plan.network.step,
            units=store.units,
            quality=plan.experiment.quality,
            simulated=store.simulated,
            new_data=bool(self._data),
            training_only=self._training_only,
            contest_start=contest_start,
        )
        models, baselines, contenders = {}, {}, {}
        with ZipWriter(folder) as writer, ZipWriter(contest_folder) as contest_writer:
            spread = self._spread if self._is_worth_spreading(jobs) else map
            for outcomes in spread(refitter, self._jobs(jobs, writer, is_spread=spread is not map)):
                for (fitted, content), for_contest in outcomes:
                    file = f"{uuid.uuid4().hex[:12]}.fit"
                    writer.add_fit(file, content)
                    cell = next(iter(fitted.serves)), fitted.model, fitted.feature_set
                    if cell in self._winning:
                        models[file] = fitted
                    if cell in self._baselines:
                        baselines[file] = fitted
                    if for_contest:
                        contest_writer.add_fit(file, for_contest.content)
                        contenders[file] = for_contest.fitted
        return Refits(replace(self._champion(models), baselines=baselines), self._champion(contenders))

    def network_calibrations(self, champion: Champion, stored: Calibrations) -> dict[str, DailyCalibration]:
        """Of the highest station: for the champion's models together, and for each baseline."""
        groups: dict[str, list[Served]] = {CHAMPION: []}
        for fitted in champion.models.values():
            groups[CHAMPION] += fitted.serves.values()
        for fitted in champion.baselines.values():
            groups.setdefault(fitted.model, []).extend(fitted.serves.values())
        calibrations = {}
        for name, stations in groups.items():
            if len(stations) > 1 and all(stored.of(served).days.errors for served in stations):
                highest = HighestStation(in_threads(self._daily_table, stations, self._launch.store.threads))
                calibrations[name] = highest.calibration(self.plan.goal, self._training_only)
        return calibrations

    def notes(self) -> list[str]:
        plan, winners, metric = self.plan, self._winners, self._launch.metric
        notes = [*plan.observations.warnings, *sorted(plan.notes)]
        if plan.observations.simulated:
            notes.append("The data is SIMULATED.")
        # The choice stays with validation, but nobody should deploy a model unaware that it lost to its baseline.
        losers = winners[winners["skill"] < 0].sort_values("skill")
        for _, row in losers.head(_NAMED_LOSERS).iterrows():
            notes.append(
                f"At {row['station']}, {row['model']} is best on validation, but its test {metric.upper()} of "
                f"{row[metric]:.3g} is above {row['baseline']}'s {row[metric] / (1 - row['skill']):.3g}."
            )
        if others := list(losers["station"][_NAMED_LOSERS:]):
            notes.append(f"The best model on validation also lost to its baseline at {some(others)}.")
        if self._data and (strangers := sorted({*plan.network.with_ozone} - {*self._results["station"]})):
            notes.append(
                f"The launch did not know {some(strangers)}, whose data was left out. If files that name no "
                "station belong together, set data.station_name and run the experiment again."
            )
        if unproven := list(winners["station"][winners[f"val_{metric}"].isna()]):
            notes.append(f"There was no ozone to validate on at {some(unproven)}, so forecasts there lack intervals.")
        return notes

    def _daily_table(self, served: Served) -> ParquetColumns:
        return ParquetColumns(self._launch.cell_file(served.run_id, "daily.parquet"))

    def _cells_by_panel(self) -> dict[tuple[str, ...], list[tuple[Cell, list[Row]]]]:
        """The plan's cells that are promoted, each with its rows of the launch's results."""
        waiting, cells = dict(self._rows), defaultdict(list)
        for cell in self.plan.cells:
            names = [(station, cell.model, cell.feature_set) for station in sorted(cell.stations)]
            if rows := [waiting.pop(name) for name in names if name in waiting]:
                cells[cell.stations].append((cell, rows))
        if waiting:
            station, model, _ = min(waiting)
            raise SpecError(f"{model} cannot be fitted on this data at {station}. Run the experiment on it first.")
        return cells

    def _is_worth_spreading(self, jobs: dict[tuple[str, ...], list[tuple[Cell, list[Row]]]]) -> bool:
        cells = [pair for pairs in jobs.values() for pair in pairs]
        seconds = sum(np.nan_to_num(rows[0].get("fit_seconds", 0)) / cell.refits for cell, rows in cells)
        is_long = seconds + _SECONDS_PER_PANEL * len(jobs) > _WORTH_SPREADING_SECONDS
        # These tasks are given one core each, and no GPU.
        needs_more = any(cell.gpus or cell.recipe.model.gpu or cell.recipe.model.cpus > 1 for cell, _ in cells)
        return is_long and len(jobs) >= _FEWEST_JOBS and not needs_more

    def _jobs(
        self, cells: dict[tuple[str, ...], list[tuple[Cell, list[Row]]]], writer: ZipWriter, is_spread: bool
    ) -> Iterator[RefitJob]:
        """The launch's records are read as each job's turn comes, and its calibrations are passed on unopened."""
        every = [row for pairs in cells.values() for _, rows in pairs for row in rows]
        fingerprints, files = (
            self._fingerprints([row["run_id"] for row in every]),
            in_threads(self._files, every, self._launch.store.threads),
        )
        for stations, pairs in cells.items():
            candidates = []
            for cell, rows in pairs:
                launched = {}
                for row in rows:
                    details, calibration = next(files)
                    writer.add_calibration(row["run_id"], calibration)
                    launched[row["station"]] = self._record(row, details, *fingerprints[row["run_id"]])
                wins = (rows[0]["station"], cell.model, cell.feature_set) in self._winning
                candidates.append(Candidate(cell, launched, wins))
            panel = self.plan.panel_source(stations) if is_spread else partial(self.plan.panel, stations)
            yield RefitJob(panel, candidates)

    def _fingerprints(self, run_ids: list[str]) -> dict[str, tuple[str, str]]:
        """Of each run's code and data."""
        launch, found = self._launch, {}
        for start in range(0, len(run_ids), _READ_AT_ONCE):
            for run in launch.store.runs_among(launch.experiment_id, run_ids[start : start + _READ_AT_ONCE], View.ALL):
                found[run.info.run_id] = run.data.tags["code_fingerprint"], run.data.tags["data_fingerprint"]
        return found

    def _files(self, row: Row) -> tuple[dict[str, Any], bytes]:
        """A cell's details and its calibration. A fit on all the data may learn from the test's errors too."""
        calibration = "calibration.json" if self._training_only else "final_calibration.json"
        details = json.loads(self._launch.cell_file(row["run_id"], "details.json"))
        return details, self._launch.cell_file(row["run_id"], calibration)

    def _record(self, row: Row, details: dict[str, Any], code: str, data: str) -> LaunchedCell:
        scores = {name: row.get(name, math.nan) for name in (f"val_{self._launch.metric}", *_SCORES)}
        served = Served(row["run_id"], scores={name: float(value) for name, value in scores.items() if pd.notna(value)})
        params = json.loads(row["params"]) | details["learned"]
        return LaunchedCell(served, params, code, data, DataExtent(**details["launched_on"]))

    def _plan(self) -> Plan:
        settings = parse_yaml(self._launch.read("experiment.yaml").decode(), "the stored experiment")
        experiment = Experiment.model_validate(settings)
        if not experiment.data.source and not self._data:
            raise SpecError("the launch ran on a DataFrame, which was not stored. Give the data again.")
        if self._data:  # newer data is given in order to be learned from
            experiment = experiment.model_copy(update={"data": experiment.data.model_copy(update={"end": None})})
        observations = store_for(experiment, self._data, self._spread)
        if (unit := self._results.attrs["unit"]) != observations.unit:
            raise SpecError(
                f"the launch's ozone was in {unit or 'no stated unit'}, and this data's is in "
                f"{observations.unit or 'no stated unit'}. Run the experiment on it first."
            )
        details, _ = self._files(next(iter(self._rows.values())))
        step = timedelta(seconds=DataExtent(**details["launched_on"]).step_seconds)
        if not experiment.task.daily and step != (experiment.task.step or observations.step):
            experiment = experiment.model_copy(update={"task": experiment.task.model_copy(update={"step": step})})
        return Plan(experiment, resolve_models(experiment), observations, self._spread)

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
