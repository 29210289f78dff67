"""The Ray of one command, which starts when there is first work for it."""

import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, Self

import cloudpickle

from ozonelab.errors import ClusterError
from ozonelab.spread import Item, Result
from ozonelab.sweep.runner.connection import connected

_RETRIES = 2
_LINE_SECONDS = 10


class Workers:
    def __init__(self, address: str | None = None, count: int | None = None, quiet: bool = False) -> None:
        """A cluster at the address, or else a private Ray with `count` workers, by default one per core."""
        self._address, self._count, self._quiet = address, count, quiet
        self._stack = ExitStack()
        self._can_grow: bool | None = None
        self._done, self._said = 0, time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._can_grow = None

    @property
    def is_running(self) -> bool:
        return self._can_grow is not None

    def start(self) -> bool:
        """Whether more nodes may join."""
        if self._can_grow is None:
            self._can_grow = self._stack.enter_context(connected(self._address, self._count))
        return self._can_grow

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        """A `Spread`: a Ray task for each item, with no more items taken than keep the workers busy."""
        self.start()
        import ray

        self._said = time.monotonic()
        task: Any = ray.remote(max_retries=_RETRIES)(_apply)
        shared = ray.put(function)
        ahead = 2 * int(ray.cluster_resources().get("CPU", 1)) + 1
        running: deque[ray.ObjectRef] = deque()
        try:
            for item in items:
                running.append(task.remote(shared, item))
                if len(running) > ahead:
                    yield self._result(running.popleft())
            while running:
                yield self._result(running.popleft())
        finally:
            for reference in running if ray.is_initialized() else ():
                ray.cancel(reference)

    def _result(self, reference: Any) -> Any:
        import ray

        while not ray.wait([reference], timeout=1)[0]:
            self._show_progress()
        self._done += 1
        self._show_progress()
        try:
            return pickle.loads(ray.get(reference))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            cause = "ran out of memory" if isinstance(error, ray.exceptions.OutOfMemoryError) else "crashed or was lost"
            raise ClusterError(f"a worker {cause} in each of {_RETRIES + 1} tries.") from None

    def _show_progress(self) -> None:
        import ray

        if not self._quiet and time.monotonic() > self._said + _LINE_SECONDS:
            self._said = time.monotonic()
            has_workers = ray.cluster_resources().get("CPU")
            state = f"{self._done:,} tasks done" if has_workers else "waiting for a worker to join"
            print(f"Going through the stations: {state}", file=sys.stderr, flush=True)


def _apply(function: Callable[[Item], Result], item: Item) -> bytes:
    """Ray gives arrays back as views, so one small array that is kept would pin the whole result in its store."""
    return cloudpickle.dumps(function(item))
