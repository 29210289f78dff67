import numpy as np
import pandas as pd
import pytest
from toolkit import observations_of, plan_of, small_network

from ozonelab.errors import DataError
from ozonelab.sweep.trial import splits_of


def splits(observations, **settings):
    plan = plan_of(observations, **settings)
    cell = next(cell for cell in plan.cells if cell.model == "climatology")
    return splits_of(cell, plan.panel(cell.stations))


def hourly(*periods):
    times = pd.DatetimeIndex(np.concatenate([pd.date_range(*period, freq="h") for period in periods]))
    return observations_of(pd.DataFrame({"time": times, "o3": np.random.default_rng(0).uniform(5, 90, len(times))}))


def times(made, rows):
    return pd.DatetimeIndex(made.clock.times(np.asarray(rows)))


@pytest.mark.parametrize("seed", range(12))
def test_no_fit_sees_past_its_first_origin_and_validation_ends_before_the_test(seed):
    rng = np.random.default_rng(seed)
    delay = int(rng.integers(4))
    task = {
        "horizon": int(rng.choice([0, 1, 24, 48])),
        "hours": [int(rng.integers(12)), 20],
        "delay": {"o3": f"{delay}h"} if delay else {},
    }
    split = {
        "test": rng.choice(["12d", "0.2"]),
        "folds": int(rng.integers(1, 4)),
        "refit_every": "3d",
        "window": rng.choice(["20d", None]),
    }
    made = splits(small_network(stations=1), task=task, split=split)
    tests = [made.test_fold(refit) for refit in range(made.refits)]
    late = max(delay, task["horizon"] == 0)
    for fold in [*made.validation, *tests]:
        assert np.flatnonzero(fold.seen).max() == fold.test.min() - late
        assert fold.seen.sum() <= (20 * 24 if split["window"] else np.inf)
    assert made.validation[-1].test.max() + task["horizon"] <= made.test_origins[0] - late
    np.testing.assert_array_equal(np.concatenate([fold.test for fold in tests]), made.test_origins)


def test_the_last_year_gives_365_midnight_origins():
    made = splits(hourly(("2015-01-01", "2017-12-31 23:00")), task={"horizon": 24, "origin_hour": 23}, refit_every="1d")
    assert list(times(made, made.test_origins)) == list(pd.date_range("2016-12-31 23:00", "2017-12-30 23:00"))
    assert made.refits == 365


def test_a_date_starts_the_test():
    made = splits(hourly(("2015-01-01", "2015-12-31")), test="2015-10-01")
    assert times(made, made.test_origins)[0] == pd.Timestamp("2015-10-01")


def test_missing_years_count_for_no_share_and_no_validation():
    data = hourly(("2019-01-01", "2019-12-31 23:00"), ("2025-01-01", "2025-12-31 23:00"))
    made = splits(data, test=0.25)
    assert times(made, made.test_origins)[0] == pd.Timestamp("2025-07-02 12:00")
    made = splits(data, validation="365d")
    assert set(times(made, made.validation[0].test).year) == {2019}


def test_data_shorter_than_the_test_keeps_most_for_training_and_says_so():
    made = splits(hourly(("2015-01-01", "2015-12-31 23:00")))
    assert len(made.test_origins) == 8760 // 4
    assert "too short" in made.notes[0]


def test_blocked_folds_hide_their_own_targets_and_the_test():
    made = splits(small_network(stations=1), horizon=6, split={"method": "blocked", "folds": 4, "test": 0.2})
    for fold in made.validation:
        assert not fold.seen[fold.test[:, None] + made.leads].any()
        assert len(fold.seen) <= made.test_origins[0] + 1
    assert made.validation[0].train.max() > made.validation[0].test.max()


def test_a_shuffled_split_partitions_the_latest_whole_season():
    data = hourly(("2015-01-01", "2017-07-15"))
    task = {"months": [6, 7, 8], "hours": [7, 18], "latest_season": True}
    made = splits(data, task=task, split={"method": "shuffled", "test": 0.16, "folds": 10})
    rows = np.concatenate([made.test_origins, *(fold.test for fold in made.validation)])
    assert len(set(rows)) == len(rows) == 92 * 11
    assert set(times(made, rows).year) == {2016}
    for fold in made.validation:
        assert not fold.seen[[*fold.test, *made.test_origins]].any()


def test_shuffled_validation_can_precede_a_test_that_follows_time():
    made = splits(small_network(stations=1), horizon=1, split={"method": "shuffled", "test": "10d", "validation": 0.2})
    (fold,) = made.validation
    assert max(fold.train.max(), fold.test.max()) < made.test_origins[0]
    assert fold.test.min() < fold.train.max()


def test_a_season_without_data_is_named():
    with pytest.raises(DataError, match=r"only 0 ozone values in task.months \[1\]"):
        splits(small_network(), months=[1])
