"""Stations that a champion was not promoted for. A pooled model can serve them from a few weeks of their ozone."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.pipeline.calibration import Calibration
from ozonelab.pipeline.daily import DailyCalibration
from ozonelab.samples.columns import column_of

FEWEST_DAYS = 14
_NEVER = "1970-01-01 00:00:00"


def with_enough_history(observations: Observations, stations: Collection[str], until: pd.Timestamp | None) -> list[str]:
    table = observations.table
    rows = table[table["station"].isin(stations) & table["o3"].notna()]
    rows = rows if until is None else rows[rows["time"] <= until]
    days = rows["time"].dt.normalize().groupby(rows["station"], observed=True).nunique()
    return [str(station) for station in days.index[days >= FEWEST_DAYS]]


def serving(pooled: FittedModel, stations: list[str], observations: Observations) -> FittedModel:
    """The model for these stations alone, so that they change nothing at the others.

    They borrow the calibration of its station with the largest errors, which their own errors then adjust.
    """
    widest = max(pooled.serves.values(), key=lambda served: served.scores.get("mae", 0))
    measured = observations.table.groupby("station", observed=True).count()
    serves = {}
    for station in stations:
        never_measured = [name for name in pooled.recipe.columns.past[1:] if not _has(measured.loc[station], name)]
        serves[station] = Served("", _without_memory(widest.calibration), lacks=tuple(never_measured))
    return replace(pooled, trained_on=(*pooled.trained_on, *stations), serves=serves, trained_until=_NEVER)


def _has(counts: pd.Series, variable: str) -> bool:
    return bool(counts.get(column_of(variable), 0))


def _without_memory(calibration: Calibration) -> Calibration:
    steps = calibration.steps and replace(calibration.steps, recent={})
    curve_days = calibration.curve_days and _days_without_memory(calibration.curve_days)
    return replace(calibration, steps=steps, days=_days_without_memory(calibration.days), curve_days=curve_days)


def _days_without_memory(days: DailyCalibration) -> DailyCalibration:
    return replace(days, errors={measure: replace(one, recent={}) for measure, one in days.errors.items()})
