"""The backend for servers and other databases: MLflow's own client, with as few requests as it allows."""

import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException
from sqlalchemy import Engine, event

from ozonelab.tracking import database
from ozonelab.tracking.backend import (
    DISCARDED,
    RUN_NAME,
    Dataset,
    Experiment,
    Run,
    RunContent,
    RunData,
    RunInfo,
    RunStatus,
    View,
    is_deleted,
)

_THREADS = 8
"""MLflow's client keeps ten connections."""
_IDS_PER_SEARCH = 100
_SEARCHES_PER_PAGE = 100
"""So many small searches take about as long as one page of a thousand runs."""

event.listen(Engine, "connect", lambda connection, _: database.configure(connection))


class ClientBackend:
    values_per_search = 1

    def __init__(self, uri: str, artifact_location: str | None) -> None:
        self.client, self._artifact_location = MlflowClient(uri, uri), artifact_location
        self.threads = 1 if uri.startswith("sqlite") else _THREADS
        self._restoring = threading.RLock()

    def experiments(self, tag: str) -> list[Experiment]:
        condition = f"tags.`{tag}` LIKE '%'"
        found, _ = _pages(
            lambda token: self.client.search_experiments(View.ALL, filter_string=condition, page_token=token)
        )
        return list(map(_experiment, found))

    def experiment(self, experiment_id: str) -> Experiment:
        return _experiment(self.client.get_experiment(experiment_id))

    def experiment_named(self, name: str) -> Experiment | None:
        found = self.client.get_experiment_by_name(name)
        return None if found is None else _experiment(found)

    def create_experiment(self, name: str, tags: Mapping[str, str]) -> None:
        try:
            self.client.create_experiment(name, self._artifact_location, dict(tags))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def tag_experiment(self, experiment_id: str, tags: Mapping[str, str]) -> None:
        self._revive_experiment(experiment_id)
        for name, value in tags.items():
            self.client.set_experiment_tag(experiment_id, name, value)

    def restore_experiment(self, experiment_id: str) -> None:
        self.client.restore_experiment(experiment_id)
        # MLflow brings back every run with it.
        for run in self.search(experiment_id, f"tags.`{DISCARDED}` = 'true'", View.ACTIVE):
            self.client.delete_run(run.info.run_id)

    def search(self, experiment_id: str, condition: str, view: int) -> list[Run]:
        return self._search(experiment_id, condition, view)[0]

    def tagged(
        self, experiment_id: str, tag: str, values: Collection[str] | None, view: View, status: RunStatus | None
    ) -> list[Run]:
        def condition(comparison: str) -> str:
            return f"tags.`{tag}` {comparison}" + (f" and attributes.status = '{status}'" if status else "")

        def with_value(value: str) -> list[Run]:
            return self.search(experiment_id, condition(f"= '{value}'"), view)

        if values is None:
            return self.search(experiment_id, condition("!= ''"), view)
        wanted = set(values)
        if len(wanted) > 1:
            # MLflow cannot search for a list of values. All runs are read, unless there are too many of them.
            pages = 1 + len(wanted) // _SEARCHES_PER_PAGE
            runs, is_whole = self._search(experiment_id, condition("!= ''"), view, pages)
            if is_whole:
                return [run for run in runs if run.data.tags[tag] in wanted]
        with ThreadPoolExecutor(self.threads) as threads:
            found = list(chain.from_iterable((threads.map if len(wanted) > 1 else map)(with_value, wanted)))
        return sorted(found, key=lambda run: -run.info.start_time)

    def among(self, experiment_id: str, run_ids: Sequence[str], view: View) -> list[Run]:
        found = []
        for start in range(0, len(run_ids), _IDS_PER_SEARCH):
            listed = ", ".join(f"'{run_id}'" for run_id in run_ids[start : start + _IDS_PER_SEARCH])
            found += self.search(experiment_id, f"attributes.run_id IN ({listed})", view)
        return found

    def run(self, run_id: str) -> Run:
        return _run(self.client.get_run(run_id))

    def create_run(self, experiment_id: str, content: RunContent) -> str:
        tags = content.stored_tags()

        def create() -> str:
            return str(self.client.create_run(experiment_id, tags=tags, run_name=tags.get(RUN_NAME)).info.run_id)

        try:
            run_id = create()
        except MlflowException as error:
            if not _was_deleted(error):
                raise
            self._revive_experiment(experiment_id)
            run_id = create()
        self._add(run_id, content, {}, revive=True)
        return run_id

    def update_run(self, run_id: str, content: RunContent, revive: bool) -> None:
        self._add(run_id, content, content.stored_tags(), revive)

    def batch(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _add(self, run_id: str, content: RunContent, tags: Mapping[str, str], revive: bool) -> None:
        now = int(time.time() * 1000)
        batch = (
            [entities.Metric(*point) for point in content.stored_points(now)],
            [entities.Param(name, value) for name, value in content.stored_params().items()],
            [entities.RunTag(name, value) for name, value in tags.items()],
        )
        if dataset := content.dataset:
            self._write(run_id, lambda: self._log_dataset(run_id, dataset), revive)
        if any(batch):
            self._write(run_id, lambda: self.client.log_batch(run_id, *batch, synchronous=True), revive)
        if content.files:
            with tempfile.TemporaryDirectory() as folder:
                content.write_files(Path(folder))
                self.client.log_artifacts(run_id, folder)
        if status := content.status:
            self._write(run_id, lambda: self.client.set_terminated(run_id, status.value), revive)
        if content.discard:
            self.client.delete_run(run_id)

    def _log_dataset(self, run_id: str, dataset: Dataset) -> None:
        inputs = [entities.DatasetInput(entities.Dataset(*dataset))]
        try:
            self.client.log_inputs(run_id, inputs)
        except MlflowException as error:
            # Cells share data sets, and of two writers that add the same one at once, MLflow refuses one.
            if "IntegrityError" not in str(error) and "UniqueViolation" not in str(error):
                raise
            self.client.log_inputs(run_id, inputs)

    def _write(self, run_id: str, write: Callable[[], object], revive: bool) -> None:
        """MLflow refuses to write to a deleted run."""
        try:
            write()
        except MlflowException as error:
            if not _was_deleted(error):
                raise
            with self._restoring:
                self._revive_experiment(self.run(run_id).info.experiment_id)
                # It may have come back with its experiment, also at the hands of another writer.
                if not is_deleted(run := self.run(run_id)):
                    write()
                    return
                self.client.restore_run(run_id)
                if revive and DISCARDED in run.data.tags:
                    self.client.delete_tag(run_id, DISCARDED)
                write()
                if not revive:
                    self.client.delete_run(run_id)

    def _revive_experiment(self, experiment_id: str) -> None:
        with self._restoring:
            if is_deleted(self.experiment(experiment_id)):
                self.restore_experiment(experiment_id)

    def _search(
        self, experiment_id: str, condition: str, view: int, pages: int | None = None
    ) -> tuple[list[Run], bool]:
        def page_at(token: str | None) -> Any:
            page: Any = self.client.search_runs([experiment_id], condition, view, page_token=token)
            page[:] = map(_run, page)
            return page

        return _pages(page_at, pages)


def _pages(page_at: Callable[[str | None], Any], most: int | None = None) -> tuple[list[Any], bool]:
    """What the first pages hold, and whether that is all."""
    page, count = page_at(None), 1
    found = list(page)
    while page.token and count != most:
        page, count = page_at(page.token), count + 1
        found += page
    return found, not page.token


def _was_deleted(error: MlflowException) -> bool:
    return "'active' state" in str(error)


def _experiment(found: Any) -> Experiment:
    return Experiment(str(found.experiment_id), found.name, found.artifact_location, found.lifecycle_stage, found.tags)


def _run(found: Any) -> Run:
    info = RunInfo(*(getattr(found.info, name) for name in RunInfo._fields))
    return Run(info, RunData(found.data.tags, found.data.params, found.data.metrics))
