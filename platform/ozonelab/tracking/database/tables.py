"""The backend for the local store: SQL on MLflow's own tables.

A run is stored whole or not at all, for a small part of what MLflow's client spends. tests/tracking/test_backends.py
checks that the client reads the same as if it had written it.
"""

import json
import secrets
import shutil
import sqlite3
import sys
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ozonelab.errors import TrackingError
from ozonelab.tracking.backend import (
    DISCARDED,
    RUN_NAME,
    Experiment,
    Run,
    RunContent,
    RunData,
    RunInfo,
    RunStatus,
    View,
)
from ozonelab.tracking.database import artifact_root, connect, run_folder

_ROWS_PER_INSERT = 500
_STAGES = {View.ACTIVE: "('active')", View.DELETED: "('deleted')", View.ALL: "('active', 'deleted')"}
_LISTED = "(SELECT value FROM json_each(?))"
_INSERTS = {
    "runs": """INSERT INTO runs (run_uuid, experiment_id, name, user_id, status, start_time, end_time, artifact_uri,
        lifecycle_stage, source_type, source_name, entry_point_name, source_version)
        SELECT *, 'active', 'UNKNOWN', '', '', '' FROM (VALUES {})""",
    "tags": "INSERT INTO tags (run_uuid, key, value) VALUES {} ON CONFLICT DO UPDATE SET value = excluded.value",
    # As in MLflow, a parameter cannot be changed: another value becomes NULL, which the table refuses.
    "params": """INSERT INTO params (run_uuid, key, value) VALUES {}
        ON CONFLICT DO UPDATE SET value = CASE WHEN value = excluded.value THEN value END""",
    "metrics": "INSERT OR IGNORE INTO metrics (run_uuid, key, value, timestamp, step, is_nan) VALUES {}",
    "latest_metrics": """INSERT INTO latest_metrics (run_uuid, key, value, timestamp, step, is_nan) VALUES {}
        ON CONFLICT DO UPDATE
        SET (value, step, timestamp, is_nan) = (excluded.value, excluded.step, excluded.timestamp, 0)
        WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)""",
    "datasets": """INSERT OR IGNORE INTO datasets (dataset_uuid, experiment_id, name, digest, dataset_source_type,
        dataset_source) SELECT column1, experiment_id, column3, column4, column5, column6
        FROM (VALUES {}) CROSS JOIN runs ON run_uuid = column2""",
    "inputs": """INSERT OR IGNORE INTO inputs (input_uuid, source_type, source_id, destination_type, destination_id)
        SELECT column1, 'DATASET', dataset_uuid, 'RUN', run_uuid FROM (VALUES {}) CROSS JOIN runs ON run_uuid = column2
        CROSS JOIN datasets d ON (d.experiment_id, d.name, d.digest) = (runs.experiment_id, column3, column4)""",
}


class _Change(NamedTuple):
    run_id: str
    content: RunContent
    time: int
    revive: bool = False
    new_in: str | None = None
    """The experiment, if the run is new."""


class _Held(threading.local):
    changes: list[_Change] | None = None


