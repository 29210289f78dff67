import warnings

import numpy as np
import pytest
from models.series_samples import forecast_after, ozone, prepare
from statsmodels.tsa.arima.model import ARIMA as ReferenceARIMA

from ozonelab.errors import SpecError
from ozonelab.models.series.arima import ARIMA


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("order", [(5, 0, 0), (1, 0, 1), (0, 0, 2), (1, 1, 1), (2, 1, 0), (0, 1, 0), (2, 2, 0)])
def test_forecasts_match_statsmodels(order, gaps):
    matrix = ozone(400, per_day=1)
    if gaps:
        matrix[[20, 21, 50, 52, 90, *range(100, 140)]] = np.nan
    with warnings.catch_warnings(action="ignore"):
        expected = ReferenceARIMA(matrix[:, 0], order=order).fit().forecast(3)
    model = ARIMA(*order)
    np.testing.assert_allclose(forecast_after(model, matrix, days=3)[:, 0], expected, atol=0.01)
    assert model.describe() == {"converged": True}


def test_each_hour_is_a_series_of_its_own():
    matrix = ozone(100)
    alone = [forecast_after(ARIMA(2, 0, 1), matrix[:, [hour]], days=2) for hour in range(24)]
    np.testing.assert_allclose(forecast_after(ARIMA(2, 0, 1), matrix, days=2), np.hstack(alone), atol=1e-4)


def test_a_random_walk_forecasts_the_newest_known_value_at_that_hour():
    matrix = ozone(60)
    training, at, origins = prepare(matrix, horizon=48, delay="3h")
    samples = at(origins)
    expected = samples.ozone[:, samples.same_hour_rows(origins[:, None], samples.leads)]
    np.testing.assert_allclose(ARIMA(0, 1, 0).fit(training).predict(samples), expected)


def test_too_few_days_for_the_terms_give_the_mean_and_say_so():
    matrix, model = ozone(50, per_day=1), ARIMA(20, 0, 10)
    assert forecast_after(model, matrix).item() == pytest.approx(matrix.mean())
    assert model.describe() == {"converged": False}


def test_a_wrong_order_is_named():
    with pytest.raises(SpecError, match="d must be a whole number from 0 to 2"):
        forecast_after(ARIMA(d=3), ozone(60))
