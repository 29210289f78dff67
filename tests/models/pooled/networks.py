"""Small simulated networks, and a small blend to fit on them."""

import numpy as np
from scipy.signal import lfilter

from ozonelab.models.ensemble.blend import Blend
from ozonelab.models.pooled.lightgbm import PooledLightGBM
from ozonelab.models.pooled.mlp import PooledMLP
from ozonelab.models.pooled.ridge import PooledRidge
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.samples.clock import Clock
from ozonelab.samples.columns import Columns
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.preparation import Preparation
from ozonelab.samples.splits import Splits
from ozonelab.spec.task import FeatureSet, Preprocessing, Split, Task


def network(stations=3, days=60, per_day=24):
    """Ozone follows the day, and the temperature of three steps earlier, which wanders."""
    random, rows = np.random.default_rng(0), np.arange(days * per_day)
    warmth = lfilter([0.4], [1, -0.9], random.normal(size=len(rows)))
    ozone = 60 + 20 * np.sin(2 * np.pi * rows / per_day) + 12 * np.roll(warmth, 3)
    ozone = ozone * np.linspace(1, 2, stations)[:, None] + random.normal(size=(stations, len(rows)))
    return panel_of(per_day, o3=ozone, temperature=np.tile(15 + warmth, (stations, 1)))


def panel_of(per_day, **values):
    clock = Clock(np.datetime64("2020-03-01", "s"), np.timedelta64(86400 // per_day, "s"))
    names = tuple(map(str, range(len(values["o3"]))))
    return Panel(names, clock, values, values["o3"], ~np.isnan(values["o3"]))


def prepared(panel, task=None, split=None, **features):
    task, features = Task(**task or {"horizon": 12}), FeatureSet(inputs=["weather?"], **features)
    splits = Splits(panel, task, Split(**split or {"test": 0.2}), 0)
    columns = Columns.of(features, panel, splits.training_rows)
    return Preparation(task, features, columns, Preprocessing()), splits.test_fold(0)


def blend(seed=0):
    mlp = PooledMLP(networks=1, units=32, steps=600, learning_rate=0.01, dropout=0.1, seed=seed)
    trees = PooledLightGBM(trees=40, leaves=15, max_rows=6000, seed=seed)
    return Blend({"mlp": mlp, "trees": trees, "ridge": PooledRidge(max_rows=8000, seed=seed)})


def points(pipeline, panel, origins):
    """Parts × stations × origins × leads."""
    return np.stack([part.point for part in pipeline.forecast(panel, origins).parts.values()])


def forecasts(panel, model=None, **settings):
    """Each part's forecasts, and what was then observed."""
    preparation, fold = prepared(panel, **settings)
    parts = points(Pipeline(preparation, model or blend()).fit(panel, fold), panel, fold.test)
    return parts, take(panel.observed, fold.test[:, None] + np.array(preparation.task.leads))


def errors(panel, **settings):
    parts, observed = forecasts(panel, **settings)
    return np.nanmean(np.abs(parts - observed), axis=(1, 2, 3))
