"""Launches as records, and what users do to them in the MLflow UI. The UI's buttons make these same calls."""

import io
import json
import shlex
import time

import numpy as np
import pandas as pd
import pytest
from mlflow.entities import ViewType
from toolkit import small_network

import ozonelab
from ozonelab.api import summary
from ozonelab.api.progress import Reporter
from ozonelab.cli.main import main
from ozonelab.tracking.launches import stored_launch
from ozonelab.tracking.store import DESCRIPTION, Store

pytestmark = pytest.mark.usefixtures("warm_ray", "module_home")
FIRST, SECOND = small_network().table["station"].unique()


@pytest.fixture
def name(request):
    return request.node.name[5:60]


@pytest.fixture
def launch(name):
    def run(stations=FIRST, table=None, **settings):
        experiment = {
            "name": name,
            "task": {"hours": [7, 18]},
            "split": {"test": "10d", "validation": "10d"},
            "feature_sets": {"weather": {"inputs": ["temperature", "solar_radiation"]}},
            "models": {"ridge": {"search": {"alpha": [1000.0, 100.0]}}},
            "tuning": {"sampler": "grid"},
            "explain": "none",
        }
        table = small_network(days=40).table if table is None else table
        return ozonelab.run(experiment, table, stations=stations, settings=settings, quiet=True)

    return run


def runs(name, condition="", view=ViewType.ACTIVE_ONLY):
    store = Store()
    return store.runs(store.experiment(name).experiment_id, condition, view)


def ridge_run(finished):
    return finished.results.query("model == 'ridge'")["run_id"].iloc[0]


def as_the_ui_shows(name, number):
    """The rows and columns of the launch's saved view, with each cell's description and trials."""
    view = json.loads(json.loads(Store().experiment(name).tags[f"mlflow.sharedViewState.launch_{number}"])["state"])
    shown, trials = {}, runs(name, "tags.kind = 'trial'")
    for run in runs(name, view["searchFilter"]):
        columns = (column.replace("`", "").split(".", 1) for column in view["selectedColumns"])
        children = {one.info.run_id for one in trials if one.data.tags["mlflow.parentRunId"] == run.info.run_id}
        values = [getattr(run.data, kind).get(key) for kind, key in columns]
        shown[run.info.run_id] = run.info.run_name, values, run.data.tags.get(DESCRIPTION), children
    return shown


def as_the_commands_show(name, number, folder, capsys):
    capsys.readouterr()
    for command, *options in (
        ("results", "--csv"),
        ("predictions", "--out", folder / "rows.csv"),
        ("report", "--out", folder / "page.html"),
    ):
        assert main([command, name, *(["--launch", str(number)] if number else []), *map(str, options)]) == 0
    return capsys.readouterr().out, (folder / "rows.csv").read_bytes(), (folder / "page.html").read_bytes()


def follow_the_advice(error):
    (command,) = [part for part in str(error).split("`") if part.startswith("ozonelab restore")]
    assert main(shlex.split(command)[1:]) == 0


def altered(station, variable):
    table = small_network(days=40).table.copy()
    table.loc[(table["station"] == station) & (table.index % 7 == 0), variable] += 3
    return table


@pytest.mark.parametrize("count", [3, pytest.param(10, marks=pytest.mark.slow)])
def test_earlier_launches_read_as_they_did(name, launch, count, tmp_path, capsys):
    both, search = [FIRST, SECOND], "models.ridge.search.alpha"
    steps = [
        ({}, "first launch"),
        ({"stations": both}, f"added {SECOND}"),
        ({"stations": both, search: [1000.0, 100.0, 1.0]}, f"{search}=[1000.0, 100.0, 1.0]"),  # a new winner
        ({"stations": both, search: [1e5, 1000.0, 100.0, 1.0]}, search),  # the same winner
        ({"stations": SECOND}, f"dropped {FIRST}"),
        ({"stations": SECOND, "table": altered(SECOND, "temperature")}, f"data at {SECOND}"),
        ({"stations": both, "table": altered(SECOND, "o3")}, f"data at {SECOND}"),
        ({"stations": both, "tuning.metric": "mae"}, "tuning.metric=mae"),
        ({"stations": both, "feature_sets.wet.inputs": ["soil_moisture"]}, "feature_sets.wet"),
        ({}, f"dropped {SECOND}"),
    ][:count]
    when_new = []
    for number, (options, _) in enumerate(steps, 1):
        if "feature_sets.wet.inputs" in options:
            table = small_network(days=40).table
            options["table"] = table.assign(soil_moisture=table["temperature"].where(table["station"] == FIRST))
        finished = launch(**options)
        assert finished.launch == number
        when_new.append((as_the_commands_show(name, None, tmp_path, capsys), as_the_ui_shows(name, number)))
        assert len(when_new[-1][1]) == len(finished.results)

    for number, expected in enumerate(when_new, 1):
        assert (as_the_commands_show(name, number, tmp_path, capsys), as_the_ui_shows(name, number)) == expected
    assert main(["launches", name, "--csv"]) == 0
    listed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert listed["launch"].tolist() == list(range(1, count + 1))
    for changed, (_, phrase) in zip(listed["changed"], steps, strict=True):
        assert phrase in changed
    assert listed["test"][0] == pytest.approx(ozonelab.results(name, 1).query("model == 'ridge'")["rmse"].item())
    assert main(["results", name, "--launch", "11"]) == 2


