"""Strategies and transforms as settings of any tabular model."""

from dataclasses import replace

import numpy as np
import pytest
from models.fitting import FEATURES, cell_of, fit
from models.series_samples import prepare
from sklearn.linear_model import LinearRegression
from toolkit import plan_of, small_network

from ozonelab.errors import NotApplicable, SpecError
from ozonelab.models.transforms import SCALES, Anomaly
from ozonelab.spec.task import FeatureSet

THEIRS = "sklearn.linear_model:LinearRegression"


def samples_of(fitted):
    preparation = fitted.pipeline.preparation
    return preparation.fit(fitted.panel, fitted.fold), preparation.samples(fitted.panel, fitted.fold.test)


@pytest.mark.parametrize(
    "settings", [{}, {"strategy": "lead_input"}, {"strategy": "recursive"}, {"transform": "log"}, {"pooled": True}]
)
@pytest.mark.parametrize("task", [{}, {"horizon": 24, "origin_hour": 23, "hours": [7, 19]}])
def test_least_squares_is_the_same_whoever_brings_it(settings, task):
    ours, theirs = (fit(small_network(), {"model": name} | settings, **task) for name in ("linear", THEIRS))
    np.testing.assert_allclose(ours.predict(), theirs.predict(), rtol=1e-3, atol=0.01)
    facts = theirs.pipeline.model.describe()
    assert facts["strategy"] == settings.get("strategy", "per_lead")
    assert facts.get("transform") == settings.get("transform", "fade" if facts["strategy"] == "lead_input" else None)


@pytest.mark.parametrize("delay", [0, 2])
def test_recursive_equals_a_loop(delay):
    entry, task = {"model": THEIRS, "strategy": "recursive"}, {"horizon": 3, "delay": {"o3": f"{delay}h"}}
    fitted = fit(small_network(30, 1), entry, {"ozone_lags": 2}, **task)
    training, samples = samples_of(fitted)
    ozone, truth = training.ozone[0], training.truth[0]
    rows = [origin + step for origin in training.origins for step in range(1 - delay, 4)]
    rows = [row for row in rows if 0 <= row < len(truth) and row - 1 + delay < len(ozone) and not np.isnan(truth[row])]
    lags = [[ozone[max(row - back + delay, 0)] for back in (1, 2)] for row in rows]
    step = LinearRegression().fit(lags, truth[rows])
    path = list(samples.ozone[0, : samples.origins[5] + 1])
    for _ in range(delay + 3):
        path.append(step.predict([[path[-1], path[-2]]])[0])
    np.testing.assert_allclose(fitted.pipeline.model.predict(samples)[0, 5], path[-3:], rtol=1e-6)


def test_a_pooled_model_learns_from_all_stations_rows():
    fitted = fit(small_network(30), {"model": THEIRS, "pooled": True}, {"ozone_lags": 1}, horizon=1)
    training, samples = samples_of(fitted)
    newest, target = training.ozone[:, training.origins].ravel(), training.targets().ravel()
    line = np.polyfit(newest[~np.isnan(target)], target[~np.isnan(target)], 1)
    expected = np.polyval(line, samples.ozone[:, samples.origins])
    assert len(expected) == 2
    np.testing.assert_allclose(fitted.pipeline.model.predict(samples)[..., 0], expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["linear", "ridge", THEIRS])
@pytest.mark.parametrize("left", [0, 3])
def test_an_hour_that_is_hardly_ever_measured_is_interpolated(name, left):
    observations = small_network(100, 1)
    table = observations.table.copy()
    table.loc[table.index[table["time"].dt.hour == 2][left:], "o3"] = np.nan
    fitted = fit(replace(observations, table=table), {"model": name}, horizon=24, origin_hour=23)
    forecast = fitted.pipeline.model.predict(samples_of(fitted)[1])[0]
    np.testing.assert_allclose(forecast[:, 2], (forecast[:, 1] + forecast[:, 3]) / 2)
    assert np.nanmean(np.abs(fitted.predict() - fitted.observed)) < table["o3"].std()


@pytest.mark.parametrize("name", ["linear", "ridge"])
def test_a_constant_station_is_forecast_as_constant(name):
    observations = small_network(60, 1)
    constant = replace(observations, table=observations.table.assign(o3=40.0))
    fitted = fit(constant, {"model": name}, horizon=24, origin_hour=23, **{"quality.enabled": False})
    np.testing.assert_allclose(fitted.predict(), 40)


