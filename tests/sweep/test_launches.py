"""Launches on a real Ray and a real MLflow."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from toolkit import scramble_after, small_network, stable, stored_runs

import ozonelab

pytestmark = pytest.mark.usefixtures("warm_ray", "module_home")

OWN_MODEL = """
from sklearn.linear_model import LinearRegression
from shift import SHIFT

class Mine(LinearRegression):
    def __init__(self, offset=0):
        self.offset = offset
        super().__init__()

    def fit(self, X, y):
        if self.offset < 0:
            raise ValueError("no negative offsets in " + chr(0xDCFF))
        return super().fit(X, y + self.offset + SHIFT)
"""
EXPERIMENT = """
task: {hours: [7, 18]}
split: {test: 10d}
feature_sets: {weather: {inputs: [temperature, solar_radiation]}}
models: {ridge: , bagged_rtree: {search: {iterations: [2, 4], bag_size: [0.5, 1.0]}}}
tuning: {trials: 4}
explain: none
"""


@pytest.fixture
def file(tmp_path, request):
    (tmp_path / "mine.py").write_text(OWN_MODEL)
    (tmp_path / "shift.py").write_text("SHIFT = 0")
    path = tmp_path / f"{request.node.name[5:45]}.yaml"
    path.write_text(EXPERIMENT)
    return path


@pytest.fixture
def table():
    return small_network(days=50).table


def runs_of(finished, kind):
    experiment_id = finished.link.split("/experiments/")[1].split("/")[0]
    return [run for run in stored_runs(kind) if run.info.experiment_id == experiment_id]


def test_results_predictions_and_runs_agree_with_a_fit_by_hand(file, table):
    table = table[table["station"] == table["station"][0]].ffill()
    finished = ozonelab.run(file, table, settings={"models.linear": {}, "repeats": 2, "enabled": False})
    results, predictions = ozonelab.results(file).set_index("model"), ozonelab.predictions(file)
    assert list(predictions) == [
        "station",
        "model",
        "feature_set",
        "origin",
        "time",
        "lead",
        "observed",
        "predicted",
        "lower",
        "upper",
        "unit",
        "simulated",
    ]
    day = table[table["time"].dt.hour.between(7, 17)]
    tested, inputs = day["time"] > day["time"].max() - pd.Timedelta(days=10), ["temperature", "solar_radiation"]
    by_hand = LinearRegression().fit(day[~tested][inputs], day["o3"][~tested]).predict(day[tested][inputs])
    np.testing.assert_allclose(predictions.query("model == 'linear'")["predicted"], by_hand, rtol=1e-6)
    rmse = predictions.groupby("model").apply(
        lambda rows: np.sqrt(np.mean((rows["predicted"] - rows["observed"]) ** 2))
    )
    np.testing.assert_allclose(results["rmse"], rmse[results.index])
    assert results.loc["linear", "skill"] == pytest.approx(1 - rmse["linear"] / rmse["climatology"])
    assert results.loc["linear", "rmse_std"] == 0 < results.loc["bagged_rtree", "rmse_std"]

    cells = {run.data.tags["model"]: run for run in runs_of(finished, "cell")}
    trials = [
        run
        for run in runs_of(finished, "trial")
        if run.data.tags["mlflow.parentRunId"] == cells["bagged_rtree"].info.run_id
    ]
    best = min(trials, key=lambda run: run.data.metrics["val_rmse"])
    assert len(trials) == 4
    assert json.loads(best.data.tags["ozonelab.params"]) == json.loads(results.loc["bagged_rtree", "params"])
    assert best.data.metrics["val_rmse"] == pytest.approx(cells["bagged_rtree"].data.metrics["val_rmse"])


def test_only_what_is_new_runs(file, table):
    first, second = table["station"].unique()
    one = ozonelab.run(file, table, stations=first)
    again = ozonelab.run(file, table, stations=first)
    assert (one.computed, again.computed) == (2 * 5 + 4 * 2, 0)
    pd.testing.assert_frame_equal(again.results, one.results)
    assert ozonelab.run(file, table).computed == one.computed

    larger = ozonelab.run(file, table, settings={"trials": 7})
    assert 2 * 3 <= larger.computed <= 2 * 4  # three settings of ridge at each station, and perhaps a new winner's test
    trials = runs_of(larger, "trial")
    assert len({run.data.tags["ozonelab.key"] for run in trials}) == len(trials) == 2 * (7 + 4)
    cells = {*larger.results["run_id"], *ozonelab.results(file, 2)["run_id"]}
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} <= cells
    at_once = ozonelab.run(file, table, settings={"trials": 7, "name": "at once"})
    pd.testing.assert_frame_equal(stable(larger.results), stable(at_once.results))

    table.loc[(table["station"] == second) & (table.index % 100 == 0), "temperature"] += 1
    assert ozonelab.run(file, table).computed == 2 * 5


def test_tuning_is_blind_to_the_test_period(file):
    observations = small_network(days=50, stations=1)
    changed = scramble_after(
        observations, pd.Timestamp(observations.table["time"].max().date()) - pd.Timedelta("9D 7h")
    )
    before, after = (ozonelab.run(file, data.table).results for data in (observations, changed))
    pd.testing.assert_frame_equal(before.filter(regex="val_|params"), after.filter(regex="val_|params"))
    assert (before["rmse"] != after["rmse"]).all()


def test_editing_a_model_reruns_its_cells_alone_and_a_failure_is_a_result(file, table):
    table = table[table["station"] == table["station"][0]]
    file.write_text(
        EXPERIMENT.replace("{ridge: ,", "{mine: {model: 'mine.py:Mine', search: {offset: [-1, 0]}}, ridge: ,")
    )
    first = ozonelab.run(file, table)
    assert not first.ok
    assert first.results.set_index("model").loc["mine", ["status", "offset", "failed_trials"]].tolist() == ["ok", 0, 1]
    assert ozonelab.run(file, table).computed == 1  # the failed trial again
    (failed,) = [run for run in runs_of(first, "trial") if run.info.status == "FAILED"]
    from ozonelab.tracking.store import Store

    assert b"no negative offsets" in Store().read(failed.info.run_id, "traceback.txt")

    file.with_name("shift.py").write_text("SHIFT = 30")
    edited = ozonelab.run(file, table)
    assert edited.results["model"][edited.results["run_id"] != first.results["run_id"]].tolist() == ["mine"]
    assert edited.results["bias"][0] == pytest.approx(first.results["bias"][0] + 30)

    broken = ozonelab.run(file, table, settings={"models.mine.params.offset": -5})
    assert broken.results[["status", "reason"]].iloc[0].tolist() == [
        "failed",
        r"ValueError: no negative offsets in \udcff",
    ]


def test_odd_station_names_stay_text_and_cells_without_inputs_are_skipped(file, table, tmp_path):
    names = ["<script>", "=1+1", "../x", "O'Hare", "NA", "Kadıköy"]
    one = table[table["station"] == table["station"][0]]
    network = pd.concat([one.assign(station=name) for name in names] + [one.assign(station="dry", o3=np.nan)])
    network.loc[network["station"] == "NA", "temperature"] = np.nan
    finished = ozonelab.run(file, network, models="linear")
    assert finished.ok
    skipped = finished.results.query("status == 'skipped'")
    assert dict(zip(skipped["station"], skipped["reason"], strict=True)) == {
        "NA": "the training period lacks temperature",
        "dry": "no ozone values",
    }
    assert {run.data.tags["station"] for run in runs_of(finished, "cell")} == {*names, "dry"}
    assert "<td><script>" not in finished.report.read_text()
    ozonelab.export_predictions(file, tmp_path / "out.csv")
    assert "'=1+1" in (tmp_path / "out.csv").read_text()
    assert set(ozonelab.score(tmp_path / "out.csv").results["station"]) == set(names)
    with pytest.raises(ozonelab.OzonelabError, match="station 'dry' has no ozone"):
        ozonelab.run(file, network, stations="dry")


def test_daily_refits_in_blocks_equal_refits_by_hand(file, table):
    table = table[table["station"] == table["station"][0]].ffill()
    ozonelab.run(file, table, models="linear", settings={"test": "25d", "refit_every": "1d", "enabled": False})
    day, inputs = table[table["time"].dt.hour.between(7, 17)].set_index("time"), ["temperature", "solar_radiation"]
    for date, rows in (got := ozonelab.predictions(file).query("model == 'linear'")).groupby(got["time"].dt.floor("D")):
        past = day[day.index < date]
        by_hand = LinearRegression().fit(past[inputs], past["o3"]).predict(day.loc[rows["time"], inputs])
        np.testing.assert_allclose(rows["predicted"], np.maximum(by_hand, 0), rtol=1e-6)


def test_a_moved_home_opens_whole(file, table, tmp_path, monkeypatch):
    monkeypatch.setenv("OZONELAB_HOME", str(tmp_path / "here"))
    finished = ozonelab.run(file, table, models="linear")
    predictions = ozonelab.predictions(file)
    shutil.move(tmp_path / "here", tmp_path / "the re #1 100%")
    monkeypatch.setenv("OZONELAB_HOME", str(tmp_path / "the re #1 100%"))
    pd.testing.assert_frame_equal(ozonelab.predictions(file), predictions)
    assert ozonelab.run(file, table, models="linear,pls", settings={"sampler": "none"}).computed == 2 * 2
    assert set(finished.results["run_id"]) < set(ozonelab.results(file)["run_id"])
    assert not (tmp_path / "here").exists()


def test_hopeless_networks_are_pruned_and_a_resumed_search_prunes_the_same(file, table):
    table = table[table["station"] == table["station"][0]]
    entry = {
        "params": {"epochs": 8, "units": 4, "batch_size": 32},
        "search": {"learning_rate": {"low": 1e-7, "high": 0.1, "log": True}},
    }

    def trials(name, budget):
        finished = ozonelab.run(
            file, table, models="window_mlp", settings={"models.window_mlp": entry, "trials": budget, "name": name}
        )
        return {
            run.data.params["learning_rate"]: (run.data.tags["outcome"], run.data.metrics["validation_loss"])
            for run in runs_of(finished, "trial")
        }

    trials("resumed", 3)
    resumed = trials("resumed", 8)
    assert resumed == trials("whole", 8)
    assert {outcome for outcome, _ in resumed.values()} == {"ok", "pruned"}
