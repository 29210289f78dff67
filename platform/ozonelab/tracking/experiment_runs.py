"""What an experiment has finished already, and the right to add to it."""

import hashlib
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from ozonelab.errors import TrackingError
from ozonelab.home import home
from ozonelab.tracking.recorder import CellRecorder, CellRun
from ozonelab.tracking.store import Store, plain_errors, server_uri


class ExperimentRuns:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.experiment_id = str(store.experiment(name, create=True).experiment_id)
        # On a shared server, runs that other people's launches hold open must be left alone.
        self.owner = _digest(f"{socket.gethostname()}:{home()}") if server_uri() else "local"
        self.earlier: dict[str, list[CellRun]] = defaultdict(list)
        self.current: dict[tuple[str, str], CellRun] = {}
        """This launch's runs, by the cell's key and the station."""
        self.end_open_runs()
        for run in store.runs(self.experiment_id, "tags.kind = 'cell' and attributes.status != 'RUNNING'"):
            self.earlier[run.data.tags["ozonelab.cell"]].append(CellRun.of(run))

    def settle(self, key: str, stations: Sequence[str], search_key: str) -> bool:
        """Take over the cell's runs if this very search has finished."""
        done = {(key, run.station): run for run in reversed(self.earlier.get(key, [])) if run.search_key == search_key}
        self.current |= done
        return len(done) == len(stations)

    def recorder(self, key: str, stations: Sequence[str], names: dict[str, str], facts: dict[str, str]) -> CellRecorder:
        return CellRecorder(self, key, stations, names, facts)

    def end_open_runs(self) -> None:
        """A cell's run stays, as the parent of its finished trials. Any other that was cut short goes."""
        for run in list(self.store.runs(self.experiment_id, "attributes.status = 'RUNNING'")):
            if run.data.tags.get("ozonelab.owner") == self.owner:
                self.store.client.set_terminated(run.info.run_id, "KILLED")
                if run.data.tags["kind"] != "cell":
                    self.store.client.delete_run(run.info.run_id)


@contextmanager
def open_experiment(store: Store, name: str, on_wait: Callable[[], None]) -> Iterator[ExperimentRuns]:
    """Launches of one experiment take turns, so that the second reuses the work of the first."""
    lock = FileLock(home() / "locks" / _digest(name))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        runs = ExperimentRuns(store, name)
        try:
            yield runs
        finally:
            # If the store itself is what failed, the next launch does this.
            with suppress(TrackingError), plain_errors():
                runs.end_open_runs()
    finally:
        lock.release()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
