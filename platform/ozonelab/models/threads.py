"""How many threads a fit may use: as many as the cores that its trial has reserved."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_count = 1


def count() -> int:
    """For libraries that must be told, such as LightGBM. It is 1 outside `limit`."""
    return _count


@contextmanager
def limit(threads: int) -> Iterator[None]:
    """Give BLAS, OpenMP, torch and `count` this many threads. Load the model first: later imports are not reached."""
    global _count
    before, _count = _count, threads
    try:
        with ExitStack() as stack:
            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(threads)
            stack.enter_context(limit_pools())
            yield
    finally:
        _count = before


def limit_pools() -> AbstractContextManager:
    """Hold BLAS and OpenMP to `count` threads. Small fits are several times slower with one for each core."""
    return _pools(len(sys.modules)).limit(limits=_count)


@lru_cache(maxsize=1)
def _pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes longer than a small fit, so it is done again only after an import."""
    return ThreadpoolController()
