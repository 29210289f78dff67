"""The Ray of one command, which starts when there is first work for it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, Self

from ozonelab.errors import ClusterError
from ozonelab.spread import Item, Result
from ozonelab.sweep.runner.connection import connected

_RETRIES = 2


class Workers:
    def __init__(self, address: str | None = None, count: int | None = None) -> None:
        """A cluster at the address, or else a private Ray with `count` workers, by default one per core."""
        self._address, self._count = address, count
        self._stack = ExitStack()
        self._can_grow: bool | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> bool:
        """Whether more nodes may join."""
        if self._can_grow is None:
            self._can_grow = self._stack.enter_context(connected(self._address, self._count))
        return self._can_grow

    def close(self) -> None:
        self._stack.close()
        self._can_grow = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        """A `Spread`: a Ray task for each item, with no more items taken than keep the workers busy."""
        self.start()
        import ray

        task, shared = ray.remote(max_retries=_RETRIES)(_apply), ray.put(function)
        ahead = 2 * int(ray.cluster_resources().get("CPU", 1)) + 1
        running: deque[ray.ObjectRef] = deque()
        try:
            for item in items:
                running.append(task.remote(shared, item))
                if len(running) > ahead:
                    yield _result(running.popleft())
            while running:
                yield _result(running.popleft())
        finally:
            for reference in running if ray.is_initialized() else ():
                ray.cancel(reference)


def _apply(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


def _result(reference: Any) -> Any:
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        cause = "ran out of memory" if isinstance(error, ray.exceptions.OutOfMemoryError) else "crashed or was lost"
        raise ClusterError(f"a worker {cause} in each of {_RETRIES + 1} tries. Try fewer --workers.") from None
