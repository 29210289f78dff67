"""Threads that do a sweep's reads and writes, so that its scheduler does not wait for them."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self, TypeVar

from ozonelab.tracking.signals import uninterrupted

MOST_TASKS, MOST_BYTES = 2000, 128 * 2**20
"""`submit` waits while so much is queued, which holds a sweep to the pace of a store that cannot keep up."""
_TASKS_PER_BATCH = 200
_GATHER_SECONDS = 0.2
_LAST_CHANCE_SECONDS = 1
T = TypeVar("T")


class _Task(NamedTuple):
    work: Callable[[], Any]
    size: int
    stored: Callable[[Any], None] | None
    result: Future[Any]


class Background:
    """Tasks start in the order in which they came, so a task may wait for the result of an earlier one.

    After the first failure no other task starts, and every call here raises that error.
    """

    def __init__(self, threads: int, batch: Callable[[], AbstractContextManager[None]] | None = None) -> None:
        """A single thread that has `batch` lets tasks gather for a moment, and runs them within one such block."""
        self._batch = batch if threads == 1 else None
        self._most_threads = threads
        self._threads: list[threading.Thread] = []
        self._queue: deque[_Task] = deque()
        self._tasks = self._bytes = 0
        """Queued or running."""
        self._error: BaseException | None = None
        self._closed = False
        self._lock = threading.RLock()
        self._has_work, self._has_room = threading.Condition(self._lock), threading.Condition(self._lock)
        self._hurry = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.flush()
        finally:
            self.close()

    def submit(self, work: Callable[[], T], size: int = 0, stored: Callable[[T], None] | None = None) -> Future[T]:
        """`size` counts the bytes that `work` holds. `stored` is given its result once the store has what it wrote."""
        task = _Task(work, size, stored, Future())
        with self._lock:
            self._wait(lambda: self._tasks < MOST_TASKS and self._bytes < MOST_BYTES)
            if len(self._threads) < min(self._most_threads, self._tasks + 1):
                self._start_thread()
            self._queue.append(task)
            self._tasks, self._bytes = self._tasks + 1, self._bytes + size
            self._has_work.notify()
        return task.result

    @property
    def has_failed(self) -> bool:
        return self._error is not None

    def check(self) -> None:
        if self._error:
            raise self._error

    def flush(self) -> None:
        with self._lock:
            self._wait(lambda: not self._tasks)

    def close(self) -> None:
        """What is still queued after a moment is dropped, and the next launch computes it again."""
        try:
            with self._lock:
                self._hurry.set()
                self._has_room.wait_for(lambda: self._error or not self._tasks, _LAST_CHANCE_SECONDS)
        finally:
            with self._lock:
                self._closed = True
                self._has_work.notify_all()
                self._has_room.notify_all()
        for thread in self._threads:
            thread.join()

    @uninterrupted()
    def _start_thread(self) -> None:
        # A daemon, so that a second Ctrl-C need not wait for a server that is gone.
        self._threads.append(threading.Thread(target=self._serve, name="ozonelab-tracking", daemon=True))
        self._threads[-1].start()

    def _wait(self, condition: Callable[[], bool]) -> None:
        while not (self._error or self._closed or condition()):
            self._hurry.set()
            self._has_room.wait()
        self.check()

    def _serve(self) -> None:
        while tasks := self._take():
            try:
                with self._batch() if self._batch else nullcontext():
                    for task in tasks:
                        task.result.set_result(task.work())
                for task in tasks:
                    if task.stored:
                        task.stored(task.result.result())
            except BaseException as error:
                self._error = self._error or error
                for task in tasks:
                    if not task.result.done():
                        task.result.set_exception(error)
            with self._lock:
                self._tasks, self._bytes = self._tasks - len(tasks), self._bytes - sum(task.size for task in tasks)
                self._has_room.notify_all()
            del tasks, task  # an idle thread must not hold their files

    def _take(self) -> list[_Task]:
        """Nothing once the thread is to end."""
        with self._lock:
            self._has_work.wait_for(lambda: self._queue or self._closed)
        if self._batch and len(self._queue) < _TASKS_PER_BATCH:
            self._hurry.wait(_GATHER_SECONDS)
        with self._lock:
            self._has_work.wait_for(lambda: self._queue or self._closed)
            if self._closed or self._error:
                return []
            count = min(len(self._queue), _TASKS_PER_BATCH) if self._batch else 1
            tasks = [self._queue.popleft() for _ in range(count)]
            if not self._queue:
                self._hurry.clear()
            return tasks
