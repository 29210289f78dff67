"""All that decides a fit, apart from the data and the tuned parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ozonelab.models.definition import Model
from ozonelab.samples.columns import Columns
from ozonelab.spec.methods import DEPARTURES, Strategy
from ozonelab.spec.task import FeatureSet, Preprocessing, Task

if TYPE_CHECKING:
    from ozonelab.pipeline.pipeline import Pipeline

_FEWEST_UPDATES, _INPUTS_PER_UPDATE, _MOST_UPDATED_INPUTS = 10, 8, 600
"""Updating keeps whole sums for each lead, where one fit shares most of them. That pays only over many refits."""


@dataclass(frozen=True)
class Recipe:
    model: Model
    task: Task
    features: FeatureSet
    columns: Columns
    preprocessing: Preprocessing

    @property
    def reads_ozone(self) -> bool:
        return self.model.reads_ozone or self.features.reads_ozone

    @property
    def is_quick(self) -> bool:
        """Whether a fit is so short that sharing its preparation gains more than a second worker would."""
        return self.model.quick and not self.model.pooled and not self.model.selection

    def updates_refits(self, count: int) -> bool:
        """Whether each of so many refits starts from the one before. Most rows of its table must stay as they were."""
        model, preprocessing = self.model, self.preprocessing
        inputs = len(self.columns.inputs) * self.features.input_lags + self.features.ozone_lags
        if count < max(_FEWEST_UPDATES, inputs / _INPUTS_PER_UPDATE) or inputs > _MOST_UPDATED_INPUTS:
            return False
        by_lead = not model.tabular or model.strategy == Strategy.PER_LEAD or len(self.task.leads) == 1
        transforms = set(model.transforms) - (DEPARTURES if len(self.task.leads) == 1 else set())
        rows_stay = preprocessing.fill in ("carry", "profile") and preprocessing.outliers == "keep"
        rewritten = self.features.yearly_cycle or self.columns.issued or transforms
        return model.updates and self.is_quick and by_lead and rows_stay and not (rewritten or self.task.latest_season)

    def pipeline(self, params: Mapping[str, Any], seed: int) -> "Pipeline":
        # Planning needs recipes, and should not wait for scikit-learn.
        from ozonelab.models.fallback import WithFallback
        from ozonelab.pipeline.pipeline import Pipeline
        from ozonelab.samples.preparation import Preparation

        model = self.model.forecaster(params, seed)
        if self.columns.issued and not self.model.reads_gaps:
            model = WithFallback(model)
        return Pipeline(Preparation(self.task, self.features, self.columns, self.preprocessing), model)
