"""Samples from a small network, without a sweep."""

import pandas as pd
from toolkit import plan_of, small_network

from ozonelab.samples.table import past_columns
from ozonelab.sweep.trial import splits_of


def prepared(observations, features, **settings):
    """Training samples, test samples and the fold of the first station."""
    plan = plan_of(
        observations, feature_sets=[{"set": features}], models=["ridge"], test="10d", enabled=False, **settings
    )
    cell = plan.cells[0]
    panel = plan.panel(cell.stations)
    fold = splits_of(cell, panel).test_fold(0)
    preparation = cell.recipe.pipeline({}, 0).preparation
    return preparation.fit(panel, fold), preparation.samples(panel, fold.test), plan


def whole(days=40, stations=1):
    observations = small_network(days, stations)
    table = observations.table
    table[table.columns[2:]] = table[table.columns[2:]].ffill().bfill()
    return observations


def frame(samples):
    table, names = past_columns(samples, samples.origins)
    return pd.DataFrame(table, samples.clock.times(samples.origins), names)
