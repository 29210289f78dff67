"""The SQLite file under OZONELAB_HOME.

MLflow has no API for moving a store, for opening one read-only or for writing many runs at once, so this folder alone
knows its tables.
"""

import atexit
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from ozonelab.home import home

PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
REVISION = "a8f7c2d654e9"
"""MLflow's name for the layout of its tables that `tables.py` writes."""
_SNAPSHOT = "ozonelab-snapshot.db"
_BUSY_SECONDS = 60


def database_path() -> Path:
    return home() / "mlflow.db"


def artifact_root() -> str:
    return (home() / "artifacts").as_uri()


def run_folder(run_id: str) -> Path:
    return home() / "artifacts" / run_id / "artifacts"


def is_read_only() -> bool:
    return database_path().exists() and not (os.access(home(), os.W_OK) and os.access(database_path(), os.W_OK))


def open_database() -> Path:
    """Return the file to open. It is created if need be, and its paths are mended if the folder has moved."""
    if is_read_only():
        changed = max(file.stat().st_mtime_ns for file in home().glob("mlflow.db*"))
        return _snapshot(database_path(), changed)
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow.lock"):
        if not database_path().exists():
            _create()
        _mend_paths(database_path())
    return database_path()


def has_known_layout(path: Path) -> bool:
    with closing(connect(path)) as database:
        return bool(database.execute("SELECT 1 FROM alembic_version WHERE version_num = ?", [REVISION]).fetchall())


def connect(path: Path) -> sqlite3.Connection:
    """Transactions are begun by hand. Statements are of every length, so keeping them would only fill memory."""
    database = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=0)
    database.execute("PRAGMA foreign_keys = ON")
    configure(database)
    return database


def compact(erased_runs: list[str]) -> None:
    """Give the space of erased runs back to the disk."""
    for run_id in erased_runs:
        shutil.rmtree(home() / "artifacts" / run_id, ignore_errors=True)
    with closing(sqlite3.connect(database_path(), timeout=_BUSY_SECONDS)) as database:
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def database_uri(path: Path | None = None) -> str:
    return f"sqlite:///{quote(str(path or database_path()))}"


def configure(connection: object) -> None:
    """For our connections and for MLflow's."""
    if not isinstance(connection, sqlite3.Connection):
        return
    *_, file = connection.execute("PRAGMA database_list").fetchone()
    if file == str(database_path()):
        # With a write-ahead log this cannot corrupt the file. A power cut may lose the last trials, to be run again.
        connection.execute("PRAGMA synchronous = NORMAL")
    elif Path(file).name == _SNAPSHOT:
        # A write must fail, and not vanish with the copy.
        connection.execute("PRAGMA query_only = ON")


@cache
def _snapshot(path: Path, changed: int) -> Path:
    """A temporary copy of a read-only database, in which paths can be mended. A change calls for a new copy."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    # Without a write-ahead log to read, SQLite would try to create one.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    copy = Path(folder, _SNAPSHOT)
    with (
        closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as source,
        closing(sqlite3.connect(copy)) as target,
    ):
        source.backup(target)
    _mend_paths(copy)
    return copy


def _mend_paths(path: Path) -> None:
    """MLflow stores absolute paths, and its default experiment's shows where the folder was."""
    with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database, database:
        (stored,) = database.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        old, new = stored.removesuffix("/0"), artifact_root()
        if old == new:
            return
        for table, columns in PATH_COLUMNS.items():
            for column in columns:
                moved = f"?2 || substr({column}, length(?1) + 1)"
                database.execute(f"UPDATE {table} SET {column} = {moved} WHERE instr({column}, ?1) = 1", (old, new))


def _create() -> None:
    """MLflow takes seconds to make an empty store, so one is kept beside the compiled code, if that can be written."""
    kept = Path(__file__).with_name("__pycache__") / f"mlflow-{metadata.version('mlflow')}.db"
    if kept.exists():
        _copy_whole(kept, database_path())
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "mlflow.db")
        SqlAlchemyStore(database_uri(draft), "file:///artifacts").engine.dispose()  # opening it mends this path
        with closing(sqlite3.connect(draft)) as database:
            # With a write-ahead log, the UI can read while a sweep writes.
            database.execute("PRAGMA journal_mode = WAL")
        _copy_whole(draft, database_path())
        with suppress(OSError):
            kept.parent.mkdir(exist_ok=True)
            _copy_whole(draft, kept)


def _copy_whole(source: Path, target: Path) -> None:
    """Aside and then moved, so that an interruption cannot leave half a schema."""
    shutil.copyfile(source, target.with_suffix(f".{os.getpid()}")).replace(target)