def test_a_rerun_adds_nothing_and_notes_and_names_are_kept(name, launch):
    first, client = launch(), Store().client
    experiment_id, stored = Store().experiment(name).experiment_id, stored_launch(name)
    client.set_experiment_tag(experiment_id, DESCRIPTION, "Ask Ayşe")
    for run_id in ridge_run(first), stored.run_id:
        client.set_tag(run_id, DESCRIPTION, "Looks odd")
        client.update_run(run_id, name="Mine")
    client.create_run(experiment_id)
    client.rename_experiment(experiment_id, "renamed")
    before = len(runs(name, view=ViewType.ALL))

    again = launch()
    assert (again.launch, again.is_new, again.computed, len(runs(name, view=ViewType.ALL))) == (1, False, 0, before)
    assert launch(**{"models.ridge.search.alpha": [1e5, 1000.0, 100.0]}).computed == 1
    assert Store().experiment("renamed").tags[DESCRIPTION] == "Ask Ayşe"
    for run in map(client.get_run, [ridge_run(first), stored.run_id]):
        assert (run.info.run_name, run.data.tags[DESCRIPTION]) == ("Mine", "Looks odd")
    assert ozonelab.launches("renamed")["launch"].tolist() == [1, 2]


def test_what_is_deleted_is_named_and_comes_back(name, launch):
    launch()
    second, client = launch(seed=2), Store().client
    client.delete_run(stored_launch(name).run_id)
    with pytest.raises(ozonelab.OzonelabError, match=r"the latest launch, 2, .* was deleted") as refusal:
        ozonelab.results(name)
    assert ozonelab.launches(name)["status"].tolist() == ["ok", "deleted"]
    assert len(ozonelab.results(name, 1))
    follow_the_advice(refusal.value)

    client.delete_run(ridge_run(second))
    assert "were deleted in MLflow" in ozonelab.results(name).attrs["caveats"][-1]
    with pytest.raises(ozonelab.OzonelabError, match=r"the cell 'ridge · weather.* was deleted") as refusal:
        ozonelab.promote(name, small_network(days=40).table)
    follow_the_advice(refusal.value)
    pd.testing.assert_frame_equal(ozonelab.results(name), second.results)

    active = len(runs(name))
    client.delete_experiment(Store().experiment(name).experiment_id)
    with pytest.raises(ozonelab.OzonelabError, match="was deleted") as refusal:
        ozonelab.results(name)
    follow_the_advice(refusal.value)
    client.delete_experiment(Store().experiment(name).experiment_id)
    assert (launch(seed=2).launch, len(runs(name))) == (2, active)


def test_a_sweep_shows_its_progress_and_survives_deletions(name, launch, monkeypatch):
    progress, summarise = [], summary.summarise

    def meddle(*_):
        for run in runs(name, "attributes.status = 'RUNNING'"):
            Store().client.delete_run(run.info.run_id)

    def look():
        view = json.loads(Store().experiment(name).tags["mlflow.sharedViewState.leaderboard"])
        shown = runs(name, json.loads(view["state"])["searchFilter"], ViewType.ALL)
        (sweep,) = [run for run in shown if run.data.tags["kind"] == "sweep"]
        progress.append((int(sweep.info.run_name.split()[0]), sum("rmse" in run.data.metrics for run in shown)))

    def summarise_once_shown(*arguments):
        for _ in range(600):
            look()
            if progress[-1] == (0, 5):
                break
            time.sleep(0.1)
        return summarise(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Reporter, "tick", lambda *_: (look(), meddle()))
        patch.setattr(Reporter, "advance", meddle)
        patch.setattr(summary, "summarise", summarise_once_shown)
        first = launch()
    assert first.ok
    assert progress[-1] == (0, 5)
    assert all(5 - left <= shown for left, shown in progress)
    assert {run.info.status for run in runs(name)} == {"FINISHED"}
    assert len(as_the_ui_shows(name, 1)) == 5

    trials = {run.info.run_id for run in runs(name, "tags.kind = 'trial'")}
    Store().client.delete_run(ridge_run(first))
    assert all("ridge · weather" in run.info.run_name for run in runs(name, "tags.kind = 'trial'"))
    second = launch()
    assert second.computed == 1
    assert as_the_ui_shows(name, 2)[ridge_run(second)][-1] == trials
    assert len(runs(name, "tags.kind = 'trial'")) == 2


