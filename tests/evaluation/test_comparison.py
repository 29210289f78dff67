import numpy as np
import pandas as pd
import pytest
from evaluation.launches import made_up, with_days, with_everything
from scipy import stats

from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.evaluation.forecasts import by_pair
from ozonelab.evaluation.profiles import breakdown

pytestmark = pytest.mark.filterwarnings("error")


def test_ties_intervals_and_repeatability():
    launch = made_up(days=90)
    board = compare(launch).leaderboard
    assert list(board["verdict"]) == ["best", "tied", "worse", "worse", "worse"]
    assert list(board["tied"]) == [True, True, False, False, False]
    for name in ("rmse", "mae", "skill"):
        rows = board[board["feature_set"] != "baseline"]
        assert ((rows[f"{name}_low"] < rows[name]) & (rows[name] < rows[f"{name}_high"])).all()
    again = compare(launch)
    pd.testing.assert_frame_equal(board, again.leaderboard)
    assert list(again.pairwise.query("second == 'ridge (lags)'")["p_holm"]) == list(board["p"][1:])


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


@pytest.mark.parametrize("metric", ["crps", "brier", "mda8_rmse", "mda8_mae"])
def test_every_tuning_metric_is_ranked_and_tested(metric):
    launch = with_days(made_up(), metric)
    found = compare(launch)
    board, tests = found.leaderboard.set_index("label"), found.pairwise
    assert list(tests["difference"]) == pytest.approx(
        board[metric][tests["first"]].to_numpy() - board[metric][tests["second"]]
    )
    assert ((board[f"{metric}_low"] < board[metric]) & (board[metric] < board[f"{metric}_high"])).all()
    assert board["skill_low"].iloc[0] < board["skill"].iloc[0] < board["skill_high"].iloc[0]
    assert (board.index[0], board.at["climatology", "verdict"]) == ("ridge (lags)", "worse")


def test_a_champion_is_the_best_whatever_its_rank():
    board = compare(made_up(days=90, champion=("forest", "weather"))).leaderboard.set_index("label")["verdict"]
    assert (board["forest (weather)"], board["ridge (lags)"]) == ("best", "better")


def test_an_ablation_is_the_gap_to_the_whole_feature_set():
    found = compare(with_everything(made_up(days=90)))
    errors, row = found.leaderboard.set_index("label")["rmse"], found.ablations.squeeze()
    assert (row["label"], row["without"], row["verdict"]) == ("forest (lags)", "forecasts", "worse")
    assert 0 < row["low"] < row["difference"] < row["high"]
    assert row["difference"] == pytest.approx(errors["forest (weather)"] - errors["forest (lags)"])


@pytest.mark.parametrize("by", ["season", "year", "month", "hour", "lead"])
def test_scores_by_period_keep_the_launchs_winner_and_baseline(by):
    launch = made_up()
    table = breakdown(launch.results, lambda station: by_pair(launch.predictions(station)), "rmse", by)
    rows = pd.concat(map(launch.predictions, "ab"), ignore_index=True).dropna(subset="observed")
    seasons = rows["time"].dt.month.map({5: "MAM", 6: "JJA"})
    rows[by] = seasons if by == "season" else rows["lead"] if by == "lead" else getattr(rows["time"].dt, by)
    errors = ((rows["predicted"] - rows["observed"]) ** 2).groupby(
        [rows["model"], rows[by], rows["station"]]
    ).mean() ** 0.5
    best = table[table["best"]].set_index(by)
    assert {*best["model"], *best["baseline"]} == {"ridge", "persistence"}
    assert best["rmse"].to_dict() == pytest.approx(errors["ridge"].groupby(by).mean().to_dict())
    skills = (1 - errors["ridge"] / errors["persistence"]).groupby(by).mean()
    assert best["skill"].to_dict() == pytest.approx(skills.to_dict())
