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
from ozonelab.tracking.database import artifact_root
from ozonelab.tracking.launches import find_launch
from ozonelab.tracking.links import START
from ozonelab.tracking.store import Store, without_login

_START_SECONDS = 120


@contextmanager
def serving(name: str | None, port: int) -> Iterator[tuple[str, subprocess.Popen | None]]:
    """The address of an experiment's runs, and the server, unless MLFLOW_TRACKING_URI names one that runs already."""
    store = Store(create=True)
    experiments = [store.experiment(name)] if name else store.experiments()
    launch = find_launch(store, experiments[0].experiment_id) if experiments else None
    page = launch.link if launch else START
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


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
