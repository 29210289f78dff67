"""A launch's summary run: its experiment file, results, leaderboard and report."""

import io
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ozonelab.errors import TrackingError
from ozonelab.tracking.experiment_runs import ExperimentRuns
from ozonelab.tracking.links import leaderboard_link, leaderboard_view, report_link
from ozonelab.tracking.store import FORMAT, Store, check_format

FILES = ("experiment.yaml", "results.parquet", "results.csv", "leaderboard.parquet", "leaderboard.csv", "report.html")


@dataclass(frozen=True)
class StoredLaunch:
    store: Store
    experiment_id: str
    run_id: str
    key: str
    metric: str
    number: int = 0

    def read(self, name: str) -> bytes:
        return self.store.read(self.run_id, name)

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self.read(f"{name}.parquet")))

    @property
    def link(self) -> str:
        return leaderboard_link(self.experiment_id)


def find_launch(store: Store, experiment_id: str) -> StoredLaunch | None:
    """The latest that finished."""
    for run in store.client.search_runs(
        [experiment_id], "tags.kind = 'launch' and attributes.status = 'FINISHED'", max_results=1
    ):
        tags = run.data.tags
        check_format(tags["ozonelab.format"], "the latest launch")
        return StoredLaunch(store, experiment_id, run.info.run_id, tags["ozonelab.launch"], tags["metric"])
    return None


def stored_launch(name: str, number: int | None = None) -> StoredLaunch:
    """The launch with this number, or the latest."""
    store = Store()
    experiment_id = store.experiment(name).experiment_id
    runs = list(store.runs(experiment_id, "tags.kind = 'launch' and attributes.status = 'FINISHED'"))[::-1]
    if not runs:
        raise TrackingError(f"no launch of '{name}' has finished. Run it again: it goes on where it stopped.")
    number = len(runs) if number is None else number
    if not 1 <= number <= len(runs):
        raise TrackingError(f"'{name}' has no launch {number}.")
    run = runs[number - 1]
    tags = run.data.tags
    check_format(tags["ozonelab.format"], f"launch {number}")
    return StoredLaunch(store, experiment_id, run.info.run_id, tags["ozonelab.launch"], tags["metric"], number)


latest_launch = stored_launch


def mark_cells(store: Store, results: pd.DataFrame, key: str) -> None:
    """Skill depends on the baselines' runs, so it is logged when all have ended."""
    for row in results.dropna(subset="run_id").itertuples():
        baseline = {"baseline": str(row.baseline)} if pd.notna(row.baseline) else {}
        store.log(str(row.run_id), {"skill": float(str(row.skill))}, tags={"launch": key} | baseline)


def record_launch(
    runs: ExperimentRuns,
    key: str,
    tags: Mapping[str, str],
    counts: Mapping[str, float],
    files: Mapping[str, str | bytes],
) -> StoredLaunch:
    store, experiment_id = runs.store, runs.experiment_id
    own = {"kind": "launch", "ozonelab.launch": key, "ozonelab.format": str(FORMAT), "ozonelab.owner": runs.owner}
    run_id = store.open_run(experiment_id, time.strftime("Report, %Y-%m-%d %H:%M"), own)
    store.log(run_id, counts, tags=tags)
    store.save(run_id, files)
    launch = StoredLaunch(store, experiment_id, run_id, key, tags["metric"])
    note = f"The latest launch: [report]({report_link(experiment_id, run_id)}), [leaderboard]({launch.link})"
    store.client.set_experiment_tag(experiment_id, "mlflow.note.content", note)
    store.client.set_experiment_tag(experiment_id, *leaderboard_view(key, launch.metric))
    store.client.set_experiment_tag(experiment_id, "ozonelab.launched", time.time())
    store.client.set_terminated(run_id)
    return launch


def cell_predictions(store: Store, results: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for run_id in results["run_id"]:
        yield pd.read_parquet(io.BytesIO(store.read(run_id, "predictions.parquet")))


def cell_json(store: Store, run_id: str, name: str) -> Any:
    return json.loads(store.read(run_id, f"{name}.json"))
