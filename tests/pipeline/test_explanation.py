"""Explanations find the drivers of simulated ozone."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from toolkit import observations_of, plan_of

from ozonelab.data.sources.demo import demo
from ozonelab.evaluation.explanation import Explanation
from ozonelab.sweep.explaining import explain_cell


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
