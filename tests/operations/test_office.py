"""An office's day: replays, bad mornings, the archive, and retraining."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import mlflow
import numpy as np
import pandas as pd
import pytest
from operations.office import EXPERIMENT, HOUR, Office, archived
from toolkit import command, ozonelab_cli, small_network

import ozonelab
from ozonelab.api.office import promoted_cells
from ozonelab.cli import printed_forecast
from ozonelab.cli.main import main
from ozonelab.data.sources.demo import simulate
from ozonelab.operations.outlook import chance_text, exceedance
from ozonelab.operations.verifying import spool
from ozonelab.pipeline import daily
from ozonelab.standards.limits import standard
from ozonelab.sweep.runner.workers import Workers
from ozonelab.tracking.archive import Archive
from ozonelab.tracking.champions import Registry, runs_in_use
from ozonelab.tracking.database import database_uri
from ozonelab.tracking.registry_lookup import ClientLookup, SqlLookup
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


def test_refits_in_tasks_give_the_same_champion_and_the_same_contest(office, monkeypatch):
    def promote():
        ozonelab.promote("office", version=2)
        promoted = ozonelab.promote("office", office.data(30), models="ridge")
        made = ozonelab.forecast("office", office.data(31), origin=office.morning(31), version=promoted.version)
        return promoted.challenge, made.predictions

    spread, in_tasks = [], Workers.map
    monkeypatch.setattr(Workers, "map", lambda *given: spread.append(given) or in_tasks(*given))
    here = promote()
    assert not spread
    monkeypatch.setattr(promoted_cells, "_FEWEST_JOBS", 0)
    monkeypatch.setattr(promoted_cells, "_WORTH_SPREADING_SECONDS", 0)
    there = promote()
    assert len(spread) == 1
    assert here[0] == there[0]
    pd.testing.assert_frame_equal(here[1], there[1])

    # The champion's side of the contest is its replay of those days.
    replay = ozonelab.forecast(
        "office", office.data(30), period=(here[0].first_day.date(), here[0].last_day.date()), version=2
    )
    rows = replay.predictions.query("model == 'ridge' and origin >= @here[0].first_day").dropna(subset="observed")
    errors = ((rows["predicted"] - rows["observed"]) ** 2).groupby(rows["station"]).mean() ** 0.5
    assert (here[0].gap.rows, here[0].gap.second) == (len(rows), pytest.approx(errors.mean()))


def test_verifying_in_groups_of_stations_changes_nothing(office, monkeypatch):
    for day in 40, 41, 44:
        ozonelab.forecast("office", office.data(day))
    whole = ozonelab.verify("office", office.measured, days=3)
    monkeypatch.setattr(spool, "ROWS_AT_ONCE", 1)
    apart = ozonelab.verify("office", office.measured, days=3)
    assert whole.results["recent_n"].between(1, whole.results["n"] - 1).all()
    pd.testing.assert_frame_equal(apart.results, whole.results)
    columns = ["station", "origin", "time", "observed", "version", *VALUES]
    pd.testing.assert_frame_equal(in_order(apart.predictions, columns), in_order(whole.predictions, columns))
    assert (apart.finding, apart.notes) == (whole.finding, whole.notes)
    store = Store()
    (run,) = store.tagged(store.experiment("office (issued forecasts)").experiment_id, "kind", ["verification"])
    steps = [point.step for point in store.client.get_metric_history(run.info.run_id, "rmse")]
    assert len(steps) == len(set(steps)) > 1


def test_a_large_network_is_printed_as_its_most_pressing_stations(office, monkeypatch, capsys):
    made = ozonelab.forecast("office", office.data(5), origin=office.morning(5), standard=400)
    monkeypatch.setattr(printed_forecast, "_MOST_STATIONS", 2)
    monkeypatch.setattr(printed_forecast, "_SHOWN_OF_MANY", 1)
    printed_forecast.forecast(made)
    printed_forecast.outlook(made)
    text, days = capsys.readouterr().out, made.daily[made.daily["station"] != "all"]
    assert [station for station in office.stations if station in text] == [days["station"][days["mda8"].idxmax()]]
    assert "Of 3 stations, 0 have a warning" in text
    assert "<1%" in text
    assert list(map(chance_text, [0, 0.005, 0.006, 0.994, 0.995, 1])) == ["<1%", "<1%", "1%", "99%", ">99%", ">99%"]


def test_the_registry_reads_the_same_with_sql_as_through_mlflow(office):
    store = Store()
    deleted = ozonelab.promote("office", stations=office.stations[0], models="yesterday").version
    ozonelab.promote("office", version=2)
    store.client.delete_model_version("office", str(deleted))
    answers = [
        [lookup.model(name) for name in ("office", "other")]
        + [lookup.with_alias("office", alias) for alias in ("champion", "other")]
        + [lookup.version("office", number) for number in (1, deleted)]
        for lookup in (SqlLookup(store.backend.connection), ClientLookup(store.client))
    ]
    assert answers[0] == answers[1]
    assert [bool(answer) for answer in answers[0]] == [True, False] * 3


def test_promotions_at_once_lose_no_station(office):
    def promote(station, model):
        return ozonelab.promote("office", stations=station, models=model)

    with ThreadPoolExecutor() as threads:
        list(threads.map(promote, office.stations[:2], ["yesterday", "recent_mean"]))
    made = ozonelab.forecast("office", office.data(0), origin=office.morning(0)).predictions
    assert made.groupby("station")["model"].first().tolist() == ["yesterday", "recent_mean", "ridge"]
    for _ in range(2):  # a scheduled retraining repeats its command
        ozonelab.promote("office", drop=office.stations[0])
        assert ozonelab.versions("office")["stations"].iloc[-1] == 2
    back = ozonelab.promote("office", office.data(3), stations=office.stations[0], models="yesterday")
    assert "no contest" in " ".join(back.notes)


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


def test_a_day_without_an_interval_is_not_judged():
    days = pd.DataFrame({"mda8": [60.0, 60, 130], "upper": [90, np.nan, np.nan], "maximum": 70.0, "unsafe": False})
    days = days.assign(maximum_upper=days["upper"], warning=pd.array([False, None, None], "boolean"))
    assert exceedance(days, standard("eu", "ug/m3")).tolist() == ["unlikely", "not judged", "likely"]


def test_a_read_only_store_still_forecasts(office, module_home):
    usual, before = ozonelab.forecast("office", office.data(2)), archived()
    modes = {path: path.stat().st_mode for path in [module_home, *module_home.rglob("*")]}
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        words = ["--data", office.files(2, module_home.parent / "day_2"), "--out", module_home.parent / "hours.csv"]
        as_any_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
        assert subprocess.run([*as_any_user, *command("forecast", "office", *words)]).returncode == 3
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    np.testing.assert_allclose(pd.read_csv(words[-1])[VALUES], usual.predictions[VALUES])
    assert archived() == before


@pytest.mark.slow
def test_the_daily_commands_load_no_library_that_they_do_not_use(office, tmp_path):
    def libraries(name):
        words = command(name, "office", "--data", office.files(3 if name == "verify" else 2, tmp_path))
        profiled = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        log = subprocess.run(words, env=profiled, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()}

    assert libraries("forecast") & {"mlflow", "skops", "sklearn", "torch", "ray", "optuna"} <= {"sklearn"}
    assert not libraries("verify") & {"mlflow", "sklearn", "torch", "ray", "optuna"}


def test_mlflow_loads_the_champion_and_it_reads_the_weather_forecast(office, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database_uri())
    monkeypatch.setattr(sys, "path", [*sys.path])  # MLflow puts the model's copy of ozonelab first
    model, data = mlflow.pyfunc.load_model("models:/office@champion"), office.data(2)
    served = model.predict(pd.concat(data, ignore_index=True))
    np.testing.assert_allclose(served[VALUES], ozonelab.forecast("office", data).predictions[VALUES], rtol=1e-6)
    assert not served["degraded"].any()


@pytest.fixture(scope="module")
def abroad(office):
    """A launch of the user's own model, in ppb, on files whose stamps change to summer time. Its file, and its data."""
    table = simulate(stations=2, years=1).table[["station", "time", "o3"]].dropna()
    table = table[table["time"].dt.month.between(3, 7)]
    stamps = table["time"].dt.tz_localize("+01:00").dt.tz_convert("Europe/Berlin").astype(str)
    table = pd.DataFrame({"station": table["station"].astype(str), "time": stamps, "o3": table["o3"].to_numpy() / 2})
    file = office.file.with_name("abroad.yaml")
    table.to_csv(file.with_suffix(".csv"), index=False)
    file.with_name("own.py").write_text("from sklearn.linear_model import Ridge\n\nclass Mine(Ridge):\n    pass\n")
    changes = {"data": {"source": "abroad.csv", "unit": "ppb"}, "standard": "us"}
    changes |= {"feature_sets": {"all": {"ozone_lags": 24}}, "models": {"mine": {"model": "own.py:Mine"}}}
    file.write_text(json.dumps(EXPERIMENT | changes))
    assert ozonelab.run(file, quiet=True).ok
    ozonelab.promote("abroad", models="mine")
    return file, table


