"""Making each station's best cell the champion."""

import json
import shutil
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ozonelab.api.launch import Names, make_plan
from ozonelab.api.observations import Data, sources
from ozonelab.errors import SpecError, unknown
from ozonelab.evaluation.launch import BASELINE, CELL, PAIR
from ozonelab.evaluation.leaderboard import leaderboard, scored
from ozonelab.operations.champion import Champion, LoadedChampion, read_champion
from ozonelab.operations.fit_files import save_fit
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.pipeline.intervals import Intervals
from ozonelab.samples.panel import Panel
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.loading import experiment_name
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.values import each_name
from ozonelab.spec.yaml_text import parse_yaml
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.trial import splits_of
from ozonelab.tracking.champions import ALIAS, FOLDER, downloaded, find_champion, register
from ozonelab.tracking.launches import StoredLaunch, cell_json, latest_launch
from ozonelab.tracking.store import plain_errors


@dataclass(frozen=True)
class Promoted:
    uri: str
    """For `mlflow.pyfunc.load_model` and `mlflow models serve`."""
    version: int
    cells: pd.DataFrame
    notes: list[str]


@plain_errors()
def promote(
    experiment: str | Path,
    data: Data = None,
    *,
    stations: Names = (),
    models: Names = (),
    feature_sets: Names = (),
    training_only: bool = False,
) -> Promoted:
    """Refit each station's best cell on validation, on the launch's data or on `data`, and register them together.

    Stations that are left out keep the previous champion's cells.
    """
    name = experiment_name(experiment)
    launch = latest_launch(name)
    results, new_data = launch.table("results"), bool(sources(data))
    winners = _winners(results, launch.metric, stations, models, feature_sets)
    stored = Experiment.model_validate(parse_yaml(launch.read("experiment.yaml").decode(), "the stored experiment"))
    if not stored.data.source and not new_data:
        raise SpecError("the launch ran on a DataFrame, which was not stored. Give the data again.")
    # Newer data is given in order to be learned from.
    open_ended = stored.model_copy(update={"data": stored.data.model_copy(update={"end": None})})
    plan = make_plan(open_ended if new_data else stored, data)
    notes = _caveats(plan, results, winners, launch.metric, new_data)
    if (unit := results.attrs["unit"]) != plan.observations.unit:
        raise SpecError(
            f"the launch's ozone was in {unit or 'no stated unit'}, and this data's is in "
            f"{plan.observations.unit or 'no stated unit'}. Run the experiment on it first."
        )

    with tempfile.TemporaryDirectory() as scratch:
        folder, champion = Path(scratch, FOLDER), Champion(stored.data, stored.standard)
        folder.mkdir()
        if each_name(stations) and (previous := find_champion(launch.store, name)):
            with downloaded(launch.store, previous) as earlier:
                kept = read_champion(earlier).without(list(winners["station"]))
                # One model answers in one unit.
                for file in kept.members if kept.members and kept.unit == unit else ():
                    champion.members[file] = kept.members[file]
                    shutil.copy(earlier / file, folder)
        for cell in plan.cells:
            rows = winners[
                (winners["model"] == cell.model)
                & (winners["feature_set"] == cell.feature_set)
                & winners["station"].isin(cell.stations)
            ]
            if len(rows):
                file = f"{uuid.uuid4().hex[:12]}.fit"
                champion.members[file] = _refit(plan, cell, rows, launch, training_only, folder / file, notes)
        if lost := set(winners["station"]) - {*champion.stations}:
            raise SpecError(
                f"the best cell of {', '.join(sorted(lost))} cannot be fitted on this data. "
                "Run the experiment on it first."
            )
        champion.save(folder)
        LoadedChampion(folder)  # a model that cannot be read back must not become the champion
        runs = {
            station: served.run_id for member in champion.members.values() for station, served in member.serves.items()
        }
        version = register(launch, name, folder, runs)
    cells = winners[[*CELL, f"val_{launch.metric}", launch.metric, "skill", "run_id"]]
    return Promoted(f"models:/{version.name}@{ALIAS}", int(version.version), cells, list(dict.fromkeys(notes)))


