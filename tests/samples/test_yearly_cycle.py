import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

from ozonelab.samples.clock import Clock
from ozonelab.samples.yearly_cycle import YearlyCycle

DAILY = Clock(np.datetime64("2020-01-01"), np.timedelta64(1, "D"))
HOURLY = Clock(np.datetime64("2019-03-01T00"), np.timedelta64(1, "h"))
DAYS = np.arange(366)


def smooth(year):
    return YearlyCycle().fit(year[None], DAILY).at(DAILY, DAYS)[0]


def test_it_is_a_smoothing_spline_of_the_year_repeated():
    angle = DAYS * 2 * np.pi / 366
    year = 40 + 15 * np.sin(angle) + 6 * np.cos(2 * angle) + np.random.default_rng(0).normal(0, 8, 366)
    # A penalty of 1 a day on the second differences of 36 coefficients, as one on the integral of squared curvature.
    spline = make_smoothing_spline(np.arange(-732, 1098), np.tile(year, 5), lam=366 * (366 / 36) ** 3)
    np.testing.assert_allclose(smooth(year), spline(DAYS), atol=0.15)


def test_a_year_has_about_five_degrees_of_freedom():
    assert np.trace([smooth(impulse) for impulse in np.eye(366)]) == pytest.approx(5, abs=0.2)


def test_each_station_and_hour_has_its_own_cycle_which_carries_into_later_years():
    rows = np.arange(4 * 365 * 24)
    wave = np.sin(HOURLY.day_of_year(rows) * 2 * np.pi / 366) * HOURLY.hour(rows) / 2
    cycles = np.array([30 + wave, 50 + HOURLY.hour(rows) - wave])
    seen = np.where(np.random.default_rng(0).random(cycles.shape) < 0.2, np.nan, cycles)[:, : len(rows) // 2]
    np.testing.assert_allclose(YearlyCycle().fit(seen, HOURLY).at(HOURLY, rows), cycles, atol=0.7)


def test_a_rising_spring_is_not_carried_on_through_the_rest_of_the_year():
    curve = smooth(np.where(DAYS < 90, 20 + DAYS / 3, np.nan))
    assert curve.min() > 5
    assert curve.max() < 65


def test_an_hour_without_data_gets_the_overall_mean():
    series = np.tile([np.nan, *range(1, 24)], 30)[None]
    np.testing.assert_allclose(YearlyCycle().fit(series, HOURLY).at(HOURLY, np.arange(2)), [[12, 1]])
