"""Ray's Jobs API."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ozonelab.errors import ClusterError
from ozonelab.sweep.runner.connection import check_access, environment, refusal, shipment
from ozonelab.sweep.runner.internals import forget_token, upload_packages

_DASHBOARD_PORT = 8265
_POLL_SECONDS = 0.5
_LARGEST_UPLOAD = 90_000_000
_DATA_PACKAGE = "ozonelab_data"


def dashboard_address(address: str | None) -> str:
    address = address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS") or ""
    if not address.startswith(("http://", "https://")):
        raise ClusterError(
            f"give the address of the cluster's dashboard, such as --address http://head:{_DASHBOARD_PORT}."
        )
    check_access(address)
    return address


@contextmanager
def _client(address: str) -> Iterator[Any]:
    # Ray prefers these variables to the address that it is given.
    with environment(
        {"RAY_ADDRESS": address, "RAY_API_SERVER_ADDRESS": address, "RAY_RUNTIME_ENV_IGNORE_GITIGNORE": "1"}
    ):
        from ray.job_submission import JobSubmissionClient

        forget_token()
        logging.disable(logging.WARNING)
        try:
            yield JobSubmissionClient(address)
        except Exception as error:  # Ray raises plain exceptions
            if "status code 404" in str(error):
                raise ClusterError("the cluster knows no such job. `ozonelab job status` lists its jobs.") from None
            raise refusal(address, error) from None
        finally:
            logging.disable(logging.NOTSET)


def submit_job(address: str, name: str, folder: Path, module: str, data: Path) -> str:
    """Run a module of this package on the head, in a copy of `folder`. There, `unpack_data` gives a copy of `data`."""
    if (size := sum(file.stat().st_size for file in folder.iterdir())) > _LARGEST_UPLOAD:
        raise ClusterError(
            f"your own models and their files pack to {size / 1e6:,.0f} MB, and Ray takes {_LARGEST_UPLOAD / 1e6:.0f} "
            "MB per job. Copy them to the head and use `ozonelab run --address` there."
        )
    shipped = shipment()
    shipped["working_dir"] = str(folder)
    # A stopped job needs longer than Ray's 3 seconds to close its runs.
    shipped["env_vars"]["RAY_JOB_STOP_WAIT_TIME_S"] = "60"
    with _client(address) as client:
        shipped["py_modules"] += upload_packages(client, _parts(data))
        return str(
            client.submit_job(entrypoint=f"exec python -m {module}", runtime_env=shipped, metadata={"experiment": name})
        )


def _parts(data: Path) -> Iterator[Path]:
    """The folder as an archive, cut into packages that Ray takes. On the head they form one namespace package."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as archive:
        with ZipFile(archive, "w") as files:
            for file in sorted(data.rglob("*")):
                files.write(file, file.relative_to(data))
        archive.seek(0)
        package = Path(scratch, _DATA_PACKAGE)
        package.mkdir()
        for number, content in enumerate(iter(lambda: archive.read(_LARGEST_UPLOAD), b"")):
            part = package / f"{number:06}.part"
            part.write_bytes(content)
            yield package
            part.unlink()


def unpack_data(folder: Path) -> Path:
    folder.mkdir()
    parts = [part for place in import_module(_DATA_PACKAGE).__path__ for part in Path(place).glob("*.part")]
    with tempfile.TemporaryFile(dir=folder) as archive:
        for part in sorted(parts, key=lambda part: part.name):
            archive.write(part.read_bytes())
        with ZipFile(archive) as files:
            files.extractall(folder)
    return folder


def list_jobs(address: str, job: str | None) -> list[dict[str, Any]]:
    with _client(address) as client:
        found = (
            [client.get_job_info(job)]
            if job
            else [one for one in client.list_jobs() if "experiment" in (one.metadata or {})]
        )
    return [
        {
            "job": one.submission_id,
            "experiment": (one.metadata or {}).get("experiment"),
            "status": one.status.value,
            "started": one.start_time,
            "ended": one.end_time,
        }
        for one in found
    ]


def read_log(address: str, job: str, follow: bool) -> Iterator[str]:
    position = 0
    while True:
        with _client(address) as client:
            ended = not follow or client.get_job_status(job).is_terminal()
            log = client.get_job_logs(job)
        yield log[position:]
        position = len(log)
        if ended:
            return
        time.sleep(_POLL_SECONDS)


def stop(address: str, job: str) -> bool:
    with _client(address) as client:
        return bool(client.stop_job(job))
