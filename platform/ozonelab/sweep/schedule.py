"""Keeps the workers busy with the jobs of many cells at once."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING, Any

from ozonelab.sweep.job import Job

if TYPE_CHECKING:
    from ozonelab.sweep.runner.pool import Pool

Steps = Iterator[list[Job] | Future[Any]]
"""A cell's work: it yields jobs or a read of the store, and goes on once that is done."""
_MOST_READING = 32
_TICK_SECONDS, _POLL_SECONDS, _IDLE_SECONDS = 0.1, 0.01, 1.0


def drive(cells: Iterable[Steps], open_pool: Callable[[], "Pool"], tick: Callable[[str], None]) -> None:
    """A cell starts only when there is room, so memory follows the cluster's size and not the sweep's."""
    unstarted, pool, ticked = iter(cells), None, 0.0
    queue: deque[Job] = deque()
    owners: dict[int, Steps] = {}
    open_jobs: Counter[Steps] = Counter()
    reading: dict[Steps, Future[Any]] = {}

    def advance(steps: Steps) -> None:
        step = next(filter(None, steps), None)
        if isinstance(step, Future):
            reading[steps] = step
        elif step:
            queue.extend(step)
            owners.update((id(job), steps) for job in step)
            open_jobs[steps] = len(step)

    while True:
        while pool is None or pool.has_room:
            if queue:
                pool = open_pool() if pool is None else pool
                pool.submit(queue.popleft())
            elif steps := next((steps for steps, read in reading.items() if read.done()), None):
                del reading[steps]
                advance(steps)
            elif len(reading) < _MOST_READING and (steps := next(unstarted, None)):
                advance(steps)
            else:
                break
        if pool is not None and len(pool):
            for job, outcome in pool.finished(_POLL_SECONDS if reading and pool.has_room else _IDLE_SECONDS):
                job.done(outcome)
                steps = owners.pop(id(job))
                open_jobs[steps] -= 1
                if not open_jobs[steps]:
                    del open_jobs[steps]
                    advance(steps)
        elif reading:
            wait(reading.values(), _IDLE_SECONDS, FIRST_COMPLETED)
        else:
            return
        if time.monotonic() > ticked + _TICK_SECONDS:
            tick("" if pool is None else pool.waiting_for)
            ticked = time.monotonic()
