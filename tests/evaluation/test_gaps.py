import numpy as np
import pandas as pd
import pytest
from evaluation.launches import made_up, with_days
from sklearn.metrics import brier_score_loss, root_mean_squared_error

from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.evaluation.gaps import Verdict, gap
from ozonelab.standards.limits import standard

pytestmark = pytest.mark.filterwarnings("error")


def forecasts(model, spread, seed, days=123):
    time = pd.date_range("2020-05-01", periods=24 * days, freq="h")
    errors = np.random.default_rng(seed).normal(0, spread, len(time))
    table = pd.DataFrame({"station": "a", "model": model, "time": time, "observed": 80.0, "predicted": 80 + errors})
    return table.assign(origin=time - pd.Timedelta(hours=1))


@pytest.mark.parametrize("blunder", [None, 2500, 1e6])
def test_a_model_that_loses_every_day_stays_worse_when_it_blunders_too(blunder):
    first, second = forecasts("A", 10, 0), forecasts("B", 20, 1)
    if blunder:
        second.loc[1000, "predicted"] = blunder
    board = compare(launch_from_predictions(pd.concat([first, second]))).leaderboard
    assert (list(board["verdict"]), list(board["tied"])) == (["best", "worse"], [True, False])
    assert gap(first, second).verdict == Verdict.BETTER


def test_a_far_larger_error_is_never_a_tie():
    first, second = forecasts("A", 10, 0), forecasts("B", 10, 1)
    assert gap(second, first).verdict == Verdict.TIED
    second.loc[1000, "predicted"] = 2500
    assert (gap(second, first).verdict, gap(first, second).verdict) == (Verdict.LIKELY_WORSE, Verdict.LIKELY_BETTER)


def test_losing_nearly_every_day_is_never_a_tie():
    first, second = forecasts("A", 10, 0), forecasts("B", 20, 1)
    first.loc[1000, "predicted"] = 900  # which brings the two errors close
    found = gap(second, first)
    assert found.p > 0.05
    assert found.verdict == Verdict.LIKELY_WORSE


def test_only_shared_measurements_count():
    first, second = forecasts("A", 10, 0).iloc[240:], forecasts("B", 12, 1).iloc[:2400]
    second = second.assign(observed=second["observed"].mask(second.index >= 2160, 81))
    found = gap(first, second.sample(frac=1, random_state=0))
    errors = [
        root_mean_squared_error(*table.loc[240:2159, ["observed", "predicted"]].T.to_numpy())
        for table in (first, second)
    ]
    assert (found.first, found.second, found.rows, found.days) == pytest.approx((*errors, 1920, 80))
    assert found.low < found.difference < found.high < 0
    nothing = gap(first, second.assign(station="b"))
    assert (nothing.rows, nothing.verdict) == (0, Verdict.UNTESTED)


def test_daily_tables_are_compared_without_the_networks_rows():
    days = with_days(made_up(["a"])).daily
    first, second = (days[days["model"] == name] for name in ("ridge", "climatology"))
    rows = first.query("station == 'a'").dropna()
    found = gap(first, second, "brier", standard("eu", "ug/m3"))
    assert found.first == pytest.approx(brier_score_loss(rows["observed"] > 120, rows["probability"]))
    assert found.verdict == Verdict.BETTER
