"""Runs and experiments as plain records, and the interface through which they are written and found.

The records have the shape of MLflow's own, which take a second to import.
"""

import math
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

LONGEST_VALUE = 5000
DISCARDED = "ozonelab.discarded"
"""Marks a run that ozonelab deleted, as against one that a user deleted."""
RUN_NAME = "mlflow.runName"
_LONGEST_NAME = 200


class View(IntEnum):
    """MLflow's `ViewType`."""

    ACTIVE = 1
    DELETED = 2
    ALL = 3


class RunStatus(StrEnum):
    RUNNING = "RUNNING"
    FINISHED = "FINISHED"
    FAILED = "FAILED"
    KILLED = "KILLED"


@dataclass(frozen=True)
class Experiment:
    experiment_id: str
    name: str
    artifact_location: str
    lifecycle_stage: str
    tags: dict[str, str]


class RunInfo(NamedTuple):
    run_id: str
    experiment_id: str
    run_name: str
    user_id: str
    status: str
    start_time: int
    end_time: int | None
    lifecycle_stage: str
    artifact_uri: str


class RunData(NamedTuple):
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]


class Run(NamedTuple):
    info: RunInfo
    data: RunData


def is_deleted(entity: Run | Experiment) -> bool:
    return (entity.info if isinstance(entity, Run) else entity).lifecycle_stage != "active"


class Dataset(NamedTuple):
    name: str
    digest: str
    source_type: str = "ozonelab"
    source: str = "{}"

    @classmethod
    def of(cls, name: str, fingerprint: str) -> "Dataset":
        return cls(name[:_LONGEST_NAME], fingerprint[:8] or "none")


class Point(NamedTuple):
    """One value of a metric."""

    name: str
    value: float
    timestamp: int
    """In milliseconds."""
    step: int


@dataclass(frozen=True)
class RunContent:
    """What is added to a run. Its status is set after all else is stored."""

    name: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, object] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Losses by epoch."""
    files: Mapping[str, str | bytes | Path] = field(default_factory=dict)
    """By name, each one's content or the file to copy."""
    dataset: Dataset | None = None
    status: RunStatus | None = None
    discard: bool = False
    """Delete the run, as one of ours that is no result."""
    points: Sequence[Point] = ()
    """Values that have a time and a step of their own."""

    def stored_tags(self) -> dict[str, str]:
        tags = {name: value[:LONGEST_VALUE] for name, value in self.tags.items()}
        if self.name:
            tags[RUN_NAME] = self.name[:_LONGEST_NAME]
        if self.discard:
            tags[DISCARDED] = "true"
        return tags

    def stored_params(self) -> dict[str, str]:
        return {name: str(value)[:LONGEST_VALUE] for name, value in self.params.items()}

    def stored_points(self, now: int) -> list[Point]:
        """A value that is undefined is left out."""
        points = [Point(name, float(value), now, 0) for name, value in self.metrics.items()]
        for name, curve in self.curves.items():
            points += [Point(f"{name}_loss", float(value), now, epoch) for epoch, value in enumerate(curve)]
        points += [Point(name, float(value), int(timestamp), int(step)) for name, value, timestamp, step in self.points]
        return [point for point in points if math.isfinite(point.value)]

    def write_files(self, folder: Path) -> None:
        for name, file in self.files.items():
            if isinstance(file, Path):
                shutil.copyfile(file, folder / name)
            else:
                (folder / name).write_bytes(file.encode() if isinstance(file, str) else file)


class Backend(Protocol):
    """A user may delete any run or experiment at any time. A write brings back an experiment that was deleted."""

    threads: int
    """How many may write or read at once."""
    values_per_search: int
    """How many values `tagged` finds for about the cost of one."""

    def experiments(self, tag: str) -> list[Experiment]:
        """Those that have this tag, deleted ones included."""

    def experiment(self, experiment_id: str) -> Experiment: ...

    def experiment_named(self, name: str) -> Experiment | None: ...

    def create_experiment(self, name: str, tags: Mapping[str, str]) -> None:
        """Nothing happens if a colleague was quicker."""

    def tag_experiment(self, experiment_id: str, tags: Mapping[str, str]) -> None: ...

    def tagged(
        self, experiment_id: str, tag: str, values: Collection[str] | None, view: View, status: RunStatus | None
    ) -> list[Run]:
        """The runs in which the tag has one of these values, or any but the empty one. The newest first."""

    def among(self, experiment_id: str, run_ids: Sequence[str], view: View) -> list[Run]: ...

    def run(self, run_id: str) -> Run: ...

    def create_run(self, experiment_id: str, content: RunContent) -> str: ...

    def update_run(self, run_id: str, content: RunContent, revive: bool) -> None:
        """Without `revive`, a run that a user has deleted stays deleted."""

    def batch(self) -> AbstractContextManager[None]:
        """This thread's writes within the block may be held back, and are stored when it has ended."""
