"""How a sweep scales with workers, slots, a slow MLflow server and trials.

python benchmarks/scaling.py [workers] [slots] [server] [trials]
"""

import os
import sys
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
from harness import OZONELAB, TINY, header, row, run_command, scratch
from slow_server import slow_server

import ozonelab
from ozonelab.data.sources.demo import simulate
from ozonelab.sweep.runner.connection import connected
from ozonelab.tracking.store import Store

SLOTS, STATIONS, WAVES = (4, 2, 5) if TINY else (64, 16, 20)
SLEEP, DELAY = 3, 0.025
SLEEPER = """
import time
from sklearn.dummy import DummyRegressor

class Sleeper(DummyRegressor):
    def __init__(self, number=0, log=""):
        super().__init__()
        self.number, self.log = number, log

    def fit(self, X, y):
        start = time.time()
        time.sleep({sleep})
        with open(self.log, "a") as log:
            print(start, time.time(), file=log)
        return super().fit(X, y)
"""


def tiny(folder, stations):
    table = simulate(stations, years=1).table.groupby("station").head(500)
    table[["station", "time", "o3", "temperature"]].to_parquet(folder / "data.parquet")
    (folder / "tiny.yaml").write_text(
        "data: data.parquet\nsplit: {test: 3d}\nfeature_sets: {one: {inputs: temperature}}"
    )
    return folder / "tiny.yaml"


def workers():
    seconds = {}
    for count in 1, 2:
        with scratch():
            seconds[count], _ = run_command([*OZONELAB, "run", "functional_ar_paper", "--workers", count])
    row(
        "`functional_ar_paper` on `demo`, the whole command",
        f"1 worker {seconds[1]:.0f} s, 2 workers {seconds[2]:.0f} s: {seconds[1] / seconds[2]:.2f}×",
    )


def sleepers(folder, name, waves):
    """A launch with so many fits for each slot. Gives the number of its trials, and how busy the slots were."""
    trials = waves * SLOTS // STATIONS - 1
    entry = {
        "model": f"{folder}/sleeper.py:Sleeper",
        "params": {"log": str(folder / name)},
        "search": {"number": {"low": 1, "high": trials}},
        "memory_gb": 0.01,
    }
    settings = {"name": name, "models.sleeper": entry, "sampler": "grid", "explain": "none"}
    ozonelab.run(folder / "tiny.yaml", settings=settings, quiet=True)
    start, end = np.loadtxt(folder / name).T
    busy = (end - start).sum() / (end.max() - start.min()) / SLOTS
    return trials * STATIONS, f"{busy:.1%} busy from the first start to the last end"


@contextmanager
def warm_slots():
    with scratch() as folder, connected(None, SLOTS):
        tiny(folder, STATIONS)
        (folder / "sleeper.py").write_text(SLEEPER.format(sleep=SLEEP))
        # A first launch lets the processes import their libraries, on far fewer real cores.
        sleepers(folder, "warm-up", WAVES // 5 + 1)
        yield folder


def stored_trials(name):
    store = Store()
    return store.tagged(store.experiment(name).experiment_id, "kind", ["trial"], status="FINISHED")


def slots():
    with warm_slots() as folder:
        count, busy = sleepers(folder, "measured", WAVES)
    row(f"{SLOTS} slots, {count:,} trials that sleep {SLEEP} s", busy)


def server():
    with warm_slots() as folder, slow_server(folder, DELAY) as address:
        os.environ["MLFLOW_TRACKING_URI"] = address
        count, busy = sleepers(folder, "measured", WAVES)
        requests = len((folder / "requests.log").read_text().splitlines())
        assert len(stored_trials("measured")) == count
    row(
        f"{SLOTS} slots, {count:,} trials that sleep {SLEEP} s, MLflow {1000 * DELAY:.0f} ms away",
        f"{busy}, {requests:,} requests",
    )


def trials():
    with scratch() as folder:
        words, memory = [*OZONELAB, "run", tiny(folder, 50), "--models", "ridge", "--set", "trials=200"], {}
        total, _ = run_command(words, lambda driver: memory.update({time.time(): driver.memory_info().rss / 1e6}))
        again, _ = run_command(words)
        ends = np.sort([run.info.end_time / 1000 for run in stored_trials("tiny")])
    memory = pd.Series(memory)
    for first, last in (1000, 2000), (5000, 6000), (9000, len(ends) - 1):
        row(
            f"Trials {first:,} to {first + 1000:,}",
            f"{1000 * (ends[last] - ends[first]) / (last - first):.1f} ms a trial, "
            f"driver {memory[: ends[last]].iloc[-1]:.0f} MB",
        )
    row(f"All {len(ends):,} TPE trials, 50 stations", f"{total:.0f} s, and {again:.1f} s for a relaunch")


if __name__ == "__main__":
    header("Sweep", "Result")
    for part in workers, slots, server, trials:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
