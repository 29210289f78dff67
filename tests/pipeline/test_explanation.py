"""Explanations find the drivers of simulated ozone."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from toolkit import observations_of, plan_of, small_network

from ozonelab.data.sources.demo import demo
from ozonelab.evaluation.explanation import Explanation
from ozonelab.evaluation.leaderboard import with_skill
from ozonelab.pipeline import explanation
from ozonelab.sweep.explaining import cells_to_explain, explain_cell, explanation_note


@pytest.fixture(scope="module")
def driven():
    """Ozone rises by 3 for each degree and falls by 0.5 for each unit of NO₂. Humidity and PM10 are noise."""
    rng, times = np.random.default_rng(0), pd.date_range("2023-01-01", periods=150 * 24, freq="h")
    temperature, no2, humidity, pm10, noise = lfilter([0.44], [1, -0.9], rng.normal(size=(5, len(times))))
    table = pd.DataFrame({"station": "a", "time": times, "temperature": 15 + 5 * temperature, "no2": 60 + 12 * no2})
    table = table.assign(humidity=55 + 8 * humidity, pm10=40 + 8 * pm10)
    return observations_of(table.assign(o3=80 + 3 * table["temperature"] - 0.5 * table["no2"] + noise))


def explained(observations, model, features, **task):
    plan = plan_of(observations, models=[model], feature_sets=[{"all": features}], test="50d", task=task)
    cell = next(cell for cell in plan.cells if cell.model == model)
    return explain_cell(plan.panel(cell.stations), cell, cell.search.defaults)[0]


@pytest.mark.parametrize("model", ["ridge", "lightgbm"])
def test_the_drivers_are_found_and_noise_gets_nothing(driven, model):
    found = explained(driven, model, {"inputs": ["weather", "pollutants"]})
    assert found.inputs["temperature"] > 2 * found.inputs["no2"] > 8
    assert max(abs(found.inputs["humidity"]), abs(found.inputs["pm10"])) < 0.1
    assert found.groups["weather"] == pytest.approx(found.inputs["temperature"], rel=0.05)
    for name, slope in ("temperature", 3), ("no2", -0.5):
        assert np.polyfit(found.dependence[name].values, found.dependence[name].ozone, 1)[0] == pytest.approx(
            slope, rel=0.1
        )
    assert Explanation.from_json(found.to_json()) == found


def test_a_model_that_reads_archives_is_explained():
    found = explained(demo(), "ridge", {"known_ahead": ["forecasts"], "ozone_lags": 2}, horizon=24, origin_hour=7)
    assert found.groups["forecasts"] > max(value for name, value in found.inputs.items() if name != "past ozone") > 0


def test_inputs_known_ahead_and_past_ozone_are_explained_apart(driven):
    features = {"inputs": ["pm10"], "known_ahead": ["temperature", "humidity"], "ozone_lags": 2}
    found = explained(driven, "ridge", features, horizon=12)
    assert set(found.inputs) == {"past ozone", "pm10", "temperature ahead", "humidity ahead"}
    assert max(found.inputs, key=found.inputs.get) == "temperature ahead"
    assert np.all(np.diff(found.dependence["temperature ahead"].ozone) > 0)


def test_a_large_network_is_explained_at_a_sample_of_its_stations():
    one = small_network(days=30, stations=1).table[["time", "o3"]]
    network = observations_of(pd.concat([one.assign(station=f"s{number:02}") for number in range(25)]))

    def chosen(model, **settings):
        plan = plan_of(network, models=[model], test="5d", horizon=2, **settings)
        results = plan.table().assign(status="ok", rmse=1.0, val_rmse=1.0, n=1, perfect_forecast=False)
        results = with_skill(results.assign(reads_ozone=True, reads_chemistry=False), "rmse")
        return [cell.stations[0] for cell in cells_to_explain(plan, results)], explanation_note(plan, results)

    stations, note = chosen("ridge")
    assert stations == [f"s{number:02}" for number in (0, 2, 4, 7, 9, 11, 13, 15, 17, 20, 22, 24)]
    assert "a sample of 12 of its 25 stations" in note
    assert chosen("ridge", explain="all") == ([f"s{number:02}" for number in range(25)], None)
    stations, note = chosen("pooled_ridge")
    assert not stations
    assert "pooled_ridge is not explained" in note


def test_a_pooled_model_is_explained_the_same_without_holding_all_stations(driven, monkeypatch):
    two = pd.concat([driven.table, driven.table.assign(station="b", o3=lambda table: table["o3"] + 20)])
    recent = observations_of(two[two["time"] >= "2023-03-01"])
    held = explained(recent, "pooled_ridge", {"inputs": ["temperature"]}, horizon=2)
    monkeypatch.setattr(explanation, "_MOST_HELD", 0)
    assert explained(recent, "pooled_ridge", {"inputs": ["temperature"]}, horizon=2) == held
    assert held.inputs["past ozone"] > 1
