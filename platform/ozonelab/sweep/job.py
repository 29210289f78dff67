"""A piece of work for a worker, and what came of it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

from ozonelab.sweep.cell import Cell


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

    @classmethod
    def of(
        cls, cell: Cell, function: Callable[..., Any], arguments: tuple[Any, ...], done: Callable[[JobResult], None]
    ) -> Self:
        """`function` is given the cell's data, the cell and these arguments."""
        model = cell.recipe.model
        resources = model.cpus, model.memory_gb, cell.gpus, model.gpu
        return cls(function, cell.stations, (cell, *arguments), done, model.load_all, *resources)
