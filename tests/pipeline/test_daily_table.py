"""The daily table and the distributions of a cell, from the sweep's own functions."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toolkit import plan_of, scramble_after, small_network

from ozonelab.errors import SpecError
from ozonelab.models.forecast import Forecast
from ozonelab.pipeline import daily, tables
from ozonelab.pipeline.calibration import Calibration, quantile_columns
from ozonelab.pipeline.network import HighestStation
from ozonelab.pipeline.parquet import cell_parquet
from ozonelab.standards.daily import Measure
from ozonelab.sweep import scoring, trial

MORNING = {"horizon": 64, "origin_hour": 7}


def scored(observations, task, model="ridge", **settings):
    plan = plan_of(
        observations, task=task, models=[model], test="40d", sampler="none", **{"standard": "china"} | settings
    )
    for cell in plan.cells:
        if cell.model == model:
            panel, setting = plan.panel(cell.stations), cell.search.defaults
            validation = trial.validate(panel, cell, [setting], None)[0]
            for result in scoring.score(panel, cell, validation, [[trial.test(panel, cell, setting, 0, range(1))]]):
                yield cell, panel, result


def table(result, name):
    return pd.read_parquet(io.BytesIO(result.files[f"{name}.parquet"]))


def chinese_mda8(hours):
    return hours.rolling(8, min_periods=6).mean().iloc[7:].max()


@pytest.fixture(scope="module")
def network():
    return small_network(days=160)


@pytest.fixture(scope="module")
def mornings(network):
    return list(scored(network, MORNING))


def test_daily_values_join_the_measured_hours_with_the_forecast_ones(mornings):
    _, panel, result = mornings[0]
    days, hours = table(result, "daily").query("tested").dropna(subset="observed"), table(result, "predictions")
    measured = pd.Series(panel.observed[0], panel.clock.times(np.arange(len(panel))))
    assert set(days["days_ahead"]) == {0, 1, 2}
    for row in days.sample(25, random_state=0).itertuples():
        day = measured[row.day : row.day + pd.Timedelta(hours=23)]
        assert (row.observed, row.observed_maximum) == pytest.approx((chinese_mda8(day), day.max()))
        joined = hours[hours["origin"] == row.origin].set_index("time")["predicted"].reindex(day.index).fillna(day)
        if joined.notna().all():
            assert (row.estimate_mda8, row.estimate_maximum) == pytest.approx((chinese_mda8(joined), joined.max()))
    assert ((days["lower"] <= days["mda8"]) & (days["mda8"] <= days["upper"])).all()
    assert (days["warning"] == (days["probability"] > result.metrics["warn_above"])).all()
    assert result.metrics["brier"] == pytest.approx(((days["probability"] - (days["observed"] > 160)) ** 2).mean())


def test_a_limit_that_was_passed_before_the_origin_is_certain(network):
    *_, result = next(scored(network, {"horizon": 28, "origin_hour": 19}, standard=90))
    today = table(result, "daily").query("tested and days_ahead == 0 and reached_mda8 > 90")
    assert len(today)
    assert (today["probability"] == 1).all()
    assert (today["lower"] >= today["reached_mda8"]).all()


@pytest.mark.parametrize("standard", ["eu", "us"])
def test_a_band_of_hours_warns_of_its_highest_hour_on_every_day(network, standard):
    days = table(next(scored(network, MORNING | {"hours": [8, 16]}, "yesterday", standard=standard))[2], "daily")
    assert days["mda8"].isna().all()
    assert days["maximum"].notna().all()
    assert days["warning"].notna().all() == (standard == "eu")  # the US has no 1-hour limit


def test_today_is_forecast_across_a_delay_at_midday(network):
    days = table(next(scored(network, {"horizon": 35, "origin_hour": 12, "delay": "3h"}))[2], "daily")
    assert days.query("days_ahead == 0")["probability"].notna().mean() > 0.9


@pytest.mark.parametrize("step", ["2h", "3h", "6h"])
def test_steps_of_several_hours_have_intervals_and_no_days(network, step):
    *_, result = next(scored(network, {"step": step, "horizon": 12}, "yesterday"))
    assert table(result, "daily").empty
    assert result.metrics["coverage"] > 0.7


def with_network(cells):
    """The stations' test rows, and the network's."""
    tables = [table(result, "daily") for *_, result in cells]
    whole = HighestStation(tables).test_rows(cells[0][0].goal, ("model", "inputs"))
    return pd.concat([*(days[days["tested"]] for days in tables), whole], ignore_index=True)


def test_a_station_that_closed_early_is_not_the_network(network):
    rows = network.table
    closed = (rows["station"] == rows["station"].iloc[0]) & (rows["time"] > rows["time"].max() - pd.Timedelta(days=50))
    cells = list(scored(replace(network, table=rows[~closed]), MORNING, "yesterday"))
    days = with_network(cells)
    starts = days.groupby("station")["origin"].min()
    assert starts["all"] == starts.max() > starts.min()


def test_the_network_does_not_depend_on_how_often_its_stations_are_merged(mornings):
    days, goal = [table(result, "daily") for *_, result in mornings], mornings[0][0].goal
    once, often = (HighestStation(days * times).test_rows(goal, ("model", "inputs")) for times in (1, 20))
    pd.testing.assert_frame_equal(once, often)


def test_the_network_is_its_highest_station(mornings):
    days = with_network(mornings)
    whole = days[days["station"] == "all"].set_index(["origin", "day"])
    highest = days[days["station"] != "all"].groupby(["origin", "day"]).max(numeric_only=True)
    np.testing.assert_array_equal(whole["observed"], highest["observed"])
    for name in ("mda8", "lower", "upper", "probability", "warning"):
        assert (whole[name] >= highest[name]).all()
    assert whole["category"].ne("").all()


@pytest.mark.parametrize("task", [MORNING, {"horizon": 30, "delay": "2h"}, {"target": "mda8", "horizon": 2}])
@pytest.mark.parametrize("standard", ["eu", "us"])
def test_no_later_value_moves_a_quantile_a_probability_or_the_threshold(network, task, standard):
    def forecasts(observations):
        cells = list(scored(observations, task, "yesterday", standard=standard))
        days = with_network(cells)
        result = cells[0][2]
        hours, calibration = table(result, "predictions"), Calibration.from_json(result.files["calibration.json"])
        hours = hours[tables.COLUMNS].join(quantile_columns(hours, calibration, [0.1, 0.8])).drop(columns="observed")
        return hours, days[daily.COLUMNS].drop(columns=["observed", "observed_maximum"]), calibration

    hours, days, calibration = forecasts(network)
    for origin in days["origin"].iloc[0], days["origin"].iloc[50]:
        known = origin + pd.Timedelta(hours=23 if "target" in task else -2 if "delay" in task else 0)
        other_hours, other_days, other = forecasts(scramble_after(network, known))
        if origin > hours["origin"].iloc[0] and "delay" not in task:
            assert other == calibration
        for ours, theirs in (hours, other_hours), (days, other_days):
            pd.testing.assert_frame_equal(ours[ours["origin"] <= origin], theirs[theirs["origin"] <= origin])
        assert not hours.equals(other_hours)


@pytest.mark.parametrize("task", [MORNING, {"horizon": 30}, {"horizon": 0}])
def test_the_teaching_origins_alone_give_the_sweeps_distributions(network, task):
    cell, panel, result = next(scored(network, task))
    splits, calibration = trial.splits_of(cell, panel), Calibration.from_json(result.files["calibration.json"])
    fold = splits.test_fold(0)
    pipeline, until = cell.recipe.pipeline(cell.search.defaults, cell.seed).fit(panel, fold), len(fold.seen) - 1
    until, wanted = panel.clock.times(np.array(until)), splits.test_origins[-24:]
    origins = tables.teaching_origins(cell.recipe.task, panel.clock, wanted, until)
    forecast = pipeline.forecast(panel, origins)
    made = tables.ForecastTables.of(panel, cell.recipe, origins, forecast, cell.goal, trained_until=until)
    frames = {
        "predictions": pd.DataFrame(made.prediction_columns(0, calibration)),
        "daily": daily.to_frame(made.daily_columns(0, calibration)),
    }
    for name, columns in ("predictions", tables.COLUMNS), ("daily", daily.COLUMNS):
        ours, theirs = (
            one.loc[one["origin"] >= panel.clock.times(wanted)[0], columns[3:]].reset_index(drop=True)
            for one in (frames[name], table(result, name))
        )
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5, check_dtype=False)


def test_a_models_own_quantiles_and_daily_values_are_used(mornings):
    cell, panel, _ = mornings[0]
    origins = trial.splits_of(cell, panel).test_origins
    point = np.full((1, len(origins), 64), 50.0)
    own = Forecast(point, {0.05: point - 10, 0.5: point, 0.95: point + 30}, {Measure.MDA8: point[..., :3] + 70})
    made = tables.ForecastTables.of(panel, cell.recipe, origins, own, cell.goal)
    hours = pd.DataFrame(made.prediction_columns(0, Calibration()))
    np.testing.assert_allclose(hours[["lower", "upper"]], [[40, 80]] * point.size)
    days = made.daily_columns(0, Calibration())
    assert (days["mda8"] == 120).all()
    assert days["warning"].isna().all()  # no all-clear without errors to judge by


def test_the_users_threshold_and_the_default_are_told_apart(network):
    given = next(scored(network, MORNING, "yesterday", warn_above=0.8))[2].metrics
    assert (given["warn_above"], given["warn_by_default"]) == (0.8, 0)
    never = next(scored(network, MORNING, "yesterday", standard=900))[2].metrics
    assert (never["warn_above"], never["warn_by_default"]) == (0.3, 1)


@pytest.mark.parametrize("metric", ["crps", "brier", "mda8_rmse", "mda8_mae"])
def test_a_trial_is_scored_as_its_cell_is(network, metric):
    cell, panel, result = next(scored(network, MORNING, metric=metric))
    tried = trial.validate(panel, cell, [cell.search.defaults], None)[0].scores
    assert tried[f"val_{metric}"] == pytest.approx(result.metrics[f"val_{metric}"])
    assert "val_coverage" not in result.metrics


def test_a_daily_metric_is_refused_where_there_are_no_days_or_no_unit(network):
    with pytest.raises(SpecError, match="does not forecast"):
        plan_of(network, horizon=0, metric="brier", models=["ridge"])
    with pytest.raises(SpecError, match="unit"):
        plan_of(replace(network, unit=None), task=MORNING, metric="brier", models=["ridge"])


def test_stored_tables_read_back_with_their_types_and_gaps():
    columns = {
        "day": np.array(["2020-01-01", "1969-12-31"], "datetime64[us]"),
        "lead": np.array([1, 2]),
        "crps": np.array([0.5, np.nan], np.float32),
        "warning": pd.array([True, None], "boolean"),
        "category": np.array(["Good", ""], object),
    }
    stored = pd.read_parquet(io.BytesIO(cell_parquet(["Çankaya", "ridge", "NA"], [columns, columns])))
    names = {"station": "Çankaya", "model": "ridge", "feature_set": "NA"}
    expected = pd.concat([pd.DataFrame(names | columns)] * 2, ignore_index=True)
    pd.testing.assert_frame_equal(stored, expected.astype(dict.fromkeys(names, "category") | {"category": "str"}))
