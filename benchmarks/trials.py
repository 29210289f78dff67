"""Tiny trials logged to MLflow on SQLite, beside Ray Tune with OptunaSearch, its MLflow callback and reused actors.

Both tune the same ridge regression with TPE on the same running Ray, after a short warm-up. Our time is that of a
whole launch, with its baselines, test and report.
"""

import logging
import os
from contextlib import redirect_stdout

from harness import header, row, scratch, timed
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

import ozonelab
from ozonelab.data.sources.demo import simulate
from ozonelab.sweep.runner.connection import connected
from ozonelab.tracking.store import Store  # also keeps MLflow's telemetry off for Ray Tune

TRIALS, WARM_UP = 400, 8
INPUTS = ["temperature", "humidity", "wind_speed", "solar_radiation"]
EXPERIMENT = f"""
split: {{test: 7d}}
feature_sets: {{weather: {{inputs: {INPUTS}}}}}
models: {{ridge: {{search: {{alpha: {{low: 0.01, high: 10000.0, log: true}}}}}}}}
"""


def objective(config, X, y):
    cut = len(y) * 3 // 4
    return {"rmse": root_mean_squared_error(y[cut:], Ridge(config["alpha"]).fit(X[:cut], y[:cut]).predict(X[cut:]))}


def with_tune(table, folder, trials):
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    rows = table[:-168].dropna()
    callback = MLflowLoggerCallback(f"sqlite:///{folder}/tune.db", experiment_name=str(trials), save_artifact=False)
    tuner = tune.Tuner(
        tune.with_parameters(objective, X=rows[INPUTS].to_numpy(), y=rows["o3"].to_numpy()),
        param_space={"alpha": tune.loguniform(0.01, 10_000)},
        tune_config=tune.TuneConfig(
            metric="rmse", mode="min", search_alg=OptunaSearch(seed=1), num_samples=trials, reuse_actors=True
        ),
        run_config=tune.RunConfig(storage_path=str(folder), callbacks=[callback], verbose=0),
    )
    with redirect_stdout(None):
        assert len(tuner.fit()) == trials


def with_ozonelab(table, folder, trials):
    ozonelab.run(folder / "tiny.yaml", table, settings={"trials": trials, "name": str(trials)}, quiet=True)


def main():
    table = simulate(stations=1, years=1).table[4000:5000]
    logging.disable(logging.WARNING)
    with scratch() as folder, connected(None, None):
        os.chdir(folder)
        (folder / "tiny.yaml").write_text(EXPERIMENT)
        seconds = {}
        for name, sweep in ("ozonelab", with_ozonelab), ("Ray Tune", with_tune):
            sweep(table, folder, WARM_UP)
            seconds[name], _ = timed(lambda: sweep(table, folder, TRIALS))  # noqa: B023
        os.environ.pop("MLFLOW_TRACKING_URI", None)  # Ray Tune's callback has set it
        store = Store()
        stored = store.runs(store.experiment(str(TRIALS)).experiment_id, "tags.kind = 'trial' and metrics.val_rmse > 0")
        assert len(stored) == TRIALS
    header(f"{TRIALS} tiny trials", "Seconds", "Trials a second", "Speed-up")
    for name, spent in seconds.items():
        row(name, f"{spent:.1f}", f"{TRIALS / spent:.1f}", f"{seconds['Ray Tune'] / spent:.1f}×")


if __name__ == "__main__":
    main()
