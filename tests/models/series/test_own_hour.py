from dataclasses import replace

import numpy as np
import pytest
from models.series_samples import forecast_after, ozone, prepare
from sklearn.linear_model import LinearRegression
from statsmodels.tsa.ar_model import AutoReg

from ozonelab.models.series.own_hour import OwnHour
from ozonelab.models.tabular.trees import Forest


def test_with_a_linear_regressor_it_is_an_autoregression_for_each_hour():
    matrix = ozone(100)
    expected = np.column_stack([AutoReg(series, 3).fit().forecast(4) for series in matrix.T])
    np.testing.assert_allclose(forecast_after(OwnHour(LinearRegression(), 3), matrix, days=4), expected)


def test_a_day_counts_as_often_as_its_origin_was_drawn():
    matrix = ozone(100)
    training, at, origins = prepare(matrix, horizon=24, origin_hour=23)
    drawn = np.random.default_rng(0).choice(training.origins, 200)
    forecast = OwnHour(LinearRegression(), 1).fit(replace(training, origins=drawn)).predict(at(origins[:1]))
    line = np.polyfit(matrix[drawn // 24, 7], matrix[drawn // 24 + 1, 7], 1)
    assert forecast[0, 0, 7] == pytest.approx(np.polyval(line, matrix[origins[0] // 24, 7]))


@pytest.mark.parametrize("estimator", [Forest(trees=5), LinearRegression()])
@pytest.mark.parametrize("horizon", [24, 48])
def test_fit_predict_equals_fit_then_predict(estimator, horizon):
    training, at, origins = prepare(ozone(60), horizon=horizon)
    expected = OwnHour(estimator).fit(training).predict(at(origins))
    np.testing.assert_allclose(OwnHour(estimator).fit_predict(training, at(origins)), expected)


def test_an_hour_that_is_seldom_measured_is_forecast_by_its_mean():
    matrix = ozone(60)
    matrix[5:, 2] = np.nan
    assert forecast_after(OwnHour(LinearRegression()), matrix)[0, 2] == pytest.approx(matrix[:5, 2].mean())
