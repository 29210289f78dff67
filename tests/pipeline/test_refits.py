"""Refits that are updated, and settings that share their work, against fits that are each made alone."""

from dataclasses import replace

import numpy as np
import pytest
from toolkit import plan_of, small_network

from ozonelab.sweep import trial
from ozonelab.sweep.grouping import refit_blocks, setting_groups

LAGS = {"ozone_lags": 6, "same_hour": 2, "calendar": True}
WEATHER = LAGS | {"inputs": ["temperature", "no2"], "input_lags": 2, "known_ahead": ["humidity"]}
ROLLING = {"inputs": ["no2"], "rolling": {"o3": [30], "temperature": [5]}, "derived": {"ox": "o3 + no2"}}
DAILY = {"horizon": 24, "origin_hour": 23}
UPDATED = {
    "ridge": ("ridge", WEATHER, {"task": DAILY}),
    "collinear": ("linear", WEATHER | {"ozone_lags": 24}, {"task": DAILY}),
    "delayed": ("ridge", WEATHER, {"task": {"horizon": 30, "origin_hour": 7, "delay": {"o3": "2h", "no2": "40h"}}}),
    "rolling": ("ridge", ROLLING, {"task": {"horizon": 3, "delay": "1h"}, "preprocessing": {"fill": "profile"}}),
    "unbounded": ("linear", WEATHER, {"task": {"horizon": 2}, "preprocessing": {"bound_inputs": False}}),
    "some hours": ("ridge", WEATHER, {"task": DAILY | {"hours": [7, 18]}}),
    "now": ("linear", {"inputs": ["temperature", "no2"]}, {"task": {"horizon": 0}}),
    "one lead": ("ridge", LAGS, {"task": {"horizon": 1, "target": "daily_max"}}),
    "no past": ("ridge", {"calendar": True}, {"task": DAILY}),
    "window": ("ridge", WEATHER | ROLLING, {"task": DAILY | {"delay": "3h"}, "window": "20d"}),
    "short window": ("ridge", WEATHER | {"inputs": ["rain"]}, {"task": {"horizon": 2}, "window": "3d"}),
    "window in outages": ("climatology", LAGS, {"task": {"horizon": 2}, "window": "30h"}),
    "climatology": ("climatology", LAGS, {"task": DAILY | {"delay": "3h"}}),
}
NOT_UPDATED = {
    "yearly cycle": ("ridge", LAGS | {"yearly_cycle": True}, {}),
    "few refits": ("ridge", LAGS, {"refit_every": "5d"}),
    "many inputs": ("ridge", {"ozone_lags": 200}, {}),
    "regression": ("ridge", WEATHER, {"preprocessing": {"fill": "regression"}}),
    "outliers": ("ridge", WEATHER, {"preprocessing": {"outliers": "replace"}}),
    "selection": ("ridge", WEATHER | {"select": {"method": "pca", "keep": 2}}, {}),
    "lead as input": ({"ridge": {"strategy": "lead_input"}}, LAGS, {}),
    "recursive": ({"ridge": {"strategy": "recursive"}}, LAGS, {}),
    "fade": ({"ridge": {"transform": "fade"}}, LAGS, {}),
    "log": ({"ridge": {"transform": "log"}}, LAGS, {}),
    "bagged": ({"ridge": {"bagged": True, "params": {"iterations": 2}}}, LAGS, {}),
}


def awkward_station(seed):
    """Short and long gaps, an hour that is measured only lately, and inputs that leave their range in the test."""
    observations, rng = small_network(days=90, stations=1), np.random.default_rng(seed)
    table = observations.table.copy()
    for name in "o3", "temperature", "no2", "humidity":
        values = table[name].to_numpy(copy=True)
        if name != "o3":
            values[-rng.integers(24, 240) :] += 10 * np.nanstd(values)
        for start in [*rng.integers(0, len(values), 12), len(values) - rng.integers(60, 300)]:
            values[start : start + rng.choice([1, 5, 9, 30])] = np.nan
        table[name] = values
    table.loc[(table["time"].dt.hour == 13) & (table.index < len(table) - 24 * 60), "o3"] = np.nan
    return replace(observations, table=table)


def cell_of(model, features, settings, seed=0):
    settings = {"task": DAILY, "test": "14d", "refit_every": "1d", "enabled": False} | settings
    models = [model] if isinstance(model, str) else model
    plan = plan_of(awkward_station(seed), feature_sets=[{"set": features}], models=models, **settings)
    cell = next(cell for cell in plan.cells if cell.model in models)
    return plan.panel(cell.stations), cell


