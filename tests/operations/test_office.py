"""An office's day: replays, bad mornings, the archive, and retraining."""

import json
import resource
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from operations.office import DAY, HOUR, Office
from toolkit import command, ozonelab_cli

import ozonelab
from ozonelab.cli.main import main
from ozonelab.pipeline import daily
from ozonelab.tracking.archive import Archive
from ozonelab.tracking.champions import Registry, runs_in_use
from ozonelab.tracking.store import Store
from ozonelab.tracking.ui import serving

VALUES = ["predicted", "lower", "upper"]


@pytest.fixture(scope="module")
def office(module_home, warm_ray):
    office = Office(module_home.parent, days_after=62)
    assert ozonelab.run(office.file, office.files(0, module_home.parent / "launch"), quiet=True).ok
    ozonelab.promote("office", models="ridge", training_only=True)
    ozonelab.promote("office", models="ridge")
    return office


@pytest.fixture(autouse=True)
def version_2(office):
    """Each test starts with the same champion."""
    registry = Registry(Store(), "office")
    registry.make_champion(registry.version(2))


def archived(name="office"):
    archive = Archive(Store(), name)
    return {run_id: archive.store.read(run_id, "predictions.parquet") for run_id in archive.labels()}


def in_order(table, columns):
    table = table.astype(dict.fromkeys(["station", "model", "feature_set"], "str"))
    return table.sort_values(["model", *columns[:6]], ignore_index=True)[columns]


def test_a_replayed_period_equals_the_sweep_and_is_not_archived(office):
    before, swept = archived(), ozonelab.predictions("office")
    period = swept["origin"].min(), swept["origin"].max()
    made = ozonelab.forecast("office", office.data(0), period=period, version=1)
    columns = ["station", "model", "origin", "time", "observed", *VALUES]
    pd.testing.assert_frame_equal(in_order(made.predictions, columns), in_order(swept, columns), rtol=1e-5)
    days = in_order(ozonelab.predictions("office", daily=True), daily.COLUMNS)
    pd.testing.assert_frame_equal(in_order(made.daily, daily.COLUMNS), days, rtol=1e-5, check_dtype=False)
    assert days["warning"].any()
    assert "all" in set(days["station"])
    assert archived() == before


def test_no_later_measurement_or_issue_changes_a_forecast(office):
    then = ozonelab.forecast("office", office.data(5))
    later = office.weather["issued"] > office.morning(5) + HOUR
    weather = office.weather.assign(temperature=office.weather["temperature"] + 9 * later)
    for data, origin in (office.data(9, weather=weather), office.morning(5)), ([office.data(5)[0], weather], None):
        made = ozonelab.forecast("office", data, origin=origin)
        np.testing.assert_allclose(made.predictions[VALUES], then.predictions[VALUES])
        np.testing.assert_allclose(made.daily[["mda8", "probability"]], then.daily[["mda8", "probability"]])
    assert then.condition == "complete"


def test_intervals_go_on_learning_from_errors(office):
    def width(measured):
        made = ozonelab.forecast("office", office.data(25, measured), origin=office.morning(25)).predictions
        return (made["upper"] - made["lower"]).mean()

    stormy = office.measured["time"].between(office.morning(3), office.morning(22))
    noise = np.random.default_rng(0).normal(0, 30, len(stormy)) * stormy
    assert width(office.measured.assign(o3=(office.measured["o3"] + noise).clip(lower=0))) > 1.3 * width(None)


def test_measurements_never_stand_in_for_the_weather_forecast(office):
    later = office.measured["time"] > office.morning(5)
    made = [
        ozonelab.forecast("office", office.data(9, measured)[0], origin=office.morning(5))
        for measured in (None, office.measured.assign(temperature=office.measured["temperature"] + 9 * later))
    ]
    np.testing.assert_allclose(made[0].predictions[VALUES], made[1].predictions[VALUES])
    assert made[0].condition == "degraded"
    assert "unlikely" not in set(made[0].outlook["exceedance"])


