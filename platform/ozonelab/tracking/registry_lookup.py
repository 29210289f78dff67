"""Looking up registered models. The local store is read with SQL, so that a forecast need not import MLflow."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ozonelab.tracking.database.tables import SqliteBackend
from ozonelab.tracking.store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import model_registry

_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
_NOT_DELETED = "coalesce(current_stage, '') != 'Deleted_Internal'"
Found = TypeVar("Found")


@dataclass(frozen=True)
class ModelVersion:
    name: str
    version: int
    run_id: str
    creation_timestamp: int
    tags: dict[str, str]

    @classmethod
    def of(cls, found: "model_registry.ModelVersion") -> "ModelVersion":
        return cls(found.name, int(found.version), str(found.run_id), found.creation_timestamp, dict(found.tags))


@dataclass(frozen=True)
class RegisteredModel:
    name: str
    creation_timestamp: int
    newest: int
    """The number of its newest version, or 0."""
    tags: dict[str, str]


class SqlLookup:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def model(self, name: str) -> RegisteredModel | None:
        if not (found := self._rows("creation_time FROM registered_models WHERE name = ?", name)):
            return None
        newest = self._rows(f"max(version) FROM model_versions WHERE name = ? AND {_NOT_DELETED}", name)[0][0]
        tags = self._rows("key, value FROM registered_model_tags WHERE name = ?", name)
        return RegisteredModel(name, found[0][0], newest or 0, dict(tags))

    def version(self, name: str, number: int) -> ModelVersion | None:
        # As text, since a mistyped number may be too large for SQLite.
        condition, values = "name = ? AND version = ?", (name, str(number))
        found = self._rows(f"run_id, creation_time FROM model_versions WHERE {condition} AND {_NOT_DELETED}", *values)
        if not found:
            return None
        run_id, created = found[0]
        tags = self._rows(f"key, value FROM model_version_tags WHERE {condition}", *values)
        return ModelVersion(name, number, run_id, created, dict(tags))

    def with_alias(self, name: str, alias: str) -> ModelVersion | None:
        found = self._rows("version FROM registered_model_aliases WHERE name = ? AND alias = ?", name, alias)
        return self.version(name, found[0][0]) if found else None

    def _rows(self, query: str, *values: object) -> list[tuple]:
        return self._connection.execute(f"SELECT {query}", values).fetchall()


class ClientLookup:
    def __init__(self, client: "MlflowClient") -> None:
        self._client = client

    def model(self, name: str) -> RegisteredModel | None:
        if not (found := _if_there(lambda: self._client.get_registered_model(name))):
            return None
        newest = max((int(one.version) for one in found.latest_versions or ()), default=0)
        return RegisteredModel(found.name, found.creation_timestamp, newest, dict(found.tags))

    def version(self, name: str, number: int) -> ModelVersion | None:
        found = _if_there(lambda: self._client.get_model_version(name, str(number)))
        return ModelVersion.of(found) if found else None

    def with_alias(self, name: str, alias: str) -> ModelVersion | None:
        found = _if_there(lambda: self._client.get_model_version_by_alias(name, alias))
        return ModelVersion.of(found) if found else None


def lookup_for(store: Store) -> SqlLookup | ClientLookup:
    backend = store.backend
    return SqlLookup(backend.connection) if isinstance(backend, SqliteBackend) else ClientLookup(store.client)


def _if_there(get: Callable[[], Found]) -> Found | None:
    from mlflow.exceptions import MlflowException

    try:
        return get()
    except MlflowException as error:
        if error.error_code in _NOT_FOUND:
            return None
        raise
