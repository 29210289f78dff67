"""The run that shows a sweep's progress, and the closing of runs that a dead sweep left open."""

import threading
import time
from collections.abc import Callable
from functools import partial

from ozonelab.errors import TrackingError
from ozonelab.tracking.backend import Run, RunContent, RunStatus, View
from ozonelab.tracking.links import SUMMARY, sweep_view
from ozonelab.tracking.records import CELL_KEY, OWNER
from ozonelab.tracking.signals import uninterrupted
from ozonelab.tracking.store import Store, plain_errors, server_uri

HEARTBEAT_SECONDS = 3
PROGRESS_SECONDS = 1
SILENT_SECONDS = 20
"""A sweep on another host that gives no sign of life for this long is taken for dead."""
_HEARTBEAT = "ozonelab.heartbeat"


class SweepRun:
    """Open while a launch is at work. It tells the UI how many cells are left, and colleagues that we are alive."""

    def __init__(self, store: Store, experiment_id: str, owner: str) -> None:
        self._store, self._experiment_id = store, experiment_id
        self._cells = 0
        self._count_ended: Callable[[], int] = lambda: 0
        self._stopped = threading.Event()
        tags = {"kind": "sweep", OWNER: owner, _HEARTBEAT: str(time.time())}
        self.run_id = store.open_run(experiment_id, "Starting", tags)
        self._tag = f"ozonelab.sweep.{owner}"
        self.tags = {self._tag: self.run_id}
        """They add a cell to the sweep's view."""
        self._thread = threading.Thread(target=self._keep_showing, name="ozonelab-tracking", daemon=True)
        self._thread.start()

    def start(self, cells: int, metric: str, count_ended: Callable[[], int]) -> None:
        self._store.update_run(self.run_id, _progress(count_ended(), cells, self.tags))
        view = sweep_view(self._tag, self.run_id, metric)
        self._store.tag_experiment(self._experiment_id, view | {"ozonelab.launched": str(time.time())})
        self._cells, self._count_ended = cells, count_ended

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _keep_showing(self) -> None:
        shown, written, has_failed = 0, time.monotonic(), False
        while not self._stopped.wait(PROGRESS_SECONDS):
            ended = self._count_ended()
            is_due = server_uri() and time.monotonic() > written + HEARTBEAT_SECONDS
            if ended == shown and not is_due:
                continue
            try:
                with plain_errors():
                    if has_failed:
                        self._store.probe()  # `stop` must not wait through the client's retries a second time
                    beat = {_HEARTBEAT: str(time.time())}
                    content = RunContent(tags=beat) if ended == shown else _progress(ended, self._cells, beat)
                    self._store.update_run(self.run_id, content, revive=ended != shown)
                shown, written, has_failed = ended, time.monotonic(), False
            except TrackingError:  # the sweep itself reports it
                has_failed = True


def _progress(ended: int, cells: int, tags: dict[str, str]) -> RunContent:
    tags = tags | {SUMMARY: f"{ended} of {cells} done"}
    return RunContent(f"{cells - ended} of {cells} cells left", tags, metrics={"cells_left": cells - ended})


def has_open_sweep(store: Store, experiment_id: str) -> bool:
    return bool(store.tagged(experiment_id, _HEARTBEAT, status=RunStatus.RUNNING))


def live_owners(store: Store, experiment_id: str, owner: str, say: Callable[[str], None]) -> set[str]:
    """Those but `owner` whose sweeps are at work. Hosts' clocks differ, so it waits for a heartbeat to change."""

    def heartbeats() -> dict[str, Run]:
        runs = store.tagged(experiment_id, _HEARTBEAT, status=RunStatus.RUNNING)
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
    found = store.tagged(experiment_id, OWNER, status=RunStatus.RUNNING)
    live = live_owners(store, experiment_id, owner, say) if found else set()
    dead = [run.info.run_id for run in found if run.data.tags[OWNER] not in live]
    _close(store, [run for run in store.runs_among(experiment_id, dead) if run.info.status == RunStatus.RUNNING])


@uninterrupted()
def close_own_runs(store: Store, experiment_id: str, owner: str) -> None:
    _close(store, store.tagged(experiment_id, OWNER, [owner], View.ALL, RunStatus.RUNNING))


@uninterrupted()
def _close(store: Store, runs: list[Run]) -> None:
    """A cell's run stays, as the parent of its finished trials. Any other that was cut short goes."""
    with store.writers() as writers:
        for run in runs:
            killed = RunContent(status=RunStatus.KILLED, discard=CELL_KEY not in run.data.tags)
            writers.submit(partial(store.update_run, run.info.run_id, killed, revive=False))
