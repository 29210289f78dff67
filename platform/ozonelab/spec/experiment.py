"""An experiment: the data, the task, and the models to compare on it."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ozonelab.spec.data import DataSettings
from ozonelab.spec.models import MAX_TRIALS, ModelEntry
from ozonelab.spec.quality import Quality
from ozonelab.spec.section import Section
from ozonelab.spec.task import FeatureSet, Preprocessing, Split, Task
from ozonelab.spec.values import Duration, Lowered

Label = Annotated[str, Lowered, Field(min_length=1, max_length=100)]


class Tuning(Section):
    """How Optuna searches."""

    sampler: Annotated[Literal["tpe", "grid", "none"], Lowered] = "tpe"
    """`grid` tries every combination whatever `trials` says, and `none` only each model's default setting."""
    trials: int = Field(default=10, ge=1, le=MAX_TRIALS)
    """Settings per cell, in total: raising it runs only the new ones."""
    batch: int = Field(default=4, ge=1, le=1000)
    """How many of a cell's settings TPE proposes at once. It affects the result, so it does not follow the cluster."""
    metric: Annotated[Literal["rmse", "mae", "crps", "brier", "mda8_rmse", "mda8_mae"], Lowered] = "rmse"
    """The validation score that chooses settings and the winner. `crps` scores the whole distribution, `brier` the
    chance of passing the limit, and the last two each day's MDA8."""


class Experiment(Section):
    """An ozonelab experiment file."""

    name: str = Field(default="experiment", min_length=1, max_length=100)
    """The experiment's name in MLflow and on the command line. Without it, the file's name."""
    extends: str | None = None
    """A shipped experiment or a file to start from. Mappings are merged, lists and `search` are replaced, and `false`
    removes a model or a feature set."""
    description: str = ""
    """The question that the experiment asks."""
    data: DataSettings = DataSettings()
    """Which measurements to read, and how."""
    quality: Quality = Quality()
    """Which readings to set aside."""
    stations: tuple[str, ...] = ()
    """The stations to run. Without it, all."""
    task: Task = Task()
    """What to forecast."""
    split: Split = Split()
    """Which rows train, validate and test."""
    preprocessing: Preprocessing = Preprocessing()
    """How gaps and outliers are handled."""
    feature_sets: dict[Label, FeatureSet] = Field(
        default={"default": FeatureSet(inputs=("weather?", "pollutants?"), ozone_lags=3, calendar=True)}, min_length=1
    )
    """The sets of inputs to compare, by name."""
    models: dict[Label, ModelEntry] = Field(default_factory=dict)
    """The models to compare: a list of names, or entries by name. The four baselines always run."""
    tuning: Tuning = Tuning()
    """How Optuna searches."""
    seed: int = Field(default=1, ge=0, lt=2**31)
    """Seeds models, samplers and shuffled splits."""
    repeats: int = Field(default=1, ge=1, le=100)
    """Fit each chosen setting with this many seeds, for the spread of its test scores."""
    intervals: float = Field(default=0.9, gt=0, lt=1)
    """The share of observations that should lie between `lower` and `upper`."""
    standard: Annotated[float | str, Lowered] = "who"
    """What counts as an exceedance: `who`, `eu`, `us`, `india`, `china`, or an 8-hour limit in the data's unit."""
    warn_above: float | None = Field(default=None, gt=0, lt=1)
    """Warn when the chance of passing the limit is above this. Without it, it is chosen on validation data."""
    explain: Annotated[Literal["winner", "all", "none"], Lowered] = "winner"
    """Which models get permutation importances and partial dependence. Each is fitted once more for that."""
    timeout: Duration = timedelta(hours=2)
    """A trial that runs longer than this fails."""

    @field_validator("stations", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("feature_sets")
    @classmethod
    def _check_names(cls, sets: dict[str, FeatureSet]) -> dict[str, FeatureSet]:
        if "baseline" in sets:
            raise ValueError("the name 'baseline' is kept for the baselines")
        return sets
