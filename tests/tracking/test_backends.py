"""What is written straight into the local store's tables is what MLflow's client would have written."""

import math
import shutil
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from ozonelab.tracking import background, database
from ozonelab.tracking.backend import Dataset, Point, RunContent, RunStatus, View
from ozonelab.tracking.background import Background
from ozonelab.tracking.client import ClientBackend
from ozonelab.tracking.database.tables import SqliteBackend
from ozonelab.tracking.store import Store

WHOLE = RunContent(
    "O'Hare · " + "x" * 300,
    {"kind": "cell", "long": "y" * 6000, "empty": "", "quoted": '"\\\n', "mlflow.user": "Ayşe"},
    {"alpha": 0.1, "lags": [1, 2], "none": None},
    {"val_rmse": 1 / 3, "n": 9, "tiny": np.float32(1e-30), "undefined": math.nan, "huge": math.inf},
    {"validation": [3.0, 1.0, 2.0, math.nan]},
    {"notes.txt": "µg", "table.bin": b"\0\1", "copied.py": Path(__file__)},
    Dataset.of("A, ppb", "0123456789"),
    RunStatus.FINISHED,
    points=[Point("daily", 2.5, 2000, 1), Point("daily", 3.5, 1000, 0)],
)


@pytest.fixture
def backends(module_home):
    store = Store(create=True)
    assert isinstance(store.backend, SqliteBackend)
    return store.backend, ClientBackend(store.uri, database.artifact_root())


def write_runs(backend, client, name):
    """Every kind of write, between a user's deletions."""
    backend.create_experiment(name, {"a": "1", "b": "1"})
    backend.create_experiment(name, {"a": "too late"})
    experiment_id = backend.experiment_named(name).experiment_id
    with backend.batch():
        runs = [backend.create_run(experiment_id, WHOLE)]
        runs += [backend.create_run(experiment_id, RunContent(f"open {n}", {"kind": str(n)})) for n in range(5)]
        backend.update_run(runs[1], WHOLE, True)
        backend.update_run(runs[2], RunContent(status=RunStatus.KILLED, discard=True), True)
    backend.update_run(runs[1], RunContent("renamed", {"kind": "new"}, {"alpha": 0.1}, {"n": 10}), True)
    client.delete_experiment(experiment_id)
    backend.update_run(runs[0], RunContent(tags={"after": "the experiment was deleted"}), False)
    client.delete_experiment(experiment_id)
    runs.append(backend.create_run(experiment_id, RunContent("last", status=RunStatus.FAILED)))
    client.delete_experiment(experiment_id)
    backend.tag_experiment(experiment_id, {"b": "2"})
    client.delete_run(runs[3])
    client.delete_run(runs[4])
    backend.update_run(runs[5], RunContent(discard=True), True)
    for run_id, revive in zip(runs[3:6], (True, False, True), strict=True):
        backend.update_run(run_id, RunContent(metrics={"skill": 0.5}), revive)
    with pytest.raises(Exception, match=r"Changing param|params\.value"):
        backend.update_run(runs[0], RunContent(params={"alpha": 2}), True)
    return experiment_id, runs


def as_mlflow_reads(client, run_id):
    run = client.get_run(run_id)
    info = dict(run.info) | {"artifact_uri": run.info.artifact_uri.replace(run_id, "ID")}
    info |= {"end_time": bool(info["end_time"]), "run_id": None, "experiment_id": None, "start_time": None}
    curves = {
        name: sorted(
            (point.step, point.value, min(point.timestamp, 9999)) for point in client.get_metric_history(run_id, name)
        )
        for name in run.data.metrics
    }
    folder = database.run_folder(run_id)
    files = {file.path: (folder / file.path).read_bytes() for file in client.list_artifacts(run_id)}
    datasets = [one.to_dictionary() for one in run.inputs.dataset_inputs]
    return info, run.data.tags, run.data.params, list(run.data.metrics.items()), curves, files, datasets


def test_runs_written_either_way_are_the_same_to_mlflow_and_both_find_the_same(backends):
    direct, through_client = backends
    client = through_client.client
    (experiment_id, ours), (other_id, theirs) = (write_runs(one, client, type(one).__name__) for one in backends)
    for own, expected in zip(ours, theirs, strict=True):
        assert as_mlflow_reads(client, own) == as_mlflow_reads(client, expected)
    assert client.get_experiment(experiment_id).tags == client.get_experiment(other_id).tags == {"a": "1", "b": "2"}
    assert [run.info.run_id for run in direct.among(experiment_id, ours, View.DELETED)] in (ours[2:5:2], ours[4:1:-2])

    for view in View:
        for values, status in (None, None), (None, RunStatus.RUNNING), (["cell"], None), (["new", "1", "x"], None):
            found, expected = (one.tagged(experiment_id, "kind", values, view, status) for one in backends)
            assert found == expected
        assert direct.among(experiment_id, ours, view) == through_client.among(experiment_id, ours, view)
    assert direct.run(ours[0]) == through_client.run(ours[0])
    assert direct.experiment(other_id) == through_client.experiment(other_id)
    assert direct.experiment(other_id) in direct.experiments("a")


def test_a_batch_that_fails_leaves_neither_runs_nor_files(backends):
    direct, _ = backends
    direct.create_experiment("failing", {})
    experiment_id = direct.experiment_named("failing").experiment_id
    with pytest.raises(sqlite3.IntegrityError), direct.batch():
        run_id = direct.create_run(experiment_id, WHOLE)
        direct.update_run("erased", RunContent(tags={"a": "b"}), True)
    assert not direct.among(experiment_id, [run_id], View.ALL)
    assert not database.run_folder(run_id).parent.exists()


def test_each_new_store_has_the_tables_that_we_write_and_its_own_paths(tmp_path, monkeypatch):
    for name in "first", "second":
        monkeypatch.setenv("OZONELAB_HOME", str(tmp_path / name))
        store = Store(create=True)
        assert database.has_known_layout(database.database_path())
        (default,) = store.client.search_experiments()
        assert default.artifact_location == (tmp_path / name / "artifacts/0").as_uri()


def test_the_local_store_does_without_importing_mlflow(home):
    Store(create=True)  # only the first store of an installation is made by MLflow
    shutil.rmtree(home)
    code = (
        "import sys; from ozonelab.tracking import experiment_runs, launch_recorder, store\n"
        "with experiment_runs.open_experiment(store.Store(create=True), 'new', '', print) as runs:\n"
        "    runs.start_sweep(1, 'rmse', []); launch_recorder.launches_so_far(runs, 'new')\n"
        "assert not {'mlflow', 'sqlalchemy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("size", "room"), [(0, 3), (60, 2)])
def test_the_queue_is_bounded_in_tasks_and_bytes(size, room, monkeypatch):
    monkeypatch.setattr(background, "MOST_TASKS", 3)
    monkeypatch.setattr(background, "MOST_BYTES", 100)
    answered, stored = threading.Event(), []
    with Background(2) as writers:
        for _ in range(room):
            writers.submit(answered.wait, size, stored.append)
        late = threading.Thread(target=writers.submit, args=[int])
        late.start()
        late.join(0.1)
        was_held_back = late.is_alive() and not stored
        answered.set()
        late.join()
    assert was_held_back and len(stored) == room


def test_after_a_failure_nothing_more_is_written_or_reported(backends):
    reported = []
    with pytest.raises(ZeroDivisionError), Store().writers() as writers:
        writers.submit(lambda: 1 / 0, stored=reported.append)
        writers.submit(lambda: reported.append("a later write"))
    assert not reported
