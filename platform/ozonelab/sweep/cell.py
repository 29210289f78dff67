"""A model, a feature set and a station; or all stations, if the model is pooled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ozonelab.pipeline.daily import Goal
from ozonelab.pipeline.recipe import Recipe
from ozonelab.pipeline.scores import DISTRIBUTION_METRICS
from ozonelab.spec.task import Split
from ozonelab.sweep.keys import key
from ozonelab.sweep.space import Search


@dataclass(frozen=True)
class Cell:
    stations: tuple[str, ...]
    model: str
    feature_set: str
    recipe: Recipe
    split: Split
    seed: int
    data: str
    """The fingerprint of the columns that the cell reads."""
    code: str
    search: Search
    refits: int
    repeats: int
    goal: Goal
    gpus: float | None
    perfect_forecast: bool
    """It reads inputs ahead that have no issue times."""

    @cached_property
    def key(self) -> str:
        """What all of the cell's trials have in common."""
        recipe = self.recipe
        learning = [recipe.task, recipe.features, recipe.columns, recipe.preprocessing, self.split, self.seed]
        fixed = [(model.params, model.rows) for model in recipe.model.family()[1:]], recipe.model.rows
        return key(self.model, self.feature_set, self.data, self.code, learning, fixed)

    @cached_property
    def search_key(self) -> str:
        """A cell that finished under this key needs no look at its trials."""
        return key(self.key, self.search, self.repeats, self.goal)

    def trial_key(self, setting: dict[str, Any], prune_above: list[float] | None) -> str:
        # Every trial holds RMSE and MAE, but a score of its distribution only where that is tuned for.
        scored = (self.search.metric, self.goal) if self.search.metric in DISTRIBUTION_METRICS else None
        return key(self.key, setting, prune_above, scored)

    def result_key(self, chosen: dict[str, Any]) -> str:
        return key(self.key, chosen, self.repeats, self.goal)
