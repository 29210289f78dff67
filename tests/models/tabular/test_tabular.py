"""One regressor for many leads."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from toolkit import plan_of, small_network

from ozonelab.models.tabular.adapter import Tabular
from ozonelab.sweep.trial import splits_of


@pytest.mark.parametrize("lags", [0, 2])
def test_the_newest_ozone_fades_into_the_forecast_only_if_the_feature_set_reads_it(lags):
    features = {"ozone_lags": lags, "calendar": True}
    plan = plan_of(small_network(40, 1), feature_sets=[{"set": features}], models=["rf"], horizon=12, test="5d")
    cell = plan.cells[0]
    panel, preparation = plan.panel(cell.stations), cell.recipe.pipeline({}, 0).preparation
    fold = splits_of(cell, panel).test_fold(0)
    training = preparation.fit(panel, fold)
    samples = preparation.samples(panel, fold.test)
    forecasts = Tabular(DummyRegressor(strategy="constant", constant=7)).fit(training).predict(samples)[0]
    for origin, forecast in zip(fold.test, forecasts, strict=True):
        departure = (samples.ozone[0, origin] - np.nanmean(training.truth)) * bool(lags)
        np.testing.assert_allclose(forecast, [7 + departure * np.exp(-lead / 8) for lead in range(1, 13)])