def test_a_missing_weather_run_falls_back_and_then_gives_no_all_clear(office):
    def forecast(days_missing):
        weather = office.weather[office.weather["issued"] < office.morning(5 - days_missing)]
        return ozonelab.forecast("office", office.data(5, weather=weather), standard=400)

    complete, older, without = map(forecast, (0, 1, 3))
    assert set(complete.outlook["exceedance"]) == set(older.outlook["exceedance"]) == {"unlikely"}
    assert older.daily["degraded"].all()
    assert "an older one was used" in " ".join(older.notes)
    assert without.predictions[VALUES].notna().all(axis=None)
    assert without.daily[["warning", "probability"]].isna().all(axis=None)
    assert set(without.outlook["exceedance"]) == {"not judged"}


def test_old_inputs_give_no_all_clear(office):
    old = office.measured["temperature"].mask(office.measured["time"] > office.morning(3))
    made = ozonelab.forecast("office", office.data(5, office.measured.assign(temperature=old)), standard=400)
    assert set(made.outlook["exceedance"]) == {"not judged"}


def test_exit_statuses_tell_a_late_feed_from_a_dead_station(office, tmp_path):
    def status(measured):
        for name, table in zip("ab", office.data(5, measured), strict=True):
            table.to_parquet(tmp_path / f"{name}.parquet")
        files = [str(tmp_path / f"{name}.parquet") for name in "ab"]
        found = main(["forecast", "office", "--data", *files, "--daily", str(tmp_path / "days.json")])
        return found, pd.DataFrame(json.loads((tmp_path / "days.json").read_text()))

    table = office.measured
    fine, days = status(table)
    assert (fine, days["degraded"].any()) == (0, False)
    late, late_days = status(table[table["time"] <= office.morning(5) - 4 * HOUR])
    assert (late, late_days["degraded"].all(), list(late_days["day"])) == (3, True, list(days["day"]))
    dead, days = status(table[(table["station"] != office.stations[0]) | (table["time"] < office.morning(-30))])
    assert (dead, set(days["station"])) == (4, {*office.stations[1:], "all"})
    assert days.query("station == 'all'")["warning"].isin([True, None, np.nan]).all()


def test_a_mistyped_output_leaves_no_record(office):
    before = archived()
    with pytest.raises(ozonelab.OzonelabError, match="must end in"):
        ozonelab.forecast("office", office.data(1), daily="days.xls")
    assert archived() == before


def test_promote_refuses_data_that_the_launch_has_not_vouched_for(office, tmp_path):
    measured, weather = office.data(20)
    for data, message in [
        ([measured[measured["time"] > office.morning(-60)], weather], "old files and the new ones together"),
        ([measured.assign(o3=measured["o3"] * 1.5), weather], "does not hold the ozone"),
        ([measured], "forecasts of temperature"),
    ]:
        with pytest.raises(ozonelab.OzonelabError, match=message):
            ozonelab.promote("office", data)
    try:
        office.files(3, office.file.with_name("launch"))
        with pytest.raises(ozonelab.OzonelabError, match="has changed since the launch"):
            ozonelab.promote("office")
    finally:
        office.files(0, office.file.with_name("launch"))


def test_finer_data_is_promoted_at_the_launchs_step(office):
    measured, weather = office.data(0)
    quarters = pd.concat([measured.assign(time=measured["time"] + part * HOUR / 4) for part in range(4)])
    ozonelab.promote("office", [quarters, weather], models="ridge")
    made = ozonelab.forecast("office", office.data(0), origin=office.morning(0)).predictions
    assert (made["time"] - made["origin"]).max() == 40 * HOUR


def test_a_worse_challenger_is_held_back_unless_the_user_insists(office):
    held = ozonelab.promote("office", office.data(30), models="persistence")
    assert not held.is_champion
    assert held.challenge.first_day >= office.morning(0)
    assert ozonelab.versions("office").query("champion")["version"].tolist() == [2]
    assert ozonelab.promote("office", office.data(30), models="persistence", force=True).is_champion
    assert ozonelab.promote("office", version=2).cells["model"].tolist() == ["ridge"] * 3
    with pytest.raises(ozonelab.OzonelabError, match="no version 99"):
        ozonelab.promote("office", version=99)


