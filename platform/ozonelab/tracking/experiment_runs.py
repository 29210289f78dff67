"""An experiment while a launch runs: the cells that it has already, and those that the launch adds."""

import hashlib
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from filelock import FileLock, Timeout
from mlflow.entities import Run

from ozonelab.errors import TrackingError
from ozonelab.home import home
from ozonelab.tracking.open_runs import SweepRun, close_dead_runs, close_own_runs
from ozonelab.tracking.recorder import CellLabel, CellRecorder
from ozonelab.tracking.records import CELL_KEY, CellRun, read_cell
from ozonelab.tracking.signals import uninterrupted
from ozonelab.tracking.store import Store, is_deleted, plain_errors, server_uri

Say = Callable[[str], None]


class ExperimentRuns:
    def __init__(self, store: Store, experiment_id: str) -> None:
        self.store, self.experiment_id, self.owner = store, experiment_id, this_owner()
        self.current: dict[tuple[str, str], CellRun] = {}
        """This launch's runs, by the cell's key and the station."""
        self._sweep: SweepRun | None = None

    def open_sweep(self) -> SweepRun:
        """It is opened before the first run that this launch writes, and not at all if it writes none."""
        self._sweep = self._sweep or SweepRun(self.store, self.experiment_id, self.owner)
        return self._sweep

    def take_finished(self, key: str, stations: Sequence[str], search_key: str) -> bool:
        """Take the cell's runs into this launch if this very search has finished."""
        done = {(key, run.station): run for run in reversed(self._earlier(key)) if run.search_key == search_key}
        if len(done) < len(stations):
            return False
        self.current |= done
        return True

    def start_sweep(self, cells: int, metric: str) -> None:
        """Show the launch in the UI, with the cells that it has taken over."""
        self.open_sweep().start(cells, metric)
        self.open_sweep().show([run.run_id for run in self.current.values()])

    def recorder(self, label: CellLabel) -> CellRecorder:
        return CellRecorder(self.store, self.experiment_id, label, self._earlier(label.key), self.owner)

    def add(self, key: str, runs: Sequence[CellRun]) -> None:
        self.current |= {(key, run.station): run for run in runs}
        self.open_sweep().show([run.run_id for run in runs])

    def close(self) -> None:
        if self._sweep:
            self._sweep.stop()
        close_own_runs(self.store, self.experiment_id, self.owner)

    def _earlier(self, key: str) -> list[CellRun]:
        """The newest first."""
        if self._all_cells is None:
            runs = self.store.runs(self.experiment_id, f"tags.`{CELL_KEY}` = '{key}'")
        else:
            runs = self._all_cells[key]
        return [cell for run in runs if (cell := read_cell(self.store, run))]

    @cached_property
    @uninterrupted()
    def _all_cells(self) -> dict[str, list[Run]] | None:
        """By key. None if they fill more than a page: then a search for each key is quicker."""
        page = self.store.client.search_runs([self.experiment_id], f"tags.`{CELL_KEY}` != ''")
        by_key = defaultdict(list)
        for run in page:
            by_key[run.data.tags[CELL_KEY]].append(run)
        return None if page.token else by_key


def this_owner() -> str:
    """Runs that are open under this name while we hold the experiment's lock were left by a dead sweep."""
    return _digest(f"{socket.gethostname()}:{home()}") if server_uri() else "local"


@contextmanager
def turn_at(experiment_id: str, say: Say) -> Iterator[None]:
    """Launches of one experiment on one machine take turns, so that the second reuses the work of the first."""
    lock = FileLock(home() / "locks" / _digest(f"{server_uri()} {experiment_id}"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Waiting for another launch of this experiment to end")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_experiment(store: Store, name: str, description: str, say: Say) -> Iterator[ExperimentRuns]:
    """However the block ends, no run of ours stays open."""
    experiment = store.find_experiment(name) or store.create_experiment(name, description)
    experiment_id = str(experiment.experiment_id)
    if is_deleted(experiment):
        store.restore_experiment(experiment_id)
        say(f"The experiment '{name}' was deleted in MLflow. It is restored, with its earlier launches.")
    with turn_at(experiment_id, say):
        runs = ExperimentRuns(store, experiment_id)
        try:
            close_dead_runs(store, experiment_id, runs.owner, say)
            yield runs
        finally:
            # If the store itself is what failed, the next launch does this.
            with uninterrupted(), suppress(TrackingError), plain_errors():
                runs.close()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
