"""A connection to MLflow, and the few operations that ozonelab needs."""

import os
import re
import shlex
import sqlite3
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ozonelab.errors import OzonelabError, TrackingError, unknown
from ozonelab.home import home
from ozonelab.tracking import database
from ozonelab.tracking.backend import (
    DISCARDED,
    LONGEST_VALUE,
    Backend,
    Experiment,
    Run,
    RunContent,
    RunStatus,
    View,
    is_deleted,
)
from ozonelab.tracking.background import Background
from ozonelab.tracking.database.tables import SqliteBackend
from ozonelab.tracking.signals import uninterrupted

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from ozonelab.tracking.client import ClientBackend

FORMAT = 2
"""The version of what is stored: runs' tags, artifacts and registered models."""
DESCRIPTION = "mlflow.note.content"
_PROBE_SECONDS = 5


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def without_login(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def check_format(version: object, what: str) -> None:
    if str(version).isdecimal() and int(str(version)) > FORMAT:
        raise TrackingError(f"{what} was stored by a newer ozonelab, in format {version}. Upgrade ozonelab to open it.")


def store_errors() -> tuple[type[Exception], ...]:
    """Call it in the `except` clause, so that MLflow is imported only if something has failed."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    return MlflowException, SQLAlchemyError, sqlite3.Error, OSError


@contextmanager
def plain_errors() -> Iterator[None]:
    """A full disk or a lost server as one message, without any password in it."""
    try:
        yield
    except (OzonelabError, KeyboardInterrupt, GeneratorExit):
        raise
    except store_errors() as error:
        if "error code 401" in str(error):
            raise TrackingError(
                "MLflow refused the login. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
            ) from None
        if "error code 403" in str(error):
            raise TrackingError(
                "your MLflow login has no permission for this. Ask the experiment's owner for it, or use an "
                "experiment of your own with --set name=..."
            ) from None
        cause = without_login(str(error).strip().partition("\n")[0])[:300]
        raise TrackingError(
            f"cannot use the store at {without_login(server_uri() or str(home()))}: {cause}. "
            "What was recorded is kept, and the same command goes on from there."
        ) from None


class Store:
    """The local store is read and written without MLflow, which takes two seconds to import."""

    def __init__(self, create: bool = False) -> None:
        """`create` is for commands that write: it makes the local store if there is none."""
        self.read_only = not server_uri() and database.is_read_only()
        if create and self.read_only:
            raise TrackingError(
                f"the store at {home()} is read-only. Set OZONELAB_HOME to a copy that you can write to."
            )
        if not create and not server_uri() and not database.database_path().exists():
            raise TrackingError(
                f"nothing has been run in {home()} yet. Start with `ozonelab run NAME`, or set OZONELAB_HOME."
            )
        local = None if server_uri() else database.open_database()
        self.uri = server_uri() or database.database_uri(local)
        self.is_http = self.uri.startswith(("http://", "https://"))
        self.probe()
        self._client_backend = client_backend = cache(partial(_client_backend, self.uri, self.is_http))
        self.backend: Backend = (
            SqliteBackend(local, lambda experiment_id: client_backend().restore_experiment(experiment_id))
            if local and database.has_known_layout(local)
            else client_backend()
        )

    @cached_property
    def client(self) -> "MlflowClient":
        return self._client_backend().client

    @property
    def threads(self) -> int:
        """How many may write or read at once."""
        return self.backend.threads

    def probe(self) -> None:
        """MLflow's client retries for minutes, which suits an outage but not a wrong address or a lost server."""
        if not self.is_http:
            return
        import requests

        try:
            requests.get(self.uri.rstrip("/") + "/health", timeout=_PROBE_SECONDS)
        except requests.exceptions.SSLError:
            pass  # the server is there, and MLflow has its own certificate settings
        except requests.RequestException:
            address = without_login(self.uri)
            raise TrackingError(f"no MLflow server answers at {address} (MLFLOW_TRACKING_URI).") from None

    def writers(self) -> Background:
        return Background(self.threads, self.backend.batch)

    def experiments(self, view: int = View.ACTIVE) -> list[Experiment]:
        """Ours, the most recently used first."""
        found = self.backend.experiments("ozonelab.format")
        shown = [one for one in found if view in (View.ALL, View.DELETED if is_deleted(one) else View.ACTIVE)]
        return sorted(shown, key=lambda one: one.tags.get("ozonelab.launched", ""), reverse=True)

    def find_experiment(self, name: str) -> Experiment | None:
        """Also a deleted one, and one that was launched under this name and renamed in the UI."""
        found = self.backend.experiment_named(name)
        if found is None:
            found = next((one for one in self.experiments(View.ALL) if one.tags.get("ozonelab.name") == name), None)
        if found is None:
            return None
        check_format(found.tags.get("ozonelab.format"), f"the experiment '{name}'")
        if found.artifact_location != database.artifact_root():
            # One that was created in the UI keeps its files in a place of its own, which only MLflow can reach.
            self.backend = self._client_backend()
        return found

    def experiment(self, name: str) -> Experiment:
        found = self.find_experiment(name)
        if found is None:
            names = [one.name for one in self.experiments()]
            raise TrackingError(f"nothing is stored under that name: {unknown('experiment', name, names)}")
        if is_deleted(found):
            raise TrackingError(
                f"the experiment '{name}' was deleted in MLflow. `ozonelab restore {shlex.quote(name)}` brings it back."
            )
        return found

    def create_experiment(self, name: str, description: str) -> Experiment:
        tags = {"ozonelab.format": str(FORMAT), "ozonelab.name": name, DESCRIPTION: description[:LONGEST_VALUE]}
        # Without this tag the UI opens in a mode that hides runs.
        tags["mlflow.experimentKind"] = "custom_model_development"
        self.backend.create_experiment(name, tags)
        return self.experiment(name)

    @uninterrupted()
    def tag_experiment(self, experiment_id: str, tags: Mapping[str, str]) -> None:
        self.backend.tag_experiment(experiment_id, tags)

    def restore_runs(self, experiment_id: str, runs: Sequence[Run], condition: str) -> int:
        """Restore these, those that meet the condition, and the trials under them. Return how many were deleted."""
        found = {run.info.run_id: run for run in [*runs, *self.runs(experiment_id, condition, View.DELETED)]}
        deleted = [run_id for run_id, run in found.items() if is_deleted(run)]
        for parent in list(deleted):
            children = self.runs(experiment_id, f"tags.`mlflow.parentRunId` = '{parent}'", View.DELETED)
            deleted += [run.info.run_id for run in children if DISCARDED not in run.data.tags]
        for run_id in deleted:
            self.client.restore_run(run_id)
        return len(deleted)

    def restore_experiment(self, experiment_id: str) -> None:
        self._client_backend().restore_experiment(experiment_id)

    @uninterrupted()
    def runs(self, experiment_id: str, condition: str, view: int = View.ACTIVE) -> list[Run]:
        """Those that meet one of MLflow's filters, the newest first. `tagged` is quicker."""
        return self._client_backend().search(experiment_id, condition, view)

    @uninterrupted()
    def tagged(
        self,
        experiment_id: str,
        tag: str,
        values: Collection[str] | None = None,
        view: int = View.ACTIVE,
        status: RunStatus | None = None,
    ) -> list[Run]:
        """The runs in which the tag has one of these values, or any but the empty one. The newest first."""
        return self.backend.tagged(experiment_id, tag, values, View(view), status)

    @uninterrupted()
    def runs_among(self, experiment_id: str, run_ids: Sequence[str], view: int = View.ACTIVE) -> list[Run]:
        return self.backend.among(experiment_id, run_ids, View(view)) if len(run_ids) else []

    @uninterrupted()
    def run(self, run_id: str) -> Run:
        return self.backend.run(run_id)

    @uninterrupted()
    def create_run(self, experiment_id: str, content: RunContent) -> str:
        return self.backend.create_run(experiment_id, content)

    @uninterrupted()
    def update_run(self, run_id: str, content: RunContent, revive: bool = True) -> None:
        """Without `revive`, a run that a user has deleted stays deleted."""
        self.backend.update_run(run_id, content, revive)

    def open_run(self, experiment_id: str, name: str, tags: Mapping[str, str]) -> str:
        return self.create_run(experiment_id, RunContent(name, tags))

    def log(
        self,
        run_id: str,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, str] | None = None,
        revive: bool = True,
    ) -> None:
        self.update_run(run_id, RunContent(tags=tags or {}, params=params or {}, metrics=metrics or {}), revive)

    def close_run(self, run_id: str, status: str = RunStatus.FINISHED) -> None:
        self.update_run(run_id, RunContent(status=RunStatus(status)))

    def discard(self, run_id: str) -> None:
        """Delete a run of ours that is no result."""
        self.update_run(run_id, RunContent(discard=True))

    def save(self, run_id: str, files: Mapping[str, str | bytes | Path]) -> None:
        self.update_run(run_id, RunContent(files=files), revive=False)

    def files(self, run_id: str) -> dict[str, int]:
        """The names and sizes of a run's files."""
        if (folder := database.run_folder(run_id)).is_dir():
            return {file.name: file.stat().st_size for file in folder.iterdir() if file.is_file()}
        with uninterrupted():
            return {file.path: file.file_size or 0 for file in self.client.list_artifacts(run_id) if not file.is_dir}

    def read(self, run_id: str, name: str) -> bytes:
        with self.fetched(run_id, name) as path:
            return path.read_bytes()

    @contextmanager
    def fetched(self, run_id: str, name: str) -> Iterator[Path]:
        """One of a run's files, to be read only: where it lies on this disk, or a download."""
        if (local := database.run_folder(run_id) / name).is_file():
            yield local
            return
        with tempfile.TemporaryDirectory() as folder:
            with uninterrupted():
                downloaded = self.client.download_artifacts(run_id, name, folder)
            yield Path(downloaded)


def _client_backend(uri: str, is_http: bool) -> "ClientBackend":
    from ozonelab.tracking.client import ClientBackend

    return ClientBackend(uri, None if is_http else database.artifact_root())
