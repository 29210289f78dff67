"""The blend's part that forecasts each day's MDA8 and maximum."""

import numpy as np
import pandas as pd
import pytest
from models.pooled.networks import network, panel_of, prepared
from scipy.signal import lfilter

from ozonelab.models.pooled.daily import PooledDaily
from ozonelab.standards.daily import Measure

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def hot_spells(days=200, per_day=24):
    """Each afternoon's peak follows the temperature of the evening before, and comes at an hour that varies."""
    random, hours = np.random.default_rng(0), np.arange(per_day) * 24 / per_day
    heat = lfilter([0.9], [1, -0.3], random.normal(size=days))
    peaks = (90 + 20 * np.roll(heat, 1))[:, None] * np.exp(-(((hours - random.uniform(12, 17, (days, 1))) / 4) ** 2))
    ozone = (20 + peaks.ravel()) * np.array([[1], [1.5]]) + random.normal(size=(2, days * per_day))
    return panel_of(per_day, o3=ozone, temperature=np.tile(20 + heat.repeat(per_day), (2, 1)))


def daily_forecast(panel, task, trees=40):
    preparation, fold = prepared(panel, task=task)
    model = PooledDaily(trees=trees).fit(preparation.fit(panel, fold))
    return model.predict(preparation.samples(panel, fold.test)), fold.test


def measured(panel, measure):
    """Stations × days."""
    hours = panel.observed.reshape(-1, 24, panel.clock.per_day // 24).mean(axis=2)
    values = pd.DataFrame(hours.T).rolling(8 if measure is Measure.MDA8 else 1).mean().max()
    return values.to_numpy().reshape(len(panel.stations), -1)


@pytest.mark.parametrize(
    ("per_day", "task", "day"),
    [
        (24, {"horizon": 24}, 1),
        (24, {"horizon": 16, "origin_hour": 7, "delay": "1h"}, 0),
        (96, {"horizon": 96, "origin_hour": 23}, 1),
    ],
)
def test_it_beats_the_mean_day_from_the_daily_origin_and_serves_no_other(per_day, task, day):
    panel = hot_spells(per_day=per_day)
    forecast, origins = daily_forecast(panel, task)
    served = origins % per_day // (per_day // 24) == task.get("origin_hour", 23)
    assert forecast.daily_only
    for measure, values in forecast.daily.items():
        observed = measured(panel, measure)[:, origins[served] // per_day + day]
        error, spread = np.abs(values[:, served, day] - observed), np.abs(observed - observed.mean(axis=1)[:, None])
        assert error.mean() < 0.7 * spread.mean()
        assert np.isnan(values[:, ~served]).all()
        assert np.isnan(values[:, :, :day]).all()


def test_later_values_change_no_forecast():
    panel, task = hot_spells(days=60), {"horizon": 40, "origin_hour": 7}
    forecast, origins = daily_forecast(panel, task, trees=5)
    later = np.arange(len(panel)) > origins[0]
    changed = panel_of(24, **{name: np.where(later, values / 2, values) for name, values in panel.values.items()})
    again, _ = daily_forecast(changed, task, trees=5)
    for measure in Measure:
        assert np.isfinite(forecast.daily[measure]).all()
        np.testing.assert_allclose(again.daily[measure][:, 0], forecast.daily[measure][:, 0], rtol=1e-9)


def test_dead_constant_and_late_stations_get_finite_days_and_spoil_no_other():
    clean, task = hot_spells(days=100), {"horizon": 24, "origin_hour": 23}
    ozone, temperature = (np.tile(clean.values[name], (3, 1)) for name in ("o3", "temperature"))
    ozone[2], ozone[3], ozone[4, : 85 * 24], temperature[5] = np.nan, 30, np.nan, np.nan
    reference, forecast = (
        daily_forecast(panel, task)[0].daily[Measure.MDA8][..., 1]
        for panel in (clean, panel_of(24, o3=ozone, temperature=temperature))
    )
    assert np.isfinite(forecast).all()
    assert np.abs(forecast[:2] / reference - 1).mean() < 0.05


@pytest.mark.parametrize(
    ("days", "per_day", "task"),
    [
        (40, 24, {"horizon": 0}),
        (40, 24, {"horizon": 6}),
        (40, 24, {"horizon": 24, "hours": (10, 16)}),
        (15, 24, {"horizon": 24}),
        (200, 1, {"horizon": 2}),
    ],
)
def test_it_leaves_to_the_hourly_curve_what_it_cannot_forecast(days, per_day, task):
    forecast, _ = daily_forecast(network(days=days, per_day=per_day), task)
    assert all(np.isnan(values).all() for values in forecast.daily.values())
