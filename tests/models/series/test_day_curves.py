import numpy as np
import pytest
from models.series_samples import forecast_after, ozone, prepare
from scipy.interpolate import make_lsq_spline
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from statsmodels.tsa.api import VAR as ReferenceVAR

from ozonelab.models.series.day_curves import FAR, VAR


@pytest.mark.parametrize("order", [1, 5])
def test_var_matches_statsmodels_over_three_days(order):
    matrix = ozone(500)
    model = VAR(order)
    forecast = forecast_after(model, matrix, days=3)
    np.testing.assert_allclose(forecast, ReferenceVAR(matrix).fit(order).forecast(matrix[-order:], 3), atol=1e-5)
    assert model.describe() == {"method": "least squares"}


@pytest.mark.parametrize(("order", "components", "basis"), [(1, 3, 8), (2, 6, 12)])
def test_far_is_a_var_on_the_principal_scores_of_smoothed_curves(order, components, basis):
    matrix, hours = ozone(300), np.linspace(0, 1, 24)
    knots = np.r_[0, 0, 0, np.linspace(0, 1, basis - 2), 1, 1, 1]
    mean = matrix[order - 1 : -1].mean(axis=0)
    curves = make_lsq_spline(hours, (matrix - mean).T, knots)(hours).T
    pca = PCA(components).fit(curves[order - 1 : -1])
    scores = pca.transform(curves)
    expected = mean + pca.inverse_transform(ReferenceVAR(scores).fit(order).forecast(scores[-order:], 2))
    np.testing.assert_allclose(forecast_after(FAR(order, components, basis), matrix, days=2), expected, atol=1e-5)


def test_far_with_every_component_is_var():
    matrix = ozone(200)
    np.testing.assert_allclose(forecast_after(FAR(1, 99, 99), matrix), forecast_after(VAR(1), matrix), atol=1e-6)


def test_each_hour_learns_from_the_days_on_which_it_was_measured():
    matrix = ozone(300)
    matrix[np.random.default_rng(0).random(matrix.shape) < 0.1] = np.nan
    training, at, origins = prepare(matrix, horizon=24, origin_hour=23)
    forecast = VAR(1).fit(training).predict(at(origins[:1]))[0, 0]
    filled, truth = training.ozone.reshape(-1, 24), training.truth.reshape(-1, 24)[1:]
    for hour, valid in enumerate(~np.isnan(truth.T)):
        regression = LinearRegression().fit(filled[:-1][valid], truth[valid, hour])
        assert forecast[hour] == pytest.approx(regression.predict(filled[-1:])[0], abs=1e-5)


@pytest.mark.parametrize("days", [101, 128, 200])
def test_var_shrinks_when_days_are_too_few_for_its_slopes(days):
    matrix = ozone(days + 200)
    training, at, origins = prepare(matrix, {"test": "200d"}, horizon=24, origin_hour=23)
    model = VAR(5).fit(training)
    error = model.predict(at(origins))[0] - matrix[days:]
    assert error.std() < (matrix[days:] - matrix[:days].mean(axis=0)).std()
    assert "ridge" in model.describe()["method"]


def test_an_unseen_time_of_issue_builds_on_the_last_seen_one():
    training, at, origins = prepare(ozone(200), horizon=24, origin_hour=23)
    model = VAR(1).fit(training)
    np.testing.assert_allclose(model.predict(at(origins + 5))[..., :19], model.predict(at(origins))[..., 5:])