def forecast(panel, cell, refits):
    return trial.test(panel, cell, cell.search.defaults, 0, refits).forecast.point


def one_by_one(panel, cell):
    folds = map(trial.splits_of(cell, panel).test_fold, range(cell.refits))
    forecasts = [
        cell.recipe.pipeline(cell.search.defaults, cell.seed).fit(panel, fold).predict(panel, fold.test)
        for fold in folds
    ]
    return np.concatenate(forecasts, axis=1)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(UPDATED)))
def test_updated_refits_equal_independent_ones(seed, name):
    panel, cell = cell_of(*UPDATED[name], seed)
    assert cell.recipe.updates_refits(cell.refits) and refit_blocks(cell) == [range(cell.refits)]
    expected = one_by_one(panel, cell)
    np.testing.assert_allclose(forecast(panel, cell, range(cell.refits)), expected, atol=1e-4, rtol=1e-6)
    cut = [forecast(panel, cell, refits) for refits in (range(3), range(3, cell.refits))]
    np.testing.assert_allclose(np.concatenate(cut, axis=1), expected, atol=1e-4, rtol=1e-6)


def test_least_squares_on_fewer_rows_than_inputs_stays_close():
    """Such a fit magnifies rounding some ten billion times, however it is made."""
    panel, cell = cell_of("linear", WEATHER | {"ozone_lags": 24}, {"window": "25d"}, seed=11)
    np.testing.assert_allclose(forecast(panel, cell, range(cell.refits)), one_by_one(panel, cell), atol=0.05)


@pytest.mark.parametrize("name", NOT_UPDATED)
def test_refits_are_not_updated_where_the_table_changes_or_it_would_not_pay(name):
    _, cell = cell_of(*NOT_UPDATED[name])
    assert not cell.recipe.updates_refits(cell.refits)
    assert [refit for block in refit_blocks(cell) for refit in block] == list(range(cell.refits))


@pytest.mark.parametrize("model", ["ridge", "climatology"])
def test_an_updated_refit_reads_nothing_after_its_origin(model):
    panel, cell = cell_of(model, LAGS | {"inputs": ["temperature", "no2"]}, {})
    origin = trial.splits_of(cell, panel).test_origins[6]
    later = np.arange(len(panel)) > origin
    changed = replace(panel, values={name: values + 500 * later for name, values in panel.values.items()})
    before, after = (forecast(one, cell, range(cell.refits))[0] for one in (panel, changed))
    np.testing.assert_allclose(after[:7], before[:7], atol=1e-8)
    assert np.abs(after[7:] - before[7:]).max() > 1


@pytest.mark.parametrize("entry", [{}, {"transform": "anomaly"}, {"transform": "sqrt"}, {"strategy": "recursive"}])
def test_settings_of_one_job_score_as_they_do_alone(entry):
    panel, cell = cell_of({"ridge": entry}, WEATHER, {})
    settings = [{"alpha": alpha} for alpha in (0.01, 30, 3000)]
    assert setting_groups(cell, settings) == [settings]
    for setting, together in zip(settings, trial.validate(panel, cell, settings, None), strict=True):
        alone = trial.validate(panel, cell, [setting], None)[0]
        np.testing.assert_allclose(together.forecast.point, alone.forecast.point, atol=1e-8)


def test_slow_fits_stay_apart():
    _, cell = cell_of("lightgbm", LAGS, {})
    assert len(setting_groups(cell, [{"leaves": 4}, {"leaves": 8}])) == 2
    assert len(refit_blocks(cell)) == cell.refits


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ridge", "linear"])
def test_updated_refits_on_real_data(real_data, model):
    from ozonelab.api.launch import prepare

    features = LAGS | {"ozone_lags": 24, "inputs": ["weather", "pollutants"], "known_ahead": ["temperature"]}
    experiment = {"task": DAILY, "split": {"refit_every": "5d"}, "feature_sets": {"all": features}, "models": [model]}
    plan = prepare(experiment, next((real_data / "beijing").glob("*Dongsi*")), (), (), None)
    cell = plan.cells[0]
    panel = plan.panel(cell.stations)
    np.testing.assert_allclose(forecast(panel, cell, range(cell.refits)), one_by_one(panel, cell), atol=1e-4)
