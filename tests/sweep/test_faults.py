"""Sweeps that are disturbed on one machine. Lost nodes and servers are in tests/cluster."""

import os
import shutil
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
import requests
from toolkit import command, ozonelab_cli, small_network, stable, stored_runs

import ozonelab

pytestmark = pytest.mark.slow

MODEL = """
import ctypes, os, pathlib, time
from sklearn.linear_model import Ridge

class Slow(Ridge):
    def __init__(self, alpha=1.0, fault=None):
        super().__init__(alpha)
        self.fault = fault

    def fit(self, X, y):
        folder = pathlib.Path(os.environ["FAULT_FOLDER"])
        with (folder / "fits").open("a") as log:
            print(os.getpid(), self.fault, file=log)
        time.sleep(0.2)
        if not (folder / "mended").exists():
            if self.fault == "hang":
                time.sleep(3600)
            if self.fault == "hang in C":
                ctypes.PyDLL(None).system(b"exec sleep 25")
            if self.fault == "crash":
                ctypes.string_at(0)
            if self.fault == "memory":
                bytearray(2**50)
            if self.fault == "killed for memory":
                os.kill(os.getpid(), 9)
        return super().fit(X, y)
"""
EXPERIMENT = """
data: observations.parquet
split: {test: 10d}
models: {slow: {model: "slow.py:Slow", search: {alpha: {low: 0.1, high: 10000.0, log: true}}}}
tuning: {trials: 16}
explain: none
"""
TRIALS = 2 * 16


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    small_network(days=40).table.to_parquet(folder / "observations.parquet")
    (folder / "slow.py").write_text(MODEL)
    (folder / "faults.yaml").write_text(EXPERIMENT)
    return folder / "faults.yaml"


@pytest.fixture(scope="module")
def undisturbed(file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OZONELAB_HOME", str(file.parent / "home"))
        patch.setenv("FAULT_FOLDER", str(file.parent))
        ozonelab_cli("run", file, "--workers", 1)
        return stable(ozonelab.results(file))


@pytest.fixture(autouse=True)
def fits(undisturbed, home, tmp_path, monkeypatch):
    """Gives the process and the fault of each fit so far, and checks that no process outlives the test."""
    monkeypatch.setenv("FAULT_FOLDER", str(tmp_path))
    (tmp_path / "fits").touch()
    yield lambda: [line.split(" ", 1) for line in (tmp_path / "fits").read_text().splitlines()]

    def ours():
        found = psutil.process_iter(["environ"])
        return [one for one in found if (one.info["environ"] or {}).get("FAULT_FOLDER") == str(tmp_path)]

    wait_for(lambda: not ours(), 90)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def in_mid_sweep(file, fits, *words):
    # A shell makes background jobs ignore Ctrl-C, and their children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    driver = subprocess.Popen(
        command("run", file, "--workers", 2, *words),
        stderr=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
    )
    wait_for(lambda: len(fits()) >= 14 or driver.poll() is not None)
    assert driver.poll() is None, driver.communicate()
    return driver


def finished_trials():
    return {run.info.run_id for run in stored_runs("trial") if run.info.status == "FINISHED"}


def assert_whole(file, undisturbed, experiments=1):
    pd.testing.assert_frame_equal(stable(ozonelab.results(file)), undisturbed)
    assert {run.info.status for run in stored_runs()} == {"FINISHED"}
    trials, cells = stored_runs("trial"), stored_runs("cell")
    assert (
        len({(run.info.experiment_id, run.data.tags["ozonelab.key"]) for run in trials})
        == len(trials)
        == TRIALS * experiments
    )
    assert len(cells) == len(undisturbed) * experiments
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} <= {run.info.run_id for run in cells}


def test_a_killed_worker_changes_nothing_and_two_workers_equal_one(file, fits, undisturbed):
    driver = in_mid_sweep(file, fits)
    os.kill(int(fits()[-1][0]), signal.SIGKILL)
    driver.communicate()
    assert driver.returncode == 0
    assert_whole(file, undisturbed)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["killed", "ctrl-c"])
def test_a_stopped_driver_resumes(file, fits, undisturbed, how):
    driver = in_mid_sweep(file, fits)
    (os.killpg if how == signal.SIGINT else os.kill)(driver.pid, how)
    driver.wait()
    if how == signal.SIGINT:
        assert driver.returncode == 130
        assert "Traceback" not in driver.stderr.read()
        assert "RUNNING" not in {run.info.status for run in stored_runs()}
    recorded = finished_trials()
    ozonelab_cli("run", file)
    assert set() < recorded < finished_trials()
    assert_whole(file, undisturbed)


def test_a_full_disk_is_named_and_the_sweep_resumes(file, fits, undisturbed, home):
    home.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", home], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        driver = in_mid_sweep(file, fits)
        subprocess.run(["dd", "if=/dev/zero", f"of={home}/filler", "bs=4k"], capture_output=True)
        assert shutil.disk_usage(home).free == 0
        errors = driver.communicate()[1]
        assert driver.returncode == 2
        assert "Traceback" not in errors
        assert "full" in errors or "No space" in errors
        (home / "filler").unlink()
        recorded = finished_trials()
        ozonelab_cli("run", file)
        assert set() < recorded < finished_trials()
        assert_whole(file, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)


def test_a_trial_that_hangs_crashes_or_lacks_memory_fails_alone(file, fits, tmp_path):
    tries = {"hang": 1, "hang in C": 3, "crash": 3, "memory": 1, "killed for memory": 3}
    search = f"models.slow.search={{fault: [null, {', '.join(tries)}]}}"
    words = (
        "run",
        file,
        "--stations",
        small_network().table["station"][0],
        "--set",
        search,
        "--set",
        "timeout=6s",
        "--workers",
        4,
    )
    assert "5 tuning trials failed" in ozonelab_cli(*words, status=1).stderr
    assert {fault: sum(name == fault for _, name in fits()) for fault in tries} == tries
    assert set(ozonelab.results(file)["status"]) == {"ok"}
    (tmp_path / "mended").touch()
    ozonelab_cli(*words)
    assert [run.info.status for run in stored_runs("trial")] == ["FINISHED"] * 6


def test_a_slow_import_does_not_count_against_the_time_limit(file, tmp_path):
    (tmp_path / "heavy.py").write_text(MODEL + "time.sleep(6)")
    settings = {"models.slow.model": f"{tmp_path}/heavy.py:Slow", "sampler": "none", "timeout": "5s"}
    assert set(ozonelab.run(file, settings=settings, quiet=True).results["status"]) == {"ok"}


def test_launches_at_once_with_the_ui_open_corrupt_nothing(file, undisturbed):
    ui = subprocess.Popen(command("ui", "--port", 5917), stdout=subprocess.PIPE, text=True)
    drivers = [
        subprocess.Popen(command("run", file, "--set", f"name={name}")) for name in ("faults", "faults", "other")
    ]
    try:
        search = ui.stdout.readline().partition("#")[0] + "api/2.0/mlflow/runs/search"
        while any(driver.poll() is None for driver in drivers):
            requests.post(search, json={"experiment_ids": ["1", "2"]}, timeout=60).raise_for_status()
            time.sleep(1)
    finally:
        ui.terminate()
        ui.wait()
    assert [driver.returncode for driver in drivers] == [0, 0, 0]
    assert_whole(file, undisturbed, experiments=2)
    pd.testing.assert_frame_equal(stable(ozonelab.results("other")), undisturbed)
