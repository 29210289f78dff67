"""The store by itself: interruptions, dead hosts, limits, and stores that an earlier release wrote."""

import itertools
import signal
import sqlite3
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from mlflow.entities import ViewType
from sqlalchemy import Engine, event

import ozonelab
from ozonelab.evaluation.launch import Status
from ozonelab.tracking import open_runs
from ozonelab.tracking.database import PATH_COLUMNS, database_path
from ozonelab.tracking.experiment_runs import ExperimentRuns, open_experiment
from ozonelab.tracking.launch_recorder import claim_number, upgrade
from ozonelab.tracking.launches import stored_launches
from ozonelab.tracking.recorder import CellLabel
from ozonelab.tracking.records import TrialRecord
from ozonelab.tracking.store import DESCRIPTION, Store

LABEL = CellLabel("key", ["A"], "ridge", "weather", "rmse", {})


@pytest.fixture
def store(module_home):
    return Store(create=True)


def opened(store, name):
    return open_experiment(store, name, "", print)


def record_trial(runs, params=None, curve=()):
    runs.start_sweep(1, "rmse", [])
    recorder = runs.recorder(LABEL)
    trial = TrialRecord("trial", params or {"alpha": 1}, Status.OK, {"val_rmse": 2.0}, list(curve))
    recorder.record_trial(trial, list(trial.params), {}, "host", "", lambda: None)
    recorder.end_tuning([trial])
    runs.flush()
    return recorder


def record_cell(runs, params=None, curve=()):
    recorder = record_trial(runs, params, curve)
    recorder.record_result("A", "result", params or {}, {"n": 9, "rmse": 2.0}, {}, {"notes.txt": b"x"}, "host")
    recorder.close("search", partial(runs.add, LABEL.key))


def earlier_trials(runs):
    runs.look_up([LABEL.key])
    runs.start_sweep(1, "rmse", [LABEL.key])
    return runs.recorder(LABEL).earlier_trials()


def statuses(store, name):
    return {run.info.status for run in store.runs(store.experiment(name).experiment_id, "")}


@pytest.mark.parametrize(("through_client", "stride"), [(False, 3), pytest.param(True, 5, marks=pytest.mark.slow)])
def test_no_run_stays_open_and_no_thread_goes_on_wherever_ctrl_c_falls(store, through_client, stride, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if through_client:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
        store = Store()
    left = [0]

    def press(*_):
        left[0] -= 1
        if left[0] == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    if through_client:
        event.listen(Engine, "after_cursor_execute", press)
    else:
        store.backend.connection.set_trace_callback(press)
    for stop_at in itertools.count(1, stride):
        name = f"stopped {stride} {stop_at}"
        store.create_experiment(name, "")
        left[0] = stop_at
        with suppress(KeyboardInterrupt), opened(store, name) as runs:
            record_cell(runs)
        was_pressed, left[0] = left[0] <= 0, 0
        assert "RUNNING" not in statuses(store, name), stop_at
        assert "ozonelab-tracking" not in {thread.name for thread in threading.enumerate()}
        if not was_pressed:
            break
    if through_client:
        event.remove(Engine, "after_cursor_execute", press)
    assert stop_at > 40


def test_a_dead_hosts_runs_are_closed_and_its_trials_kept_but_a_live_hosts_are_left(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    monkeypatch.setattr(open_runs, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(open_runs, "PROGRESS_SECONDS", 0.05)
    other = ExperimentRuns(store, store.create_experiment("replaced", "").experiment_id)
    other.owner = "the old head"
    record_trial(other)
    with opened(store, "replaced"):
        assert "KILLED" not in statuses(store, "replaced")

    other.open_sweep().stop()  # as if its process had died
    monkeypatch.setattr(open_runs, "SILENT_SECONDS", 0.5)
    with opened(store, "replaced") as runs:
        assert statuses(store, "replaced") == {"FINISHED", "KILLED"}
        assert list(earlier_trials(runs)) == ["trial"]
    other.close()


def test_long_curves_and_parameters_come_back_whole(store):
    params, curve = {"weights": list(range(3000))}, [1 / epoch for epoch in range(1, 1001)]
    with opened(store, "long") as runs:
        record_cell(runs, params, curve)
    with opened(store, "long") as runs:
        trial = earlier_trials(runs)["trial"]
        assert runs.take_finished(LABEL.key, ["A"], "search")
        assert (trial.params, trial.curve, runs.current[LABEL.key, "A"].params) == (params, curve, params)
    stored = store.runs(runs.experiment_id, "")
    assert max(len(value) for run in stored for value in run.data.tags.values()) <= 5000


def test_launches_that_end_at_once_get_different_numbers(store):
    experiment_id, start = store.create_experiment("at once", "").experiment_id, threading.Barrier(4)

    def claim(_):
        run_id = store.open_run(experiment_id, "Launch", {"ozonelab.launch": "key"})
        start.wait()
        return claim_number(store, experiment_id, run_id)

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(claim, range(4)))) == 4


def test_every_experiment_is_listed_and_every_stored_path_is_known(home):
    store = Store(create=True)
    with closing(sqlite3.connect(database_path())) as database, database:
        for number in range(1, 1002):
            database.execute(
                "INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (?1, ?1, 'active')", (number,)
            )
            database.execute("INSERT INTO experiment_tags VALUES ('ozonelab.format', '2', ?)", (number,))
        # A moved store opens whole only if these are all of MLflow's columns that hold an artifact's path.
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' "
            "AND t.name != 'workspaces' AND (c.name LIKE 'artifact%' OR c.name LIKE '%location')"
        ).fetchall()
    assert len(store.experiments()) == 1001
    assert set(columns) <= {(table, name) for table, names in PATH_COLUMNS.items() for name in names}


