"""One cell's pipeline, fitted without Ray."""

from dataclasses import dataclass
from typing import Any

from toolkit import plan_of

from ozonelab.sweep.trial import splits_of, targets

FEATURES = {"inputs": ["temperature", "no2"], "ozone_lags": 4, "same_hour": 1, "calendar": True}


@dataclass
class Fitted:
    cell: Any
    panel: Any
    fold: Any
    pipeline: Any
    observed: Any

    def predict(self):
        return self.pipeline.predict(self.panel, self.fold.test)


def cell_of(observations, entry, features=FEATURES, **settings):
    settings = {"feature_sets": [{"all": features}], "models": [{"it": entry}], "test": "5d", "horizon": 6} | settings
    plan = plan_of(observations, **settings)
    return plan, next(cell for cell in plan.cells if cell.model == "it")


def fit(observations, entry, features=FEATURES, **settings):
    plan, cell = cell_of(observations, entry, features, **settings)
    panel = plan.panel(cell.stations)
    splits = splits_of(cell, panel)
    fold = splits.test_fold(0)
    pipeline = cell.recipe.pipeline(cell.search.defaults, seed=3).fit(panel, fold)
    return Fitted(cell, panel, fold, pipeline, targets(panel.observed, splits, fold.test))
