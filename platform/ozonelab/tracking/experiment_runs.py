"""An experiment while a launch runs: the cells that it has already, and those that the launch adds."""

import hashlib
import socket
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice

from filelock import FileLock, Timeout

from ozonelab.errors import TrackingError
from ozonelab.evaluation.explanation import Explanation
from ozonelab.home import home
from ozonelab.tracking.backend import RunStatus, View, is_deleted
from ozonelab.tracking.background import Background
from ozonelab.tracking.open_runs import SweepRun, close_dead_runs, close_own_runs
from ozonelab.tracking.recorder import CellLabel, CellRecorder, Destination, is_explained, record_explanation
from ozonelab.tracking.records import CELL_KEY, TRIAL_OF, CellRun, TrialRecord, read_cell, read_trial
from ozonelab.tracking.signals import uninterrupted
from ozonelab.tracking.store import Store, plain_errors, server_uri

Say = Callable[[str], None]
TrialsByCell = Mapping[str, list[TrialRecord]]
_CELLS_PER_TASK = 50


class ExperimentRuns:
    """From `start_sweep` to `flush` no call waits for the store, unless the queue of writes is full."""

    def __init__(self, store: Store, experiment_id: str) -> None:
        self.store, self.experiment_id, self.owner = store, experiment_id, this_owner()
        self.current: dict[tuple[str, str], CellRun] = {}
        """This launch's runs that are stored, by the cell's key and the station."""
        self._writers, self._readers = store.writers(), Background(store.threads)
        self._sweep: SweepRun | None = None
        self._earlier: dict[str, list[CellRun]] = {}
        """By the key of each cell that has ever had a run, the newest first."""
        self._unread: dict[str, None] = {}
        """The keys of the cells that may have trials, in the order in which they will start."""
        self._trials: dict[str, Future[TrialsByCell]] = {}

    def look_up(self, keys: Collection[str]) -> None:
        """Read what the store has of these cells, before any other call that names one."""
        for run in self.store.tagged(self.experiment_id, CELL_KEY, keys, View.ALL):
            # The trials of a run that is open or deleted still count.
            earlier = self._earlier.setdefault(run.data.tags[CELL_KEY], [])
            if not is_deleted(run) and (cell := read_cell(self.store, run)):
                earlier.append(cell)

    def take_finished(self, key: str, stations: Sequence[str], search_key: str) -> bool:
        """Take the cell's runs into this launch if this very search has finished."""
        earlier = self._earlier.get(key, [])
        done = {(key, run.station): run for run in reversed(earlier) if run.search_key == search_key}
        if len(done) < len(stations):
            return False
        self.current |= done
        return True

    @uninterrupted()
    def open_sweep(self) -> SweepRun:
        """It is opened before the first run that this launch writes, and not at all if it writes none."""
        self._sweep = self._sweep or SweepRun(self.store, self.experiment_id, self.owner)
        return self._sweep

    def start_sweep(self, cells: int, metric: str, tuned: Sequence[str]) -> None:
        """Show the launch in the UI, with the cells that it has taken over. `tuned` are the keys of those to tune."""
        self._unread = dict.fromkeys(key for key in tuned if key in self._earlier)
        sweep, taken = self.open_sweep(), [run.run_id for run in self.current.values()]
        sweep.start(cells, metric, lambda: len(self.current))

        def show(run_ids: list[str]) -> None:
            for run_id in run_ids:
                self.store.log(run_id, tags=sweep.tags, revive=False)

        for start in range(0, len(taken), _CELLS_PER_TASK):
            self._writers.submit(partial(show, taken[start : start + _CELLS_PER_TASK]))

    def recorder(self, label: CellLabel) -> CellRecorder:
        if label.key in self._unread:
            keys = list({label.key, *islice(self._unread, self.store.backend.values_per_search)})
            for key in keys:
                del self._unread[key]
            self._trials |= dict.fromkeys(keys, self._readers.submit(partial(self._read_trials, keys)))
        place = Destination(self.store, self._writers, self.experiment_id, self.owner, self.open_sweep().tags)
        return CellRecorder(place, label, self._earlier.get(label.key, []), self._trials.pop(label.key, None))

    def add(self, key: str, runs: Sequence[CellRun]) -> None:
        """Take runs that have just been stored into this launch. Any thread may call it."""
        self.current.update({(key, run.station): run for run in runs})

    def unexplained(self, runs: Sequence[CellRun]) -> set[str]:
        """The IDs of those among these runs for which no explanation was tried yet."""
        tried = {
            run.run_id: self._readers.submit(partial(is_explained, self.store, run.run_id))
            for run in runs
            if not run.is_new
        }
        self._readers.flush()
        return {run.run_id for run in runs if run.is_new or not tried[run.run_id].result()}

    def record_explanation(self, run_id: str, explanation: Explanation | None, problem: str) -> None:
        self._writers.submit(partial(record_explanation, self.store, run_id, explanation, problem))

    def check(self) -> None:
        """Raise the error of a read or a write that has failed."""
        self._readers.check()
        self._writers.check()

    def flush(self) -> None:
        """Wait until all that was recorded is stored."""
        self._writers.flush()

    def close(self) -> None:
        with ExitStack() as threads:
            if self._sweep:
                threads.callback(self._sweep.stop)
            threads.callback(self._writers.close)
            threads.callback(self._readers.close)
        if self._writers.has_failed or self._readers.has_failed:
            self.store.probe()
        if self._sweep:
            close_own_runs(self.store, self.experiment_id, self.owner)

    def _read_trials(self, keys: list[str]) -> TrialsByCell:
        """Those that finished. Failed ones are tried again, so their runs go."""
        trials = defaultdict(list)
        for run in self.store.tagged(self.experiment_id, TRIAL_OF, keys):
            if run.info.status == RunStatus.FINISHED and (record := read_trial(self.store, run)):
                trials[run.data.tags[TRIAL_OF]].append(record)
            elif run.info.status in (RunStatus.FAILED, RunStatus.KILLED):
                self._writers.submit(partial(self.store.discard, run.info.run_id))
        return trials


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
    """However the block ends, no run of ours stays open and no thread goes on."""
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
            runs.flush()
        finally:
            # If the store itself is what failed, the next launch does this.
            with uninterrupted(), suppress(TrackingError), plain_errors():
                runs.close()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
