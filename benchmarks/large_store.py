"""Times `launches` and `results --launch` in a store of 200 launches and 50,000 runs.

    python benchmarks/large_store.py [FOLDER]

One launch is real. The others are copies of its rows in the database, which is far quicker than writing them.
"""

import math
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path
from statistics import median

import ozonelab

LAUNCHES, RUNS, REPEATS = 200, 50_000, 5
NAME = "daily_max"
TABLES = ("runs", "tags", "params", "metrics", "latest_metrics")


def build(home: Path) -> None:
    ozonelab.run(NAME, "demo", models="ridge", stations="demo_urban", settings={"trials": 10}, quiet=True)
    with closing(sqlite3.connect(home / "mlflow.db")) as database, database:
        database.row_factory = sqlite3.Row
        kinds = dict(database.execute("SELECT run_uuid, value FROM tags WHERE key = 'kind'").fetchall())
        rows = {
            run: {
                table: database.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", (run,)).fetchall()
                for table in TABLES
            }
            for run in kinds
        }
        (launch,) = [run for run, kind in kinds.items() if kind == "launch"]
        others = [run for run, kind in kinds.items() if kind in ("cell", "trial")]
        view = database.execute("SELECT * FROM experiment_tags WHERE key LIKE '%.launch_1'").fetchone()
        each = math.ceil((RUNS - len(kinds)) / (LAUNCHES - 1))
        for number in range(2, LAUNCHES + 1):
            for original in [launch, *(others * each)[: each - 1]]:
                copy = uuid.uuid4().hex
                for table, stored in rows[original].items():
                    copies = [renumbered(dict(row), copy, number) for row in stored]
                    if copies:
                        database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(copies[0]))})", copies)
                if original == launch:
                    (home / "artifacts" / copy).symlink_to(launch)
            key, value = (view[name].replace("launch_1", f"launch_{number}") for name in ("key", "value"))
            database.execute("INSERT INTO experiment_tags VALUES (?, ?, ?)", (key, value, view["experiment_id"]))


def renumbered(row: dict, run: str, number: int) -> tuple:
    row["run_uuid"] = run
    if "start_time" in row:
        row["start_time"] += number
    if row.get("key") in ("launch", "ozonelab.number", "ozonelab.launch", "ozonelab.cell", "ozonelab.trial_of"):
        row["value"] = str(number)
    if row.get("key") == "launch_1":
        row["key"] = f"launch_{number}"
    return tuple(row.values())


def seconds(*words: str) -> tuple[float, float]:
    """On the clock, and of CPU."""
    started, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, "-m", "ozonelab", *words], check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, cpu


def main(home: Path) -> None:
    os.environ["OZONELAB_HOME"] = str(home)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    if not (home / "mlflow.db").exists():
        build(home)
    with closing(sqlite3.connect(home / "mlflow.db")) as database:
        (runs,) = database.execute("SELECT count(*) FROM runs").fetchone()
    print(f"{len(ozonelab.launches(NAME))} launches, {runs:,} runs. Medians of {REPEATS}:")
    for words in ("launches", NAME), ("results", NAME, "--launch", "100"):
        wall, cpu = map(median, zip(*(seconds(*words) for _ in range(REPEATS)), strict=True))
        print(f"ozonelab {' '.join(words)}: {wall:.2f} s, {cpu:.2f} s of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
