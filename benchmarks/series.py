"""ARIMA beside statsforecast and VAR beside statsmodels: CPU time on one thread for a refit of all 24 hours.

statsforecast is timed with its default, exact likelihood like ours, and with conditional sums of squares, its quickest.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from harness import TINY, header, row
from samples_of import refit_samples
from statsforecast import models as statsforecast
from statsmodels.tsa import api as statsmodels

from ozonelab.data.sources.demo import simulate
from ozonelab.models import threads
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.series.arima import ARIMA
from ozonelab.models.series.day_curves import VAR
from ozonelab.samples.samples import Samples

REFITS = [0] if TINY else [0, 180, 360]
EXPERIMENT = {
    "task": {"horizon": 24, "origin_hour": 23},
    "split": {"refit_every": "1d"},
    "quality": {"enabled": False},
    "feature_sets": {"ozone": {"yearly_cycle": True, "ozone_lags": 1}},
}
Days = list[tuple[Samples, Samples]]


def refits() -> Days:
    """A few days of the test year. Gaps are filled first, since statsmodels' VAR cannot take them."""
    observations = simulate(stations=1, years=1) if TINY else simulate(stations=1)
    table = observations.table.assign(o3=observations.table["o3"].interpolate(limit_direction="both"))
    return refit_samples(replace(observations, table=table), EXPERIMENT, REFITS)


def their_arima(order: tuple[int, int, int], method: str, days: np.ndarray) -> np.ndarray:
    model = statsforecast.ARIMA(order, method=method)
    return np.array([model.forecast(np.ascontiguousarray(hour), h=1)["mean"][0] for hour in days.T])


def their_var(order: int, days: np.ndarray) -> np.ndarray:
    return statsmodels.VAR(days).fit(order).forecast(days[-order:], 1)[0]


def compare(name: str, model: Forecaster, peer: str, theirs: Callable[[np.ndarray], np.ndarray], days: Days) -> None:
    model.fit(days[0][0])  # compiling is not part of a fit
    theirs(days[0][0].truth.reshape(-1, 24)[:, :2])
    start = time.process_time()
    ours = np.array([model.fit(training).predict(samples)[0, 0] for training, samples in days])
    middle = time.process_time()
    others = np.array([theirs(training.truth.reshape(-1, 24)) for training, _ in days])
    our_time, their_time = (middle - start) / len(days), (time.process_time() - middle) / len(days)
    times = f"{1000 * our_time:.0f}", f"{1000 * their_time:.0f}", f"{their_time / our_time:.1f}×"
    row(name, peer, *times, f"{np.abs(ours - others).max():.2f}")


def main() -> None:
    days = refits()
    header("Model", "Peer", "ozonelab, ms", "Peer, ms", "Speed-up", "Largest difference in a forecast, µg/m³")
    with threads.limit(1), warnings.catch_warnings(action="ignore"):
        for order in (5, 0, 0), (1, 0, 1), (1, 1, 1):
            for method in "CSS", "CSS-ML":
                theirs = partial(their_arima, order, method)
                compare(f"ARIMA{order}", ARIMA(*order), f"statsforecast, `{method}`", theirs, days)
        for lags in 1, 5:
            compare(f"VAR({lags})", VAR(lags), "statsmodels", partial(their_var, lags), days)


if __name__ == "__main__":
    main()
