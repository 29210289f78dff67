"""A private Ray on this machine, or a connection to a cluster."""

import json
import logging
import os
import secrets
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ozonelab.errors import ClusterError
from ozonelab.sweep.keys import check_versions, versions
from ozonelab.sweep.runner import internals
from ozonelab.sweep.runner.scratch import scratch_folder

PACKAGE = Path(__file__).parents[2]
WORKER_SETTINGS = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)
# By default glibc hands each large array back to the system, and the next one pays for fresh pages.
WORKER_SETTINGS |= {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}
_CONNECT_SECONDS = 5
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_SCHEDULER_EVENTS": "0",
}
_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def cluster_address(address: str | None) -> str | None:
    """The cluster to join, once it is known to answer. None stands for a private Ray."""
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if "://" in address:
        raise ClusterError(
            "`run` joins a cluster at HOST:PORT, such as head:6379. For the http:// address of its dashboard, use "
            "`ozonelab submit`."
        )
    if address not in ("local", "auto"):
        address = address if ":" in address else f"{address}:6379"
        check_access(address)
    return None if address == "local" else address


def check_access(address: str) -> None:
    """Ray would try a wrong address for minutes, and abort the process over a missing token file."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port or (443 if parts.scheme == "https" else 80)
        socket.create_connection((parts.hostname, port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise ClusterError(f"no Ray cluster answers at {address.rpartition('@')[2]}: {error}.") from None
    file = os.environ.get("RAY_AUTH_TOKEN_PATH")
    if file and not os.environ.get("RAY_AUTH_TOKEN") and not (Path(file).is_file() and Path(file).read_bytes().strip()):
        raise ClusterError(f"RAY_AUTH_TOKEN_PATH names {file}, which holds no token.")


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[bool]:
    """Gives whether more nodes may join. A Ray that the calling program has started already is used as it is."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield sys.modules["ray"].util.get_node_ip_address() != "127.0.0.1"
        return
    on_terminate = signal.getsignal(signal.SIGTERM)
    with scratch_folder() as folder:
        try:
            with environment(_QUIET), warnings.catch_warnings(action="ignore"):
                if address:
                    _join(address)
                else:
                    _start(folder, workers)
            # Ray's own handler would print a stack trace.
            if on_terminate is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate)
            yield address is not None
        finally:
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()


def _start(folder: Path, workers: int | None) -> None:
    # Without this file in its home, Ray asks cloud metadata addresses about the machine.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    private = {
        "HOME": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        # These are found through the real home, which the workers no longer see.
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
    }
    with environment(private | WORKER_SETTINGS):
        internals.keep_to_loopback()
        try:
            with internals.without_helper_processes():
                _init("local", num_cpus=workers, _temp_dir=str(folder))
        except Exception as error:  # Ray raises plain exceptions
            raise ClusterError(f"Ray did not start: {error}") from None


def _join(address: str) -> None:
    settings = {
        "RAY_py_gcs_connect_timeout_s": str(_CONNECT_SECONDS),
        "RAY_gcs_rpc_server_connect_timeout_s": "1",
        "RAY_gcs_server_port_wait_time_s": "1",
        # Ray would wait seven minutes for a trial on a node that has lost its power or its network.
        "RAY_grpc_client_keepalive_time_ms": "60000",
        "RAY_grpc_client_keepalive_timeout_ms": "20000",
        "RAY_RUNTIME_ENV_IGNORE_GITIGNORE": "1",
    }
    shipped: dict[str, Any] = shipment()
    if _JOB_CONFIG in os.environ:
        # A submitted job has the package already. Its folder, with a login, and its data stay on the head.
        job = json.loads(os.environ[_JOB_CONFIG])
        job["runtime_env"].pop("working_dir", None)
        del job["runtime_env"].get("py_modules", [])[1:]
        shipped, settings[_JOB_CONFIG] = {}, json.dumps(job)
    with environment(settings):
        if not internals.node_runs_here():
            raise ClusterError(
                f"`run` can join {address} only from one of the cluster's nodes, and none runs on this machine. From "
                "here, use `ozonelab submit`."
            )
        try:
            with _silenced():
                _init(address, runtime_env=shipped)
        except Exception as error:  # Ray raises plain exceptions
            raise refusal(address, error) from None
    _check_nodes()


def _init(address: str, **options: Any) -> None:
    import ray

    internals.forget_token()
    with internals.without_error_relay():
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)


@contextmanager
def _silenced() -> Iterator[None]:
    """Ray's compiled code logs straight to the process's output."""
    with ExitStack() as stack:
        nowhere = stack.enter_context(Path(os.devnull).open("wb"))
        for stream in 1, 2:
            kept = os.dup(stream)
            stack.callback(os.close, kept)
            stack.callback(os.dup2, kept, stream)
            os.dup2(nowhere.fileno(), stream)
        yield


def shipment() -> dict[str, Any]:
    """Ray's runtime environment: workers run this very copy of the package."""
    return {"py_modules": [str(PACKAGE)], "excludes": ["__pycache__"], "env_vars": dict(WORKER_SETTINGS)}


def _check_nodes() -> None:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    ask = ray.remote(num_cpus=0, max_retries=0)(lambda: versions())
    answers = {
        node["NodeManagerAddress"]: ask.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    }
    for host, answer in answers.items():
        try:
            check_versions(f"the node {host}", ray.get(answer), versions())
        except ray.exceptions.RayTaskError as error:
            raise ClusterError(f"the node {host} cannot run ozonelab: {error.cause}") from None
        except ray.exceptions.RayError:
            continue  # the node has just left


def refusal(address: str, error: Exception) -> ClusterError:
    text = " ".join(str(error).split())
    if "token" in text.lower() or "authenticat" in text.lower():
        text = "the token is missing or wrong. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH to the cluster's."
    elif isinstance(error, ConnectionError):
        text = "something else answers there. `run` takes the head's port, 6379, and `submit` its dashboard's, 8265."
    return ClusterError(f"cannot use the Ray cluster at {address.rpartition('@')[2]}: {text}")
