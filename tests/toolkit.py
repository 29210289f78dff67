"""Small networks and shortcuts that many tests share."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from ozonelab.data.load import load
from ozonelab.data.sources.demo import simulate
from ozonelab.data.store import StationStore
from ozonelab.samples.timing import no_is_late
from ozonelab.spec.data import DataSettings
from ozonelab.spec.loading import load_experiment
from ozonelab.sweep.plan import Plan, resolve_models

# Settings that make each model cheap without changing what it does.
SMALL = {
    "iterations": 2, "trees": 3, "epochs": 2, "networks": 2, "filters": 4, "units": 4, "max_rows": 300, "centres": 5,
}  # fmt: skip


@cache
def _demo():
    return simulate(stations=2, years=1)


def small_network(days=100, stations=2):
    """Hourly observations that end on the last day of August."""
    demo = _demo()
    end = pd.Timestamp(demo.table["time"].min().year, 9, 1)
    table = demo.table[demo.table["time"].between(end - pd.Timedelta(days=days), end, inclusive="left")]
    table = table[table["station"].isin(table["station"].unique()[:stations])]
    return replace(demo, table=table.reset_index(drop=True))


def observations_of(table):
    return load([table], DataSettings(unit="ug/m3"))


def plan_of(observations, **settings):
    experiment = load_experiment(None, settings)
    return plan_for(experiment, observations)


def plan_for(experiment, observations):
    store = StationStore.of(observations, experiment.quality, no_is_late(experiment.task))
    return Plan(experiment, resolve_models(experiment), store)


def small_params(model):
    """Those of SMALL that a registered model, or a part of it, takes."""
    if model.parts:
        return {
            f"{part}__{name}": value for part, one in model.parts.items() for name, value in small_params(one).items()
        }
    takes = {name.split("__")[-1] for name in model.build({}).get_params()}
    return {name: value for name, value in SMALL.items() if name in takes}


def scramble_after(observations, time, ozone_from=None, keep=()):
    """Change every value after `time`, and ozone from `ozone_from` on. Which values exist stays the same."""
    table, rng = observations.table.copy(), np.random.default_rng(0)
    for name in table.columns[2:].difference(keep):
        later = table["time"] >= ozone_from if name == "o3" and ozone_from else table["time"] > time
        table.loc[later, name] = table.loc[later, name] * rng.uniform(0.2, 0.9, later.sum()) + 1
    return replace(observations, table=table)


def command(*words):
    return [sys.executable, "-m", "ozonelab", *map(str, words)]


def ozonelab_cli(*words, status=0, **options):
    done = subprocess.run(command(*words), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def stable(results):
    """Results without the columns that differ from run to run."""
    return results.drop(columns=["fit_seconds", "predict_seconds", "run_id"])


def stored_runs(kind=None):
    from ozonelab.tracking.store import Store

    store = Store()
    condition = f"tags.kind = '{kind}'" if kind else ""
    return [run for experiment in store.experiments() for run in store.runs(experiment.experiment_id, condition)]
