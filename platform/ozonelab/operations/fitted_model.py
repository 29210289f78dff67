"""What a champion records about each of its fitted models."""

from dataclasses import dataclass, field
from datetime import timedelta

from ozonelab.operations.storage.format_1 import Intervals
from ozonelab.pipeline.calibration import Calibration
from ozonelab.pipeline.recipe import Recipe
from ozonelab.spec.quality import Quality
from ozonelab.spec.task import Task


@dataclass(frozen=True)
class Served:
    """A station that a fitted model forecasts."""

    run_id: str
    """The cell's run in the sweep."""
    calibration: Calibration = field(default_factory=Calibration)
    """Empty in a manifest that keeps its calibrations beside it: `Calibrations.of` gives them."""
    scores: dict[str, float] = field(default_factory=dict)
    """The cell's scores in its launch: what it promised."""
    lacks: tuple[str, ...] = ()
    """Inputs of a pooled model that this station never had."""
    intervals: Intervals | None = None
    """What format 1 stored in place of a calibration."""


@dataclass(frozen=True)
class FittedModel:
    """A cell that was refitted for forecasting. The fit itself is in a file of its own."""

    model: str
    feature_set: str
    recipe: Recipe
    trained_on: tuple[str, ...]
    """All stations of a pooled model, in its order."""
    serves: dict[str, Served]
    step: timedelta
    units: dict[str, str]
    quality: Quality
    trained_until: str
    ranges: dict[str, tuple[float, float]]
    """Each variable's lowest and highest value in training."""
    simulated: bool
    usual_reach: dict[str, int] = field(default_factory=dict)
    """The last lead that each archived forecast usually covered. Nothing counts as missing beyond it."""

    @property
    def is_format_1(self) -> bool:
        return any(served.intervals for served in self.serves.values())

    @property
    def task(self) -> Task:
        """The recipe's, held to the step that the model was trained at."""
        task = self.recipe.task
        return task if task.daily else task.model_copy(update={"step": self.step})
