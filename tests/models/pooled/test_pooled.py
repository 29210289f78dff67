"""The pooled forecasters, their features and the blend."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.signal import lfilter

from ozonelab.models.ensemble.blend import Blend
from ozonelab.models.ensemble.weights import combine, learn_weights
from ozonelab.models.pooled.context import Context
from ozonelab.models.pooled.history import block_means, fading_mean, same_hour_mean
from ozonelab.models.pooled.lightgbm import PooledLightGBM
from ozonelab.models.pooled.mlp import PooledMLP
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.samples.clock import Clock
from ozonelab.samples.columns import Columns
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.splits import Splits
from ozonelab.spec.task import FeatureSet, Preprocessing, Split, Task

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def network(stations=3, days=60, per_day=24):
    """Ozone follows the day, and the temperature of three steps earlier, which wanders."""
    random, rows = np.random.default_rng(0), np.arange(days * per_day)
    warmth = lfilter([0.4], [1, -0.9], random.normal(size=len(rows)))
    ozone = 60 + 20 * np.sin(2 * np.pi * rows / per_day) + 12 * np.roll(warmth, 3)
    ozone = ozone * np.linspace(1, 2, stations)[:, None] + random.normal(size=(stations, len(rows)))
    return panel_of(per_day, o3=ozone, temperature=np.tile(15 + warmth, (stations, 1)))


def panel_of(per_day, **values):
    clock = Clock(np.datetime64("2020-03-01", "s"), np.timedelta64(86400 // per_day, "s"))
    names = tuple(map(str, range(len(values["o3"]))))
    return Panel(names, clock, values, values["o3"], ~np.isnan(values["o3"]))


def prepared(panel, task=None, split=None, **features):
    task, features = Task(**task or {"horizon": 12}), FeatureSet(inputs=["weather?"], **features)
    splits = Splits(panel, task, Split(**split or {"test": 0.2}), 0)
    columns = Columns.of(features, panel, splits.training_rows)
    return Preparation(task, features, columns, Preprocessing()), splits.test_fold(0)


def blend(seed=0):
    mlp = PooledMLP(networks=1, units=32, steps=600, learning_rate=0.01, dropout=0.1, seed=seed)
    return Blend({"mlp": mlp, "trees": PooledLightGBM(trees=40, leaves=15, max_rows=6000, seed=seed)})


def forecasts(panel, model=None, **settings):
    """Each part's forecasts, and what was then observed."""
    preparation, fold = prepared(panel, **settings)
    parts = Pipeline(preparation, model or blend()).fit(panel, fold).predict_parts(panel, fold.test)
    return parts, take(panel.observed, fold.test[:, None] + np.array(preparation.task.leads))


def errors(panel, **settings):
    parts, observed = forecasts(panel, **settings)
    return np.nanmean(np.abs(parts - observed), axis=(1, 2, 3))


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

    def features(origins):
        tables = []
        context.forecast(preparation.samples(panel, origins), lambda table: tables.append(table) or 0)
        return [np.r_[one.at_origin[0], one.at_leads[0].ravel(), one.profile[0], one.scale[0]] for one in tables]

    for first in (0, 1, 5, 17):
        # Samples for one origin end at that origin.
        np.testing.assert_allclose(features(fold.test[[first]]), features(fold.test[first:]), atol=1e-6)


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


def test_examples_come_from_the_training_origins_and_targets_alone():
    panel = network(days=20)
    preparation, fold = prepared(panel)
    samples = preparation.fit(panel, fold)
    rows = np.arange(samples.truth.shape[1])
    # Each target is its own row's number, so an example shows where it came from.
    samples = replace(samples, truth=np.tile(np.where(rows % 3, rows, np.nan), (3, 1)), origins=fold.train[::7])
    table, departure = Context().fit(samples).examples(samples, rows=90, leads=4, seed=0)
    assert departure.shape == (90, 4)
    targets, learned = np.rint(table.profile + table.scale * departure), ~np.isnan(departure)
    assert (targets[learned] % 3).all()
    assert np.isin((targets - table.hours)[learned], samples.origins).all()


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
