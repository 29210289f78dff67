"""A sweep beside a real MLflow server that answers late."""

import threading
from pathlib import Path

import pandas as pd
import pytest
from toolkit import small_network, stable, stored_runs

import ozonelab
from ozonelab.api.progress import Reporter
from ozonelab.sweep import sweep
from ozonelab.tracking.client import ClientBackend

pytestmark = pytest.mark.slow
EXPERIMENT = {
    "name": "slow",
    "task": {"hours": [7, 18]},
    "split": {"test": "10d"},
    "feature_sets": {"weather": {"inputs": ["temperature", "solar_radiation"]}},
    "models": {"ridge": {}},
}


def test_all_that_is_reported_is_stored_and_the_scheduler_asks_nothing(warm_ray, home, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from mlflow.store.tracking.rest_store import RestStore
    from slow_server import slow_server

    table = small_network(days=40).table
    expected = ozonelab.run(EXPERIMENT, table, settings={"trials": 9}, quiet=True).results
    advance, call, drive = Reporter.advance, RestStore._call_endpoint, sweep.drive
    scheduling, askers, ahead_of_the_store = threading.Event(), set(), []

    def watched_drive(*arguments):
        scheduling.set()
        drive(*arguments)
        scheduling.clear()

    def watched_call(*arguments, **options):
        if scheduling.is_set():
            askers.add(threading.current_thread())
        return call(*arguments, **options)

    def checked_advance(reporter, units, computed):
        advance(reporter, units, computed)
        if units and computed:
            reported = reporter.computed
            stored = server.search("1", "attributes.status = 'FINISHED'", 1)
            # A baseline's run stands for its validation and its test.
            held = sum(1 + (run.data.tags.get("feature_set") == "baseline") for run in stored)
            ahead_of_the_store.append(reported > held)

    with slow_server(tmp_path, 0.025, workers=1) as address:
        server = ClientBackend(address, None)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        monkeypatch.setattr(sweep, "drive", watched_drive)
        monkeypatch.setattr(RestStore, "_call_endpoint", watched_call)
        with monkeypatch.context() as patch:
            patch.setattr(Reporter, "advance", checked_advance)
            first = ozonelab.run(EXPERIMENT, table, settings={"trials": 6}, quiet=True)
        second = ozonelab.run(EXPERIMENT, table, settings={"trials": 9}, quiet=True)

        assert ahead_of_the_store and not any(ahead_of_the_store)
        assert len(askers) > 1 and not any(thread.is_alive() for thread in askers)
        assert first.computed == 2 * (7 + 4 * 2) and 2 * 3 <= second.computed <= 2 * 4
        pd.testing.assert_frame_equal(stable(second.results), stable(expected))
        assert {run.info.status for run in stored_runs()} == {"FINISHED"}
        trials, cells = stored_runs("trial"), {run.info.run_id for run in stored_runs("cell")}
        assert len(trials) == 2 * 9 and all("val_rmse" in run.data.metrics for run in trials)
        assert {run.data.tags["mlflow.parentRunId"] for run in trials} <= cells