def test_a_champion_reads_a_summer_file_on_the_clock_that_it_was_trained_on(abroad):
    _, table = abroad
    july = table[table["time"].str[5:7] == "07"]
    assert (set(table["time"].str[-6:]), set(july["time"].str[-6:])) == ({"+01:00", "+02:00"}, {"+02:00"})
    day = july["time"].iloc[0][:8] + "20"
    whole, summer = (ozonelab.forecast("abroad", data, origin=day, version=1).predictions for data in (table, july))
    pd.testing.assert_frame_equal(*(made[["time", "observed", "predicted"]] for made in (whole, summer)))


def test_another_unit_is_converted_as_the_standard_converts_its_limit(abroad):
    _, table = abroad
    factor, day = standard("us", "ug/m3").limit_8h / 70, table["time"].min()[:4] + "-07-20"
    own = ozonelab.forecast("abroad", table, origin=day, version=1)
    other = ozonelab.forecast("abroad", table.assign(o3=table["o3"] * factor), origin=day, version=1, unit="ug/m3")
    assert factor == pytest.approx(1.962, abs=0.001)
    np.testing.assert_allclose(other.predictions[VALUES], own.predictions[VALUES] * factor, rtol=1e-5)
    np.testing.assert_allclose(other.daily["probability"], own.daily["probability"], atol=1e-4)


