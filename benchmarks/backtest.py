"""A rolling backtest beside darts, mlforecast and statsforecast, each with a process per core and one thread in each.

24 simulated stations, 24 hours ahead from each midnight of the last 364 days, with 48 lags and the calendar. Ridge is
refitted daily, and LightGBM and ARIMA every 52 days. "Direct" learns each lead from midnight origins. "Recursive"
learns one step from every hour and feeds on its own forecasts. mlforecast builds its features once, and refits through
`fit_models`. Each side's LightGBM has its own defaults: with fewer or smaller trees, the peers' error rose by over 1%
on other simulated stations. ARIMA(5, 0, 0) is fitted to each hour's own series. statsforecast does that by its quickest
method, and numpy applies its coefficients.

Our time is that of a whole launch on a running Ray, with validation, baselines, MLflow and the report. The peers'
processes are running too. `--all` adds the peers and modes that are far slower, which takes over half an hour.
"""

import logging
import multiprocessing
import os
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.models import SKLearnModel
from harness import TINY, header, row, scratch, timed
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from sklearn.linear_model import Ridge
from statsforecast.models import ARIMA
from threadpoolctl import threadpool_limits

import ozonelab
from ozonelab.data.sources.demo import simulate
from ozonelab.sweep.runner.connection import connected

STATIONS, YEARS, DAYS = (1, 1, 4) if TINY else (24, 4, 364)
LAGS, HORIZON = 48, 24
CORES = 1 if TINY else os.cpu_count()
REFIT_DAYS = {"ridge": 1, "lightgbm": 2 if TINY else 52, "arima": 2 if TINY else 52}
ARIMA_LAGS = 5
EXPERIMENT = f"""
task: {{horizon: {HORIZON}, origin_hour: 23}}
split: {{test: {DAYS}d}}
feature_sets: {{lags: {{ozone_lags: {LAGS}, calendar: true}}}}
quality: {{enabled: false}}
tuning: {{sampler: none}}
"""


def calendar(times):
    phases = {"day": times.hour / 24, "year": (times.day_of_year - 1) / 365.25}
    waves = {
        f"{name}_{wave.__name__}": wave(2 * np.pi * phase)
        for name, phase in phases.items()
        for wave in (np.sin, np.cos)
    }
    return pd.DataFrame(waves | {"saturday": times.weekday == 5, "sunday": times.weekday == 6}, times, dtype=float)


def with_mlforecast(series, model, refit_days, direct):
    table = calendar(series.index).assign(unique_id=0, y=series).rename_axis("ds").reset_index()
    forecaster = MLForecast({"predicted": model}, freq="h", lags=range(1, LAGS + 1))
    X, y = forecaster.preprocess(
        table, static_features=[], max_horizon=HORIZON if direct else None, return_X_y=True, as_numpy=True
    )
    step, made = HORIZON if direct else 1, []
    for start in range(len(series) - DAYS * 24, len(series), refit_days * 24):
        forecaster.fit_models(X[: start - LAGS : step], y[: start - LAGS : step])
        # Each origin until the next refit is a series of its own, so that all are forecast in one call.
        ends = np.arange(start, start + refit_days * 24, 24)[:, None]
        past, future = (
            table.iloc[(ends + offsets).ravel()].assign(unique_id=np.repeat(ends, len(offsets)))
            for offsets in (np.arange(-LAGS - 1, 0), np.arange(HORIZON))
        )
        made.append(forecaster.predict(HORIZON, new_df=past, X_df=future.drop(columns="y"))["predicted"])
    return np.ravel(made)


def with_darts(series, model, refit_days, direct):
    target, covariates = TimeSeries.from_series(series), TimeSeries.from_dataframe(calendar(series.index))
    chunk, made = HORIZON if direct else 1, []
    for start in range(len(series) - DAYS * 24, len(series), refit_days * 24):
        forecaster = SKLearnModel(lags=LAGS, lags_future_covariates=[0], output_chunk_length=chunk, model=model)
        forecaster.fit(target[:start], future_covariates=covariates, stride=chunk)
        pasts = [target[end - LAGS : end] for end in range(start, start + refit_days * 24, 24)]
        made += [
            one.values() for one in forecaster.predict(HORIZON, pasts, future_covariates=[covariates] * len(pasts))
        ]
    return np.ravel(made)