def _winners(results: pd.DataFrame, metric: str, stations: Names, models: Names, feature_sets: Names) -> pd.DataFrame:
    cells = scored(results)
    cells = cells[cells["station"].isin(choose_stations(stations, list(cells["station"].unique())))]
    for column, wanted in ("model", each_name(models)), ("feature_set", each_name(feature_sets)):
        for name in set(wanted) - set(cells[column]):
            raise SpecError(
                "the latest launch has no such result: "
                + unknown(column.replace("_", " "), name, cells[column].unique())
            )
        cells = cells[cells[column].isin(wanted)] if wanted else cells
    if cells.empty:
        raise SpecError("no cell of the latest launch has a result to promote.")
    best = [rows.merge(leaderboard(rows, metric).query("best")[PAIR]) for _, rows in cells.groupby("station")]
    return pd.concat(best, ignore_index=True)


def _caveats(plan: Plan, results: pd.DataFrame, winners: pd.DataFrame, metric: str, new_data: bool) -> list[str]:
    notes = [
        *plan.observations.warnings,
        *sorted(plan.notes),
        *["The data is SIMULATED."] * plan.observations.simulated,
    ]
    notes += _losses_on_test(scored(results), winners, metric)
    if new_data and (strangers := sorted({*plan.network.with_ozone} - {*results["station"]})):
        notes.append(
            f"The launch did not know {', '.join(strangers)}, whose data was left out. If files that name no station "
            "belong together, set data.station_name and run the experiment again."
        )
    if unproven := list(winners["station"][winners[f"val_{metric}"].isna()]):
        notes.append(f"There was no ozone to validate on at {', '.join(unproven)}, so forecasts there lack intervals.")
    return notes


def _losses_on_test(cells: pd.DataFrame, winners: pd.DataFrame, metric: str) -> list[str]:
    """The choice stays with validation, but nobody should deploy a model unaware that it lost to a baseline."""
    models = winners[winners["feature_set"] != BASELINE]
    pairs = models.merge(cells[cells["feature_set"] == BASELINE], on="station", suffixes=("", "_rival"))
    fair = (pairs["baseline"] != "climatology") | (pairs["model_rival"] == "climatology")
    lost = pairs[fair & (pairs[f"{metric}_rival"] < pairs[metric])].sort_values(f"{metric}_rival")
    return [
        f"At {row['station']}, {row['model']} is best on validation, but its test {metric.upper()} of "
        f"{row[metric]:.3g} is above {row['model_rival']}'s {row[f'{metric}_rival']:.3g}."
        for _, row in lost.drop_duplicates("station").iterrows()
    ]


def _refit(
    plan: Plan, cell: Cell, rows: pd.DataFrame, launch: StoredLaunch, training_only: bool, path: Path, notes: list[str]
) -> FittedModel:
    panel, first_run = plan.panel(cell.stations), rows["run_id"].iloc[0]
    splits = splits_of(cell, panel)
    fold = splits.test_fold(0) if training_only else splits.whole_fold()
    details = {
        station: cell_json(launch.store, run_id, "details")
        for station, run_id in zip(rows["station"], rows["run_id"], strict=True)
    }
    if launch.store.client.get_run(first_run).data.tags["code_fingerprint"] != cell.code:
        notes.append(
            f"The code of {cell.model} has changed since the launch, so its scores and intervals may no longer hold."
        )
    pipeline = cell.recipe.pipeline(
        json.loads(rows["params"].iloc[0]) | next(iter(details.values()))["learned"], cell.seed
    )
    # One thread, as in the sweep, gives the same numbers.
    with threadpool_limits(cell.recipe.model.cpus):
        pipeline.fit(panel, fold)
    save_fit(pipeline, cell.recipe, path)

    def lacks(station: str) -> tuple[str, ...]:
        position = panel.stations.index(station)
        return tuple(
            name
            for name, values in panel.values.items()
            if name not in panel.issued and pd.isna(values[position]).all()
        )

    serves = {
        station: Served(Intervals(**details[station]["intervals"]), run_id, lacks(station))
        for station, run_id in zip(rows["station"], rows["run_id"], strict=True)
    }
    until = str(pd.Timestamp(panel.clock.times(fold.seen.nonzero()[0])[-1]))
    return FittedModel(
        cell.model,
        cell.feature_set,
        cell.recipe,
        cell.stations,
        serves,
        plan.network.step,
        plan.observations.units,
        plan.experiment.quality,
        until,
        {name: _range(panel, name) for name in (*cell.recipe.columns.past, *cell.recipe.columns.ahead)},
        plan.observations.simulated,
    )


def _range(panel: Panel, variable: str) -> tuple[float, float]:
    parts = [*panel.values.get(variable, ()), *(one.values for one in panel.issued.get(variable, ()))]
    return float(np.nanmin(values := np.concatenate(parts))), float(np.nanmax(values))
