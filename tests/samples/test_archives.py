"""Forecast archives: when an issue counts, what a group reads, and the baselines and models that read them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from networks import HOUR, with_archive, without_issues
from toolkit import plan_for, plan_of, small_network

from ozonelab.sweep.trial import splits_of, targets

CHEMISTRY = ["raw_forecast", "kalman", "analog"]
FEATURES = {"known_ahead": ["forecasts"], "same_hour": 2}


def planned(observations, features=FEATURES, models=("ridge",), **settings):
    settings = {"horizon": 40, "origin_hour": 6, "test": "15d", "enabled": False} | settings
    return plan_of(observations, feature_sets=[{"set": features}], models=list(models), **settings)


def fitted(plan, model, feature_set=None):
    """The fitted pipeline, its panel and its splits at the first station."""
    cell = next(cell for cell in plan.cells if cell.model == model and feature_set in (None, cell.feature_set))
    panel = plan.panel(cell.stations)
    splits = splits_of(cell, panel)
    return cell.recipe.pipeline({}, 0).fit(panel, splits.test_fold(0)), panel, splits


def forecasts(plan, model, feature_set=None):
    """The test's forecasts by origin and lead."""
    pipeline, panel, splits = fitted(plan, model, feature_set)
    predicted = pipeline.predict(panel, splits.test_origins)[0]
    return pd.DataFrame(predicted, panel.clock.times(splits.test_origins), splits.leads)


def rmse(plan, model, feature_set=None):
    pipeline, panel, splits = fitted(plan, model, feature_set)
    errors = pipeline.predict(panel, splits.test_origins) - targets(panel.observed, splits, splits.test_origins)
    return np.sqrt(np.nanmean(errors**2))


@pytest.fixture(scope="module")
def network():
    return with_archive(small_network(130, 1))


@pytest.mark.parametrize(("late", "days_old"), [("0min", 0), ("1min", 1)])
def test_an_issue_counts_from_the_origin_that_ends_when_it_comes_out(network, late, days_old):
    archive = network.forecasts.assign(issued=network.forecasts["issued"] + pd.Timedelta(late))
    got = forecasts(planned(replace(network, forecasts=archive)), "raw_forecast")
    by_issue = network.forecasts.set_index(["issued", "time"])["model_o3"]
    for origin, row in got.iterrows():
        issue = origin + HOUR - pd.Timedelta(days=days_old)
        np.testing.assert_allclose(row, [by_issue[issue, origin + lead * HOUR] for lead in row.index])


def test_a_missing_issue_falls_back_to_an_older_one_and_then_to_none(network):
    last = network.forecasts["issued"].max()
    gone = last - pd.to_timedelta([6, 5], "D")
    plan = planned(without_issues(network, gone))
    got, usual = forecasts(plan, "raw_forecast").loc[gone[1] - HOUR], forecasts(plan, "climatology").loc[gone[1] - HOUR]
    older = network.forecasts[network.forecasts["issued"] == gone[0] - 24 * HOUR]["model_o3"].to_numpy()
    np.testing.assert_allclose(got[:24], older[48:])
    np.testing.assert_allclose(got[24:], usual[24:])


