"""Leaving out a long record's old rows changes no forecast."""

from dataclasses import replace

import numpy as np
import pytest
from toolkit import plan_of, small_network

from ozonelab.operations.recent import without_old_rows
from ozonelab.sweep.trial import splits_of

FEATURES = {
    "inputs": ["temperature", "no2"],
    "ozone_lags": 30,
    "same_hour": 9,
    "calendar": True,
    "rolling": {"temperature": [72]},
}


@pytest.mark.parametrize("settings", [{"horizon": 30, "delay": "5h"}, {"target": "mda8", "horizon": 2}])
def test_forecasts_are_the_same_whatever_the_gaps(settings):
    observations = small_network(days=200, stations=1)
    plan = plan_of(observations, feature_sets=[{"all": FEATURES}], models=["ridge"], test="30d", **settings)
    whole, rng, cut = plan.panel(plan.cells[0].stations), np.random.default_rng(0), []
    per_day, origins = whole.clock.per_day, np.arange(len(whole) - 5, len(whole))
    for cell in plan.cells:
        pipeline = cell.recipe.pipeline(cell.search.defaults, 0).fit(whole, splits_of(cell, whole).test_fold(0))
        for days_lost in 0, 3, 20, 27, 70:
            values = {name: np.where(rng.random(one.shape) < 0.2, np.nan, one) for name, one in whole.values.items()}
            values["o3"][:, len(whole) - days_lost * per_day :] = np.nan
            values["o3"][:, 5] = 900  # an old record lifts the bound on forecasts
            panel, low = replace(whole, values=values), replace(pipeline, records=np.array([1.0]))
            shorter, recent, left_out = without_old_rows(cell.recipe, low, panel, origins[0])
            np.testing.assert_allclose(shorter.predict(recent, origins - left_out), low.predict(panel, origins))
            cut.append(left_out > 100 * per_day)
    assert any(cut)
    assert not all(cut)
