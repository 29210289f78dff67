import numpy as np
import pandas as pd
import pytest
import xarray
from evaluation.launches import made_up
from scores.categorical import BinaryContingencyManager

from ozonelab.errors import OzonelabError
from ozonelab.evaluation import air_quality
from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.standards.daily import mda8
from ozonelab.standards.limits import standard


def looped_mda8(hourly, rule):
    starts, needed = (range(-7, 17), 18) if rule == "eu" else (range(7, 24), 13)
    for midnight in range(0, len(hourly), 24):
        windows = [hourly[max(midnight + start, 0) : midnight + start + 8] for start in starts]
        means = [np.nanmean(window) for window in windows if np.isfinite(window).sum() >= 6]
        yield max(means) if len(means) >= needed else np.nan


@pytest.mark.parametrize("rule", ["eu", "us"])
def test_mda8_matches_a_loop(rule):
    rng = np.random.default_rng(0)
    hourly = np.where(rng.random((2, 24 * 40)) < 0.2, np.nan, rng.gamma(3, 20, (2, 24 * 40)))
    expected = np.array([list(looped_mda8(series, rule)) for series in hourly])
    assert 0.1 < np.isnan(expected).mean() < 0.9
    np.testing.assert_allclose(mda8(hourly, rule), expected)


def test_standards_come_in_the_unit_of_the_data():
    assert standard("EU", "ppb").limits_1h == pytest.approx((180 / 1.996, 240 / 1.996))
    assert standard("us", "ug/m3").limit_8h == pytest.approx(70 * 1.962)
    assert [standard(name, "ug/m3").limit_8h for name in ("who", "eu", "india", "china")] == [100, 120, 100, 160]
    assert standard("55", None).limit_8h == 55


@pytest.mark.parametrize(
    ("name", "unit", "message"), [("eu", None, "--unit"), ("whoo", "ppb", "'who'"), ("nan", "ppb", "positive")]
)
def test_a_standard_is_never_guessed(name, unit, message):
    with pytest.raises(OzonelabError, match=message):
        standard(name, unit)


def test_exceedance_scores_match_the_scores_package():
    rng = np.random.default_rng(0)
    observed = rng.integers(110, 128, 300).astype(float)
    predicted = observed + rng.integers(-6, 6, 300)
    table = BinaryContingencyManager(*(xarray.DataArray(values > 120) * 1 for values in (predicted, observed)))
    names = ["accuracy", "success_ratio", "probability_of_detection", "frequency_bias", "threat_score"]
    expected = [float(getattr(table, name)()) for name in [*names, "gilberts_skill_score"]]
    counts = air_quality.contingency(np.append(observed, np.nan), np.append(predicted, 200), 120)
    assert list(air_quality.exceedance_scores(**counts).values()) == pytest.approx(expected)


def test_peak_bands():
    bands = air_quality.peak_bands(np.array([180, *[200.0] * 5]), np.array([0, 201, 190, 189, 240, 100.0]), 180)
    assert list(bands.values()) == [5, -80, 1, 1, 1, 0, 1, 1]


def test_fairmode_check_values():
    assert air_quality.uncertainty([0, 120]) == pytest.approx([17.064, 21.6])
    assert air_quality.network_mqi([0.5, np.nan, 0.9, 1.3, 0.7, 0.6]) == pytest.approx(0.9 + 0.5 * 0.4)
    assert air_quality.network_mqi([1.0]) == 0.9
    observed = np.array([120, 120, 120, 120, np.nan, np.nan])
    assert air_quality.forecast_mqi(observed[:5], observed[:5] + 10.8) == pytest.approx(0.5)
    assert np.isnan(air_quality.forecast_mqi(observed, observed))


