"""Runs jobs as Ray tasks, each within a time limit and a number of tries."""

import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import ray

from ozonelab.errors import ClusterError, NotApplicable, OzonelabError
from ozonelab.models import threads
from ozonelab.sweep.job import Job, JobResult
from ozonelab.sweep.keys import check_versions, versions
from ozonelab.sweep.time_limit import time_limit

TRIES = 3
_IMPORT_SECONDS = 120
_REFRESH_SECONDS = 1
_FEW_TASKS = 16
"""A wait takes time for each task that it covers, so among more than these, all that have ended are taken at once."""


@dataclass(frozen=True)
class _Call:
    """One argument, since Ray pickles each by itself."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    preload: Callable[[], Any]
    seconds: float
    cpus: int
    versions: dict[str, str]


def _work(call: _Call, panel: Any) -> JobResult:
    host = ray.util.get_node_ip_address()
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves every GPU in sight of a task that reserves none
    try:
        # The launch checked the nodes of its time, but this one may have joined since.
        check_versions(f"the node {host}", versions(), call.versions)
        with warnings.catch_warnings(action="ignore"):
            # Only a process's first trial imports the libraries, so that must not count against it.
            with time_limit(max(call.seconds, _IMPORT_SECONDS)):
                call.preload()
            with time_limit(call.seconds), threads.limit(call.cpus):
                return JobResult(call.function(panel, *call.arguments), host=host)
    except NotApplicable as error:
        return JobResult(skipped=_storable(str(error)), host=host)
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, OzonelabError) else f"{type(error).__name__}: {error}"
        return JobResult(error=_storable(reason), traceback=_storable(traceback.format_exc()), host=host)


def _storable(text: str) -> str:
    """An error may name a file whose name is not valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


def _work_on_gpu(*arguments: Any) -> JobResult:
    """Ray counts a process's calls by the function's name."""
    return _work(*arguments)


@cache
def _remote(cpus: float, gpus: float, memory: float) -> Any:
    """Made once for each size, since Ray checks the options anew at each call that gives some."""
    # Ray would retry a task that ran out of memory without end, so the pool does the retrying.
    options: dict[str, Any] = {"num_cpus": cpus, "num_gpus": gpus, "memory": memory, "max_retries": 0}
    if not gpus:
        return ray.remote(**options)(_work)
    # A process that has run with the GPUs hidden cannot use them later. Ray keeps a process to one environment.
    environment = {"env_vars": {"OZONELAB_GPU_WORKER": "1"}}
    # A process keeps the first GPU that it uses, so it serves one trial and ends.
    return ray.remote(max_calls=1, runtime_env=environment, **options)(_work_on_gpu)


@ray.remote(max_retries=TRIES)  # Ray also builds it again if its node is lost
def _build(source: Callable[[], Any]) -> Any:
    return source()


@dataclass(frozen=True)
class _Task:
    job: Job
    tries: int
    needs: dict[str, float]
    """By Ray's names of resources."""


