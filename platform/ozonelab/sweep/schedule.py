"""Keeps the workers busy with the jobs of many cells at once."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from ozonelab.sweep.job import Job

if TYPE_CHECKING:
    from ozonelab.sweep.runner.pool import Pool

Steps = Iterator[list[Job]]
"""A cell's work: it yields jobs, and goes on once all of them are done."""


def drive(cells: Iterable[Steps], open_pool: Callable[[], "Pool"], tick: Callable[[str], None]) -> None:
    """A cell starts only when there is room, so memory follows the cluster's size and not the sweep's."""
    unstarted, pool = iter(cells), None
    queue: deque[Job] = deque()
    owners: dict[int, Steps] = {}
    open_jobs: Counter[Steps] = Counter()

    def advance(steps: Steps) -> None:
        jobs = next(filter(None, steps), [])
        queue.extend(jobs)
        owners.update((id(job), steps) for job in jobs)
        if jobs:
            open_jobs[steps] = len(jobs)

    while True:
        while pool is None or pool.has_room:
            if queue:
                pool = open_pool() if pool is None else pool
                pool.submit(queue.popleft())
            elif steps := next(unstarted, None):
                advance(steps)
            else:
                break
        if pool is None or not len(pool):
            return
        if ended := pool.finished():
            job, outcome = ended
            job.done(outcome)
            steps = owners.pop(id(job))
            open_jobs[steps] -= 1
            if not open_jobs[steps]:
                del open_jobs[steps]
                advance(steps)
        tick(pool.waiting_for)