def test_promotions_at_once_lose_no_station(office):
    def promote(station, model):
        return ozonelab.promote("office", stations=station, models=model)

    with ThreadPoolExecutor() as threads:
        list(threads.map(promote, office.stations[:2], ["yesterday", "recent_mean"]))
    made = ozonelab.forecast("office", office.data(0), origin=office.morning(0)).predictions
    assert made.groupby("station")["model"].first().tolist() == ["yesterday", "recent_mean", "ridge"]
    ozonelab.promote("office", drop=office.stations[0])
    assert ozonelab.versions("office")["stations"].iloc[-1] == 2


def test_versions_say_what_they_are_in_the_registry(office):
    store = Store()
    version, results = Registry(store, "office").version(2), ozonelab.results("office").query("model == 'ridge'")
    assert (version.tags["model"], version.tags["feature_set"], version.tags["launch"]) == ("ridge", "all", "1")
    assert float(version.tags["rmse"]) == pytest.approx(results["rmse"].mean(), rel=1e-3)
    assert "ridge" in store.client.get_run(version.run_id).info.run_name
    assert set(results["run_id"]) < runs_in_use(store, "office")


def test_names_that_look_alike_keep_their_own_champions(office):
    models = {"north/v2?": "yesterday", "north_v2_": "climatology"}
    for name, model in models.items():
        settings = {"name": name, "stations": office.stations[0]}
        ozonelab.run(office.file, office.file.with_name("launch"), models=model, settings=settings, quiet=True)
        assert "?" not in ozonelab.promote(name, models=model).uri
    assert {name: ozonelab.versions(name)["model"].item() for name in models} == models


@pytest.mark.slow
def test_a_kill_a_full_disk_or_two_at_once_leave_everything_whole(office, tmp_path):
    page, table = tmp_path / "bulletin.html", tmp_path / "hours.csv"
    words = ["forecast", "office", "--data", office.files(5, tmp_path / "data"), "--bulletin", page, "--out", table]
    before, started = archived(), time.monotonic()
    assert [process.wait() for process in [subprocess.Popen(command(*words)) for _ in range(2)]] == [0, 0]
    seconds, whole = time.monotonic() - started, archived()
    assert len(whole) == len(before) + 2

    def only_small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    ozonelab_cli(*words, status=2, preexec_fn=only_small_files)
    # Killed as soon as the archive is being written to.
    runs = office.file.with_name("home") / "artifacts"
    count, process = len([*runs.iterdir()]), subprocess.Popen(command(*words))
    while len([*runs.iterdir()]) == count and time.monotonic() - started < 20 * seconds:
        time.sleep(0.001)
    process.kill()
    process.wait()
    assert whole.items() <= archived().items()
    assert len(Archive(Store(), "office").table(list(archived()), "daily"))
    assert page.read_text().endswith("</html>")
    assert len(pd.read_csv(table)) == 3 * 40