def test_a_model_that_was_edited_since_its_launch_is_not_promoted(abroad):
    source = abroad[0].with_name("own.py")
    tested = source.read_text()
    try:
        source.write_text(tested.replace("pass", "def predict(self, X):\n        return 2 * super().predict(X)"))
        with pytest.raises(ozonelab.OzonelabError, match=r"code .*has changed"):
            ozonelab.promote("abroad", models="mine", launch=1)
    finally:
        source.write_text(tested)


def test_a_launch_of_one_station_loses_no_other_and_an_earlier_launch_can_be_promoted(abroad):
    file, table = abroad
    first = table["station"].min()

    def launch(unit):
        ozonelab.run(file, models="yesterday", settings={"stations": first, "data.unit": unit}, quiet=True)

    launch("ppb")
    ozonelab.promote("abroad", models="yesterday")
    launch("ug/m3")
    with pytest.raises(ozonelab.OzonelabError, match="One version cannot do both"):
        ozonelab.promote("abroad")
    assert main(["promote", "abroad", "--launch", "1", "--models", "mine"]) == 0
    versions = ozonelab.versions("abroad")[["launch", "model", "stations"]]
    assert versions.to_numpy().tolist() == [[1, "mine", 2], [2, "mine, yesterday", 2], [1, "mine", 2]]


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
    assert all(map(len, Archive(Store(), "office").tables(list(archived()), "daily")))
    assert page.read_text().endswith("</html>")
    assert len(pd.read_csv(table)) == 3 * 40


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


def test_a_gap_in_a_minor_input_is_named_but_degrades_nothing(office, tmp_path):
    table = small_network(days=70, stations=1).table.ffill()
    inputs = ["temperature", "no2", "pm10", "humidity"]
    settings = {"name": "gaps", "task.origin_hour": 23, "feature_sets.all": {"inputs": inputs, "known_ahead": []}}
    ozonelab.run(office.file, table, settings=settings, quiet=True)
    ozonelab.promote("gaps", table, models="ridge")
    last_hours = table["time"] > table["time"].max() - 17 * HOUR

    def without(*names):
        data = table.assign(**{name: table[name].mask(last_hours) for name in names})
        return ozonelab.forecast("gaps", data, bulletin=tmp_path / "page.html")

    minor = without("pm10")
    assert (minor.condition, minor.daily["degraded"].any()) == ("complete", False)
    for text in " ".join(minor.notes), (tmp_path / "page.html").read_text():
        assert "17 h of pm10" in text
        assert "degraded" not in text.lower()
    assert without("temperature").condition == without("pm10", "no2").condition == "degraded"
