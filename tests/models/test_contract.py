"""What every registered model must do, on each kind of task."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from toolkit import plan_of, scramble_after, small_network, small_params

import ozonelab
from ozonelab.models.registry import CHEMISTRY_BASELINES, MODELS, find
from ozonelab.operations.storage.fit_files import fit_from_bytes, fit_to_bytes
from ozonelab.sweep.space import grid_values
from ozonelab.sweep.trial import splits_of

NAMES = [name for name, model in MODELS.items() if name not in CHEMISTRY_BASELINES and not model.weights]
NAMES += ["bagged_ridge", "bagged_var", "hourly_ridge"]
FEATURES = {"inputs": ["temperature", "wind_direction", "no2"], "ozone_lags": 4, "same_hour": 1, "calendar": True}
TASKS = {
    "now": {"task": {"horizon": 0, "hours": [10, 15]}},
    "ahead": {
        "task": {"horizon": 26, "origin_hour": 23, "delay": {"o3": "1h", "no2": "2h"}},
        "feature_sets.all": {"rolling": {"no2": [8]}, "yearly_cycle": True},
        "preprocessing.fill": "regression",
    },
    "daily": {"task": {"target": "mda8", "horizon": 1}},
}


def fitted(name, task, observations):
    settings = {"feature_sets": [{"all": FEATURES}], "models": [name], "split.test": "10d"} | TASKS[task]
    plan = plan_of(observations, **settings)
    cell = next(cell for cell in plan.cells if cell.model == name)
    panel = plan.panel(cell.stations)
    fold = splits_of(cell, panel).test_fold(0)
    pipeline = cell.recipe.pipeline(cell.search.defaults | small_params(cell.recipe.model), seed=3)
    return pipeline.fit(panel, fold), panel, fold, cell


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", NAMES)
def test_forecasts_are_whole_and_blind_to_what_is_not_yet_known(name, task):
    observations = small_network(days=60, stations=2 if find(name).pooled else 1)
    pipeline, panel, fold, cell = fitted(name, task, observations)
    forecast = pipeline.predict(panel, fold.test)
    assert forecast.shape == (len(cell.stations), len(fold.test), len(cell.recipe.task.leads))
    assert np.isfinite(forecast).all()
    assert forecast.min() >= 0
    assert forecast.std() > 0 or name == "climatology"

    for position in (0, len(fold.test) // 2):
        origin = pd.Timestamp(panel.clock.times(fold.test)[position])
        last_known = origin + pd.Timedelta(hours=23 * (task == "daily"))
        changed = scramble_after(observations, last_known, ozone_from=None if task == "daily" else origin)
        if task == "ahead":
            changed.table.loc[changed.table["time"] > origin - pd.Timedelta(hours=2), "no2"] += 7
        if position:  # the fit ends before the first origin, which the first round has shown
            other, other_panel = pipeline, plan_of(changed, **_settings(cell)).panel(cell.stations)
        else:
            other, other_panel, _, _ = fitted(name, task, changed)
        again = other.predict(other_panel, fold.test)
        assert not np.array_equal(other_panel.observed, panel.observed, equal_nan=True)
        np.testing.assert_allclose(again[:, position], forecast[:, position], rtol=1e-9, atol=1e-9)

    alone = pipeline.predict(panel, fold.test[-1:])
    np.testing.assert_allclose(alone[:, 0], forecast[:, -1], rtol=1e-4, atol=1e-3)


def _settings(cell):
    return {"task": cell.recipe.task.model_dump(mode="json"), "feature_sets": [{"all": FEATURES}], "split.test": "10d"}


@pytest.mark.parametrize("name", NAMES)
def test_the_sweeps_shortcut_and_a_saved_fit_give_the_same_forecasts(name):
    pipeline, panel, fold, cell = fitted(name, "now", small_network(days=40, stations=1))
    forecast = pipeline.predict(panel, fold.test)
    assert isinstance(pipeline.model.describe(), dict)
    stored = fit_from_bytes(fit_to_bytes(pipeline, cell.recipe), cell.recipe)
    np.testing.assert_array_equal(stored.predict(panel, fold.test), forecast)
    np.testing.assert_allclose(pipeline.fit_predict(panel, fold).point, forecast, rtol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_it_is_an_estimator_that_takes_its_whole_search_space(name):
    estimator = ozonelab.make_model(name, seed=1)
    assert isinstance(clone(estimator), BaseEstimator)
    cell = next(cell for cell in plan_of(small_network(stations=1), models=[name]).cells if cell.model == name)
    for end in (0, -1):
        setting = {parameter: grid_values(values)[end] for parameter, values in cell.search.space.items()}
        taken = {
            parameter.split("__")[-1]: value
            for parameter, value in ozonelab.make_model(name, **setting).get_params().items()
        }
        assert setting.items() <= taken.items()


def test_an_unknown_parameter_is_named_with_the_nearest():
    with pytest.raises(ozonelab.OzonelabError, match=r"'bag_sise'\. The nearest is 'bag_size'"):
        ozonelab.make_model("bagged_rf", bag_sise=0.5)
