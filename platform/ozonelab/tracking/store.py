"""A connection to MLflow, and the few operations that ozonelab needs."""

import math
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from ozonelab.errors import TrackingError, unknown
from ozonelab.home import home
from ozonelab.tracking.database import artifact_root, database_path, is_read_only, open_database

FORMAT = 2
"""The version of what is stored: runs' tags, artifacts and registered models."""
_PROBE_SECONDS = 5
_LONGEST_VALUE = 5000


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def without_login(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def check_format(version: object, what: str) -> None:
    if int(str(version)) > FORMAT:
        raise TrackingError(f"{what} was stored by a newer ozonelab, in format {version}. Upgrade ozonelab to open it.")


@contextmanager
def plain_errors() -> Iterator[None]:
    """A full disk or a lost server as one message, without any password in it."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        if "error code 401" in str(error):
            raise TrackingError(
                "MLflow refused the login. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
            ) from None
        cause = without_login(str(error).strip().partition("\n")[0])[:300]
        raise TrackingError(
            f"cannot use the store at {without_login(server_uri() or str(home()))}: {cause}. "
            "What was recorded is kept, "
            "and the same command goes on from there."
        ) from None


class Store:
    def __init__(self, create: bool = False) -> None:
        """`create` is for commands that write: it makes the local store if there is none."""
        self.read_only = not server_uri() and is_read_only()
        if create and self.read_only:
            raise TrackingError(
                f"the store at {home()} is read-only. Set OZONELAB_HOME to a copy that you can write to."
            )
        if not create and not server_uri() and not database_path().exists():
            raise TrackingError(
                f"nothing has been run in {home()} yet. Start with `ozonelab run NAME`, or set OZONELAB_HOME."
            )
        self.uri = server_uri() or open_database()
        self.is_http = self.uri.startswith(("http://", "https://"))
        if self.is_http:
            _probe(self.uri)
        self.client = MlflowClient(self.uri, self.uri)

    def experiments(self) -> list[Experiment]:
        """Ours, the most recently used first."""
        found = self.client.search_experiments(filter_string="tags.`ozonelab.format` LIKE '%'")
        return sorted(found, key=lambda one: -float(one.tags.get("ozonelab.launched", 0)))

    def experiment(self, name: str, create: bool = False) -> Experiment:
        found = self.client.get_experiment_by_name(name)
        if create and found is None:
            # Without the first tag the UI opens in a mode that hides runs.
            tags = {"mlflow.experimentKind": "custom_model_development", "ozonelab.format": str(FORMAT)}
            found = self.client.get_experiment(
                self.client.create_experiment(name, None if self.is_http else artifact_root(), tags)
            )
        if found is not None and found.lifecycle_stage != "active":
            raise TrackingError(
                f"the experiment '{name}' was deleted in MLflow. Give the new one another name with --set name=..., or "
                f"restore it with `mlflow experiments restore -x {found.experiment_id}`."
            )
        if found is None:
            raise TrackingError(
                "nothing is stored under that name: "
                + unknown("experiment", name, [one.name for one in self.experiments()])
            )
        check_format(found.tags.get("ozonelab.format", FORMAT), f"the experiment '{name}'")
        return found

    def runs(self, experiment_id: str, condition: str) -> Iterator[Run]:
        """The newest first."""
        token = None
        while True:
            page = self.client.search_runs([experiment_id], condition, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def open_run(self, experiment_id: str, name: str, tags: Mapping[str, str]) -> str:
        return str(self.client.create_run(experiment_id, tags=dict(tags), run_name=name[:200]).info.run_id)

    def log(
        self,
        run_id: str,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, str] | None = None,
        curves: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        """A metric that is undefined is left out."""
        now = int(time.time() * 1000)
        points = [(name, value, 0) for name, value in (metrics or {}).items()]
        points += [
            (f"{name}_loss", value, epoch)
            for name, curve in (curves or {}).items()
            for epoch, value in enumerate(curve)
        ]
        self.client.log_batch(
            run_id,
            [Metric(name, value, now, step) for name, value, step in points if math.isfinite(value)],
            [Param(name, str(value)[:_LONGEST_VALUE]) for name, value in (params or {}).items()],
            [RunTag(name, value[:_LONGEST_VALUE]) for name, value in (tags or {}).items()],
            synchronous=True,
        )

    def save(self, run_id: str, files: Mapping[str, str | bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
            self.client.log_artifacts(run_id, folder)

    def read(self, run_id: str, name: str) -> bytes:
        # MLflow's download takes 20 ms even from this disk, and a report reads three files of every cell.
        if (local := home() / "artifacts" / run_id / "artifacts" / name).is_file():
            return local.read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, name, folder)).read_bytes()


def _probe(uri: str) -> None:
    """MLflow's client retries for minutes, which suits an outage in mid-sweep but not a wrong address."""
    try:
        requests.get(uri.rstrip("/") + "/health", timeout=_PROBE_SECONDS)
    except requests.exceptions.SSLError:
        pass  # the server is there, and MLflow has its own certificate settings
    except requests.RequestException:
        raise TrackingError(f"no MLflow server answers at {without_login(uri)} (MLFLOW_TRACKING_URI).") from None