@pytest.mark.slow
def test_sixty_mornings(office, tmp_path):
    name, (first, second, drifting) = "sixty", office.stations
    ozonelab.run(office.file, office.file.with_name("launch"), settings={"name": name}, quiet=True)
    ozonelab.promote(name, models="ridge")
    table = office.measured
    drift = ((table["time"] - office.morning(38)) / DAY).clip(lower=0) * 5 * (table["station"] == drifting)
    dead = (table["station"] == first) & table["time"].between(office.morning(12), office.morning(17) - 9 * HOUR)
    table = table.assign(o3=table["o3"] + drift)[~dead]
    weather = office.weather[office.weather["issued"].dt.normalize() != office.morning(8).normalize()]

    issued, conditions, kept = [], {}, {}
    for day in range(1, 61):
        arrived = table[table["time"] <= office.morning(day) - 4 * HOUR] if day == 5 else table
        if day == 30:
            assert not ozonelab.verify(name, office.data(day, table)).alarms
            assert ozonelab.promote(name, office.data(day, table, weather), models="ridge").is_champion
            kept = archived(name)
        if day == 35:
            ozonelab.promote(name, version=1)
        made = ozonelab.forecast(name, office.data(day, arrived, weather))
        issued.append(made.predictions.assign(version=made.version))
        conditions[day] = made.condition
        if day == 5:  # the feed has caught up, but the first issue counts
            ozonelab.forecast(name, office.data(day, table, weather))
    assert [conditions[day] for day in (5, 8, 15, 16)] == ["degraded", "degraded", "partial", "partial"]
    assert list(conditions.values()).count("complete") >= 30  # the simulated network has gaps of its own
    assert len(archived(name)) == 61
    assert kept.items() <= archived(name).items()

    measured = office.data(61, table)[0]
    verified = ozonelab.verify(name, measured, out=tmp_path / "verified.html")
    rows = pd.concat(issued).drop(columns="observed").merge(measured.dropna(subset="o3"), on=["station", "time"])
    assert rows.groupby("version")["origin"].nunique().to_dict() == {1: 55, 2: 5}
    results = verified.results.query("model == 'ridge'").set_index("station")
    for station, own in rows.groupby("station"):
        expected = {
            "n": len(own),
            "late": len(own),
            "rmse": np.sqrt(np.mean((own["predicted"] - own["o3"]) ** 2)),
            "coverage": own["o3"].between(own["lower"], own["upper"]).mean(),
        }
        assert results.loc[station, list(expected)].to_dict() == pytest.approx(expected)
    assert results[["crps", "brier", "skill", "promised_rmse", "recent_rmse"]].notna().all(axis=None)
    assert drifting in " ".join(verified.alarms)
    assert second not in " ".join(verified.alarms)
    assert "The launch promised" in (tmp_path / "verified.html").read_text()

    measured.to_parquet(tmp_path / "measured.parquet")
    assert main(["verify", name, "--data", str(tmp_path / "measured.parquet"), "--check"]) == 5
    client = Store().client
    (run,) = client.search_runs(
        [client.get_experiment_by_name(f"{name} (issued forecasts)").experiment_id], "tags.kind = 'verification'"
    )
    assert sorted(point.step for point in client.get_metric_history(run.info.run_id, "rmse")) == list(range(60))


def test_a_pooled_model_serves_a_station_that_opened_three_weeks_ago(office):
    table, new = office.measured, office.stations[2]
    settings = {"name": "pooled", "feature_sets.all.known_ahead": []}
    settings["models"] = {"pooled_lightgbm": {"params": {"trees": 30, "leaves": 8, "max_rows": 3000}}}
    older = table[table["station"] != new]
    ozonelab.run(office.file, office.data(0, older)[0], settings=settings, quiet=True)
    ozonelab.promote("pooled", office.data(0, older)[0], models="pooled_lightgbm")

    def replay(data):
        return ozonelab.forecast("pooled", data, period=(office.morning(21), office.morning(35))).predictions

    made = replay(table[(table["station"] != new) | (table["time"] > office.morning(0))])
    errors = (made["predicted"] - made["observed"]).abs().groupby([made["station"], made["model"]]).mean()
    assert errors[new, "pooled_lightgbm"] < errors[new, "persistence"]
    own = made[(made["station"] == new) & (made["model"] == "pooled_lightgbm")].dropna()
    assert own["observed"].between(own["lower"], own["upper"]).mean() > 0.7
    np.testing.assert_allclose(made.loc[made["station"] != new, VALUES], replay(older)[VALUES])


@pytest.mark.slow
def test_a_server_that_does_not_answer_costs_neither_the_forecast_nor_its_record(office, tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address, before = f"http://127.0.0.1:{port}", len(archived())

    @contextmanager
    def server():
        with serving(None, None, port), monkeypatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", address)
            yield

    with server():
        with ThreadPoolExecutor() as threads:
            list(
                threads.map(lambda at: ozonelab.promote("office", stations=at, models="yesterday"), office.stations[:2])
            )
        usual = ozonelab.forecast("office", office.data(2))
        assert usual.predictions.groupby("station")["model"].first().tolist() == ["yesterday", "yesterday", "ridge"]
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", address)
        alone = ozonelab.forecast("office", office.data(2))
    assert (usual.condition, alone.condition) == ("complete", "degraded")
    pd.testing.assert_frame_equal(alone.predictions, usual.predictions)
    with server():
        ozonelab.verify("office", office.measured)
        assert len(archived()) == before + 2
