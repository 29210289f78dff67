"""Writes a small store with a champion of every model family, and what it should give. Run it once for each format."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import pandas as pd
import yaml

import ozonelab
from ozonelab.sweep.runner.connection import connected
from ozonelab.tracking.store import FORMAT

OWN_CODE = """
import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin

from ozonelab.models.forecaster import Forecaster


class Slope(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.line_ = np.polyfit(X[:, 0], y, 1)
        return self

    def predict(self, X):
        return np.polyval(self.line_, X[:, 0])


class Halfway(Forecaster):
    def fit(self, samples):
        self.mean_ = float(np.nanmean(samples.truth))
        return self

    def predict(self, samples):
        newest = samples.ozone[:, samples.origins]
        return np.repeat((newest + self.mean_)[..., None] / 2, len(samples.leads), axis=2)


class Flat(torch.nn.Module):
    def __init__(self, window, inputs, leads):
        super().__init__()
        self.layer = torch.nn.Linear(window * inputs, leads)

    def forward(self, windows):
        return self.layer(windows.flatten(1))
"""


def entry(model=None, select=None, bagged=False, **params):
    return {
        "model": model,
        "params": params,
        "select": select and {"method": select, "keep": 2, "include_ozone": True},
        "bagged": bagged,
    }


TORCH = {"epochs": 1, "filters": 2, "units": 2}
POOLED_MLP, POOLED_TREES = {"networks": 1, "units": 2, "steps": 5}, {"trees": 2, "leaves": 4}
HOURLY = {
    "rtree": entry(min_leaf=300),
    "reptree": entry(min_leaf=300),
    "rf": entry(trees=2, max_depth=2),
    "bagged_rf": entry(trees=1, iterations=2, max_depth=2),
    "bagged_reptree": entry(iterations=2, min_leaf=300),
    "bagged_ridge": entry(iterations=2),
    "linear": entry(),
    "lasso": entry(),
    "pls": entry(components=2),
    "gp_matern": entry(inducing=8),
    "gp_dot": entry(),
    "svr_rbf": entry(max_rows=40),
    "svr_linear": entry(),
    "mlp": entry(hidden=2),
    "bagged_mlp": entry(hidden=2, iterations=2),
    "network": entry(hidden=[3, 2]),
    "rbf_network": entry(centres=4),
    "gradient_boosting": entry(trees=2, max_depth=2),
    "adaboost": entry(trees=2, max_depth=2),
    "hist_boosting": entry(trees=2, leaves=4),
    "lightgbm": entry(trees=2, leaves=4),
    **{f"ridge_{method}": entry("ridge", method) for method in ("forest", "cfs", "relieff", "pca", "varimax")},
    "far": entry(components=4, basis=8),
    "var": entry(),
    "bagged_far": entry(iterations=2, components=4, basis=8),
    "arima": entry(p=1, q=1),
    "hourly_ridge": entry(),
    "cnn_lstm": entry(kernel=2, **TORCH),
    "lstm_cnn": entry(kernel=2, **TORCH),
    "window_mlp": entry(epochs=1, units=2),
    "window_cnn": entry(epochs=1, filters=2),
    "extra_trees": entry("sklearn.ensemble:ExtraTreesRegressor", n_estimators=2, max_depth=2),
    "own_regressor": entry("own_models.py:Slope"),
    "own_bagged": entry("own_models.py:Slope", bagged=True, iterations=2),
    "own_forecaster": entry("own_models.py:Halfway"),
    "own_module": entry("own_models.py:Flat", epochs=1),
}
BLEND = {f"pooled_mlp__{name}": value for name, value in POOLED_MLP.items()}
BLEND |= {f"pooled_lightgbm__{name}": value for name, value in POOLED_TREES.items()}
LAGS = {"inputs": "temperature", "ozone_lags": 4}
EXPERIMENTS = {
    "hourly": {"task": {"horizon": 24, "origin_hour": 23}, "feature_sets": {"all": LAGS}, "models": HOURLY},
    "pooled": {
        "task": {"horizon": 24, "origin_hour": 23},
        "feature_sets": {"all": LAGS},
        "models": {
            "pooled_mlp": entry(**POOLED_MLP),
            "pooled_lightgbm": entry(**POOLED_TREES),
            "blend": entry(**BLEND),
        },
    },
    "ahead": {
        "task": {"horizon": 40, "origin_hour": 7},
        "feature_sets": {"all": LAGS | {"known_ahead": "wind_speed", "calendar": True, "yearly_cycle": True}},
        "preprocessing": {"fill": "regression"},
        "models": {"ridge": entry()},
    },
    "daily": {
        "task": {"target": "mda8", "horizon": 2},
        "feature_sets": {"all": LAGS},
        "preprocessing": {"fill": "neighbours"},
        "models": {"ridge": entry()},
    },
    "estimate": {
        "task": {"horizon": 0},
        "feature_sets": {"all": {"inputs": "temperature"}},
        "models": {"ridge": entry()},
    },
}
BASELINES = {"hourly": ["persistence", "yesterday", "recent_mean", "climatology"]}
ORIGIN = "2023-07-08"


def observations():
    table = ozonelab.read_data("demo", settings={"start": "2023-05-01", "end": "2023-07-10"}).table
    table = table[table["station"].isin(table["station"].unique()[:2])]
    return table[["station", "time", "o3", "temperature", "wind_speed"]].round(
        {"o3": 0, "temperature": 0, "wind_speed": 0}
    )


def write(folder):
    os.environ["OZONELAB_HOME"] = str(folder / "home")
    (folder / "own_models.py").write_text(OWN_CODE)
    data = folder / "observations.csv"
    observations().rename(columns={"o3": "o3 (ug/m3)"}).to_csv(data, index=False)
    forecasts, outlooks = [], []
    for name, experiment in EXPERIMENTS.items():
        file = folder / f"{name}.yaml"
        shared = {"split": {"test": "3d", "validation": "8d"}, "tuning": {"sampler": "none"}, "explain": "none"}
        stations = {} if name in ("pooled", "daily") else {"stations": [observations()["station"].iloc[0]]}
        file.write_text(yaml.safe_dump(experiment | shared | stations))
        results = ozonelab.run(file, data, workers=1, quiet=True).results
        assert results["status"].isin(["ok", "not converged"]).all(), results["reason"].unique()
        ozonelab.results(name).to_csv(folder / f"{name}_results.csv", index=False)
        ozonelab.predictions(name).to_csv(folder / f"{name}_predictions.csv", index=False, float_format="%.5g")
        for model in [*experiment["models"], *BASELINES.get(name, [])]:
            labels = {"experiment": name, "version": ozonelab.promote(name, models=model).version}
            made = ozonelab.forecast(name, data, origin=ORIGIN)
            forecasts.append(made.predictions.assign(**labels))
            outlooks.append(made.outlook.assign(**labels))
            print(name, model, flush=True)
    pd.concat(forecasts).to_csv(folder / "forecasts.csv", index=False, float_format="%.5g")
    pd.concat(outlooks).to_csv(folder / "outlooks.csv", index=False, float_format="%.5g")


def pack(folder):
    # The report's chart library and the models' copies of the package would make it megabytes.
    for bulky in [folder / "home/reports", *folder.glob("home/artifacts/*/artifacts/model/code/ozonelab")]:
        shutil.rmtree(bulky)
    (folder / "own_models.py").unlink()
    for report in folder.rglob("report.html"):
        report.write_text("<p>The report</p>")
    with tarfile.open(Path(__file__).with_name(f"{FORMAT}_families.tar.xz"), "w:xz", preset=9) as archive:
        for path in sorted(folder.rglob("*"), key=lambda path: (path.suffix, path.name)):
            if path.is_file():
                archive.add(path, path.relative_to(folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, connected(None, 1):
        write(Path(scratch))
        pack(Path(scratch))
