"""Stations that a champion was not promoted for. A pooled model can serve them from a few weeks of their ozone."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from ozonelab.data.store import REPORTED, StationStore
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.pipeline.calibration import Calibration
from ozonelab.pipeline.daily import DailyCalibration
from ozonelab.samples.columns import column_of

FEWEST_DAYS = 14
_NEVER = "1970-01-01 00:00:00"


def with_enough_history(store: StationStore, stations: Collection[str], until: pd.Timestamp | None) -> list[str]:
    def days(station: str) -> int:
        table = store.station(station, ()).table
        times = table["time"][table[REPORTED].notna()]
        return (times if until is None else times[times <= until]).dt.normalize().nunique()

    return [station for station in sorted(stations) if station in store.index and days(station) >= FEWEST_DAYS]


def serving(pooled: FittedModel, stations: list[str], store: StationStore) -> FittedModel:
    """The model for these stations alone, so that they change nothing at the others.

    They borrow the calibration of its station with the largest errors, which their own errors then adjust.
    """
    widest = max(pooled.serves.values(), key=lambda served: served.scores.get("mae", 0))
    serves = {}
    for station in stations:
        counts = store.station(station).table.count()
        never_measured = [name for name in pooled.recipe.columns.past[1:] if not counts.get(column_of(name), 0)]
        serves[station] = Served("", _without_memory(widest.calibration), lacks=tuple(never_measured))
    return replace(pooled, trained_on=(*pooled.trained_on, *stations), serves=serves, trained_until=_NEVER)


def _without_memory(calibration: Calibration) -> Calibration:
    steps = calibration.steps and replace(calibration.steps, recent={})
    curve_days = calibration.curve_days and _days_without_memory(calibration.curve_days)
    return replace(calibration, steps=steps, days=_days_without_memory(calibration.days), curve_days=curve_days)


def _days_without_memory(days: DailyCalibration) -> DailyCalibration:
    return replace(days, errors={measure: replace(one, recent={}) for measure, one in days.errors.items()})
