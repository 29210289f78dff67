"""How a sweep scales with workers, slots and trials."""

import sys
import time

import numpy as np
import pandas as pd
from harness import OZONELAB, header, row, run_command, scratch

import ozonelab
from ozonelab.data.sources.demo import simulate
from ozonelab.sweep.runner.connection import connected
from ozonelab.tracking.store import Store

SLOTS, SLEEP, WAVES = 64, 5, 20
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


def slots():
    with scratch() as folder, connected(None, SLOTS):
        file = tiny(folder, 16)
        (folder / "sleeper.py").write_text(SLEEPER.format(sleep=SLEEP))
        # The first launch lets the 64 processes import their libraries, on far fewer real cores.
        for name, waves in ("warm-up", 4), ("measured", WAVES):
            search = {"number": {"low": 1, "high": waves * SLOTS // 16 - 1}}
            entry = {
                "model": f"{folder}/sleeper.py:Sleeper",
                "params": {"log": str(folder / name)},
                "search": search,
                "memory_gb": 0.01,
            }
            ozonelab.run(file, settings={"name": name, "models.sleeper": entry, "sampler": "grid"}, quiet=True)
        start, end = np.loadtxt(folder / "measured").T
    busy = (end - start).sum() / (end.max() - start.min()) / SLOTS
    row(
        f"{SLOTS} slots, {len(start):,} fits that sleep {SLEEP} s",
        f"{busy:.1%} busy from the first start to the last end",
    )


def trials():
    with scratch() as folder:
        words, memory = [*OZONELAB, "run", tiny(folder, 50), "--models", "ridge", "--set", "trials=200"], {}
        total, _ = run_command(words, lambda driver: memory.update({time.time(): driver.memory_info().rss / 1e6}))
        again, _ = run_command(words)
        store = Store()
        ends = np.sort(
            [
                run.info.end_time / 1000
                for run in store.runs(store.experiment("tiny").experiment_id, "tags.kind = 'trial'")
            ]
        )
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
    for part in workers, slots, trials:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
