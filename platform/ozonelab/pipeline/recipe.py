"""All that decides a fit, apart from the data and the tuned parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ozonelab.models.definition import Model
from ozonelab.samples.columns import Columns
from ozonelab.spec.task import FeatureSet, Preprocessing, Task

if TYPE_CHECKING:
    from ozonelab.pipeline.pipeline import Pipeline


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

    def pipeline(self, params: Mapping[str, Any], seed: int) -> "Pipeline":
        # Planning needs recipes, and should not wait for scikit-learn.
        from ozonelab.models.fallback import WithFallback
        from ozonelab.pipeline.pipeline import Pipeline
        from ozonelab.samples.preparation import Preparation

        model = self.model.forecaster(params, seed)
        if self.columns.issued and not self.model.reads_gaps:
            model = WithFallback(model)
        return Pipeline(Preparation(self.task, self.features, self.columns, self.preprocessing), model)