@pytest.mark.parametrize("model", [*CHEMISTRY, "ridge", "lightgbm"])
@pytest.mark.parametrize("task", [{}, {"origin_hour": None, "delay": "3h"}, {"target": "mda8", "standard": "us"}])
def test_no_later_issue_or_measurement_changes_a_forecast(network, model, task):
    task = task | ({"horizon": 2, "origin_hour": None} if "target" in task else {"horizon": 26})
    models = [{model: {"params": {"trees": 5}}} if model == "lightgbm" else "ridge"]
    before = forecasts(planned(network, models=models, **task), model)
    origin = before.index[len(before) // 2]
    end = origin + (24 if "target" in task else 1) * HOUR
    archive, table = network.forecasts.copy(), network.table.copy()
    archive.loc[archive["issued"] > end, ["model_o3", "temperature"]] *= 0.5
    table.loc[table["time"] >= end - pd.Timedelta(task.get("delay", 0)), "o3"] *= 0.5
    after = forecasts(planned(replace(network, table=table, forecasts=archive), models=models, **task), model)
    np.testing.assert_allclose(after[:origin], before[:origin], rtol=1e-9)
    assert not np.allclose(after, before)


def test_the_kalman_filter_equals_a_plain_loop(network):
    pipeline, panel, splits = fitted(planned(network), "kalman")
    issued, measured = (
        network.forecasts.set_index(["issued", "time"])["model_o3"],
        network.table.set_index("time")["o3"],
    )
    origin = pd.Timestamp(panel.clock.times(splits.test_origins[-1]).item())
    for lead in (3, 24, 25):
        bias, variance = 0, 1
        for past in pd.date_range(measured.index[6], origin - lead * HOUR, freq="D"):
            variance = min(variance + pipeline.model.ratio_, 1)
            if not np.isnan(
                error := issued[past + HOUR, past + lead * HOUR] - measured.get(past + lead * HOUR, np.nan)
            ):
                gain = variance / (variance + 1)
                bias, variance = bias + gain * (error - bias), (1 - gain) * variance
        got = pipeline.predict(panel, splits.test_origins[-1:])[0, 0, lead - 1]
        assert got == pytest.approx(max(issued[origin + HOUR, origin + lead * HOUR] - bias, 0))


def test_analogs_equal_a_plain_search(network):
    pipeline, panel, splits = fitted(planned(network, {"known_ahead": ["model_o3"]}), "analog")
    issued, measured = (
        network.forecasts.set_index(["issued", "time"])["model_o3"],
        network.table.set_index("time")["o3"],
    )
    origin, lead = pd.Timestamp(panel.clock.times(splits.test_origins[-1]).item()), 33

    def around(at):
        return np.array([issued[at + HOUR, at + (lead + step) * HOUR] for step in (-1, 0, 1)])

    past = pd.date_range(measured.index[6], origin - lead * HOUR, freq="D")
    pairs = [(np.linalg.norm(around(at) - around(origin)), measured.get(at + lead * HOUR, np.nan)) for at in past]
    distances, values = np.array(sorted(pair for pair in pairs if not np.isnan(pair[1]))[:10]).T
    got = pipeline.predict(panel, splits.test_origins[-1:])[0, 0, lead - 1]
    assert got == pytest.approx(np.average(values, weights=1 / distances), rel=1e-4)


def test_the_corrections_beat_a_biased_forecast(network):
    plan = planned(network)
    assert max(rmse(plan, "kalman"), rmse(plan, "analog")) < 0.7 * rmse(plan, "raw_forecast")


def test_the_chemistry_baselines_run_only_beside_a_chemistry_forecast(network):
    assert {*CHEMISTRY} <= {cell.model for cell in planned(network).cells}
    assert not {*CHEMISTRY} & {name for name, _ in planned(network, {"known_ahead": ["weather"]}).pairs()}


def test_a_group_with_real_forecasts_reads_no_measured_future(network):
    cell = planned(network, {"known_ahead": ["weather"]}).cells[0]
    assert cell.recipe.columns.ahead == ("temperature",)
    assert not cell.perfect_forecast


def test_measurements_never_stand_in_for_an_archive(network):
    pipeline, panel, splits = fitted(planned(network), "ridge")
    samples = pipeline.preparation.samples(replace(panel, issued={}), splits.test_origins)
    assert np.isnan(samples.issued_ahead(samples.origins[:, None], samples.leads)).all()


def test_a_pooled_model_is_planned_beside_an_archive():
    plan = planned(with_archive(small_network(60)), models=["blend"])
    assert plan.cells[0].recipe.columns.issued == ("model_o3", "temperature")
    assert len(plan.cells[0].stations) == 2


def test_an_odd_input_cannot_throw_a_forecast(network):
    archive = network.forecasts.copy()
    archive.loc[archive["issued"] > archive["issued"].max() - 10 * 24 * HOUR, "temperature"] = 9999.0
    odd, usual = (forecasts(planned(replace(network, forecasts=one)), "ridge") for one in (archive, network.forecasts))
    assert np.abs(odd - usual).max(axis=None) < 0.5 * network.table["o3"].max()


@pytest.mark.parametrize("model", ["ridge", "rtree"])
def test_where_no_issue_is_out_a_model_forecasts_as_it_would_without_the_archive(network, model):
    issues = network.forecasts["issued"].unique()
    plan = planned(without_issues(network, issues[-9:]), FEATURES | {"ablate": ["forecasts"]}, [model])
    with_it, without = forecasts(plan, model, "set"), forecasts(plan, model, "set-without-forecasts")
    np.testing.assert_allclose(with_it[issues[-7] - HOUR :], without[issues[-7] - HOUR :])
    assert not np.allclose(with_it.iloc[0], without.iloc[0])


def test_a_short_archive_shows_its_worth():
    network = with_archive(small_network(230, 1))
    issues = network.forecasts["issued"].unique()
    plan = planned(without_issues(network, issues[:-130]), FEATURES | {"ablate": ["forecasts"]}, test="25d")
    assert rmse(plan, "ridge", "set") < 0.85 * rmse(plan, "ridge", "set-without-forecasts")
    assert plan.periods[plan.stations[0]].validation[0] >= f"{issues[-130]:%F}"


def test_a_daily_target_reads_the_forecast_of_that_target(network):
    got = forecasts(planned(network, target="daily_max", horizon=1, origin_hour=None), "raw_forecast")[1]
    archive = network.forecasts
    tomorrow = archive[archive["time"].dt.normalize() - archive["issued"].dt.normalize() == 24 * HOUR]
    np.testing.assert_allclose(got, tomorrow.groupby(tomorrow["issued"].dt.normalize())["model_o3"].max()[got.index])


def test_an_archive_that_begins_in_the_test_is_left_out(network):
    late = without_issues(network, network.forecasts["issued"].unique()[:-2])
    plan = planned(late, {"known_ahead": ["forecasts?"], "same_hour": 2})
    assert not plan.cells[0].recipe.columns.ahead
    assert plan.periods == planned(late, {"same_hour": 2}).periods
    assert {skipped.model for skipped in plan.skipped} == {*CHEMISTRY}


def test_outlook_runs_without_the_archives_only_where_there_are_some(network):
    from ozonelab.spec.loading import load_experiment

    experiment = load_experiment("outlook", {"test": "20d"})
    with_archives, without = (plan_for(experiment, one) for one in (network, replace(network, forecasts=None)))
    assert with_archives.ablations == {"all-without-forecasts": ("all", "forecasts")}
    assert (len(with_archives.cells), len(without.cells)) == (3 * 2 + 7, 3 + 4)
    assert not with_archives.skipped + without.skipped
