"""A piece of work for a worker, and what came of it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any


@dataclass
class JobResult:
    value: Any = None
    error: str = ""
    traceback: str = ""
    skipped: str = ""
    host: str = ""


@dataclass
class Job:
    function: Callable[..., Any]
    data: Hashable
    """Names the function's first argument, which many jobs share."""
    arguments: tuple[Any, ...]
    done: Callable[[JobResult], None]
    preload: Callable[[], Any]
    """Imports the libraries, before their threads are set and the time limit starts."""
    cpus: int
    memory_gb: float
    gpus: float | None
    likes_gpu: bool