class Pool:
    def __init__(self, data: Callable[[Any], Callable[[], Any]], seconds: float, can_grow: bool) -> None:
        """`data` gives a function that builds what a job's `data` names. A task calls it, once for all such jobs."""
        self._data, self._seconds, self._can_grow = data, seconds, can_grow
        self._stored: dict[Hashable, ray.ObjectRef] = {}
        self._running: dict[ray.ObjectRef, _Task] = {}
        self._nodes: list[dict[str, float]] = []
        self._refreshed = -sys.float_info.max

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """In a Ray that outlives the launch, its trials must not."""
        for reference in self._running:
            ray.cancel(reference)

    def __len__(self) -> int:
        return len(self._running)

    @property
    def nodes(self) -> list[dict[str, float]]:
        """The resources of each node that takes trials."""
        if time.monotonic() > self._refreshed + _REFRESH_SECONDS:
            self._nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
            self._refreshed = time.monotonic()
        return self._nodes

    @property
    def has_room(self) -> bool:
        """A queue as long as the cluster keeps it busy while the driver writes, and tells an autoscaler to grow."""
        return len(self) < 2 * sum(node["CPU"] for node in self.nodes) + 4

    @property
    def waiting_for(self) -> str:
        """What a trial needs and no node has, if anything."""
        if not self.nodes:
            return "a worker to join"
        needs = next((task.needs for task in self._running.values() if not self._fits(task.needs)), None)
        if needs is None:
            return ""
        return f"a node with cpus: {needs['CPU']}, gpus: {needs['GPU']:g}, memory_gb: {needs['memory'] / 2**30:g}"

    def check_gpus(self, model: str, gpus: float | None) -> None:
        if gpus and not self._can_grow and not self._fits({"GPU": gpus}):
            most = max(node.get("GPU", 0) for node in self.nodes)
            raise ClusterError(
                f"models.{model} asks for gpus: {gpus:g}, and this machine has {most:g}. Remove that key, or run it "
                "on a cluster."
            )

    def build(self, data: Hashable) -> None:
        if data not in self._stored:
            self._stored[data] = _build.remote(self._data(data))

    def submit(self, job: Job, tried: int = 0) -> None:
        self.build(job.data)
        needs = self._needs(job)
        call = _Call(job.function, job.arguments, job.preload, self._seconds, int(needs["CPU"]), versions())
        reference = _remote(needs["CPU"], needs["GPU"], needs["memory"]).remote(call, self._stored[job.data])
        self._running[reference] = _Task(job, tried + 1, needs)

    def release(self, data: Hashable) -> None:
        """Let the object store forget it, once no job needs it."""
        self._stored.pop(data, None)

    def finished(self, seconds: float) -> Iterator[tuple[Job, JobResult]]:
        """The jobs that have ended, or the next to end within this time."""
        ready, others = ray.wait(list(self._running), timeout=seconds)
        if not ready:
            self._cut_to_size()
        elif len(others) > _FEW_TASKS:
            ready += ray.wait(others, num_returns=len(others), timeout=0)[0]
        return filter(None, map(self._collect, ready))

    def _collect(self, reference: ray.ObjectRef) -> tuple[Job, JobResult] | None:
        """None if the job is tried again."""
        task = self._running.pop(reference)
        try:
            return task.job, ray.get(reference)
        except ray.exceptions.RayError as error:
            if isinstance(error, ray.exceptions.RayTaskError | ray.exceptions.ObjectLostError):
                self.release(task.job.data)  # jobs catch their own errors, so this is the data's
            if task.tries < TRIES:
                self.submit(task.job, task.tries)
                return None
            cause = (
                "ran out of memory"
                if isinstance(error, ray.exceptions.OutOfMemoryError)
                else "crashed, hung or lost its node"
            )
            reason = f"the trial's process {cause} in each of {TRIES} tries"
            return task.job, JobResult(error=reason, traceback=str(error))

    def _needs(self, job: Job) -> dict[str, float]:
        """Cores and memory are cut to what the largest node that could take the job has."""
        gpus = job.gpus if job.gpus is not None else float(job.likes_gpu and self._fits({"GPU": 1}))
        wanted = {"CPU": job.cpus, "memory": int(job.memory_gb * 2**30)}
        if nodes := [node for node in self.nodes if node.get("GPU", 0) >= gpus]:
            offers = [{name: int(min(size, node.get(name, 0))) for name, size in wanted.items()} for node in nodes]
            wanted = max(offers, key=lambda offer: (offer["memory"], offer["CPU"]))
        return {**wanted, "GPU": gpus}

    def _fits(self, needs: dict[str, float]) -> bool:
        return any(all(node.get(name, 0) >= size for name, size in needs.items()) for node in self.nodes)

    def _cut_to_size(self) -> None:
        """A job that was sent before any node had joined, or whose node has left, may fit none."""
        for reference, task in list(self._running.items()):
            if not self._fits(task.needs) and self._fits(self._needs(task.job)):
                ray.cancel(reference)
                del self._running[reference]
                self.submit(task.job, task.tries - 1)
