import numpy as np
import pandas as pd
import pytest
from evaluation.launches import PAIRS, made_up
from scipy import stats

from ozonelab.errors import OzonelabError
from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.evaluation.leaderboard import leaderboard

pytestmark = pytest.mark.filterwarnings("error")


def results(**errors):
    """Validation errors at an easy and a hard station. The test errors would rank the other way round."""
    return pd.DataFrame(
        {"station": station, "model": model, "feature_set": "baseline" if model.startswith("base") else "x"}
        | {"status": "ok" if value else "skipped", "val_rmse": value, "rmse": -(value or 0), "baseline": "base"}
        for model, values in errors.items()
        for station, value in zip(("easy", "hard"), values, strict=True)
    )


@pytest.mark.parametrize(
    ("errors", "order"),
    [
        ({"base": (10, 50), "partial": (8, None), "whole": (8, 40)}, ["whole", "partial", "base"]),
        ({"base": (10, 50), "partial": (30, None), "whole": (20, 100)}, ["base", "whole", "partial"]),
        ({"partial": (9, None), "whole": (8, 40)}, ["whole", "partial"]),
    ],
)
def test_missing_the_hard_station_does_not_win(errors, order):
    assert list(leaderboard(results(**errors), "rmse")["model"]) == order


def test_a_baseline_that_knows_more_than_any_model_is_not_the_best():
    board = leaderboard(results(base_persistence=(2, 2), base=(30, 30), model=(20, 20)), "rmse")
    assert list(board["model"]) == ["base_persistence", "model", "base"]
    assert list(board["best"]) == [False, True, False]


def test_ties_intervals_and_repeatability():
    launch = made_up(days=90)
    board = compare(launch).leaderboard
    assert list(board["verdict"]) == ["best", "tied", "worse", "worse", "worse"]
    assert list(board["tied"]) == [True, True, False, False, False]
    for name in ("rmse", "mae", "skill"):
        rows = board.dropna(subset=name)
        assert ((rows[f"{name}_low"] < rows[name]) & (rows[name] < rows[f"{name}_high"])).all()
    pd.testing.assert_frame_equal(board, compare(launch).leaderboard)


def test_the_test_period_does_not_choose_the_winner():
    launch = made_up(days=90)
    launch.results.loc[launch.results["feature_set"] == "weather", "val_rmse"] = 1
    verdicts = compare(launch).leaderboard.set_index("label")["verdict"]
    assert (verdicts["forest (weather)"], verdicts["ridge (lags)"]) == ("best", "better")


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_the_tested_difference_is_the_one_on_the_leaderboard(metric):
    found = compare(made_up(leads=range(1, 49), metric=metric))
    errors, tests = found.leaderboard.set_index("label")[metric], found.pairwise
    assert list(tests["difference"]) == pytest.approx(errors[tests["first"]].to_numpy() - errors[tests["second"]])


@pytest.mark.parametrize(("by", "period"), [("day", "D"), ("month", "M")])
def test_tests_by_period_match_scipy_on_the_rows(by, period):
    time, rng = pd.date_range("2020-01-01", "2020-06-30 23:00", freq="h"), np.random.default_rng(0)
    errors = pd.DataFrame({"a": rng.normal(0, 1, len(time)), "b": rng.normal(0, 1.03, len(time))}, time)
    table = errors.melt(var_name="model", value_name="predicted", ignore_index=False).reset_index(names="time")
    found = compare(launch_from_predictions(table.assign(observed=0.0)), "t", by)
    losses = (errors**2).groupby(time.to_period(period)).mean()
    assert found.pairwise["p"].item() == pytest.approx(stats.ttest_rel(losses["a"], losses["b"]).pvalue)


def test_profiles_match_grouped_rows():
    launch = made_up(["a"], leads=range(1, 49), keep=lambda times: times.hour % 6 == 5)
    rows, profiles = launch.predictions("a").query("model == 'ridge'"), compare(launch).profiles["ridge (lags)"]
    squares = (rows["predicted"] - rows["observed"]) ** 2
    keys = {"lead": rows["lead"]} | {name: getattr(rows["time"].dt, name) for name in ("hour", "day_of_week", "month")}
    for name, key in keys.items():
        assert list(profiles[name]) == pytest.approx(list(squares.groupby(key).mean() ** 0.5))


def test_external_forecasts_in_any_order_score_as_the_launch_did():
    launch = made_up(leads=range(1, 49))
    table = pd.concat(map(launch.predictions, "ab")).sample(frac=1, random_state=0)
    ours = compare(launch)
    for columns in ([], ["origin"], ["lead"]):
        theirs = compare(launch_from_predictions(table.drop(columns=columns), "x", "ug/m3", launch.standard))
        for name, keys in (("leaderboard", ["label"]), ("fairmode", ["label", "forecast_day"])):
            found, expected = (getattr(side, name).set_index(keys).sort_index() for side in (theirs, ours))
            shared = found.columns.intersection(["rmse", "rmse_low", "skill", "coverage", "mqi90"])
            pd.testing.assert_frame_equal(found[shared], expected[shared])


def test_external_models_are_compared_on_common_rows():
    table = made_up(pairs={pair: 1 for pair in PAIRS if pair[1] == "lags"}).predictions("a")
    late = table["time"] >= "2021-05-20"
    launch = launch_from_predictions(table[late | (table["model"] == "ridge")])
    assert list(launch.results["n"]) == [table["observed"][late].count() / 2] * 2
    assert "common" in launch.caveats[0]
    assert launch.results["skill"].isna().all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time": ["2020-01-01"] * 2}, "several forecasts"),
        ({"time": ["2020-01-01"] * 2, "model": ["a", "b"]}, "disagree"),
        ({"time": ["2020-01-01", None]}, "time is empty in 1"),
        ({"time": ["1/2/20", "2/2/20"]}, "must hold times"),
        ({"model": ["a", "b"]}, "nothing can be scored"),
        ({"observed": [None, None]}, "nothing can be scored"),
        ({"predicted": ["1", "high"]}, "must hold numbers"),
        ({"lead": [1, -1]}, "negative lead"),
    ],
)
def test_external_mistakes_are_named(columns, message):
    table = {"time": ["2020-01-01", "2020-01-02"], "observed": [1, 2], "predicted": [1, 2]}
    with pytest.raises(OzonelabError, match=message):
        launch_from_predictions(pd.DataFrame(table | columns))


def test_a_baseline_that_is_second_everywhere_can_still_be_the_best():
    table = results(base_a=(10, 90), base_b=(90, 10), base_c=(11, 11), model=(20, 20))
    board = leaderboard(table.assign(baseline=table["station"].map({"easy": "base_a", "hard": "base_b"})))
    assert board["model"][board["best"]].item() == "base_c"
    assert set(board["baselines"]) == {"base_a, base_b"}


def test_external_units():
    table = pd.DataFrame({"time": ["2020-01-01"], "observed": 0.05, "predicted": 0.06})
    launch = launch_from_predictions(table, unit="ppm")
    assert (launch.unit, launch.results["mae"].item()) == ("ppb", pytest.approx(10))
    assert launch_from_predictions(table, unit="µg/m³").unit == "ug/m3"
    with pytest.raises(OzonelabError, match="unknown unit"):
        launch_from_predictions(table, unit="knots")