@pytest.fixture
def released(home):
    """A store of format 1, in another folder than the one that it was written in."""
    with tarfile.open(Path(__file__).parents[1] / "operations/stores/1.tar.xz") as archive:
        archive.extractall(home.parent, filter="data")
    return pd.read_csv(home.parent / "results.csv")


def test_launches_of_format_1_get_numbers_and_views(released):
    store, (old,) = Store(), stored_launches("old")
    for key in old.key, "another":  # a rerun with nothing new, and a real second launch
        run_id = store.open_run(old.experiment_id, old.run.info.run_name, old.run.data.tags | {"ozonelab.launch": key})
        store.save(run_id, {name: old.read(name) for name in store.files(old.run_id)})
        store.close_run(run_id)
    listed = ozonelab.launches("old")
    assert listed["launch"].tolist() == [1, 2]

    upgrade(stored_launches("old"))
    pd.testing.assert_frame_equal(ozonelab.launches("old"), listed)
    assert ozonelab.results("old", 1)["rmse"].tolist() == pytest.approx(released["rmse"].tolist())
    assert len(store.runs(old.experiment_id, "tags.launch_1 != ''", ViewType.ALL)) == len(released)
    assert "](" not in store.experiment("old").tags[DESCRIPTION]
    assert stored_launches("old")[1].run.info.run_name.startswith("Launch 2: ")
    assert (ozonelab.compare("old").gaps["gap"] == 0).all()
    with pytest.raises(ozonelab.OzonelabError, match="Run it again"):
        ozonelab.predictions("old", quantiles=[0.5])


def test_a_read_only_store_opens(released, home):
    if subprocess.run(["mount", "--bind", "-o", "ro", home, home], capture_output=True).returncode:
        pytest.skip("a read-only mount needs root")
    try:
        assert ozonelab.results("old")["rmse"].tolist() == pytest.approx(released["rmse"].tolist())
        assert len(ozonelab.predictions("old")) == len(pd.read_csv(home.parent / "predictions.csv"))
        assert ozonelab.launches("old")["launch"].tolist() == [1]
        with pytest.raises(ozonelab.OzonelabError, match="read-only"):
            ozonelab.remove("old", 1)
        with pytest.raises(Exception, match="readonly"):
            Store().client.create_experiment("lost")
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)
