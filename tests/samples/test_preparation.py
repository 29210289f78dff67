import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from preparing import frame, prepared, whole
from toolkit import scramble_after

from ozonelab.errors import SpecError
from ozonelab.samples.table import lead_columns
from ozonelab.spec.task import Task

HOUR = pd.Timedelta(hours=1)


def test_lags_follow_the_clock_across_filtered_hours():
    observations = whole()
    features = {"inputs": ["no2", "wind_direction"], "input_lags": 2, "ozone_lags": 2, "rolling": {"nox": [8]}}
    _, samples, _ = prepared(observations, features, hours=[7, 18], delay={"no2": "2h"})
    raw, got = observations.table.set_index("time"), frame(samples)
    expected = {
        "no2": raw["no2"].shift(2),
        "no2_lag2": raw["no2"].shift(3),
        "wind_direction_sin": np.sin(np.radians(raw["wind_direction"])),
        "nox_mean_8": raw["nox"].rolling(8).mean(),
        "nox_max_8": raw["nox"].rolling(8).max(),
        "o3_lag1": raw["o3"].shift(1),
        "o3_lag2": raw["o3"].shift(2),
    }
    assert set(got.index.hour) == set(range(7, 18))
    for name, series in expected.items():
        np.testing.assert_allclose(got[name], series[got.index], err_msg=name)


@pytest.mark.parametrize("fill", ["carry", "mean", "median", "profile", "regression", "neighbours"])
def test_gaps_are_filled_sensibly_and_from_the_past_alone(fill):
    observations = whole(stations=2)
    table = observations.table
    own = table[table["station"] == table["station"][0]].set_index("time")
    truth, gap = own["temperature"], own.index[-60:-56]
    table.loc[(table["station"] == table["station"][0]) & table["time"].isin(gap), "temperature"] = np.nan
    features = {"inputs": ["weather"]}
    got = frame(prepared(observations, features, fill=fill)[1])["temperature"][gap]
    training = truth.iloc[:-240]
    august = training[training.index.month == 8]
    expected = {
        "carry": truth[gap[0] - HOUR],
        "mean": training.mean(),
        "median": training.median(),
        "profile": august.groupby(august.index.hour).mean()[gap.hour].to_numpy(),
    }
    if fill in expected:
        np.testing.assert_allclose(got, expected[fill])
    else:
        assert np.abs(got - truth[gap]).mean() < np.abs(expected["profile"] - truth[gap]).mean()
    later_changed = frame(prepared(scramble_after(observations, gap[1]), features, fill=fill)[1])["temperature"]
    np.testing.assert_array_equal(later_changed[gap[:2]], got[:2])


@pytest.mark.parametrize("outliers", ["drop", "replace"])
def test_outliers_leave_the_training_rows_and_stay_in_the_test(outliers):
    observations = whole()
    observations.table.loc[[100, 900], ["o3", "no2"]] = 900.0
    training, samples, plan = prepared(observations, {"inputs": ["no2", "rain"]}, outliers=outliers)
    assert np.nanmax(training.targets()) < 900
    assert frame(training)["no2"].max() < 900
    assert (100 in training.origins) == (outliers == "replace")
    assert frame(samples)["no2"].max() == np.nanmax(plan.panel(plan.cells[0].stations).observed) == 900


def test_a_forecast_is_read_only_once_it_has_been_issued():
    observations = whole()
    table = observations.table
    issues = pd.date_range(table["time"].min() + 6 * HOUR, table["time"].max(), freq="D")
    rows = [
        (table["station"][0], issued, issued + lead * HOUR, issued.weekday() + lead / 100)
        for issued in issues
        for lead in range(60)
    ]
    observations = replace(observations, forecasts=pd.DataFrame(rows, columns=["station", "issued", "time", "cams"]))
    _, samples, plan = prepared(observations, {"known_ahead": ["cams"]}, horizon=24)
    origins = pd.DatetimeIndex(samples.clock.times(samples.origins))
    newest = issues[issues.searchsorted(origins + HOUR, side="right") - 1]
    got = lead_columns(samples, samples.origins, np.array(24))["cams_ahead"]
    np.testing.assert_allclose(got, newest.day_of_week + ((origins - newest) / HOUR + 24) / 100)
    assert not plan.notes


