"""The pooled forecasters, their features and the blend."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models.pooled.networks import blend, errors, forecasts, network, panel_of, points, prepared
from scipy.optimize import linprog

from ozonelab.models.ensemble.blend import Blend
from ozonelab.models.ensemble.weights import combine, learn_weights
from ozonelab.models.pooled import features
from ozonelab.models.pooled.context import Context
from ozonelab.models.pooled.history import block_means, fading_mean, same_hour_mean
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.models.pooled.ridge import PooledRidge
from ozonelab.pipeline.pipeline import Pipeline

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_running_statistics_match_pandas():
    series = np.random.default_rng(0).normal(size=103)
    table, alpha = pd.Series(series), 1 - np.exp(-1 / 5)
    np.testing.assert_allclose(fading_mean(series, 5), table.ewm(alpha=alpha).mean())
    by_hour = table.groupby(table.index % 4).transform(lambda one: one.ewm(alpha=alpha).mean())
    np.testing.assert_allclose(same_hour_mean(series, 5, 4), by_hour)
    blocks = block_means("x", series, np.array([50]), (3, 24), per_day=24)
    np.testing.assert_allclose(np.ravel([*blocks.values()]), [series[50], series[48:50].mean(), series[27:48].mean()])


def test_each_part_beats_the_true_daily_cycle_and_gains_from_inputs_known_ahead():
    panel = network()
    without, ahead = errors(panel), errors(panel, known_ahead=["temperature"])
    cycle = panel.observed.reshape(3, -1, 24).mean(axis=1, keepdims=True)
    assert (without < 0.9 * np.abs(panel.observed.reshape(3, -1, 24) - cycle).mean()).all()
    assert (ahead < 0.85 * without).all()


@pytest.mark.parametrize(("days", "per_day"), [(30, 24), (900, 1), (12, 96)])
def test_features_depend_on_no_later_row_and_no_other_origin(days, per_day):
    panel = network(days=days, per_day=per_day)
    panel.values["o3"][np.random.default_rng(0).random(panel.observed.shape) < 0.2] = np.nan
    preparation, fold = prepared(panel)
    context = Context().fit(preparation.fit(panel, fold))

    def first_rows(origins):
        past = NetworkPast(context, preparation.samples(panel, origins))
        maker = features.StationTables(past, origins, np.tile(past.samples.leads, (len(origins), 1)))
        tables = map(maker.of, past.stations())
        return [np.r_[one.at_origin[0], one.at_leads[0].ravel(), one.profile[0], one.scale[0]] for one in tables]

    for first in (0, 1, 5, 17):
        # Samples for one origin end at that origin.
        np.testing.assert_allclose(first_rows(fold.test[[first]]), first_rows(fold.test[first:]), atol=1e-6)


def test_a_seed_repeats_and_the_unit_does_not_matter():
    panel = network(days=25)
    parts, _ = forecasts(panel)
    np.testing.assert_array_equal(forecasts(panel)[0], parts)
    assert (forecasts(panel, blend(seed=1))[0] != parts).any(axis=(1, 2, 3)).all()
    halved = panel_of(24, **panel.values | {"o3": panel.observed / 2})
    np.testing.assert_allclose(forecasts(halved)[0] * 2, parts, rtol=1e-5)


def test_gaps_spikes_and_silent_stations_leave_the_others_forecasts_sound():
    clean = network(stations=5, days=40)
    ozone, temperature = clean.observed.copy(), clean.values["temperature"].copy()
    ozone[0, 100::97], ozone[1, 200:600], ozone[2, :800], ozone[3] = 900, np.nan, np.nan, 0
    temperature[4] = np.nan
    parts, _ = forecasts(panel_of(24, o3=ozone, temperature=temperature))
    reference, observed = forecasts(clean)
    assert np.isfinite(parts).all()
    assert parts[:, 0].max() < 250
    assert np.abs(parts - observed)[:, [1, 4]].mean() < 1.3 * np.abs(reference - observed)[:, [1, 4]].mean()


@pytest.mark.parametrize(
    ("per_day", "settings"),
    [
        (24, {"task": {"horizon": 24, "origin_hour": 9, "delay": "2h"}, "yearly_cycle": True}),
        (24, {"task": {"horizon": 0}, "split": {"method": "shuffled", "test": 0.2}}),
        (96, {"task": {"horizon": 8, "hours": (10, 16), "months": (4,)}}),
    ],
)
def test_one_station_with_ozone_alone_beats_its_mean_on_other_tasks(per_day, settings):
    panel = panel_of(per_day, o3=network(stations=1, days=90, per_day=per_day).observed)
    assert (errors(panel, **settings) < 0.85 * np.abs(panel.observed - panel.observed.mean()).mean()).all()


def test_a_held_out_station_is_forecast_nearly_as_well_and_changes_no_other():
    panel = network(stations=4, days=40)
    trained, observed = forecasts(panel)
    preparation, fold = prepared(panel)
    three = panel.at_stations(slice(3))
    pipeline = Pipeline(preparation, blend()).fit(replace(panel, held_out=1), fold)
    parts = points(pipeline, panel, fold.test)
    np.testing.assert_allclose(parts[:, :3], points(Pipeline(preparation, pipeline.model), three, fold.test), rtol=1e-6)
    held_out, seen = (np.abs(one - observed)[:, 3].mean(axis=(1, 2)) for one in (parts, trained))
    assert (held_out < 1.1 * seen).all()


@pytest.mark.parametrize("training", ["low season", "constant", "silent"])
def test_ozone_far_above_what_training_saw_is_no_spike(training):
    panel = network(stations=2, days=100)
    ozone, first_days = panel.values["o3"], slice(30 * 24)
    ozone[0, first_days] *= {"low season": 0.3, "constant": 0, "silent": np.nan}[training]
    preparation, fold = prepared(panel, split={"test": "70d"})
    context = Context().fit(preparation.fit(panel, fold))
    origins = fold.test[-200:]
    [profile] = features.forecasts(NetworkPast(context, preparation.samples(panel, origins)), [lambda table: 0])
    assert profile[0].mean() == pytest.approx(ozone[0, origins].mean(), rel=0.1)


def test_examples_come_from_the_training_origins_and_targets_alone():
    panel = network(days=20)
    preparation, fold = prepared(panel)
    samples = preparation.fit(panel, fold)
    rows = np.arange(samples.truth.shape[1])
    # Each target is its own row's number, so an example shows where it came from.
    samples = replace(samples, truth=np.tile(np.where(rows % 3, rows, np.nan), (3, 1)), origins=fold.train[::7])
    table, departure = features.examples(NetworkPast.fit(samples), rows=90, leads=4, seed=0)
    assert departure.shape == (90, 4)
    targets, learned = np.rint(table.profile + table.scale * departure), ~np.isnan(departure)
    assert (targets[learned] % 3).all()
    assert np.isin((targets - table.hours)[learned], samples.origins).all()


def test_memory_grows_by_a_few_series_a_station_however_many_inputs_it_has():
    def peak(stations):
        panel = network(stations, days=400)
        inputs = ("temperature", "humidity", "pressure", "rain", "wind_speed", "solar_radiation")
        panel = panel_of(24, o3=panel.observed, **dict.fromkeys(inputs, panel.values["temperature"]))
        preparation, fold = prepared(panel)
        tracemalloc.start()
        model = Blend({"ridge": PooledRidge(max_rows=1200)})
        Pipeline(preparation, model).fit_predict(panel, replace(fold, test=fold.test[-5:]))
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size / panel.observed[0].nbytes

    assert (peak(10) - peak(2)) / 8 < 6  # one copy of a station's variables would be 7 series


def test_a_forecast_in_blocks_of_origins_is_the_same(monkeypatch):
    panel = network(days=25)
    preparation, fold = prepared(panel, known_ahead=["temperature"])
    pipeline = Pipeline(preparation, PooledRidge(max_rows=2000)).fit(panel, fold)
    whole = pipeline.predict(panel, fold.test)
    monkeypatch.setattr(features, "_VALUES_AHEAD_AT_ONCE", 2000)
    monkeypatch.setattr(features, "_PAIRS_AT_ONCE", 300)
    np.testing.assert_allclose(pipeline.predict(panel, fold.test), whole, rtol=1e-5)


def test_weights_from_a_draw_of_the_measured_values_are_nearly_those_of_all(monkeypatch):
    random = np.random.default_rng(0)
    observed = random.normal(50, 10, (4, 500, 6))
    parts = observed + random.normal(size=(2, 4, 500, 6)) * np.reshape([1, 2], (2, 1, 1, 1))
    observed[1], observed[2, ::2] = np.nan, np.nan
    monkeypatch.setattr("ozonelab.models.ensemble.weights._MAX_CASES", 3000)
    assert learn_weights(parts, observed) == pytest.approx([0.8, 0.2], abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_weights_match_a_linear_programme(seed):
    random = np.random.default_rng(seed)
    observed = random.normal(50, 10, (2, 50, 3))
    parts = observed + random.normal(size=(3, 2, 50, 3)) * np.reshape([1, 2, 9], (3, 1, 1, 1))
    error, slack = (parts - observed).reshape(3, -1).T, -np.eye(300)
    best = linprog(
        np.r_[np.zeros(3), np.ones(300) / 300],
        np.block([[error, slack], [-error, slack]]),
        np.zeros(600),
        [np.r_[np.ones(3), np.zeros(300)]],
        [1],
    )
    weights = learn_weights(np.concatenate([parts, parts], axis=1), np.concatenate([observed, observed * np.nan]))
    assert min(weights) >= 0
    assert sum(weights) == pytest.approx(1)
    assert np.abs(combine(parts, weights) - observed).mean() == pytest.approx(best.fun, rel=1e-3)


def test_parts_weigh_the_same_without_weights_or_observations():
    parts = np.arange(8.0).reshape(2, 1, 2, 2)
    np.testing.assert_allclose(combine(parts, None), parts.mean(axis=0))
    assert learn_weights(parts, np.full((1, 2, 2), np.nan)) == [0.5, 0.5]
