"""Experiments as dicts, with classes and instances as models."""

import importlib
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ozonelab.errors import SpecError
from ozonelab.spec.loading import load_experiment
from ozonelab.sweep.plan import resolve_models

pytestmark = pytest.mark.usefixtures("home")
X = np.random.default_rng(0).normal(size=(30, 2)) * [1, 100]
Y = X @ [3, 0.01]


def built(model):
    experiment = load_experiment({"models": {"mine": model}})
    return resolve_models(experiment)["mine"][0].build(experiment.models["mine"].params)


def local_class(offset):
    class Shifted(RegressorMixin, BaseEstimator):
        def __init__(self, scale=1.0):
            self.scale = scale

        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.full(len(X), offset * self.scale)

    return Shifted


def test_a_dict_is_read_like_a_file_and_is_left_as_it_was():
    content = {"extends": "best_48h", "name": "mine", "data": {"source": "a.csv"}, "models": [Ridge(3.0), "lightgbm"]}
    found = load_experiment(content, {"trials": 2})
    assert (found.name, found.task.horizon, found.tuning.trials) == ("mine", 48, 2)
    assert {name: entry.params for name, entry in found.models.items()} == {"ridge": {"alpha": 3}, "lightgbm": {}}
    assert (content["extends"], content["data"]) == ("best_48h", {"source": "a.csv"})
    with pytest.raises(SpecError, match="two entries called ridge"):
        load_experiment({"models": [Ridge(1.0), Ridge(2.0)]})


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    "model",
    [
        Ridge(50.0, fit_intercept=False),
        make_pipeline(StandardScaler(), Ridge(50.0)),
        MLPRegressor(hidden_layer_sizes=(3, 2), max_iter=3, random_state=1),
        local_class(7)(scale=2),
    ],
)
def test_an_instance_predicts_as_it_does_by_itself(model):
    np.testing.assert_array_equal(clone(built(model)).fit(X, Y).predict(X), clone(model).fit(X, Y).predict(X))


def test_a_class_without_a_file_reaches_another_process_and_changes_with_its_code(home):
    cls = local_class(7)
    paths = [load_experiment(None, models=[one]).models["shifted"].model for one in (cls, cls, local_class(8))]
    assert paths[0] == paths[1] != paths[2]
    code = f"import runpy; print(runpy.run_path({paths[0].rpartition(':')[0]!r})['Shifted'](scale=3).predict([0]))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[21]\n"


def test_a_module_of_the_users_that_an_object_needs_travels_with_it(tmp_path, monkeypatch):
    (tmp_path / "my_steps.py").write_text("def halve(X):\n    return X / 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    model = make_pipeline(FunctionTransformer(importlib.import_module("my_steps").halve), Ridge())
    assert "my_steps.py" in resolve_models(load_experiment({"models": [model]}))["pipeline"][0].sources