def with_statsforecast(series, refit_days):
    days = series.to_numpy().reshape(-1, 24)
    made = np.empty((DAYS, 24))
    for first in range(0, DAYS, refit_days):
        start = len(days) - DAYS + first
        targets = np.arange(start, start + refit_days)
        for hour, values in enumerate(days.T):
            fit = ARIMA((ARIMA_LAGS, 0, 0), method="CSS").fit(np.ascontiguousarray(values[:start]))
            *weights, mean = fit.model_["coef"].values()
            lags = values[targets[:, None] - np.arange(1, ARIMA_LAGS + 1)]
            made[first : first + refit_days, hour] = mean + (lags - mean) @ weights
    return made.ravel()


def peers(everything):
    """The model, the tool's name and its backtest of one station."""
    estimators = {"ridge": Ridge(), "lightgbm": LGBMRegressor(n_estimators=2 if TINY else 100, n_jobs=1, verbose=-1)}
    quickest = {("ridge", "darts, direct"), ("lightgbm", "darts, recursive"), ("lightgbm", "mlforecast, recursive")}
    for model, estimator in estimators.items():
        for mode in "direct", "recursive":
            for tool, backtest in ("darts", with_darts), ("mlforecast", with_mlforecast):
                if everything or (model, f"{tool}, {mode}") in quickest:
                    yield model, f"{tool}, {mode}", partial(backtest, model=estimator, direct=mode == "direct")
    yield "arima", "statsforecast", with_statsforecast


def start_process():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    threadpool_limits(1)


def time_ours(wide):
    """Seconds and the mean of the stations' MAE, by model."""
    found = {}
    with scratch() as folder, connected(None, CORES):
        (folder / "backtest.yaml").write_text(EXPERIMENT)
        run = partial(ozonelab.run, folder / "backtest.yaml", wide.stack().rename("o3").reset_index(), quiet=True)
        for name, days in REFIT_DAYS.items():  # the first launch of each compiles and imports
            settings = {"name": f"warm-up-{name}", "refit_every": f"{days}d"}
            run(models=name, stations=list(wide.columns[: 2 * CORES]), settings=settings)
        for name, days in REFIT_DAYS.items():
            seconds, finished = timed(partial(run, models=name, settings={"name": name, "refit_every": f"{days}d"}))
            found[name] = seconds, finished.results.loc[finished.results["model"] == name, "mae"].mean()
    return found


def main():
    start_process()
    wide = simulate(STATIONS, years=YEARS, seed=99).table.pivot(index="time", columns="station", values="o3")
    wide = wide.asfreq("h").ffill().bfill()
    stations, ours = [wide[name].rename("o3") for name in wide], time_ours(wide)
    header("Model", "Tool", "Seconds", "Our speed-up", "MAE")
    with multiprocessing.get_context("spawn").Pool(CORES, start_process) as pool:
        chosen = list(peers("--all" in sys.argv))
        for _, _, backtest in chosen:  # the first call of each compiles and imports
            pool.map(partial(backtest, refit_days=DAYS), stations[:CORES], 1)
        for name, (our_seconds, our_error) in ours.items():
            row(name, "ozonelab", f"{our_seconds:.1f}", "", f"{our_error:.2f}")
            for tool, backtest in [(tool, backtest) for model, tool, backtest in chosen if model == name]:
                work = partial(backtest, refit_days=REFIT_DAYS[name])
                seconds, predicted = timed(partial(pool.map, work, stations, 1))
                error = np.abs(np.maximum(predicted, 0) - wide.to_numpy()[-DAYS * 24 :].T).mean()
                row(name, tool, f"{seconds:.1f}", f"{seconds / our_seconds:.2f}×", f"{error:.2f}")


if __name__ == "__main__":
    main()
