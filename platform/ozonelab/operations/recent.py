"""Forecasting from the newest rows of a long record, where that gives the same as from all of them."""

from dataclasses import replace

import numpy as np

from ozonelab.models.registry import BASELINES
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.clock import Clock
from ozonelab.samples.panel import Panel
from ozonelab.samples.timing import delay

_SPARE_DAYS = 21
"""For a value that is carried over a gap, and for baselines that pass over missing days."""
_BASELINES = {model.path for model in BASELINES.values()}


def without_old_rows(
    recipe: Recipe, pipeline: Pipeline, panel: Panel, first_origin: int
) -> tuple[Pipeline, Panel, int]:
    """The pipeline and the panel for forecasts from this row on, and the number of rows that were left out."""
    start = _first_row_needed(recipe, panel, first_origin)
    if start <= 0:
        return pipeline, panel, 0
    if pipeline.records is not None:  # the bound on forecasts follows the highest ozone so far
        highest = np.fmax.reduce(panel.values["o3"][:, :start], axis=1)
        pipeline = replace(pipeline, records=np.fmax(pipeline.records, highest))
    recent = replace(
        panel,
        clock=Clock(panel.clock.start + start * panel.clock.step, panel.clock.step),
        values={name: array[:, start:] for name, array in panel.values.items()},
        observed=panel.observed[:, start:],
        reported=panel.reported[:, start:],
        issued={},
        neighbours={name: array[:, start:] for name, array in panel.neighbours.items()},
        completed=None if panel.completed is None else panel.completed[:, start:],
    )
    return pipeline, recent, start


def _first_row_needed(recipe: Recipe, panel: Panel, first_origin: int) -> int:
    """0 where that is not known: a model of the series, or a derived input, may read all of the past."""
    model, features, per_day = recipe.model, recipe.features, panel.clock.per_day
    is_baseline = model.path in _BASELINES
    if len(panel.stations) > 1 or recipe.columns.derived or not (model.tabular or is_baseline):
        return 0
    if panel.issued.keys() & {*recipe.columns.ahead}:  # an archive's rows are counted from the panel's start
        return 0
    lags = max(features.ozone_lags, features.input_lags, *(size for _, size in recipe.columns.rolling))
    late = max(delay(recipe.task, panel.clock, name) for name in ("o3", *panel.values))
    last_day = (first_origin - late) // per_day
    first_day = last_day - lags // per_day - features.same_hour - model.history_days - _SPARE_DAYS
    if first_day <= 0:
        return 0
    # A baseline reaches back over any gap, until it has its values at each time of day.
    days = panel.values["o3"][0, first_day * per_day : last_day * per_day].reshape(-1, per_day)
    if is_baseline and (~np.isnan(days)).sum(axis=0).min() < max(model.history_days, 1):
        return 0
    return int(first_day * per_day)
