"""What a submitted job runs on the cluster's head."""

import gzip
import json
import os
import pickle
import sys
from pathlib import Path

from ozonelab.api.cluster import MANIFEST, PARCEL, STARTED
from ozonelab.api.launch import launch
from ozonelab.cli import output, printed_results
from ozonelab.cli.main import guarded
from ozonelab.data.keeping.folder import open_store
from ozonelab.sweep.keys import check_versions, versions
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.runner.connection import cluster_address
from ozonelab.sweep.runner.jobs import unpack_data
from ozonelab.sweep.runner.workers import Workers


def run_parcel() -> int:
    manifest = json.loads(Path(MANIFEST).read_text())
    Path(MANIFEST).unlink()  # it may hold a login
    check_versions("the cluster's head", versions(), manifest["versions"])
    # The head's own settings come first: it may know the server by another name.
    if "MLFLOW_TRACKING_URI" not in os.environ:
        os.environ.update(manifest["tracking"])
    # The job's folder is deleted when it ends.
    os.environ.setdefault("OZONELAB_HOME", str(Path.home() / ".ozonelab"))
    from ozonelab.tracking.store import Store, plain_errors, server_uri

    with plain_errors():
        Store(create=True).experiments()
    if not server_uri():
        output.warn(
            [f"MLFLOW_TRACKING_URI is not set, so the results stay on the head, in {os.environ['OZONELAB_HOME']}."]
        )
    print(STARTED, flush=True)
    experiment, models, command = pickle.loads(gzip.decompress(Path(PARCEL).read_bytes()))
    stations = unpack_data(Path("stations").resolve())
    with Workers(cluster_address(os.environ.get("RAY_ADDRESS", "auto"))) as workers:
        finished = launch(Plan(experiment, models, open_store(stations), workers.map), command, workers)
    return printed_results.finished(finished)


if __name__ == "__main__":
    sys.exit(guarded(run_parcel))