class SqliteBackend:
    threads = 1
    values_per_search = 25
    """A search reads the tag of every run, since MLflow has no index on its values."""

    def __init__(self, path: Path, restore_experiment: Callable[[str], None]) -> None:
        self.connection, self._restore_experiment = connect(path), restore_experiment
        weakref.finalize(self, self.connection.close).atexit = False
        self._lock, self._held = threading.RLock(), _Held()

    def experiments(self, tag: str) -> list[Experiment]:
        return self._experiments("experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = ?)", tag)

    def experiment(self, experiment_id: str) -> Experiment:
        return _only(self._experiments("experiment_id = ?", experiment_id), f"the experiment {experiment_id}")

    def experiment_named(self, name: str) -> Experiment | None:
        return next(iter(self._experiments("name = ?", name)), None)

    def create_experiment(self, name: str, tags: Mapping[str, str]) -> None:
        with self._transaction():
            created = self._query(
                "INSERT OR IGNORE INTO experiments (name, artifact_location, lifecycle_stage, creation_time, "
                "last_update_time) VALUES (?1, ?2, 'active', ?3, ?3) RETURNING experiment_id",
                *(name, artifact_root(), _now()),
            )
            if created:
                self._tag_experiment(created[0][0], tags)

    def tag_experiment(self, experiment_id: str, tags: Mapping[str, str]) -> None:
        with self._transaction([experiment_id]):
            self._tag_experiment(experiment_id, tags)

    def tagged(
        self, experiment_id: str, tag: str, values: Collection[str] | None, view: View, status: RunStatus | None
    ) -> list[Run]:
        listed = [] if values is None else [json.dumps(list(values))]
        comparison = f"IN {_LISTED}" if listed else "!= ''"
        return self._runs(
            f"run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value {comparison}) "
            f"AND experiment_id = ? AND lifecycle_stage IN {_STAGES[view]} AND status = coalesce(?, status)",
            *(tag, *listed, experiment_id, status),
        )

    def among(self, experiment_id: str, run_ids: Sequence[str], view: View) -> list[Run]:
        condition = f"run_uuid IN {_LISTED} AND experiment_id = ? AND lifecycle_stage IN {_STAGES[view]}"
        return self._runs(condition, json.dumps(list(run_ids)), experiment_id)

    def run(self, run_id: str) -> Run:
        return _only(self._runs("run_uuid = ?", run_id), f"the run {run_id}")

    def create_run(self, experiment_id: str, content: RunContent) -> str:
        run_id = _new_id()
        self._add(_Change(run_id, content, _now(), new_in=experiment_id))
        return run_id

    def update_run(self, run_id: str, content: RunContent, revive: bool) -> None:
        self._add(_Change(run_id, content, _now(), revive))

    @contextmanager
    def batch(self) -> Iterator[None]:
        changes = self._held.changes = []
        try:
            yield
        finally:
            self._held.changes = None
        if changes:
            self._write(changes)

    def _add(self, change: _Change) -> None:
        if self._held.changes is None:
            self._write([change])
        else:
            self._held.changes.append(change)

    def _write(self, changes: list[_Change]) -> None:
        """A run's files are there before it has ended. Other files, which mark work as done, come after its rows."""
        new = [change for change in changes if change.new_in]
        old = [change for change in changes if not change.new_in]
        try:
            _save_files(change for change in changes if change.content.status)
            with self._transaction({str(change.new_in) for change in new}, [change.run_id for change in old]):
                self._revive([change.run_id for change in old if change.revive])
                rows = _rows(changes)
                for table, statement in _INSERTS.items():
                    self._insert(statement, rows[table])
                self._update_runs(old, [change.run_id for change in changes if change.content.discard])
        except (OSError, sqlite3.Error):
            for change in new:
                shutil.rmtree(run_folder(change.run_id).parent, ignore_errors=True)
            raise
        _save_files(change for change in changes if not change.content.status)

    def _revive(self, run_ids: list[str]) -> None:
        deleted = f"run_uuid IN {_LISTED} AND lifecycle_stage = 'deleted'"
        revived = "UPDATE runs SET lifecycle_stage = 'active', deleted_time = NULL"
        for (run_id,) in self._query(f"{revived} WHERE {deleted} RETURNING run_uuid", json.dumps(run_ids)):
            self._query("DELETE FROM tags WHERE run_uuid = ? AND key = ?", run_id, DISCARDED)

    def _update_runs(self, changes: list[_Change], discarded: list[str]) -> None:
        for run_id, content, now, *_ in changes:
            if content.name:
                self._query("UPDATE runs SET name = ? WHERE run_uuid = ?", content.stored_tags()[RUN_NAME], run_id)
            if content.status:
                self._query("UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?", content.status, now, run_id)
        for run_id in discarded:
            self._query(
                "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?", _now(), run_id
            )

    def _tag_experiment(self, experiment_id: str, tags: Mapping[str, str]) -> None:
        rows = [(experiment_id, name, value) for name, value in tags.items()]
        self._insert("INSERT OR REPLACE INTO experiment_tags (experiment_id, key, value) VALUES {}", rows)

    @contextmanager
    def _transaction(self, experiment_ids: Collection[str] = (), run_ids: Sequence[str] = ()) -> Iterator[None]:
        """These experiments, and those of these runs, are restored first if a user has deleted them."""
        deleted = (
            "SELECT experiment_id FROM experiments WHERE lifecycle_stage = 'deleted' AND experiment_id IN "
            "(SELECT CAST(value AS INT) FROM json_each(?) "
            f"UNION SELECT experiment_id FROM runs WHERE run_uuid IN {_LISTED})"
        )
        with self._lock, self.connection:
            self._query("BEGIN IMMEDIATE")
            while found := self._query(deleted, json.dumps(list(experiment_ids)), json.dumps(run_ids)):
                self._query("ROLLBACK")
                self._restore_experiment(str(found[0][0]))
                self._query("BEGIN IMMEDIATE")
            yield

    def _insert(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        """Many rows in a statement, since after each statement this thread must wait for Python's lock."""
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            chunk = rows[start : start + _ROWS_PER_INSERT]
            places = f"({','.join('?' * len(chunk[0]))})"
            self._query(statement.format(",".join([places] * len(chunk))), *chain.from_iterable(chunk))

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self.connection.execute(statement, values).fetchall()

    def _experiments(self, condition: str, value: str) -> list[Experiment]:
        rows = self._query(
            "SELECT experiment_id, name, artifact_location, lifecycle_stage, (SELECT json_group_object(key, value) "
            "FROM experiment_tags t WHERE t.experiment_id = e.experiment_id) "
            f"FROM experiments e WHERE workspace = 'default' AND {condition}",
            value,
        )
        return [Experiment(str(row[0]), row[1], row[2], row[3], json.loads(row[4])) for row in rows]

    def _runs(self, condition: str, *values: object) -> list[Run]:
        texts = "(SELECT json_group_object(key, value) FROM {} t WHERE t.run_uuid = runs.run_uuid)"
        with self._lock:
            rows = self._query(
                "SELECT run_uuid, CAST(experiment_id AS TEXT), name, user_id, status, start_time, end_time, "
                f"lifecycle_stage, artifact_uri, {texts.format('tags')}, {texts.format('params')} "
                f"FROM runs WHERE {condition} ORDER BY start_time DESC, run_uuid",
                *values,
            )
            runs = {
                info[0]: Run(RunInfo(*info), RunData(json.loads(tags), json.loads(params), {}))
                for *info, tags, params in rows
            }
            # SQLite would round numbers in JSON.
            metrics = f"SELECT run_uuid, key, value, is_nan FROM latest_metrics WHERE run_uuid IN {_LISTED}"
            for run_id, name, value, is_nan in self.connection.execute(metrics, [json.dumps(list(runs))]):
                runs[run_id].data.metrics[sys.intern(name)] = float("nan") if is_nan else value
        return list(runs.values())


def _rows(changes: Iterable[_Change]) -> dict[str, list[tuple[Any, ...]]]:
    """By table, in the columns of its statement."""
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    artifacts = artifact_root()
    for run_id, content, now, _, new_in in changes:
        tags = content.stored_tags()
        if new_in:
            status, ended = (content.status, now) if content.status else (RunStatus.RUNNING, None)
            user, folder = tags.get("mlflow.user", "unknown"), f"{artifacts}/{run_id}/artifacts"
            rows["runs"].append((run_id, new_in, tags[RUN_NAME], user, status, now, ended, folder))
        rows["tags"] += [(run_id, *tag) for tag in tags.items()]
        rows["params"] += [(run_id, *param) for param in content.stored_params().items()]
        rows["metrics"] += [(run_id, *point, 0) for point in content.stored_points(now)]
        if content.dataset:
            rows["datasets"].append((_new_id(), run_id, *content.dataset))
            rows["inputs"].append((_new_id(), run_id, content.dataset.name, content.dataset.digest))
    rows["latest_metrics"] = rows["metrics"]
    return rows


def _save_files(changes: Iterable[_Change]) -> None:
    for change in changes:
        if not change.content.files:
            continue
        folder = run_folder(change.run_id)
        folder.mkdir(parents=True, exist_ok=True)
        # Written aside, so that a kill or a full disk leaves no half of a file.
        change.content.write_files(folder.parent)
        for name in change.content.files:
            (folder.parent / name).replace(folder / name)


def _new_id() -> str:
    """It begins with the time, so that new rows go to the end of each index."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


def _now() -> int:
    return time.time_ns() // 1_000_000


def _only(found: list[Any], what: str) -> Any:
    if not found:
        raise TrackingError(f"{what} was erased from MLflow.")
    return found[0]
