"""An experiment's launches: listing, restoring and removing them."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ozonelab.errors import SpecError
from ozonelab.spec.loading import experiment_name
from ozonelab.tracking.launches import choose, stored_launches
from ozonelab.tracking.links import launch_tag
from ozonelab.tracking.store import Store, is_deleted, plain_errors

if TYPE_CHECKING:
    from ozonelab.tracking.space import Removed

_COLUMNS = ["launch", "time", "user", "status", "data", "changed", "winner", "metric", "validation", "test", "run_id"]
_MEGABYTE = 1e6


@plain_errors()
def launches(experiment: str | Path) -> pd.DataFrame:
    """A row per launch: its local time, its data, what changed since the one before, and its winner's mean scores."""
    stored = stored_launches(experiment_name(experiment))
    rows = [
        {
            "launch": launch.number,
            "time": datetime.fromtimestamp(launch.runs[0].info.start_time // 1000),
            "user": launch.run.data.tags.get("mlflow.user", ""),
            "status": "deleted" if launch.deleted else "ok",
            "run_id": launch.run_id,
            **asdict(launch.overview(previous)),
        }
        for previous, launch in zip([None, *stored], stored, strict=False)
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"validation": float, "test": float})


@plain_errors()
def restore(experiment: str | Path, launch: int | None = None) -> int:
    """Undo deletions in the MLflow UI: of the experiment, and of a launch and its cells. Return their number."""
    name, store = experiment_name(experiment), Store()
    found = store.find_experiment(name)
    if found and is_deleted(found):
        store.restore_experiment(found.experiment_id)
        return 1
    stored = choose(stored_launches(name), name, launch)
    cells = stored.deleted_cells(stored.table("results")["run_id"].dropna())
    return store.restore_runs(stored.experiment_id, [stored.run, *cells], f"tags.{launch_tag(stored.number)} != ''")


@plain_errors()
def storage(experiment: str | Path | None = None) -> pd.DataFrame:
    """A row per launch of this experiment, or of all: the megabytes of its files, and those that removing it frees."""
    from ozonelab.tracking.space import usage

    store = Store()
    names = [experiment_name(experiment)] if experiment else [one.name for one in store.experiments()]
    rows = [
        (name, one.launch.number, one.cells, one.size / _MEGABYTE, one.own_size / _MEGABYTE, one.promoted)
        for name in names
        for one in usage(store, name)
    ]
    return pd.DataFrame(rows, columns=["experiment", "launch", "cells", "mb", "frees_mb", "promoted"])


@plain_errors()
def remove(experiment: str | Path, launches: Sequence[int] | int) -> "Removed":
    """Erase these launches for good, with the cells and trials that no other launch and no registered version needs."""
    from ozonelab.tracking.space import remove_launches

    numbers = [launches] if isinstance(launches, int) else list(launches)
    if not numbers:
        raise SpecError("name the launches to remove.")
    name = experiment_name(experiment)
    Store().experiment(name)
    return remove_launches(Store(create=True), name, numbers, lambda text: print(text, file=sys.stderr))
