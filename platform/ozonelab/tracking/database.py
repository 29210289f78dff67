"""The SQLite file under OZONELAB_HOME."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from sqlalchemy import Engine, event

from ozonelab.home import home

_PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def database_path() -> Path:
    return home() / "mlflow.db"


def database_uri() -> str:
    return f"sqlite:///{quote(str(database_path()))}"


def artifact_root() -> str:
    return (home() / "artifacts").as_uri()


@event.listens_for(Engine, "connect")
def _spare_the_disk(connection: object, _: object) -> None:
    """With a write-ahead log this cannot corrupt the file. A power cut may lose the last trials, to be run again."""
    if isinstance(connection, sqlite3.Connection):
        *_, file = connection.execute("PRAGMA database_list").fetchone()
        if file == str(database_path()):
            connection.execute("PRAGMA synchronous = NORMAL")


def prepare_database() -> None:
    """Create it, or mend its paths if the folder has moved."""
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow.lock"):
        if not database_path().exists():
            _create()
        with closing(sqlite3.connect(database_path(), timeout=60)) as database, database:
            (stored,) = database.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
            # MLflow stores absolute paths, and its default experiment's shows where the folder was.
            old, new = stored.removesuffix("/0"), artifact_root()
            for table, columns in _PATH_COLUMNS.items() if old != new else ():
                for column in columns:
                    database.execute(
                        f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1) WHERE instr({column}, "
                        "?1) = 1",
                        (old, new),
                    )


def _create() -> None:
    """Built aside and then moved, so that an interruption cannot leave half a schema."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        SqlAlchemyStore(f"sqlite:///{draft}", artifact_root()).engine.dispose()
        with closing(sqlite3.connect(draft)) as database:
            # With a write-ahead log, the UI can read while a sweep writes.
            database.execute("PRAGMA journal_mode = WAL")
        Path(shutil.copy(draft, home() / "mlflow.db.new")).replace(database_path())
