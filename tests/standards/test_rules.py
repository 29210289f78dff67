import math

import numpy as np
import pandas as pd
import pytest

import ozonelab
from ozonelab.standards import daily
from ozonelab.standards.limits import STANDARDS, exceeds, rule_of, standard
from ozonelab.standards.units import ozone_factor

WINDOWS = {"eu": (range(-7, 17), 18), "us": (range(7, 24), 13), "china": (range(17), 14)}


def looped_mda8(hourly, name):
    starts, needed = WINDOWS[name]
    for midnight in range(0, len(hourly), 24):
        means = []
        for start in starts:
            window = hourly[max(midnight + start, 0) : midnight + start + 8]
            if np.isfinite(window).sum() >= 6:
                means.append(np.nanmean(window))
            elif name == "us" and math.floor(np.nansum(window) / 8) > 70:
                means.append(np.nansum(window) / 8)
        if name == "us":
            means = [math.floor(mean) for mean in means]
        counts = len(means) >= needed or (name == "us" and max(means, default=0) > 70)
        yield max(means) if counts else np.nan


@pytest.mark.parametrize("name", WINDOWS)
def test_each_standards_mda8_matches_a_loop_over_any_leading_axes(name):
    random = np.random.default_rng(0)
    shape = (2, 3, 24 * 30)
    hourly = np.where(random.random(shape) < 0.22, np.nan, random.gamma(2, 28, shape))
    expected = np.array([[list(looped_mda8(series, name)) for series in group] for group in hourly])
    assert 0.1 < np.isnan(expected).mean() < 0.9
    np.testing.assert_allclose(standard(name, STANDARDS[name].unit).mda8(hourly), expected)


def test_a_chinese_day_does_not_inherit_the_evening_before():
    hourly = np.full(48, 50.0)
    hourly[16:24] = 250
    assert standard("eu", "ug/m3").mda8(hourly).tolist() == [250, 225]
    assert standard("china", "ug/m3").mda8(hourly).tolist() == [250, 50]


@pytest.mark.parametrize(("hours", "ppb", "expected"), [(8, 71, 71), (8, 70.9, np.nan), (5, 120, 75), (5, 112, np.nan)])
def test_an_incomplete_us_day_counts_only_if_it_exceeds(hours, ppb, expected):
    hourly = np.full(24, np.nan)
    hourly[11 : 11 + hours] = ppb
    np.testing.assert_equal(standard("us", "ppb").mda8(hourly), [expected])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", ["ppb", "ug/m3"])
@pytest.mark.parametrize("name", STANDARDS)
def test_a_day_at_the_limit_does_not_exceed_it_in_either_unit(name, unit, dtype):
    own, applied = STANDARDS[name], standard(name, unit)
    levels = np.array([own.limit_8h, own.limit_8h + 1]) * ozone_factor(own.unit, unit, rule_of(name))
    days = applied.mda8(np.repeat(levels[:, None], 24, axis=1).astype(dtype))
    assert exceeds(days, applied.limit_8h).tolist() == [[False], [True]]


def test_the_daily_maximum_needs_three_quarters_of_its_hours():
    hourly = np.tile(np.arange(24.0), 3)
    hourly[24:30] = hourly[48:55] = np.nan
    np.testing.assert_equal(daily.daily_maximum(hourly[None]), [[23, 23, np.nan]])
    np.testing.assert_equal(daily.daily_maximum(hourly, (7, 19)), [18, 18, 18])


@pytest.mark.parametrize("unit", ["ppb", "ug/m3"])
@pytest.mark.parametrize(
    ("name", "starts"), [("us", [55, 71, 86, 106]), ("china", [101, 161, 216, 266]), ("india", [51, 101, 169, 209])]
)
def test_categories_by_mda8_begin_at_the_published_values(name, starts, unit):
    applied = standard(name, unit)
    factor = ozone_factor(STANDARDS[name].unit, unit, applied.rule)
    names = [category.name for category in applied.index.categories]
    assert applied.category(np.array(starts) * factor, np.nan).tolist() == names[1:5]
    assert applied.category((np.array(starts) - 1) * factor, np.nan).tolist() == names[:4]


def test_the_european_index_goes_by_the_highest_hour_and_needs_a_unit():
    mda8, maximum = [50, 50, 50, 50], [60, 121, 181, np.nan]
    for name in ("eu", "who", 90):
        assert standard(name, "ug/m3").category(mda8, maximum).tolist() == ["Good", "Poor", "Extremely poor", ""]
    assert standard(90, None).category(mda8, maximum).tolist() == [""] * 4
    assert standard("us", "ppb").category(70.9, np.nan) == "Moderate"


@pytest.mark.slow
@pytest.mark.parametrize(("data", "name", "days"), [("beijing", "china", 3005), ("california", "us", 1100)])
def test_exceedance_days_of_real_networks(real_data, data, name, days):
    observations = ozonelab.read_data(real_data / data)
    hourly = observations.table.pivot(index="time", columns="station", values="o3")
    hours = pd.date_range(hourly.index[0].normalize(), hourly.index[-1].normalize() + pd.Timedelta("23h"), freq="h")
    applied = standard(name, observations.unit)
    assert exceeds(applied.mda8(hourly.reindex(hours).to_numpy().T), applied.limit_8h).sum() == days