def test_daily_scores_take_one_origin_a_day_and_go_by_forecast_day():
    launch = made_up(["a"], {("m", "x"): 1}, leads=range(1, 49), keep=lambda times: times.hour >= 0, unit="ppb")
    table, found = launch.predictions("a"), compare(launch)
    clock = pd.date_range("2021-05-01", periods=42 * 24, freq="h")
    observed = np.array(list(looped_mda8(table.groupby("time")["observed"].first().reindex(clock).to_numpy(), "eu")))
    for day in (0, 1):
        rows = table[(table["origin"].dt.hour == 23) & ((table["lead"] - 1) // 24 == day)]
        predicted = np.array(list(looped_mda8(rows.set_index("time")["predicted"].reindex(clock).to_numpy(), "eu")))
        counts = found.exceedances.query("measure == 'MDA8' and forecast_day == @day").iloc[0]
        assert counts["hits"] == ((observed > 120 / 1.996) & (predicted > 120 / 1.996)).sum() > 0
        assert found.daily["rmse"][day] == pytest.approx(np.sqrt(np.nanmean((predicted - observed) ** 2)))
        o, p, q = 1.996 * observed[1 + day :], 1.996 * predicted[1 + day :], 1.996 * observed[: -1 - day]
        known = np.isfinite(o + p + q)
        allowed = abs(o - q) + 0.18 * np.sqrt((1 - 0.79**2) * q**2 + 0.79**2 * 120**2)
        mqi = np.sqrt(np.mean((p - o)[known] ** 2) / np.mean(allowed[known] ** 2))
        assert found.fairmode["mqi90"][day] == pytest.approx(0.9 * mqi)


@pytest.mark.parametrize(("ppb", "hits"), [(70.9, 0), (71, 9)])
@pytest.mark.parametrize(("unit", "factor"), [("ppb", 1), ("ug/m3", 1.962)])
def test_the_us_rule_truncates_to_whole_ppb(ppb, hits, unit, factor):
    table = pd.DataFrame({"time": pd.date_range("2020", periods=240, freq="h"), "observed": ppb * factor})
    launch = launch_from_predictions(table.assign(predicted=table["observed"]), "x", unit, "us")
    assert compare(launch).exceedances["hits"].item() == hits


def test_a_us_day_does_not_borrow_from_the_next_origin():
    time = pd.date_range("2020", periods=240, freq="h")
    predicted = np.where((time.day == 5) & (time.hour < 7), 500, 10)
    table = pd.DataFrame({"time": time, "lead": time.hour + 1, "observed": 10, "predicted": predicted})
    table.loc[time.day == 5, "observed"] = np.nan
    table.loc[(time.day == 5) & (time.hour < 7), "observed"] = 10
    assert compare(launch_from_predictions(table, "x", "ppb", "us")).exceedances["false_alarms"].item() == 0


def test_quarter_hours_become_hourly_means_and_an_estimate_is_no_forecast():
    launch = made_up(["a"], {("m", "x"): 1}, days=8, step="15min", leads=[0])
    hours = launch.predictions("a").resample("h", on="time")[["observed", "predicted"]]
    observed, predicted = mda8(hours.mean().where(hours.count() >= 3).to_numpy().T)
    found = compare(launch)
    assert found.daily["bias"].item() == pytest.approx(np.nanmean(predicted - observed))
    assert found.fairmode.empty


@pytest.mark.parametrize(
    ("shape", "measures"),
    [
        ({"leads": [0], "keep": lambda times: (times.hour >= 7) & (times.hour < 18)}, set()),
        ({"leads": [1], "keep": lambda times: times.hour >= 0}, set()),
        ({"leads": [1], "step": "1D"}, set()),
        ({"leads": [1], "step": "1D", "target": "mda8"}, {"MDA8"}),
        ({"leads": [1], "step": "1D", "target": "daily_max"}, {"daily 1-hour maximum"}),
    ],
)
def test_daily_scores_only_where_the_task_gives_them(shape, measures):
    assert set(compare(made_up(["a"], **shape)).exceedances["measure"]) == measures
