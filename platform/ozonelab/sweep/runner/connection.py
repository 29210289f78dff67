"""A private Ray on this machine, or a connection to a cluster."""

import logging
import os
import secrets
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from ozonelab.errors import ClusterError

PACKAGE = Path(__file__).parents[2]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
NOT_SHIPPED = ["__pycache__"]
_CONNECT_SECONDS = 3
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_SCHEDULER_EVENTS": "0",
}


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
            "`run` joins a cluster at HOST:PORT, such as head:6379. For the http:// address of its dashboard, use `ozonelab submit`."
        )
    if address not in ("local", "auto"):
        check_port(address, 6379)
    return None if address == "local" else address


def check_port(address: str, default_port: int) -> None:
    """Ray would try a wrong address for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((parts.hostname, parts.port or default_port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise ClusterError(f"no Ray cluster answers at {address.rpartition('@')[2]}: {error}.") from None


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[None]:
    """A Ray that the calling program has started already is used as it is."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    # Sockets live in this folder, and their paths must be short.
    with tempfile.TemporaryDirectory(prefix="ozonelab-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        try:
            with environment(_QUIET), warnings.catch_warnings(action="ignore"):
                _join(address) if address else _start(Path(folder), workers)
            yield
        finally:
            if "ray" in sys.modules:
                sys.modules["ray"].shutdown()


def _start(folder: Path, workers: int | None) -> None:
    # Without this file in its home, Ray asks cloud metadata addresses about the machine.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    private = {
        "HOME": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
        # These are found through the real home, which the workers no longer see.
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
    }
    with environment(private | ONE_THREAD):
        import ray

        # Ray read its loopback setting when it was imported, which the calling program may have done.
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
        try:
            ray.init(
                "local",
                num_cpus=workers,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
                _temp_dir=str(folder),
            )
        except Exception as error:  # Ray raises plain exceptions
            raise ClusterError(f"Ray did not start: {error}") from None


def _join(address: str) -> None:
    with environment({"RAY_py_gcs_connect_timeout_s": str(_CONNECT_SECONDS)}):
        import ray

        # A job that `submit` sent has the package already.
        shipped = (
            {}
            if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
            else {"py_modules": [str(PACKAGE)], "excludes": NOT_SHIPPED, "env_vars": ONE_THREAD}
        )
        try:
            with environment({"RAY_RUNTIME_ENV_IGNORE_GITIGNORE": "1"}):
                ray.init(address, runtime_env=shipped, log_to_driver=False, logging_level=logging.CRITICAL)
        except Exception as error:  # Ray raises plain exceptions
            raise refusal(address, error) from None


def refusal(address: str, error: Exception) -> ClusterError:
    text = " ".join(str(error).split())
    if "token" in text.lower() or "authenticat" in text.lower():
        text = "the token is missing or wrong. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH to the cluster's."
    return ClusterError(f"cannot use the Ray cluster at {address.rpartition('@')[2]}: {text}")
