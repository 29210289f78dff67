"""What launches take up, and the removal of what only some of them need."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from ozonelab.errors import TrackingError
from ozonelab.tracking import links
from ozonelab.tracking.backend import DISCARDED, Run, View
from ozonelab.tracking.champions import runs_in_use
from ozonelab.tracking.database import compact
from ozonelab.tracking.experiment_runs import this_owner, turn_at
from ozonelab.tracking.launch_recorder import upgrade
from ozonelab.tracking.launches import REMOVED, StoredLaunch, choose, every_launch
from ozonelab.tracking.open_runs import live_owners
from ozonelab.tracking.records import CELL_KEY, PARENT, TRIAL_OF
from ozonelab.tracking.store import Store, server_uri, without_login

_RUNS_PER_PURGE = 2000


@dataclass(frozen=True)
class Usage:
    launch: StoredLaunch
    cells: int
    size: int
    """Bytes of its own files and its cells'."""
    own_size: int
    """Of those, what no other launch and no registered version needs."""
    promoted: bool


@dataclass(frozen=True)
class Removed:
    launches: list[int]
    runs: int
    size: int


def usage(store: Store, name: str) -> list[Usage]:
    launches = [launch for launch in every_launch(store, store.experiment(name), name) if not launch.removed]
    in_use, needs = runs_in_use(store, name), {launch.number: _needed_runs(launch) for launch in launches}
    holders = Counter(run_id for run_ids in needs.values() for run_id in run_ids)

    @cache
    def size(run_id: str) -> int:
        return sum(store.files(run_id).values())

    found = []
    for launch in launches:
        needed = needs[launch.number]
        promoted = any(run.info.run_id in in_use for run in launch.runs)
        own = [] if promoted else [run_id for run_id in needed - in_use if holders[run_id] == 1]
        found.append(
            Usage(launch, len(needed) - len(launch.runs), sum(map(size, needed)), sum(map(size, own)), promoted)
        )
    return found


def remove_launches(store: Store, name: str, numbers: Collection[int], say: Callable[[str], None]) -> Removed:
    """A launch is first marked as removed and its own run goes last, so a removal that is cut short can be repeated."""
    experiment_id = str(store.experiment(name).experiment_id)
    with turn_at(experiment_id, say):
        if live_owners(store, experiment_id, this_owner(), say):
            raise TrackingError(f"a sweep of '{name}' is running on another host, and may need these cells.")
        upgrade([launch for launch in every_launch(store, store.experiment(name), name) if not launch.removed])
        launches = every_launch(store, store.experiment(name), name)
        going = [choose(launches, name, number) for number in sorted(set(numbers))]
        staying = [launch for launch in launches if launch.number not in numbers and not launch.removed]
        in_use = runs_in_use(store, name)
        own = [run for launch in going for run in launch.runs]
        for launch in going:
            if any(run.info.run_id in in_use for run in launch.runs):
                raise TrackingError(
                    f"a registered version was promoted from launch {launch.number}, so nothing was removed. "
                    "`ozonelab storage` shows which launches can go."
                )
        kept = in_use.union(*map(_needed_runs, staying))
        marked = [run for launch in going for run in _marked(launch)]
        cells = list({run.info.run_id: run for run in marked if run.info.run_id not in kept}.values())
        # Skipped cells have no run in the results, but they carry the mark of each launch that has them.
        marks = [links.launch_tag(launch.number) for launch in staying]
        cells = [run for run in cells if not any(run.data.tags.get(mark) for mark in marks)]
        _forget(store, experiment_id, going, staying)
        discarded = store.tagged(experiment_id, DISCARDED, view=View.DELETED)
        runs = [*_spare_trials(store, experiment_id, cells), *cells, *discarded, *own]
        return Removed([launch.number for launch in going], len(runs), _erase(store, runs))


def _needed_runs(launch: StoredLaunch) -> set[str]:
    return {*launch.table("results")["run_id"].dropna(), *(run.info.run_id for run in launch.runs)}


def _marked(launch: StoredLaunch) -> list[Run]:
    return launch.store.tagged(launch.experiment_id, links.launch_tag(launch.number), view=View.ALL)


def _forget(store: Store, experiment_id: str, going: Sequence[StoredLaunch], staying: Sequence[StoredLaunch]) -> None:
    tags = going[0].experiment.tags
    for launch in going:
        store.tag_experiment(experiment_id, {f"{REMOVED}{launch.number}": "true"})
        if (view := links.view_tag(links.launch_tag(launch.number))) in tags:
            store.client.delete_experiment_tag(experiment_id, view)
    if staying and (latest := tags.get(links.view_tag(links.launch_tag(staying[-1].number)))):
        store.tag_experiment(experiment_id, links.as_latest(latest))


def _spare_trials(store: Store, experiment_id: str, cells: Sequence[Run]) -> list[Run]:
    """The trials under these cells that no other cell was chosen from. The rest move to a cell that was."""
    going, spare = {run.info.run_id for run in cells}, []
    for key in {run.data.tags.get(CELL_KEY, "") for run in cells if "trials.json" in store.files(run.info.run_id)}:
        heirs: dict[str, str] = {}
        for cell in store.tagged(experiment_id, CELL_KEY, [key], View.ALL):
            run_id = cell.info.run_id
            if run_id not in going and "trials.json" in store.files(run_id):
                heirs |= {trial.get("run_id"): run_id for trial in json.loads(store.read(run_id, "trials.json"))}
        for trial in store.tagged(experiment_id, TRIAL_OF, [key], View.ALL):
            if trial.data.tags.get(PARENT) not in going:
                continue
            if heir := heirs.get(trial.info.run_id):
                store.log(trial.info.run_id, tags={PARENT: heir}, revive=False)
            else:
                spare.append(trial)
    return spare


def _erase(store: Store, runs: Sequence[Run]) -> int:
    """Return the bytes of files that were freed. A server's own database is left to its keeper's `mlflow gc`."""
    freed, by_id = 0, {run.info.run_id: run for run in runs}
    for run_id, run in by_id.items():
        store.discard(run_id)
        if files := store.files(run_id):
            get_artifact_repository(run.info.artifact_uri, tracking_uri=store.uri).delete_artifacts()
            freed += sum(files.values())
    if not store.is_http:
        run_ids = list(by_id)
        for start in range(0, len(run_ids), _RUNS_PER_PURGE):
            _purge(store, run_ids[start : start + _RUNS_PER_PURGE])
    if not server_uri():
        compact(list(by_id))
    return freed


def _purge(store: Store, run_ids: Sequence[str]) -> None:
    # The address may hold a password, which must not show in the list of processes.
    settings = {"MLFLOW_TRACKING_URI": store.uri}
    command = [sys.executable, "-m", "mlflow", "gc", "--run-ids", ",".join(run_ids)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        raise TrackingError(f"the files are gone, but `mlflow gc` failed: {without_login(done.stderr[-300:])}")
