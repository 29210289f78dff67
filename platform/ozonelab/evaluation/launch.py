"""All that one launch produced: what the comparison and the report read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypedDict

import pandas as pd

from ozonelab.evaluation.explanation import Explanation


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
Pair = tuple[str, str]
CELL = ["station", *PAIR]
NETWORK = "all"  # the station of the daily table's rows for the whole network


class Components(TypedDict):
    """A principal component analysis of the inputs."""

    kmo: float
    bartlett_p: float
    eigenvalues: list[float]
    loadings: dict[str, list[float]]


class Details(TypedDict, total=False):
    """What a fitted model says about itself. It is stored as JSON, and every key is optional."""

    converged: bool
    method: str
    strategy: str  # for several leads
    transform: str  # of the target
    pretrained: str  # the weights, and what they may have seen
    inputs: list[str]
    selected: list[str]
    importances: dict[str, float]  # the model's own measure, by input
    equation: str
    vif: dict[str, float]
    ks_p: float
    pca: Components
    loss_curve: dict[str, list[float]]  # train and validation
    weights: dict[str, float]  # of a blend's parts


@dataclass(kw_only=True)
class LaunchResults:
    """The scores and provenance of one run of an experiment, without its large tables.

    results: a row per cell with CELL, status, reason, the test scores, the same as val_*, j2, baseline, skill,
        reads_ozone, reads_chemistry, fit_seconds, predict_seconds, params (JSON) and, with repeats, rmse_std.
        A feature set that is another one less a group of inputs has that one in ablation_of, and the group in without.
    trials: CELL, status, value (the validation metric) and params (a dict).
    described: the stations that have their trials and all their details here, if those are only a sample.
    set_aside: station, variable, reason and count of the values that quality checks removed.
    set_aside_periods: each stretch of them, with station, variable, reason, first, last, count and highest.
    """

    name: str
    results: pd.DataFrame
    step: pd.Timedelta
    description: str = ""
    command: str = ""  # repeats the run
    settings: str = ""  # the resolved experiment file
    unit: str | None = None
    target: str = "o3"  # or daily_max or mda8
    metric: str = "rmse"  # a key of LOSSES; val_<metric> chooses the winner
    champion: tuple[str, str] | None = None  # a model and feature set that is `best` because it is the one in use
    intervals: float | None = None  # the share of measurements that the intervals are meant to hold
    standard: str | float = "eu"
    simulated: bool = False
    caveats: list[str] = field(default_factory=list)
    method: dict[str, str] = field(default_factory=dict)
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: dict[tuple[str, str, str], Details] = field(default_factory=dict)
    explanations: dict[tuple[str, str, str], Explanation] = field(default_factory=dict)
    explanation_note: str = ""  # says so if only some stations are explained
    described: list[str] | None = None
    set_aside: pd.DataFrame = field(default_factory=pd.DataFrame)
    set_aside_periods: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(kw_only=True)
class Launch(LaunchResults):
    """With its tables at hand, as for forecasts that were made elsewhere.

    predictions: gives one station's test predictions, in which every cell has the same rows in the same order.
    daily: the daily table of the test period for all cells, with the network's rows under the station `all`.
    observations: gives one station's time, o3 and other variables.
    """

    predictions: Callable[[str], pd.DataFrame]
    daily: pd.DataFrame = field(default_factory=pd.DataFrame)
    observations: Callable[[str], pd.DataFrame] | None = None
