"""Trials and cells as their MLflow runs hold them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ozonelab.evaluation.launch import Status
from ozonelab.tracking.backend import LONGEST_VALUE, Run, RunStatus
from ozonelab.tracking.store import Store

PARENT = "mlflow.parentRunId"
OWNER = "ozonelab.owner"
CELL_KEY = "ozonelab.cell"
TRIAL_OF = "ozonelab.trial_of"
Setting = dict[str, Any]
_NOT_A_SCORE = re.compile(r"skill(_\d+)?|.*_loss|importance\..*")


@dataclass(slots=True)
class TrialRecord:
    key: str
    params: Setting
    status: Status
    metrics: dict[str, float] = field(default_factory=dict)
    curve: list[float] = field(default_factory=list)
    """The validation loss of each epoch, by which later trials are pruned."""
    run_id: str = ""
    parent: str = ""


@dataclass(slots=True)
class CellRun:
    """One station's run of a cell."""

    run_id: str
    station: str
    status: Status = Status.UNFINISHED
    reason: str = ""
    result_key: str = ""
    trials_key: str = ""
    """Stands for the tuning trials from which its setting was chosen."""
    search_key: str = ""
    params: Setting = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    failed_trials: int = 0
    skill: float | None = None
    """As the first launch that held the cell logged it."""
    is_new: bool = False
    """Tested in this launch, so that it has no explanation yet."""


def read_trial(store: Store, run: Run) -> TrialRecord | None:
    """None if its tags were edited beyond use."""
    tags = run.data.tags
    try:
        params, curve = _unpack(store, run, "params"), _unpack(store, run, "curve") if "ozonelab.curve" in tags else []
        status = Status(tags["outcome"])
        return TrialRecord(tags["ozonelab.key"], params, status, run.data.metrics, curve, run.info.run_id, tags[PARENT])
    except (KeyError, ValueError):
        return None


def read_cell(store: Store, run: Run) -> CellRun | None:
    """None if it is still open, or if its tags were edited beyond use."""
    tags = run.data.tags
    try:
        if run.info.status == RunStatus.RUNNING:
            return None
        if run.info.status == RunStatus.KILLED:
            return CellRun(run.info.run_id, tags["station"])
        scores = {name: value for name, value in run.data.metrics.items() if _is_score(name)}
        return CellRun(
            run.info.run_id,
            run.data.params["station"],
            Status(tags["outcome"]),
            tags.get("reason", ""),
            tags.get("ozonelab.result", ""),
            tags.get("ozonelab.trials", ""),
            tags.get("ozonelab.search", ""),
            _unpack(store, run, "params"),
            scores,
            skill=run.data.metrics.get("skill"),
        )
    except (KeyError, ValueError):
        return None


@lru_cache(maxsize=1000)
def _is_score(name: str) -> bool:
    return not _NOT_A_SCORE.fullmatch(name)


def pack(values: Mapping[str, object]) -> tuple[dict[str, str], dict[str, str]]:
    """Tags and files that hold these values as JSON. MLflow cuts a long tag, so such a value goes into a file."""
    tags, files = {}, {}
    for name, value in values.items():
        text = json.dumps(value)
        if len(text) > LONGEST_VALUE:
            files[f"{name}.json"] = text
            text = f"{name}.json"
        tags[f"ozonelab.{name}"] = text
    return tags, files


def _unpack(store: Store, run: Run, name: str) -> Any:
    text = run.data.tags[f"ozonelab.{name}"]
    return json.loads(store.read(run.info.run_id, text) if text == f"{name}.json" else text)
