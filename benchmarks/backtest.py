"""A rolling backtest beside mlforecast and darts, with all cores for each.

Three simulated stations, 24 hours ahead from each midnight of the last 364 days, with 48 lags and the calendar. Ridge
is refitted daily and LightGBM every 52 days. Like ours, darts can learn each lead directly from midnight origins. Both
peers can also train one step ahead on every hour and feed on their own forecasts, which is mlforecast's quickest way.
Our time is that of a whole launch on a running Ray, with validation, baselines, MLflow and the report.
The peers would fit the stations one after another, so they are timed on the first, and that is tripled.
"""

import logging
import os
import warnings
from functools import partial

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.models import SKLearnModel
from harness import header, row, scratch, timed
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from sklearn.linear_model import Ridge

import ozonelab
from ozonelab.data.sources.demo import simulate
from ozonelab.sweep.runner.connection import connected

STATIONS, DAYS, LAGS, HORIZON = 3, 364, 48, 24
CASES = {"ridge": (Ridge, 1), "lightgbm": (partial(LGBMRegressor, n_jobs=os.cpu_count(), verbose=-1), 52)}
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


def with_mlforecast(series, model, refit_days):
    table = calendar(series.index).assign(unique_id=0, y=series).reset_index(names="ds")
    forecaster = MLForecast({"predicted": model}, freq="h", lags=range(1, LAGS + 1))
    return forecaster.cross_validation(table, DAYS, HORIZON, refit=refit_days, static_features=[], as_numpy=True)[
        "predicted"
    ]


def with_darts(series, model, refit_days, chunk):
    target, covariates = TimeSeries.from_series(series), TimeSeries.from_dataframe(calendar(series.index))
    made = []
    for start in range(len(series) - DAYS * 24, len(series), refit_days * 24):
        forecaster = SKLearnModel(lags=LAGS, lags_future_covariates=[0], output_chunk_length=chunk, model=model)
        forecaster.fit(target[:start], future_covariates=covariates, stride=chunk)
        pasts = [target[end - LAGS : end] for end in range(start, start + refit_days * 24, 24)]
        made += [
            one.values() for one in forecaster.predict(HORIZON, pasts, future_covariates=[covariates] * len(pasts))
        ]
    return np.ravel(made)


PEERS = {
    "darts, direct": partial(with_darts, chunk=HORIZON),
    "darts, recursive": partial(with_darts, chunk=1),
    "mlforecast, recursive": with_mlforecast,
}


def main():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    wide = simulate(STATIONS, years=4, seed=99).table.pivot(index="time", columns="station", values="o3")
    wide = wide.asfreq("h").ffill().bfill()
    series = wide.iloc[:, 0].rename("o3")
    header("Model", "Tool", f"Seconds for {STATIONS} stations", "Times ours", "MAE at the first")
    with scratch() as folder, connected(None, None):
        (folder / "backtest.yaml").write_text(EXPERIMENT)
        run = partial(ozonelab.run, folder / "backtest.yaml", wide.stack().rename("o3").reset_index(), quiet=True)
        run(models=list(CASES), stations=wide.columns[0], settings={"name": "warm-up", "refit_every": "100d"})
        for name, (make, days) in CASES.items():
            ours, finished = timed(partial(run, models=name, settings={"name": name, "refit_every": f"{days}d"}))
            row(name, "ozonelab", f"{ours:.1f}", "", f"{finished.results['mae'][0]:.2f}")
            for tool, peer in PEERS.items():
                seconds, predicted = timed(partial(peer, series, make(), days))
                error = np.abs(np.maximum(np.asarray(predicted), 0) - series[-DAYS * 24 :]).mean()
                row(name, tool, f"{seconds * STATIONS:.1f}", f"{seconds * STATIONS / ours:.1f}×", f"{error:.2f}")


if __name__ == "__main__":
    main()
