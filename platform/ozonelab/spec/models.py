"""An entry of `models:` in an experiment file."""

import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from ozonelab.spec.section import Section
from ozonelab.spec.task import Selection
from ozonelab.spec.values import Names

MAX_TRIALS = 100_000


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
    cpus: int | None = Field(default=None, ge=1)
    """The cores, and so the threads, that one trial takes."""
    memory_gb: float | None = Field(default=None, gt=0)
    """The memory that Ray reserves for one trial."""
    gpus: float | None = Field(default=None, ge=0)
    """The GPUs that one trial waits for. Without it, a torch model takes one if the cluster has any."""
