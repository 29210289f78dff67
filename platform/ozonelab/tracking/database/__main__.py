"""Writes the script that makes an empty store. Run `python -m ozonelab.tracking.database` after upgrading MLflow."""

import re
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from ozonelab.tracking.database import artifact_root, create_through_mlflow, script_path


def script() -> str:
    with tempfile.TemporaryDirectory() as folder:
        create_through_mlflow(Path(folder, "mlflow.db"))
        with closing(sqlite3.connect(Path(folder, "mlflow.db"))) as database:
            database.execute("UPDATE experiments SET creation_time = unixepoch('2026-01-01') * 1000")
            database.execute("UPDATE experiments SET last_update_time = creation_time")
            lines = [re.sub(r"\s+", " ", statement) for statement in database.iterdump()]
    heading = "-- An empty MLflow store, as MLflow (Apache License 2.0) makes it. Written by __main__.py.\n"
    # Opening the store mends this path.
    return heading + "\n".join(lines).replace(artifact_root(), "file:///artifacts") + "\n"


if __name__ == "__main__":
    script_path().write_text(script())
