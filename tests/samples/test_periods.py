"""Each station's periods, alone and beside a pooled model, and stations that are held out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toolkit import observations_of, plan_of, small_network

from ozonelab.errors import SpecError
from ozonelab.sweep.trial import splits_of


def network(**spans):
    tables = []
    for station, span in spans.items():
        times = pd.date_range(span[0], f"{span[1]} 23:00", freq="h")
        ozone = np.random.default_rng(len(tables)).uniform(5, 90, len(times))
        tables.append(pd.DataFrame({"station": station, "time": times, "o3": ozone}))
    return observations_of(pd.concat(tables))


def groups(plan):
    return sorted(cell.stations for cell in plan.cells if cell.model == "blend")


def test_stations_from_other_years_keep_their_periods_beside_a_pooled_model():
    data = network(a=("2016-01-01", "2017-12-31"), b=("2016-03-01", "2017-12-31"), c=("2024-01-01", "2025-12-31"))
    alone, beside = (plan_of(data, models=models, horizon=24) for models in (["ridge"], ["ridge", "blend"]))
    assert groups(beside) == [("a", "b"), ("c",)]
    assert not beside.skipped
    assert [beside.periods[station].test for station in "abc"] == [alone.periods[station].test for station in "abc"]
    for station in "abc":
        cells = [cell for cell in beside.cells if station in cell.stations]
        splits = [splits_of(cell, beside.panel(cell.stations)) for cell in cells]
        assert len({one.clock.times(one.test_origins).tobytes() for one in splits}) == 1


def test_a_short_outage_keeps_a_station_in_the_pool_and_a_late_start_does_not():
    data = network(a=("2015-01-01", "2017-12-31"), b=("2015-01-01", "2017-12-10"), c=("2017-06-01", "2017-12-31"))
    plan = plan_of(data, models=["blend"], horizon=24)
    assert groups(plan) == [("a", "b"), ("c",)]
    assert any("fitted apart" in note for note in plan.notes)


@pytest.mark.parametrize(
    ("stuck", "period"), [(slice(-24 * 12, None), "test"), (slice(24 * 30, 24 * 50), "validation")]
)
def test_a_station_without_valid_ozone_in_a_period_is_skipped_before_anything_runs(stuck, period):
    data = small_network(60)
    first = data.table["station"][0]
    table = data.table.copy()
    table.loc[table.index[table["station"] == first][stuck], "o3"] = 40.0
    plan = plan_of(replace(data, table=table), models=["ridge", "blend"], horizon=3, test="10d")
    assert {row.station for row in plan.skipped} == {first}
    assert all(f"valid ozone in the {period} period" in row.reason for row in plan.skipped)
    assert all(first not in cell.stations for cell in plan.cells)


@pytest.mark.parametrize(
    ("first_day", "validation", "folds"),
    [("2013-01-01", "2016-01-02", 1), ("2016-01-01", "2016-03-31", 3), ("2015-04-01", "2016-01-02", 2)],
)
def test_validation_covers_every_season_that_the_data_allows(first_day, validation, folds):
    plan = plan_of(network(a=(first_day, "2017-12-31")), models=["ridge"], horizon=1)
    assert plan.periods["a"].validation == (validation, "2016-12-31")
    splits = splits_of(plan.cells[0], plan.panel(("a",)))
    assert len(splits.validation) == folds
    assert all(len(fold.seen) <= fold.test[0] + 1 for fold in splits.validation)


def test_a_sliding_window_that_falls_into_an_outage_ends_before_it():
    data = network(a=("2016-01-01", "2016-12-31"))
    data = replace(data, table=data.table[~data.table["time"].between("2016-09-01", "2016-11-15")])
    plan = plan_of(data, models=["ridge"], test="2016-11-01", window="20d", refit_every="10d")
    splits = splits_of(plan.cells[0], plan.panel(("a",)))
    assert all(len(splits.test_fold(refit).train) >= 20 for refit in range(splits.refits))


def test_a_pooled_model_never_sees_a_station_that_is_held_out():
    data = small_network(60)
    first, second = data.table["station"].unique()
    features = {"all": {"inputs": ["weather"], "ozone_lags": 2, "yearly_cycle": True}}
    settings = {"horizon": 3, "test": "10d", "held_out": first.upper(), "feature_sets": features}
    plan = plan_of(data, models=["blend"], **settings)
    cell = plan.cells[0]
    assert cell.stations == (second, first)
    panel, preparation = plan.panel(cell.stations), cell.recipe.pipeline({}, 0).preparation
    fold = splits_of(cell, panel).test_fold(0)
    training, samples = preparation.fit(panel, fold), preparation.samples(panel, fold.test)
    assert (training.shape[0], samples.shape[0]) == (1, 2)
    assert np.isfinite(samples.known).all()
    np.testing.assert_array_equal(samples.known[0, :, : len(fold.seen)], training.known[0])
    with pytest.raises(SpecError, match="pooled"):
        plan_of(data, models=["ridge"], **settings)