def test_measurements_read_ahead_are_labelled_as_a_perfect_forecast():
    observations = whole()
    _, samples, plan = prepared(observations, {"known_ahead": ["temperature"]}, horizon=5)
    got = lead_columns(samples, samples.origins, np.array(5))["temperature_ahead"]
    np.testing.assert_array_equal(got, observations.table["temperature"].to_numpy()[samples.origins + 5])
    assert "perfect-forecast upper bound" in plan.notes.pop()


def test_daily_targets_equal_those_of_pandas():
    observations = whole(days=80)
    raw = observations.table.set_index("time")
    band = raw.between_time("12:00", "15:00").resample("D")
    for task, expected in [
        ({"target": "daily_max", "hours": [12, 16]}, band["o3"].max()),
        ({"target": "mda8"}, raw["o3"].rolling(8).mean().resample("D").max()),
    ]:
        training, _, _ = prepared(observations, {"inputs": ["temperature"]}, task=task | {"horizon": 1})
        days = training.clock.times(training.origins + 1)
        np.testing.assert_allclose(training.targets().ravel(), expected[days])
        if "hours" in task:
            np.testing.assert_allclose(
                frame(training)["temperature"], band["temperature"].mean()[frame(training).index]
            )


def test_a_forecast_of_every_third_hour_is_interpolated_within_its_issue():
    observations = whole()
    table = observations.table
    issues = pd.date_range(table["time"].min(), table["time"].max(), freq="D")
    rows = [
        (table["station"][0], issued, issued + lead * HOUR, 100 * issued.weekday() + lead)
        for issued in issues
        for lead in range(0, 40, 3)
    ]
    forecasts = pd.DataFrame(rows, columns=["station", "issued", "time", "cams"])
    _, samples, plan = prepared(replace(observations, forecasts=forecasts), {"known_ahead": ["cams"]}, horizon=7)
    origins = pd.DatetimeIndex(samples.clock.times(samples.origins))
    got = lead_columns(samples, samples.origins, np.array(7))["cams_ahead"]
    newest = issues[issues.searchsorted(origins + HOUR, side="right") - 1]
    np.testing.assert_allclose(got, 100 * newest.day_of_week + (origins - newest) / HOUR + 7)
    assert not plan.notes

    ended = replace(observations, forecasts=forecasts[: len(forecasts) // 2])
    assert "test forecasts have cams ahead" in prepared(ended, {"known_ahead": ["cams"]}, horizon=7)[2].notes.pop()


def test_a_misspelt_member_of_a_group_is_named():
    with pytest.raises(SpecError, match="humidity"):
        prepared(whole(), {"inputs": ["temperature|humdity"]})


@pytest.mark.parametrize("name", ["eu", "china", "us"])
def test_the_mda8_target_follows_the_standard(name):
    observations = replace(whole(days=80), unit="ppb")
    _, _, plan = prepared(observations, {"ozone_lags": 1}, target="mda8", horizon=1, standard=name)
    by_start = observations.table.set_index("time")["o3"].rolling(8).mean().shift(-7)
    first, last = {"eu": (-7, 16), "china": (0, 16), "us": (7, 23)}[name]
    days = pd.date_range(by_start.index[24], by_start.index[-48], freq="D")
    expected = np.array([by_start[day + first * HOUR : day + last * HOUR].max() for day in days])
    observed = plan.panel(plan.cells[0].stations).observed[0, 1:-1]
    np.testing.assert_allclose(observed, np.floor(expected + 1e-6) if name == "us" else expected, rtol=1e-6)


def test_a_task_stored_without_a_rule_keeps_that_of_the_eu():
    task = Task(target="mda8")
    del task.__dict__["mda8_rule"]
    assert pickle.loads(pickle.dumps(task)).mda8_rule is None
