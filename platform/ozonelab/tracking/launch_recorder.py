"""Writes a launch to MLflow: its number, its run, its mark on each cell, and its view in the UI."""

import json
import math
import os
import random
import re
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from ozonelab.evaluation.launch import BASELINE, PAIR, SCORED
from ozonelab.tracking import links
from ozonelab.tracking.backend import DISCARDED, RunContent, RunStatus, View
from ozonelab.tracking.experiment_runs import ExperimentRuns
from ozonelab.tracking.launches import KEY, NUMBER, Overview, StoredLaunch, every_launch, highest_removed, stored_number
from ozonelab.tracking.provenance import Provenance
from ozonelab.tracking.records import OWNER
from ozonelab.tracking.store import DESCRIPTION, FORMAT, Store

_FORMAT_1_NOTE = re.compile(r"The latest launch: \[report\]\(\S+\), \[leaderboard\]\(\S+\)")
_FORMAT_1_NAME = re.compile(r"Report, \d{4}-\d\d-\d\d \d\d:\d\d")


@dataclass(frozen=True)
class NewLaunch:
    key: str
    """Stands for all that it holds. A rerun with the latest launch's key adds nothing."""
    command: str
    metric: str
    provenance: Provenance
    results: pd.DataFrame
    """`run_id` names every cell's run, skipped ones included."""
    leaderboard: pd.DataFrame
    files: Mapping[str, str | bytes | Path]


def launches_so_far(runs: ExperimentRuns, name: str) -> list[StoredLaunch]:
    experiment = runs.store.backend.experiment(runs.experiment_id)
    return [launch for launch in every_launch(runs.store, experiment, name) if not launch.removed]


def record_launch(runs: ExperimentRuns, name: str, new: NewLaunch) -> StoredLaunch:
    """Its run is marked as finished last, and until then the launch does not exist."""
    store, experiment_id = runs.store, runs.experiment_id
    earlier = launches_so_far(runs, name)
    upgrade(earlier)
    overview = Overview.of(earlier[-1].provenance if earlier else None, new.provenance, new.leaderboard, new.metric)
    runs.open_sweep()
    tags = {"kind": "launch", KEY: new.key, "ozonelab.format": str(FORMAT), OWNER: runs.owner, "metric": new.metric}
    tags["mlflow.user"] = os.environ.get("MLFLOW_TRACKING_USERNAME") or os.environ.get("USER", "")
    files = {**new.files, "provenance.json": json.dumps(asdict(new.provenance), indent=1)}
    run_id = store.create_run(experiment_id, RunContent("Launch", tags, files=files))
    number = claim_number(store, experiment_id, run_id)

    logged = {run.run_id: run.skill for run in runs.current.values()}
    skill = _mark_cells(store, experiment_id, number, new.results, new.leaderboard, logged)
    view = links.launch_view(number, new.metric, skill)
    own = {"ozonelab.launched": str(time.time()), "ozonelab.format": str(FORMAT), "ozonelab.name": name}
    store.tag_experiment(experiment_id, view | links.as_latest(*view.values()) | links.launches_view() | own)
    tags = _description(experiment_id, run_id, number, overview, new.provenance.finding, "")
    tags |= {"command": new.command, "simulated": str(bool(new.results["simulated"].any())).lower()}
    params = overview.params() | {"launch": number, "format": FORMAT}
    metrics = {"cells": len(new.results)}
    store.update_run(run_id, RunContent(_name(number, overview), tags, params, metrics, status=RunStatus.FINISHED))
    return next(launch for launch in launches_so_far(runs, name) if launch.run_id == run_id)


def upgrade(launches: list[StoredLaunch]) -> None:
    """Give launches of format 1 their numbers for good, and their own views. What they hold stays as it is."""
    for previous, launch in zip([None, *launches], launches, strict=False):
        if all("launch" in run.data.params for run in launch.runs):
            continue
        store, experiment_id, number = launch.store, launch.experiment_id, launch.number
        results, overview = launch.table("results").dropna(subset="run_id"), launch.overview(previous)
        cells = store.runs_among(experiment_id, list(results["run_id"]), View.ALL)
        logged = {run.info.run_id: run.data.metrics.get("skill") for run in cells}
        present = results[results["run_id"].isin(logged)]
        skill = _mark_cells(store, experiment_id, number, present, launch.table("leaderboard"), logged)
        store.tag_experiment(experiment_id, links.launch_view(number, launch.metric, skill) | links.launches_view())
        if _FORMAT_1_NOTE.fullmatch(store.backend.experiment(experiment_id).tags.get(DESCRIPTION, "")):
            store.tag_experiment(experiment_id, {DESCRIPTION: ""})
        for run in launch.runs:
            if _FORMAT_1_NAME.fullmatch(run.info.run_name):
                store.update_run(run.info.run_id, RunContent(_name(number, overview)), revive=False)
            if "launch" not in run.data.params:
                typed = run.data.tags.get(DESCRIPTION, "")
                tags = _description(experiment_id, run.info.run_id, number, overview, [], typed)
                store.log(run.info.run_id, params=overview.params(), tags=tags, revive=False)
                store.log(run.info.run_id, params={"launch": number}, revive=False)


