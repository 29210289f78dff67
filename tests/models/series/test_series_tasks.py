"""What all the time-series models promise, on every kind of task."""

from dataclasses import replace

import numpy as np
import pytest
from models.series_samples import ozone, prepare
from sklearn.base import clone

from ozonelab.errors import NotApplicable
from ozonelab.models.series.arima import ARIMA
from ozonelab.models.series.day_curves import FAR, VAR
from ozonelab.models.series.own_hour import OwnHour
from ozonelab.models.tabular.svr import SVR

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("model", [VAR(1), FAR(2, 6), ARIMA(1, 1, 1), OwnHour(SVR(gamma=0.05))], ids=repr),
]
DAILY = {"horizon": 24, "origin_hour": 23}


def with_five_missing_years():
    matrix = ozone(2200)
    matrix[150:1976] = np.nan
    return matrix


TASKS = {
    "daily origins": (ozone(300), {}, DAILY),
    "hourly origins": (ozone(300), {}, {"horizon": 48}),
    "quarter hours": (ozone(200, 96), {}, {"horizon": 8, "origin_hour": 5}),
    "daily steps": (ozone(300, 1), {}, {"horizon": 2, "target": "daily_max"}),
    "lead 0": (ozone(300), {"method": "shuffled", "validation": 0.2}, {}),
    "delay": (ozone(300), {}, {**DAILY, "delay": "27h"}),
    "season": (ozone(600), {}, {"months": [6, 7, 8], "hours": [7, 18]}),
    "blocked": (ozone(300), {"method": "blocked", "folds": 3}, DAILY),
    "window": (ozone(400), {"window": "150d"}, DAILY),
    "long gap": (with_five_missing_years(), {}, DAILY),
}


@pytest.mark.parametrize("name", TASKS)
def test_it_forecasts_well_from_the_past_alone(model, name):
    matrix, split, task = TASKS[name]
    training, at, origins = prepare(matrix, split, **task)
    model, samples = clone(model).fit(training), at(origins)
    forecast, rows = model.predict(samples), origins[:, None] + samples.leads
    assert forecast.shape == samples.shape
    errors = forecast[0] - matrix.ravel()[rows]
    assert np.sqrt(np.nanmean(errors**2)) < 1.2 * np.nanstd(matrix, axis=0).mean()
    for position in (0, len(origins) // 2):
        np.testing.assert_array_equal(model.predict(at(origins[[position]]))[0, 0], forecast[0, position])
    assert np.isfinite(model.predict(at(np.arange(3 * matrix.shape[1])))).all()


def test_held_out_days_teach_it_nothing(model):
    matrix, split, task = TASKS["blocked"]
    training, at, origins = prepare(matrix, split, **task)
    changed = matrix.copy()
    changed[origins[0] // 24 + 1 : origins[-1] // 24 - 1] += 50  # the block's last days are inputs of the next
    expected = clone(model).fit(training).predict(at(origins))
    np.testing.assert_array_equal(clone(model).fit(prepare(changed, split, **task)[0]).predict(at(origins)), expected)


def test_resampled_origins_give_another_fit(model):
    training, at, origins = prepare(ozone(200), **DAILY)
    drawn = replace(training, origins=np.random.default_rng(0).choice(training.origins, len(training.origins)))
    whole, bag = (clone(model).fit(samples).predict(at(origins)) for samples in (training, drawn))
    assert 0.01 < np.abs(whole - bag).mean() < 4


def test_a_constant_series_is_forecast_as_it_is(model):
    training, at, origins = prepare(np.full((60, 24), 30.0), **DAILY)
    np.testing.assert_allclose(clone(model).fit(training).predict(at(origins)), 30)


def test_a_week_is_too_short(model):
    with pytest.raises(NotApplicable, match="days of ozone"):
        clone(model).fit(prepare(ozone(8), horizon=1)[0])
