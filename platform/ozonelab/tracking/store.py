"""A connection to MLflow, and the few operations that ozonelab needs."""

import math
import os
import re
import shlex
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import requests
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Experiment, Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList
from sqlalchemy.exc import SQLAlchemyError

from ozonelab.errors import TrackingError, unknown
from ozonelab.home import home
from ozonelab.tracking.database import artifact_root, database_path, is_read_only, open_database
from ozonelab.tracking.signals import uninterrupted

FORMAT = 2
"""The version of what is stored: runs' tags, artifacts and registered models."""
LONGEST_VALUE = 5000
DESCRIPTION = "mlflow.note.content"
DISCARDED = "ozonelab.discarded"
"""Marks a run that ozonelab deleted, as against one that a user deleted."""
_PROBE_SECONDS = 5
_IDS_PER_SEARCH = 100
T = TypeVar("T")


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def without_login(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def check_format(version: object, what: str) -> None:
    if str(version).isdecimal() and int(str(version)) > FORMAT:
        raise TrackingError(f"{what} was stored by a newer ozonelab, in format {version}. Upgrade ozonelab to open it.")


def is_deleted(entity: Run | Experiment) -> bool:
    return (entity.info if isinstance(entity, Run) else entity).lifecycle_stage != "active"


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

    def experiments(self, view: int = ViewType.ACTIVE_ONLY) -> list[Experiment]:
        """Ours, the most recently used first."""
        ours = "tags.`ozonelab.format` LIKE '%'"
        found = _every(lambda token: self.client.search_experiments(view, filter_string=ours, page_token=token))
        return sorted(found, key=lambda one: one.tags.get("ozonelab.launched", ""), reverse=True)

    def find_experiment(self, name: str) -> Experiment | None:
        """Also a deleted one, and one that was launched under this name and renamed in the UI."""
        found = self.client.get_experiment_by_name(name)
        if found is None:
            found = next((one for one in self.experiments(ViewType.ALL) if one.tags.get("ozonelab.name") == name), None)
        if found is not None:
            check_format(found.tags.get("ozonelab.format"), f"the experiment '{name}'")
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
        try:
            self.client.create_experiment(name, None if self.is_http else artifact_root(), tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # a colleague was quicker
                raise
        return self.experiment(name)

    @uninterrupted()
    def tag_experiment(self, experiment_id: str, name: str, value: str) -> None:
        self._revive_experiment(experiment_id)
        self.client.set_experiment_tag(experiment_id, name, value)

    def restore_runs(self, experiment_id: str, runs: Sequence[Run], condition: str) -> int:
        """Restore these, those that meet the condition, and the trials under them. Return how many were deleted."""
        found = {run.info.run_id: run for run in [*runs, *self.runs(experiment_id, condition, ViewType.DELETED_ONLY)]}
        deleted = [run_id for run_id, run in found.items() if is_deleted(run)]
        for parent in list(deleted):
            children = self.runs(experiment_id, f"tags.`mlflow.parentRunId` = '{parent}'", ViewType.DELETED_ONLY)
            deleted += [run.info.run_id for run in children if DISCARDED not in run.data.tags]
        for run_id in deleted:
            self.client.restore_run(run_id)
        return len(deleted)

    def restore_experiment(self, experiment_id: str) -> None:
        self.client.restore_experiment(experiment_id)
        # MLflow brings back every run with it.
        for run in self.runs(experiment_id, f"tags.`{DISCARDED}` = 'true'"):
            self.client.delete_run(run.info.run_id)

    def runs(self, experiment_id: str, condition: str, view: int = ViewType.ACTIVE_ONLY) -> list[Run]:
        """The newest first."""
        return _every(lambda token: self.client.search_runs([experiment_id], condition, view, page_token=token))

    def runs_among(self, experiment_id: str, run_ids: Sequence[str], view: int = ViewType.ACTIVE_ONLY) -> list[Run]:
        found = []
        for start in range(0, len(run_ids), _IDS_PER_SEARCH):
            listed = ", ".join(f"'{run_id}'" for run_id in run_ids[start : start + _IDS_PER_SEARCH])
            found += self.runs(experiment_id, f"attributes.run_id IN ({listed})", view)
        return found

    @uninterrupted()
    def run(self, run_id: str) -> Run:
        return self.client.get_run(run_id)

    @uninterrupted()
    def open_run(self, experiment_id: str, name: str, tags: Mapping[str, str]) -> str:
        def create() -> str:
            return str(self.client.create_run(experiment_id, tags=dict(tags), run_name=name[:200]).info.run_id)

        try:
            return create()
        except MlflowException:
            if not self._revive_experiment(experiment_id):
                raise
            return create()

    def log(
        self,
        run_id: str,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, str] | None = None,
        curves: Mapping[str, Sequence[float]] | None = None,
        revive: bool = True,
    ) -> None:
        """A metric that is undefined is left out. Without `revive`, a run that a user has deleted stays deleted."""
        now = int(time.time() * 1000)
        points = [(name, value, 0) for name, value in (metrics or {}).items()]
        points += [
            (f"{name}_loss", value, epoch)
            for name, curve in (curves or {}).items()
            for epoch, value in enumerate(curve)
        ]
        batch = (
            [Metric(name, value, now, step) for name, value, step in points if math.isfinite(value)],
            [Param(name, str(value)[:LONGEST_VALUE]) for name, value in (params or {}).items()],
            [RunTag(name, value[:LONGEST_VALUE]) for name, value in (tags or {}).items()],
        )
        self._write(run_id, lambda: self.client.log_batch(run_id, *batch, synchronous=True), revive)

    def log_dataset(self, run_id: str, name: str, fingerprint: str) -> None:
        dataset = DatasetInput(Dataset(name[:200], fingerprint[:8] or "none", "ozonelab", "{}"))
        self._write(run_id, lambda: self.client.log_inputs(run_id, [dataset]), revive=True)

    def close_run(self, run_id: str, status: str = "FINISHED", revive: bool = True) -> None:
        self._write(run_id, lambda: self.client.set_terminated(run_id, status), revive)

    def rename_run(self, run_id: str, name: str, revive: bool = True) -> None:
        self._write(run_id, lambda: self.client.update_run(run_id, name=name[:200]), revive)

    @uninterrupted()
    def discard(self, run_id: str) -> None:
        """Delete a run of ours that is no result."""
        self.log(run_id, tags={DISCARDED: "true"})
        self.client.delete_run(run_id)

    @uninterrupted()
    def save(self, run_id: str, files: Mapping[str, str | bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
            self.client.log_artifacts(run_id, folder)

    @uninterrupted()
    def files(self, run_id: str) -> dict[str, int]:
        """The names and sizes of a run's files."""
        if (folder := _local_folder(run_id)).is_dir():
            return {file.name: file.stat().st_size for file in folder.iterdir() if file.is_file()}
        return {file.path: file.file_size or 0 for file in self.client.list_artifacts(run_id) if not file.is_dir}

    @uninterrupted()
    def read(self, run_id: str, name: str) -> bytes:
        # MLflow's download takes 20 ms even from this disk, and a report reads three files of every cell.
        if (local := _local_folder(run_id) / name).is_file():
            return local.read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            return Path(self.client.download_artifacts(run_id, name, folder)).read_bytes()

    @uninterrupted()
    def _write(self, run_id: str, write: Callable[[], object], revive: bool) -> None:
        """MLflow refuses to write to a deleted run, and a user may delete any run at any time."""
        try:
            write()
        except MlflowException as error:
            if "'active' state" not in str(error):
                raise
            run = self.client.get_run(run_id)
            with_its_experiment = self._revive_experiment(run.info.experiment_id)
            self.client.restore_run(run_id)
            if revive and DISCARDED in run.data.tags:
                self.client.delete_tag(run_id, DISCARDED)
            write()
            if not revive and not with_its_experiment:
                self.client.delete_run(run_id)

    def _revive_experiment(self, experiment_id: str) -> bool:
        deleted = is_deleted(self.client.get_experiment(experiment_id))
        if deleted:
            self.restore_experiment(experiment_id)
        return deleted


@uninterrupted()
def _every(page_at: Callable[[str | None], PagedList[T]]) -> list[T]:
    page = page_at(None)
    found = list(page)
    while page.token:
        page = page_at(page.token)
        found += page
    return found


def _local_folder(run_id: str) -> Path:
    return home() / "artifacts" / run_id / "artifacts"


def _probe(uri: str) -> None:
    """MLflow's client retries for minutes, which suits an outage in mid-sweep but not a wrong address."""
    try:
        requests.get(uri.rstrip("/") + "/health", timeout=_PROBE_SECONDS)
    except requests.exceptions.SSLError:
        pass  # the server is there, and MLflow has its own certificate settings
    except requests.RequestException:
        raise TrackingError(f"no MLflow server answers at {without_login(uri)} (MLFLOW_TRACKING_URI).") from None
