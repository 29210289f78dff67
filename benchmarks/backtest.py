"""A rolling backtest beside mlforecast and darts, with all cores for each.

Two simulated stations, a model per station, 24 hours ahead from each midnight of the last 56 days, refitted every 7.
All get 48 lags and the calendar. The peers are run with a model per lead, which like ours forecasts each lead
directly, and with one model that feeds on its own forecasts. Our time is that of a whole launch from Python on a
running Ray, with validation, baselines, MLflow and the report.
"""

import logging
import os
import warnings

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.models import SKLearnModel
from harness import header, row, scratch, timed
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from sklearn.linear_model import Ridge

import ozonelab
from ozonelab.data.demo import simulate
from ozonelab.sweep.runner.connection import connected

DAYS, REFIT_DAYS, LAGS, HORIZON = 56, 7, 48, 24
PEER_MODELS = {"ridge": Ridge, "lightgbm": lambda: LGBMRegressor(n_jobs=os.cpu_count(), verbose=-1)}
EXPERIMENT = f"""
task: {{horizon: {HORIZON}, origin_hour: 23}}
split: {{test: {DAYS}d, validation: {DAYS}d, refit_every: {REFIT_DAYS}d}}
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


def with_mlforecast(series, model, direct):
    table = calendar(series.index).assign(unique_id=0, y=series).reset_index(names="ds")
    forecaster = MLForecast({"predicted": model}, freq="h", lags=range(1, LAGS + 1))
    made = forecaster.cross_validation(
        table,
        DAYS,
        HORIZON,
        refit=REFIT_DAYS,
        static_features=[],
        max_horizon=HORIZON if direct else None,
        as_numpy=True,
    )
    return made["predicted"].to_numpy()


def with_darts(series, model, direct):
    target, covariates = TimeSeries.from_series(series), TimeSeries.from_dataframe(calendar(series.index))
    made = []
    for start in range(len(series) - DAYS * 24, len(series), REFIT_DAYS * 24):
        # Its own `retrain` would keep darts from its fast path for many forecasts.
        forecaster = SKLearnModel(
            lags=LAGS, lags_future_covariates=[0], output_chunk_length=HORIZON if direct else 1, model=model
        )
        forecaster.fit(target[:start], future_covariates=covariates)
        pasts = [target[end - LAGS : end] for end in range(start, start + REFIT_DAYS * 24, 24)]
        made += [
            one.values() for one in forecaster.predict(HORIZON, pasts, future_covariates=[covariates] * len(pasts))
        ]
    return np.ravel(made)


def main():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    wide = (
        simulate(stations=2, years=3)
        .table.pivot(index="time", columns="station", values="o3")
        .asfreq("h")
        .ffill()
        .bfill()
    )
    table, observed = wide.stack().rename("o3").reset_index(), wide[-DAYS * 24 :].to_numpy().T
    header("Model", "Tool", "Seconds", "Times ours", "MAE")
    with scratch() as folder, connected(None, None):
        (file := folder / "backtest.yaml").write_text(EXPERIMENT)
        ozonelab.run(
            file, table, models=list(PEER_MODELS), settings={"name": "warm-up", "refit_every": None}, quiet=True
        )
        for name, make in PEER_MODELS.items():
            ours, finished = timed(lambda: ozonelab.run(file, table, models=name, settings={"name": name}, quiet=True))  # noqa: B023
            row(name, "ozonelab", f"{ours:.1f}", "", f"{finished.results.query('model == @name')['mae'].mean():.2f}")
            for peer, direct in [(peer, direct) for direct in (True, False) for peer in (with_mlforecast, with_darts)]:
                seconds, predicted = timed(lambda: [peer(wide[station], make(), direct) for station in wide])  # noqa: B023
                tool = f"{peer.__name__.removeprefix('with_')}, {'direct' if direct else 'recursive'}"
                row(
                    name,
                    tool,
                    f"{seconds:.1f}",
                    f"{seconds / ours:.1f}×",
                    f"{np.abs(np.maximum(predicted, 0) - observed).mean():.2f}",
                )


if __name__ == "__main__":
    main()