def claim_number(store: Store, experiment_id: str, run_id: str) -> int:
    """MLflow has no counter, so we claim a number and then look. Of two with the same, the later sees the other."""

    def taken() -> set[int]:
        runs = store.tagged(experiment_id, KEY, view=View.ALL)
        # The number of a launch that was cut short is free again.
        kept = [run for run in runs if run.info.run_id != run_id and DISCARDED not in run.data.tags]
        return {highest_removed(store.backend.experiment(experiment_id).tags), *map(stored_number, kept)}

    while True:
        number = max(taken()) + 1
        store.log(run_id, tags={NUMBER: str(number)})
        if number not in taken():
            return number
        store.log(run_id, tags={NUMBER: ""})
        time.sleep(random.random())


def _mark_cells(
    store: Store,
    experiment_id: str,
    number: int,
    results: pd.DataFrame,
    leaderboard: pd.DataFrame,
    logged: Mapping[str, float | None],
) -> str:
    """Tag the launch's cells, log their skill, and return the name of that metric.

    Skill depends on the whole launch. Where it is not what an earlier launch logged, it gets a name of its own.
    """
    tag, skills = links.launch_tag(number), dict(zip(results["run_id"], results["skill"].astype(float), strict=True))
    known = {run_id: value for run_id, value in logged.items() if value is not None and run_id in skills}
    name = "skill" if all(math.isclose(skills[run_id], value) for run_id, value in known.items()) else f"skill_{number}"
    places = leaderboard.reindex(columns=[*PAIR, "best", "knows_more"])
    cells = results.reindex(columns=[*PAIR, "run_id", "status", "reason", "baseline"]).merge(
        places, on=PAIR, how="left"
    )
    with store.writers() as writers:
        # A launch that was cut short may have marked other cells with this number.
        for run in store.tagged(experiment_id, tag):
            if run.info.run_id not in skills:
                writers.submit(partial(store.log, run.info.run_id, tags={tag: ""}))
        for row in cells.to_dict("records"):
            run_id = row["run_id"]
            metrics = {} if run_id in known else {"skill": skills[run_id]}
            if name != "skill":
                metrics[name] = skills[run_id]
            writers.submit(partial(store.log, run_id, metrics, tags={tag: _remark(row)}, revive=False))
    return name


def _remark(cell: Mapping) -> str:
    if cell["status"] not in SCORED:
        return f"{cell['status']}: {cell['reason']}"
    if cell["knows_more"] is True:
        return "knows more than the models"
    role = "baseline" if cell["feature_set"] == BASELINE else "model"
    if cell["best"] is True:
        role = "winner"
    return f"{role}, skill against {cell['baseline']}" if isinstance(cell["baseline"], str) else role


def _description(
    experiment_id: str, run_id: str, number: int, overview: Overview, finding: list[str], typed: str
) -> dict[str, str]:
    """The tags that the UI shows of a launch."""
    report, cells = links.report_link(experiment_id, run_id), links.view_link(experiment_id, links.launch_tag(number))
    lines = [typed, f"[Report]({report}) · [Leaderboard]({cells})", *map(_literal, finding)]
    summary = (
        links.summary(overview.metric, float(overview.validation), float(overview.test)) if overview.winner else ""
    )
    return {DESCRIPTION: "\n\n".join(filter(None, lines)), links.SUMMARY: summary}


def _name(number: int, overview: Overview) -> str:
    return f"Launch {number}: {overview.winner or 'no result'}"


def _literal(text: str) -> str:
    """Names in it stay text in Markdown."""
    return re.sub(r"[\\`*_\[\]<>&!#|~]", lambda found: f"&#{ord(found[0])};", text)
