"""Sending a sweep to a cluster as a job, so that this machine can be switched off."""

import gzip
import json
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ozonelab.api.launch import ExperimentSource, Names, launch_command, prepare
from ozonelab.api.observations import Data, Settings
from ozonelab.data.keeping.folder import write_store
from ozonelab.errors import ClusterError
from ozonelab.sweep.keys import versions
from ozonelab.sweep.runner import jobs
from ozonelab.sweep.runner.workers import Workers

PARCEL, MANIFEST, STARTED = "parcel.pickle.gz", "manifest.json", "The cluster took the job."
_TRACKING = ("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
_START_SECONDS = 120


def submit(
    experiment: ExperimentSource,
    data: Data = None,
    *,
    stations: Names = (),
    models: Names = (),
    settings: Settings = None,
    address: str | None = None,
) -> str:
    """Check the experiment here, send it with its data and the user's own models, and return the job's id."""
    with Workers() as workers:
        plan = prepare(experiment, data, stations, models, settings, workers.map)
    address = jobs.dashboard_address(address)
    with tempfile.TemporaryDirectory() as scratch:
        folder, stored = Path(scratch, "job"), plan.observations.folder or Path(scratch, "stations")
        folder.mkdir()
        if not plan.observations.folder:
            write_store(plan.observations, stored)
        parcel = plan.experiment, plan.models, launch_command(experiment, data, stations, models, settings)
        (folder / PARCEL).write_bytes(gzip.compress(pickle.dumps(parcel), compresslevel=1))
        # Ray shows a job's environment in its dashboard and logs, so a login travels in a file.
        tracking = {name: os.environ[name] for name in _TRACKING if name in os.environ}
        if tracking.get("MLFLOW_TRACKING_URI", "").startswith("sqlite"):
            raise ClusterError("MLFLOW_TRACKING_URI names a file on this machine, which the cluster cannot write to.")
        # Ray would reuse an equal folder, from which the earlier job has removed this file.
        manifest = {"versions": versions(), "tracking": tracking, "sent": time.time()}
        (folder / MANIFEST).write_text(json.dumps(manifest))
        job = jobs.submit_job(address, plan.experiment.name, folder, "ozonelab.cli.job", stored)
    log, deadline = "", time.monotonic() + _START_SECONDS
    for text in jobs.read_log(address, job, follow=True):
        log += text
        if STARTED in log or time.monotonic() > deadline:
            for warning in re.findall("^Warning: .*", log.partition(STARTED)[0], re.MULTILINE):
                print(warning, file=sys.stderr)
            return job
    last_line = log.strip().rpartition("\n")[2].removeprefix("Error: ")
    raise ClusterError(f"the job {job} did not start: {last_line}")


def job_status(job: str | None = None, address: str | None = None) -> pd.DataFrame:
    """One job, or all that ozonelab submitted. Times are UTC."""
    table = pd.DataFrame(
        jobs.list_jobs(jobs.dashboard_address(address), job),
        columns=["job", "experiment", "status", "started", "ended"],
    )
    return table.assign(**{name: pd.to_datetime(table[name], unit="ms") for name in ("started", "ended")})


def job_logs(job: str, address: str | None = None, follow: bool = False) -> Iterator[str]:
    return jobs.read_log(jobs.dashboard_address(address), job, follow)


def stop_job(job: str, address: str | None = None) -> bool:
    """Whether it was still running."""
    return jobs.stop(jobs.dashboard_address(address), job)