def test_compare_gives_what_differs_and_the_gap_on_shared_rows(name, launch, capsys):
    launch([FIRST, SECOND], **{"models.ridge.search.alpha": [1e6]})
    launch(test="8d")
    compared = ozonelab.compare(name)
    assert set(compared.differences["name"]) == {"stations", "split.test", "models.ridge.search.alpha", SECOND}
    sides = [ozonelab.predictions(name, number).query("model == 'ridge'") for number in (1, 2)]
    shared = sides[0].merge(sides[1], on=["station", "origin", "time", "observed"]).dropna(subset="observed")
    by_hand = [np.sqrt(np.mean((shared[side] - shared["observed"]) ** 2)) for side in ("predicted_x", "predicted_y")]
    ridge = compared.gaps[compared.gaps["models"].str.fullmatch("(winners: )?ridge · weather")].iloc[0]
    assert ridge[["first", "second", "gap"]].tolist() == pytest.approx([*by_hand, by_hand[1] - by_hand[0]])
    assert (ridge["rows"], ridge["stations"]) == (len(shared), 1)
    assert ridge["second_is"].endswith("better")

    launch(SECOND, name="elsewhere")
    capsys.readouterr()
    assert main(["compare", name, "elsewhere"]) == 0
    assert "no test row has the same station" in capsys.readouterr().err
    assert main(["compare", name, "elsewhere", "--launch", "1"]) == 0
    assert "winners" in capsys.readouterr().out
    assert main(["compare", "elsewhere"]) == 2


@pytest.mark.slow
def test_removing_launches_keeps_what_others_need(name, launch, module_home, tmp_path, capsys):
    search, table = "models.ridge.search.alpha", small_network(days=40).table
    launch(SECOND)
    ozonelab.promote(name, table)
    forecast = ozonelab.forecast(name, table, origin=table["time"].max() - pd.Timedelta("10D 11h"))
    launch([FIRST, SECOND])
    launch(**{search: [1000.0, 100.0, 1.0]})
    launch(seed=5)
    before = [as_the_commands_show(name, number, tmp_path, capsys) for number in (1, 3)]
    with pytest.raises(ozonelab.OzonelabError, match="promoted from launch 1"):
        ozonelab.remove(name, [2, 1])

    def size():
        return sum(file.stat().st_size for file in (module_home / "artifacts").rglob("*") if file.is_file())

    space, held = ozonelab.storage(name).set_index("launch"), size()
    assert space["promoted"].tolist() == [True, False, False, False]
    assert main(["remove", name, "--launch", "2", "4"]) == 0
    assert held - size() == pytest.approx(space["frees_mb"][[2, 4]].sum() * 1e6)
    assert [as_the_commands_show(name, number, tmp_path, capsys) for number in (1, 3)] == before
    assert ozonelab.launches(name)["launch"].tolist() == [1, 3]
    cells = {run.info.run_id for run in runs(name, "tags.kind = 'cell'", ViewType.ALL)}
    trials = runs(name, "tags.kind = 'trial'", ViewType.ALL)
    assert (len(cells), len(trials)) == (10, 2 + 3)
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} <= cells
    again = ozonelab.forecast(name, table, origin=forecast.predictions["origin"][0])
    pd.testing.assert_frame_equal(again.predictions, forecast.predictions)
    assert launch(**{search: [1000.0, 100.0, 1.0]}).launch == 3
    assert launch(seed=6).launch == 5


def test_a_launch_shows_itself_and_gives_its_charts_and_scores_by_period(name, launch, capsys):
    first = launch(name=f"<b>{name}", explain="winner")
    launch(SECOND, name=first.name)
    assert "&lt;b&gt;" in first._repr_html_()
    assert all(text in repr(first) for text in ("launch 1", "SIMULATED", "climatology", first.finding[0]))
    stored = ozonelab.read_report(first.name, 1)
    assert (first.charts, first.tables) == (stored.charts, stored.tables)
    pd.testing.assert_frame_equal(first.table(first.tables[0]), stored.table(first.tables[0]))
    assert first.figure(next(iter(first.charts))).data
    assert "importance.temperature" in Store().run(ridge_run(first)).data.metrics

    capsys.readouterr()
    assert main(["results", first.name, "--by", "hour", "--launch", "1", "--csv"]) == 0
    by_hour = pd.read_csv(io.StringIO(capsys.readouterr().out)).query("model == 'ridge'")
    rows = ozonelab.predictions(first.name, 1, quantiles=[0.9, 0.1]).query("model == 'ridge'")
    by_hand = (rows["predicted"] - rows["observed"]).abs().groupby(rows["time"].dt.hour).mean()
    np.testing.assert_allclose(by_hour["mae"], by_hand)
    assert ((rows["lower"] <= rows["q10"]) & (rows["q10"] < rows["q90"]) & (rows["q90"] <= rows["upper"])).all()
    with pytest.raises(ozonelab.OzonelabError, match="between 0 and 1"):
        ozonelab.predictions(first.name, quantiles=[90])


def test_names_that_make_the_same_file_name_stay_apart(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["north/v2?", "north_v2_"]
    reports = [launch(name=name, **{"models.ridge.search.alpha": [1.0]}).report for name in names]
    saved = [ozonelab.write_report(name) for name in names]
    for name, report, copy in zip(names, reports, saved, strict=True):
        assert f"<title>{name}" in report.read_text()
        assert copy.read_bytes() == report.read_bytes()
