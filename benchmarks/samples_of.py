"""A plan's cells without Ray, for the benchmarks that time a model alone."""

from typing import Any

from ozonelab.data.observations import Observations
from ozonelab.data.store import StationStore
from ozonelab.samples.samples import Samples
from ozonelab.spec.loading import load_experiment
from ozonelab.sweep.plan import Plan, resolve_models
from ozonelab.sweep.trial import splits_of


def refit_samples(
    observations: Observations, experiment: dict[str, Any], refits: list[int]
) -> list[tuple[Samples, Samples]]:
    """For these refits of the first cell, the samples to train on and those to forecast."""
    loaded = load_experiment(experiment | {"models": ["ridge"]})
    plan = Plan(loaded, resolve_models(loaded), StationStore.of(observations, loaded.quality))
    cell = next(cell for cell in plan.cells if cell.model == "ridge")
    panel, preparation = plan.panel(cell.stations), cell.recipe.pipeline({}, 0).preparation
    folds = map(splits_of(cell, panel).test_fold, refits)
    return [(preparation.fit(panel, fold), preparation.samples(panel, fold.test)) for fold in folds]
