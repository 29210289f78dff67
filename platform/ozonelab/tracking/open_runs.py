"""The run that shows a sweep's progress, and the closing of runs that a dead sweep left open."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from mlflow.entities import Run

from ozonelab.errors import TrackingError
from ozonelab.tracking.links import SUMMARY, sweep_view
from ozonelab.tracking.records import CELL_KEY, OWNER
from ozonelab.tracking.signals import uninterrupted
from ozonelab.tracking.store import Store, plain_errors, server_uri

HEARTBEAT_SECONDS = 3
SILENT_SECONDS = 20
"""A sweep on another host that gives no sign of life for this long is taken for dead."""
_HEARTBEAT = "ozonelab.heartbeat"
_RUNNING = "attributes.status = 'RUNNING'"


class SweepRun:
    """Open while a launch is at work. It tells the UI how many cells are left, and colleagues that we are alive."""

    def __init__(self, store: Store, experiment_id: str, owner: str) -> None:
        self._store, self._experiment_id = store, experiment_id
        self._tag = f"ozonelab.sweep.{owner}"
        self._cells = self._ended = 0
        self._stopped = threading.Event()
        tags = {"kind": "sweep", OWNER: owner, _HEARTBEAT: str(time.time())}
        self.run_id = store.open_run(experiment_id, "Starting", tags)
        self._heart = threading.Thread(target=self._beat, daemon=True)
        if server_uri():
            self._heart.start()

    def start(self, cells: int, metric: str) -> None:
        self._cells = cells
        self._store.log(self.run_id, tags={self._tag: self.run_id})
        self._store.tag_experiment(self._experiment_id, *sweep_view(self._tag, self.run_id, metric))
        self._store.tag_experiment(self._experiment_id, "ozonelab.launched", str(time.time()))

    def show(self, run_ids: list[str]) -> None:
        """Add cells that have ended to the sweep's view."""
        for run_id in run_ids:
            self._store.log(run_id, tags={self._tag: self.run_id}, revive=False)
        self._ended += len(run_ids)
        left = self._cells - self._ended
        self._store.log(self.run_id, {"cells_left": left}, tags={SUMMARY: f"{self._ended} of {self._cells} done"})
        self._store.rename_run(self.run_id, f"{left} of {self._cells} cells left")

    def stop(self) -> None:
        self._stopped.set()
        if self._heart.is_alive():
            self._heart.join(HEARTBEAT_SECONDS)

    def _beat(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            with suppress(TrackingError), plain_errors():  # the sweep itself reports a lost server
                self._store.log(self.run_id, tags={_HEARTBEAT: str(time.time())}, revive=False)


def has_open_sweep(store: Store, experiment_id: str) -> bool:
    return bool(store.runs(experiment_id, f"tags.`{_HEARTBEAT}` != '' and {_RUNNING}"))


def live_owners(store: Store, experiment_id: str, owner: str, say: Callable[[str], None]) -> set[str]:
    """Those but `owner` whose sweeps are at work. Hosts' clocks differ, so it waits for a heartbeat to change."""

    def heartbeats() -> dict[str, Run]:
        runs = store.runs(experiment_id, f"tags.`{_HEARTBEAT}` != '' and {_RUNNING}")
        return {run.info.run_id: run for run in runs if run.data.tags.get(OWNER) != owner}

    silent, live = heartbeats(), set()
    if silent:
        say("Another host has a sweep of this experiment open. Checking whether it is still running.")
    deadline = time.monotonic() + SILENT_SECONDS
    while silent and time.monotonic() < deadline:
        time.sleep(HEARTBEAT_SECONDS / 3)
        now = heartbeats()
        for run_id, run in list(silent.items()):
            if run_id not in now or now[run_id].data.tags[_HEARTBEAT] != run.data.tags[_HEARTBEAT]:
                live.add(silent.pop(run_id).data.tags.get(OWNER, ""))
    return live


def close_dead_runs(store: Store, experiment_id: str, owner: str, say: Callable[[str], None]) -> None:
    """Close what earlier sweeps of this owner left open, and what those on hosts that have gone silent did."""
    # Listed first: a sweep that starts during the wait has no run among these.
    found = store.runs(experiment_id, f"tags.`{OWNER}` != '' and {_RUNNING}")
    live = live_owners(store, experiment_id, owner, say) if found else set()
    dead = [run.info.run_id for run in found if run.data.tags[OWNER] not in live]
    for run in store.runs_among(experiment_id, dead):
        if run.info.status == "RUNNING":
            _close(store, run)


@uninterrupted()
def close_own_runs(store: Store, experiment_id: str, owner: str) -> None:
    for run in store.runs(experiment_id, f"tags.`{OWNER}` = '{owner}' and {_RUNNING}"):
        _close(store, run)


@uninterrupted()
def _close(store: Store, run: Run) -> None:
    """A cell's run stays, as the parent of its finished trials. Any other that was cut short goes."""
    store.close_run(run.info.run_id, "KILLED")
    if CELL_KEY not in run.data.tags:
        store.discard(run.info.run_id)
