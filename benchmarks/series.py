"""ARIMA and VAR beside statsmodels on the demo network: CPU time for a refit and forecast, and how far they differ."""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from statsmodels.tsa import api as statsmodels

from ozonelab.data.sources.demo import simulate
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.series.arima import ARIMA
from ozonelab.models.series.day_curves import VAR
from ozonelab.models.threads import limit_pools
from ozonelab.samples.columns import Columns
from ozonelab.samples.network import Network
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.samples import Samples
from ozonelab.samples.splits import Splits
from ozonelab.spec.quality import Quality
from ozonelab.spec.task import FeatureSet, Preprocessing, Split, Task

REFITS = (0, 180, 360)
ARIMA_HOURS = [3, 9, 15, 21]  # statsmodels fits only these, and its time is scaled up to 24


def refits() -> list[tuple[Samples, Samples]]:
    """A few days of the test year. Gaps are filled first, since statsmodels' VAR cannot take them."""
    task, features = Task(horizon=24, origin_hour=23), FeatureSet(yearly_cycle=True)
    observations = simulate(stations=1)
    network = Network(observations, Quality(), task)
    panel = network.panel(network.with_ozone, (), network.span(network.with_ozone))
    panel.values["o3"] = observations.table["o3"].interpolate(limit_direction="both").to_numpy()[None]
    panel.reported[:] = True
    splits = Splits(panel, task, Split.model_validate({"refit_every": "1d"}), seed=0)
    preparation = Preparation(task, features, Columns.of(features, panel, splits.training_rows), Preprocessing())
    folds = map(splits.test_fold, REFITS)
    return [(preparation.fit(panel, fold), preparation.samples(panel, fold.test)) for fold in folds]


def reference_arima(order: tuple[int, int, int], days: np.ndarray) -> np.ndarray:
    return np.array([statsmodels.ARIMA(days[:, hour], order=order).fit().forecast(1)[0] for hour in ARIMA_HOURS])


def reference_var(order: int, days: np.ndarray) -> np.ndarray:
    return statsmodels.VAR(days).fit(order).forecast(days[-order:], 1)[0]


def compare(model: Forecaster, reference: Callable, hours: list[int], days: list[tuple[Samples, Samples]]) -> str:
    model.fit(days[0][0])  # compiling is not part of a fit
    start = time.process_time()
    ours = np.array([model.fit(training).predict(samples)[0, 0, hours] for training, samples in days])
    middle = time.process_time()
    theirs = np.array([reference(training.truth.reshape(-1, 24)) for training, _ in days])
    our_time, their_time = (middle - start) / len(days), (time.process_time() - middle) / len(days) * 24 / len(hours)
    times = f"{1000 * our_time:.0f} | {1000 * their_time:.0f} | {their_time / our_time:.1f}×"
    return f"{times} | {np.abs(ours - theirs).max():.1g}"


def main() -> None:
    days = refits()
    print("| Model | ozonelab, ms a refit | statsmodels, ms a refit | Ratio | Largest forecast difference |")
    print("|---|---|---|---|---|")
    with limit_pools(), warnings.catch_warnings(action="ignore"):
        for order in (5, 0, 0), (1, 0, 1), (1, 1, 1):
            print(f"| ARIMA{order} | {compare(ARIMA(*order), partial(reference_arima, order), ARIMA_HOURS, days)} |")
        for lags in 1, 5:
            print(f"| VAR({lags}) | {compare(VAR(lags), partial(reference_var, lags), list(range(24)), days)} |")


if __name__ == "__main__":
    main()
