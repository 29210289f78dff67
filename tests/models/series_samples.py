"""Simulated ozone, and samples of it, for the tests of the time-series models."""

import numpy as np
from scipy.signal import lfilter

from ozonelab.samples.clock import Clock
from ozonelab.samples.columns import Columns
from ozonelab.samples.panel import Panel
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.splits import Splits
from ozonelab.spec.task import FeatureSet, Preprocessing, Split, Task


def ozone(days, per_day=24, seed=0):
    """Days × steps: a daily cycle, weather that lasts for hours and for days, and noise."""
    hours, lasting, noise = np.random.default_rng(seed).standard_normal((3, days, per_day))
    weather = lfilter([2], [1, -0.9], hours.ravel()).reshape(days, per_day)
    weather += lfilter([3, 1], [1, -0.8], lasting[:, :1], axis=0)
    return 80 - 15 * np.cos(np.arange(per_day) * 2 * np.pi / per_day) + weather + noise


def prepare(matrix, split=(), **task):
    """The training samples, a function from origins to samples, and the test origins."""
    per_day, series = matrix.shape[1], matrix.reshape(1, -1)
    clock = Clock(np.datetime64("2020-01-01T00:00"), np.timedelta64(1440 // per_day, "m"))
    panel = Panel(("site",), clock, {"o3": series}, series, ~np.isnan(series))
    task, features = Task(**task), FeatureSet()
    splits = Splits(panel, task, Split(**{"test": 0.1, **dict(split)}), 1)
    preparation = Preparation(task, features, Columns.of(features, panel, splits.training_rows), Preprocessing())
    fold = splits.validation[1] if "folds" in dict(split) else splits.test_fold(0)
    return preparation.fit(panel, fold), lambda origins: preparation.samples(panel, np.asarray(origins)), fold.test


def forecast_after(model, matrix, days=1):
    """Days × steps: the forecast from a fit on the whole matrix."""
    per_day = matrix.shape[1]
    longer = np.vstack([matrix, np.zeros((days, per_day))])
    training, at, origins = prepare(longer, {"test": f"{days}d"}, horizon=days * per_day, origin_hour=23)
    return model.fit(training).predict(at(origins)).reshape(days, per_day)
