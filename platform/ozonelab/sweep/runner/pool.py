"""Runs jobs as Ray tasks, each within a time limit and a number of tries."""

import faulthandler
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from ozonelab.errors import NotApplicable, OzonelabError
from ozonelab.sweep.job import Job, JobResult
from ozonelab.sweep.keys import check_versions, versions

TRIES = 3
_GRACE_SECONDS = 10
_IMPORT_SECONDS = 120
_REFRESH_SECONDS = 1


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def out_of_time(*_: Any) -> None:
        raise TimeoutError(f"the trial ran past its limit of {seconds:g} seconds (see `timeout`)")

    signal.signal(signal.SIGALRM, out_of_time)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    # Compiled code cannot be interrupted, so a watchdog ends the whole process a little later.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()


# Ray would retry a task that ran out of memory without end, so the pool does the retrying.
@ray.remote(max_retries=0)
def _work(
    function: Callable[..., Any],
    seconds: float,
    threads: int,
    preload: Callable[[], Any],
    wanted: dict[str, str],
    panel: Any,
    *arguments: Any,
) -> JobResult:
    host = ray.util.get_node_ip_address()
    try:
        # The launch checked the nodes of its time, but this one may have joined since.
        check_versions(f"the node {host}", versions(), wanted)
        with warnings.catch_warnings(action="ignore"):
            # Only a process's first trial imports the libraries, so that must not count against it.
            with _time_limit(max(seconds, _IMPORT_SECONDS)):
                preload()
            with _time_limit(seconds), threadpool_limits(threads) if threads > 1 else nullcontext():
                return JobResult(function(panel, *arguments), host=host)
    except NotApplicable as error:
        return JobResult(skipped=str(error), host=host)
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, OzonelabError) else f"{type(error).__name__}: {error}"
        return JobResult(error=reason, traceback=traceback.format_exc(), host=host)


class Pool:
    def __init__(self, data: Callable[[Any], Any], seconds: float) -> None:
        """`data` gives what a job's `data` names. It is put into Ray's object store once."""
        self._data, self._seconds = data, seconds
        self._stored: dict[Hashable, ray.ObjectRef] = {}
        self._running: dict[ray.ObjectRef, tuple[Job, int]] = {}
        self._nodes: list[dict[str, float]] = []
        self._refreshed = -sys.float_info.max

    def __len__(self) -> int:
        return len(self._running)

    @property
    def slots(self) -> int:
        if time.monotonic() > self._refreshed + _REFRESH_SECONDS:
            self._nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
            self._refreshed = time.monotonic()
        return int(sum(node["CPU"] for node in self._nodes))

    @property
    def has_room(self) -> bool:
        """A queue as long as the cluster keeps it busy while the driver writes, and tells an autoscaler to grow."""
        return len(self) < 2 * self.slots + 4

    def submit(self, job: Job, tried: int = 0) -> None:
        if job.data not in self._stored:
            self._stored[job.data] = ray.put(self._data(job.data))

        def at_most_a_node(resource: str, wanted: float) -> float:
            return min(wanted, max((node.get(resource, 0) for node in self._nodes), default=wanted))

        cpus = int(at_most_a_node("CPU", job.cpus))
        gpus = job.gpus if job.gpus is not None else float(job.likes_gpu and any("GPU" in node for node in self._nodes))
        task = _work.options(num_cpus=cpus, num_gpus=gpus, memory=int(at_most_a_node("memory", job.memory_gb * 2**30)))
        arguments = job.function, self._seconds, cpus, job.preload, versions(), self._stored[job.data], *job.arguments
        self._running[task.remote(*arguments)] = job, tried + 1

    def finished(self) -> tuple[Job, JobResult] | None:
        """The next job to end, or None if none does within a moment."""
        ready, _ = ray.wait(list(self._running), timeout=_REFRESH_SECONDS)
        if not ready:
            return None
        job, tried = self._running.pop(ready[0])
        try:
            return job, ray.get(ready[0])
        except ray.exceptions.RayError as error:
            if tried < TRIES:
                self.submit(job, tried)
                return None
            cause = (
                "ran out of memory"
                if isinstance(error, ray.exceptions.OutOfMemoryError)
                else "crashed, hung or lost its node"
            )
            return job, JobResult(error=f"the trial's process {cause} in each of {TRIES} tries", traceback=str(error))
