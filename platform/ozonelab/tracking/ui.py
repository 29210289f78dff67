"""The MLflow UI, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ozonelab.errors import TrackingError
from ozonelab.tracking.database import artifact_root, is_read_only
from ozonelab.tracking.launch_recorder import upgrade
from ozonelab.tracking.launches import every_launch, stored_launch
from ozonelab.tracking.links import LATEST, START, view_link, view_tag
from ozonelab.tracking.open_runs import has_open_sweep
from ozonelab.tracking.store import Store, without_login

_START_SECONDS = 120


@contextmanager
def serving(name: str | None, number: int | None, port: int) -> Iterator[tuple[str, subprocess.Popen | None]]:
    """The address of an experiment's runs, and the server, unless MLFLOW_TRACKING_URI names one that runs already."""
    store = Store(create=not is_read_only())
    page = _first_page(store, name, number)
    if store.is_http:
        yield f"{without_login(store.uri).rstrip('/')}/{page}", None
        return
    if _answers(port):
        raise TrackingError(f"port {port} is in use. Choose another with --port.")
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--default-artifact-root", artifact_root()]
    # The address may hold a password, which must not show in the list of processes.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    settings["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log, process_group=0)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise TrackingError(f"the MLflow UI did not start: {without_login(log.read()[-500:])}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/{page}", server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def _first_page(store: Store, name: str | None, number: int | None) -> str:
    name = name or next((one.name for one in store.experiments()), None)
    if name is None:
        return START
    experiment = store.experiment(name)
    launches = [launch for launch in every_launch(store, experiment, name) if not launch.removed]
    if not store.read_only and not store.is_http:
        upgrade(launches)
    if number or (launches and not launches[-1].deleted and not has_open_sweep(store, experiment.experiment_id)):
        return stored_launch(name, number).link
    return view_link(experiment.experiment_id, LATEST) if view_tag(LATEST) in experiment.tags else START


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
