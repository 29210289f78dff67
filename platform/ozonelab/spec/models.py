"""An entry of `models:` in an experiment file."""

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, field_validator, model_validator

from ozonelab.errors import unknown
from ozonelab.spec.methods import Strategy, Transform
from ozonelab.spec.section import Section
from ozonelab.spec.task import Selection
from ozonelab.spec.values import Listed, Lowered, Names, listed, lowered

MAX_TRIALS = 100_000


def _transform_names(given: Any) -> Any:
    names = listed(given)
    if not isinstance(names, list | tuple):
        return names
    names = [lowered(name) for name in names if lowered(name) != "none"]
    for name in names:
        if name not in list(Transform):
            raise ValueError(unknown("transform", name, [*Transform, "none"]))
    return names


def _one_scale(transforms: tuple[Transform, ...]) -> tuple[Transform, ...]:
    if {Transform.LOG, Transform.SQRT} <= set(transforms):
        raise ValueError("give log or sqrt, not both")
    return tuple(one for one in Transform if one in transforms)


Transforms = Annotated[tuple[Transform, ...], BeforeValidator(_transform_names), AfterValidator(_one_scale)]


class Range(Section):
    """Numbers to search, whole ones if both ends are."""

    low: int | float
    """The smallest value."""
    high: int | float
    """The largest value."""
    log: bool = False
    """Search on a logarithmic scale."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not -math.inf < self.low < self.high < math.inf or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


def _dimension(given: Any) -> Any:
    if isinstance(given, dict):
        return Range.model_validate(given)
    if not given or not isinstance(given, list | Range):
        raise ValueError("give a list of values, or a range such as {low: 1, high: 10}")
    return given


Space = dict[str, Annotated[Range | list[JsonValue], BeforeValidator(_dimension)]]


class ModelEntry(Section):
    """One model of an experiment."""

    model: str | None = None
    """A registered model, an import path such as `sklearn.ensemble:ExtraTreesRegressor`, or `file.py:Class` beside the
    experiment file. Without it, the entry's own name."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Fixed parameters. They are left out of the model's own search space."""
    search: Space | None = None
    """What to tune, in place of the model's own search space: lists of values, or ranges. `{}` tunes nothing."""
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    """This model's budget, in place of `tuning.trials`."""
    bagged: bool = False
    """Bag the model. `bagged_` before a registered name does the same."""
    feature_sets: Names = ()
    """Run the model on only these feature sets."""
    select: Selection | None = None
    """Feature selection, in place of the feature set's."""
    strategy: Annotated[Strategy, Lowered] | None = None
    """How a tabular model forecasts several leads: `per_lead`, `lead_input` or `recursive`. Without it, least squares
    and ridge regression are fitted per lead, and all others take the lead as an input."""
    transform: Transforms | None = None
    """What the model learns: `log` or `sqrt` of ozone, its departure from a simple forecast (`fade` or `anomaly`, for
    tabular models), one of each, or `none`. Without it, `fade` where the lead is an input, but `anomaly` for
    `lightgbm` in a daily forecast from the past alone."""
    pooled: bool | None = None
    """Fit a tabular model, or your own `Forecaster`, once on all stations."""
    column_names: bool | None = None
    """Give a tabular model DataFrames, not arrays."""
    files: Annotated[tuple[str, ...], Listed] = ()
    """Files that your own model reads, relative to its file. They travel with it, and an edit runs it again."""
    weights: str | None = Field(default=None, min_length=1)
    """A pretrained model's name on the Hugging Face hub, or a folder with its weights."""
    revision: str | None = None
    """The version of the weights: a commit or tag on the hub, or any text for your own model. Another runs it again."""
    cpus: int | None = Field(default=None, ge=1)
    """The cores, and so the threads, that one trial takes."""
    memory_gb: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """The memory that Ray reserves for one trial."""
    gpus: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The GPUs that one trial waits for. Without it, a torch model takes one if the cluster has any."""

    @field_validator("gpus")
    @classmethod
    def _whole_or_a_share(cls, gpus: float | None) -> float | None:
        if gpus and (gpus < 0.001 or (gpus > 1 and not gpus.is_integer())):
            raise ValueError(f"give a whole number of GPUs, or a share of one from 0.001, not {gpus:g}")
        return gpus
