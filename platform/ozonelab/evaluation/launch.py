"""All that one launch produced: what the comparison and the report read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import pandas as pd


class Status(StrEnum):
    """How a cell or a trial ended."""

    OK = "ok"
    NOT_CONVERGED = "not converged"
    PRUNED = "pruned"
    SKIPPED = "skipped"
    FAILED = "failed"
    UNFINISHED = "unfinished"


BASELINE = "baseline"  # the feature set of a baseline's rows
SCORED = (Status.OK, Status.NOT_CONVERGED)  # the statuses of cells that have predictions
PAIR = ["model", "feature_set"]
CELL = ["station", *PAIR]


@dataclass(kw_only=True)
class Launch:
    """The scores, predictions and provenance of one run of an experiment.

    results: a row per cell with CELL, status, reason, the test scores, the same as val_*, j2, baseline, skill,
        fit_seconds, predict_seconds, params (JSON) and, with repeats, rmse_std.
    predictions: gives one station's test predictions, in which every cell has the same rows in the same order.
    daily: the daily table of the test period for all cells, with the network's rows under the station `all`.
    trials: CELL, status, value (the validation metric) and params (a dict).
    details: by cell, any of converged, method, importances, selected, equation, vif, ks_p, pca, loss_curve,
        weights and inputs.
    observations: station, time, o3 and other variables.
    set_aside: station, variable, reason and count of the values that quality checks removed.
    """

    name: str
    results: pd.DataFrame
    predictions: Callable[[str], pd.DataFrame]
    step: pd.Timedelta
    description: str = ""
    command: str = ""  # repeats the run
    settings: str = ""  # the resolved experiment file
    unit: str | None = None
    target: str = "o3"  # or daily_max or mda8
    metric: str = "rmse"  # or mae; val_<metric> chooses the winner
    standard: str | float = "eu"
    simulated: bool = False
    caveats: list[str] = field(default_factory=list)
    method: dict[str, str] = field(default_factory=dict)
    daily: pd.DataFrame = field(default_factory=pd.DataFrame)
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: dict[tuple[str, str, str], dict[str, Any]] = field(default_factory=dict)
    observations: pd.DataFrame | None = None
    set_aside: pd.DataFrame | None = None
