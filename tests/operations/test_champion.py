"""From a launch to a registered model, and its forecasts."""

import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time

import numpy as np
import pandas as pd
import pytest
import requests
from toolkit import small_network, small_params

import ozonelab
from ozonelab.cli.main import main
from ozonelab.models.registry import MODELS
from ozonelab.tracking.database import database_uri

FAMILIES = [
    "recent_mean",
    "bagged_rf",
    "mlp",
    "ridge",
    "gp",
    "svr",
    "rbf_network",
    "lightgbm",
    "far",
    "arima",
    "hourly_svr",
    "cnn_lstm",
    "blend",
]
OWN = """
from torch import nn
from sklearn.linear_model import Ridge

class Mine(Ridge):
    pass

class Net(nn.Module):
    def __init__(self, window, inputs, leads, width=4):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(window * inputs, width), nn.Linear(width, leads))

    def forward(self, windows):
        return self.layers(windows)
"""
LOAD_AND_PREDICT = """
import sys, mlflow, pandas as pd
from ozonelab.tracking.champions import Registry, Store
from ozonelab.tracking.served import ServedModel

def predict(model, version):
    model.predict(pd.read_parquet("observations.parquet"), {"origin": sys.argv[1]}).to_parquet(f"{version}.parquet")

# MLflow imports a model's own copy of ozonelab, whose kernels are compiled anew, so only the last one takes that way.
*others, last = sys.argv[2:]
registry = Registry(Store(), "station")
for version in others:
    with registry.downloaded(registry.version(int(version))) as folder:
        predict(ServedModel(folder), version)
predict(mlflow.pyfunc.load_model(f"models:/station/{last}"), last)
"""
VALUES = ["observed", "predicted", "lower", "upper"]


@pytest.fixture(scope="module")
def table():
    return small_network(days=70).table


@pytest.fixture(scope="module")
def launched(module_home, warm_ray, table):
    folder = module_home.parent
    table.to_parquet(folder / "observations.parquet")
    (folder / "own.py").write_text(OWN)
    models = {name: {"params": small_params(MODELS[name])} for name in FAMILIES}
    models |= {"mine": {"model": "own.py:Mine"}, "net": {"model": "own.py:Net", "params": {"width": 3, "epochs": 2}}}
    experiment = {
        "data": "observations.parquet",
        "task": {"horizon": 26, "origin_hour": 23},
        "split": {"test": "10d"},
        "feature_sets": {"all": {"inputs": ["temperature", "no2"], "ozone_lags": 24, "calendar": True}},
        "models": models,
        "tuning": {"sampler": "none"},
        "explain": "none",
    }
    (folder / "station.yaml").write_text(json.dumps(experiment))
    assert ozonelab.run(folder / "station.yaml").ok
    return folder


@pytest.fixture(scope="module")
def ridge_version(launched):
    return ozonelab.promote("station", models="ridge").version


@pytest.fixture
def ridge(ridge_version):
    return ozonelab.promote("station", version=ridge_version)


def mlflow_environment():
    return os.environ | {
        "MLFLOW_TRACKING_URI": database_uri(),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
    }


def test_every_family_loaded_in_a_new_process_gives_the_sweeps_own_forecasts(launched):
    swept = ozonelab.predictions("station")
    versions = {
        name: ozonelab.promote("station", models=name, training_only=True).version
        for name in [*FAMILIES, "mine", "net"]
    }
    (launched / "own.py").rename(launched / "away")
    try:
        origins = ",".join(map(str, swept["origin"].unique()))
        subprocess.run(
            [sys.executable, "-c", LOAD_AND_PREDICT, origins, *map(str, versions.values())],
            cwd=launched,
            env=mlflow_environment(),
            check=True,
        )
    finally:
        (launched / "away").rename(launched / "own.py")
    for name, version in versions.items():
        expected = swept[swept["model"] == name].astype({"station": str}).sort_values(["station", "origin", "lead"])
        np.testing.assert_allclose(
            pd.read_parquet(launched / f"{version}.parquet")[VALUES], expected[VALUES], rtol=1e-6, err_msg=name
        )


def test_promote_takes_the_best_on_validation_and_keeps_other_stations(launched, table):
    results = ozonelab.results("station")
    best = results.loc[results.groupby("station")["val_rmse"].idxmin()]
    assert ozonelab.promote("station").cells["model"].tolist() == best["model"].tolist()
    ozonelab.promote("station", stations=best["station"].iloc[0], models="climatology")
    models = ozonelab.forecast("station", table).predictions.groupby("station")["model"].first()
    assert models.tolist() == ["climatology", best["model"].iloc[1]]