@pytest.mark.parametrize(
    "entry",
    [
        {"model": "bagged_rtree"},
        {"model": "bagged_rtree", "strategy": "per_lead", "pooled": True},
        {"model": "bagged_ridge", "strategy": "recursive", "transform": "sqrt"},
        {"model": "bagged_ridge", "strategy": "lead_input", "transform": ["fade", "log"], "column_names": True},
    ],
)
def test_stages_equal_separate_fits(entry):
    two, three = (fit(small_network(30), entry | {"params": {"iterations": count}}) for count in (2, 3))
    stages = three.cell.recipe.pipeline({"iterations": 3}, 3).fit_predict_stages(three.panel, three.fold, [2, 3])
    np.testing.assert_allclose([stage.point for stage in stages], [two.predict(), three.predict()], rtol=1e-9)


@pytest.mark.parametrize("scale", SCALES)
def test_a_scale_is_undone(scale):
    ozone = np.array([-2.0, 0, 0.03, 41, 900])
    np.testing.assert_allclose(SCALES[scale].invert(SCALES[scale].apply(ozone)), ozone)


def test_any_model_takes_a_scale():
    fitted = fit(small_network(40, 1), {"model": "climatology", "transform": "log"})
    training, samples = samples_of(fitted)
    clock, row = fitted.panel.clock, samples.origins[0] + 1
    rows = np.arange(training.truth.shape[1])
    alike = training.truth[0, (clock.month(rows) == clock.month(row)) & (clock.hour(rows) == clock.hour(row))]
    assert fitted.predict()[0, 0, 0] == pytest.approx(np.expm1(np.nanmean(np.log1p(alike))), rel=0.02)


def test_each_setting_is_part_of_the_key():
    settings = [{}, {"strategy": "recursive"}, {"transform": "sqrt"}, {"transform": "none"}, {"pooled": True}]
    keys = {cell_of(small_network(40, 1), {"model": "rf"} | one)[1].key for one in settings}
    assert len(keys) == len(settings)
    assert cell_of(small_network(40, 1), {"model": "rf", "transform": "fade"})[1].key in keys


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"model": "var", "strategy": "recursive"}, "settings of tabular models"),
        ({"model": "lstm", "pooled": True}, "one station at a time"),
        ({"model": "rf", "transform": ["fade", "anomaly"]}, "not both"),
        ({"model": "var", "transform": "fade"}, "fade is for tabular"),
        ({"model": "rf", "transform": "logg"}, "nearest is 'log'"),
        ({"model": "rf", "transform": "log, sqrt"}, "not both"),
        ({"model": "rf", "strategy": "direct"}, "per_lead"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(entry, message):
    with pytest.raises(SpecError, match=message):
        cell_of(small_network(40, 1), entry)


@pytest.mark.parametrize(
    ("entry", "features"),
    [({"strategy": "recursive"}, {"calendar": True}), ({"transform": "log"}, FEATURES | {"yearly_cycle": True})],
)
def test_a_feature_set_that_does_not_suit_is_skipped(entry, features):
    with pytest.raises(NotApplicable):
        fit(small_network(40, 1), {"model": "ridge"} | entry, features)


def test_anomaly_carries_the_daily_cycle_and_two_fading_departures():
    cycle = 50 + 20 * np.sin(np.arange(24) * np.pi / 12)
    training, at, origins = prepare(np.tile(cycle, (60, 1)), horizon=24, delay="2h")
    samples = at(origins[:1])
    samples = replace(samples, features=FeatureSet(ozone_lags=24), known_by_station=samples.known + 10)
    samples.known[0, 0, origins[0]] += 24  # so the last day lies 11 above the cycle, and its newest hour 34
    hours = np.arange(1, 25) + 2
    expected = cycle[(origins[0] + samples.leads) % 24] + 11 * np.exp(-hours / 24) + 23 * np.exp(-hours / 8)
    np.testing.assert_allclose(Anomaly.of(training).invert(np.zeros((1, 1, 24)), samples)[0, 0], expected)


def test_lightgbm_is_smaller_only_for_a_daily_forecast_from_the_past():
    past = {"ozone_lags": 24, "calendar": True}
    plan = plan_of(
        small_network(40, 1),
        task={"horizon": 24, "origin_hour": 23},
        feature_sets=[
            {"past": past | {"ablate": ["calendar"]}},
            {"ahead": past | {"known_ahead": ["temperature"], "ablate": True}},
        ],
        models={"lightgbm": {"params": {"min_leaf": 7}}, "as_before": {"model": "lightgbm", "transform": "fade"}},
        test="10d",
    )
    found = {
        (cell.model, cell.feature_set): (
            *map(cell.search.defaults.get, ("trees", "min_leaf")),
            *cell.recipe.model.transforms,
        )
        for cell in plan.cells
    }
    assert found["lightgbm", "past"] == found["lightgbm", "past-without-calendar"] == (50, 7, "anomaly")
    with_ablations = [one for (model, name), one in found.items() if model == "lightgbm" and name.startswith("ahead")]
    assert len(with_ablations) > 1 and set(with_ablations) == {(100, 7, "fade")}
    assert found["as_before", "past"] == (100, 20, "fade")
