"""What is checked before a run, and what a worker sets up before a fit."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from ozonelab.errors import SpecError
from ozonelab.models import threads
from ozonelab.models.deep.training import seeded
from ozonelab.models.registry import MODELS, find
from ozonelab.models.resolve import check_values
from ozonelab.spec.loading import load_experiment
from ozonelab.sweep.plan import resolve_models


def run(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"ridge": {"params": {"alpha": -5000}}}, "alpha must be a number of at least 0"),
        ({"gp_dot": {"params": {"noise": -1}}}, "noise"),
        ({"pls": {"params": {"components": 0}}}, "components"),
        ({"pls": {"search": {"components": {"low": 1, "high": 4.5}}}}, "whole number"),
        ({"gp": {"search": {"nu": {"low": 0.5, "high": 2.5}}}}, "nu must be"),
        ({"svr": {"search": {"kernel": ["rbf", "rfb"]}}}, "nearest is 'rbf'"),
        ({"rf": {"params": {"trees": True}}}, "trees"),
        ({"network": {"params": {"hidden": [4, 0]}}}, "hidden"),
        ({"bagged_ridge": {"search": {"bag_size": [0.5, 50]}}}, "bag_size"),
        ({"hourly_svr": {"params": {"C": 0}}}, "C must be"),
        ({"blend": {"params": {"pooled_mlp__dropout": 1}}}, "dropout"),
        ({"cnn": {"params": {"stride": "wide"}}}, "stride"),
        ({"mine": {"model": "sklearn.svm:SVR", "bagged": True, "params": {"iterations": 0}}}, "iterations"),
        ({"ridge": {"params": {"alhpa": 1}}}, "nearest is 'alpha'"),
        ({"lstm": {"gpus": 1.5}}, "whole number of GPUs"),
    ],
)
def test_a_wrong_value_is_refused_before_anything_runs(entry, message):
    with pytest.raises(SpecError, match=message):
        resolve_models(load_experiment(None, {"models": [entry]}))


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if not model.parts])
def test_a_registered_models_defaults_and_search_space_pass(name):
    model = MODELS[name]
    check_values(model, model.params | model.with_leads)
    for parameter, values in model.space.items():
        for value in [values["low"], values["high"]] if isinstance(values, dict) else values:
            check_values(model, {parameter: value})
    with pytest.raises(SpecError, match="seed"):
        check_values(model, {"seed": -1})


def test_checking_imports_no_model():
    program = """
import sys
from ozonelab.spec.loading import load_experiment
from ozonelab.sweep.plan import resolve_models
for name in "bagged_rf", "ml_comparison", "best_48h", "functional_ar_paper":
    resolve_models(load_experiment(name))
print({"sklearn", "torch", "numba", "lightgbm"} & sys.modules.keys())
"""
    assert run(program) == "set()"


@pytest.mark.slow
def test_a_first_fit_imports_and_compiles_nothing():
    program = """
import sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from ozonelab.models.registry import find

def kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("ozonelab.models.native")]
    found = [one for module in modules for one in vars(module).values() if isinstance(one, Dispatcher)]
    return sum(len(one.signatures) for one in found)

X = np.random.default_rng(0).normal(size=(50, 3))
for name in "rtree", "mlp", "svr_rbf", "lightgbm", "gradient_boosting":
    find(name).load_all()
    before = kernels(), {name.partition(".")[0] for name in sys.modules}
    find(name).build({}).fit(X, X[:, 0]).predict(X)
    print(before == (kernels(), {name.partition(".")[0] for name in sys.modules}))
"""
    assert run(program).split() == ["True"] * 5


def test_the_cores_of_a_trial_become_the_threads_of_every_library():
    model, before = find("lightgbm"), torch.get_num_threads()
    model.load_all()
    X = np.random.default_rng(0).normal(size=(200, 3))
    with threads.limit(2):
        fitted = model.build({"trees": 3}).fit(X, X[:, 0])
        assert fitted.model_.params["num_threads"] == torch.get_num_threads() == 2
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}
        assert find("lightgbm:LGBMRegressor").build({}, seed=0).n_jobs == 2
    assert torch.get_num_threads() == before
    np.testing.assert_allclose(model.build({"trees": 3}).fit(X, X[:, 0]).predict(X), fitted.predict(X))


def test_a_gpu_that_torch_counts_but_cannot_use_is_left_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with seeded(1):
        first = torch.rand(1)
    with seeded(1):
        assert torch.rand(1) == first