def test_the_newest_days_are_enough_and_the_outlook_follows_from_the_hours(ridge, table):
    made = ozonelab.forecast("station", table[table["time"] > table["time"].max() - pd.Timedelta(days=3)], standard=60)
    np.testing.assert_allclose(made.predictions[VALUES], ozonelab.forecast("station", table).predictions[VALUES])
    assert "days ago" in " ".join(made.notes)
    day, hours = made.outlook.iloc[0], made.predictions.groupby("station").get_group(made.outlook["station"][0])
    assert str(day["day"]) == str(hours["time"].iloc[0].date())
    assert day["maximum"] == pytest.approx(hours["predicted"][:24].max(), rel=0.2)
    assert day["mda8"] == made.daily["mda8"][0]
    assert day["exceedance"] == ("likely" if day["mda8"] > 60 else "possible" if day["mda8_upper"] > 60 else "unlikely")


def test_other_units_are_converted_and_what_is_missing_is_named(ridge, table):
    expected = ozonelab.forecast("station", table).predictions
    other = table.assign(o3=table["o3"] / 1.996, temperature=table["temperature"] * 1.8 + 32)
    made = ozonelab.forecast("station", other, settings={"data.units": {"o3": "ppb", "temperature": "degF"}})
    assert made.unit == "ppb"
    np.testing.assert_allclose(made.predictions["predicted"] * 1.996, expected["predicted"], rtol=1e-6)

    bare = pd.DataFrame(table.to_dict("list"))
    for data, message in [
        (table.drop(columns="no2"), "needs no2"),
        (table.assign(station=table["station"] + "x"), "unknown station"),
        (bare, "--unit"),
    ]:
        with pytest.raises(ozonelab.OzonelabError, match=message):
            ozonelab.forecast("station", data)
    assert "newest values" in " ".join(ozonelab.forecast("station", table.groupby("station").tail(5)).notes)


def test_a_replay_ignores_later_data_and_can_be_scored(ridge, launched, table):
    day = table["time"].max().normalize() - pd.Timedelta(days=5)
    words = ["--data", launched / "observations.parquet", "--origin", day.date(), "--out", launched / "replay.csv"]
    assert main(["forecast", "station", *map(str, words)]) == 0
    replay = pd.read_csv(launched / "replay.csv")
    then = ozonelab.forecast("station", table[table["time"] < day + pd.Timedelta(days=1)]).predictions
    np.testing.assert_allclose(replay["predicted"], then["predicted"])
    assert ozonelab.score(launched / "replay.csv").results["n"].sum() == replay["observed"].count() > 0


def test_future_rows_of_an_input_known_ahead_are_used_and_required(launched, table):
    settings = {"name": "ahead", "feature_sets.all.known_ahead": ["temperature"]}
    ozonelab.run(launched / "station.yaml", models="ridge", settings=settings)
    ozonelab.promote("ahead", models="ridge")
    future = table["time"] > table["time"].max() - pd.Timedelta(days=2)
    table = table.assign(o3=table["o3"].mask(future), no2=table["no2"].mask(future))
    cool, hot = (
        ozonelab.forecast("ahead", table.assign(temperature=table["temperature"] + future * extra)).predictions
        for extra in (0, 8)
    )
    assert cool["origin"].max() == table["time"][~future].max()
    assert hot["predicted"].mean() > cool["predicted"].mean() + 1
    with pytest.raises(ozonelab.OzonelabError, match="future rows"):
        ozonelab.forecast("ahead", table[~future])


@pytest.mark.slow
def test_a_served_model_answers_posted_observations(ridge, launched, table):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    words = ["models", "serve", "-m", ridge.uri, "--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen([sys.executable, "-m", "mlflow", *words], env=mlflow_environment(), process_group=0)
    recent = table.groupby("station").tail(72)
    body = {"dataframe_split": json.loads(recent.to_json(orient="split", date_format="iso", index=False))}
    try:
        for _ in range(600):
            try:
                answer = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)
                break
            except requests.ConnectionError:
                time.sleep(0.2)
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()
    served = pd.DataFrame(answer.json(parse_constant=pytest.fail)["predictions"])
    np.testing.assert_allclose(
        served[VALUES[1:]], ozonelab.forecast("station", table).predictions[VALUES[1:]], rtol=1e-6
    )
