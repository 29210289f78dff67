"""Observations at a coarser step."""

import numpy as np
import pandas as pd

from ozonelab.data.observations import spell_step
from ozonelab.errors import DataError

COVERAGE = 0.75


def resample(table: pd.DataFrame, step: pd.Timedelta, to: pd.Timedelta) -> pd.DataFrame:
    """Means over intervals that are 75% covered. Rain is summed, and wind direction is that of the mean vector."""
    if to == step:
        return table
    if to < step or to % step:
        raise DataError(f"data at a step of {spell_step(step)} cannot be averaged to {spell_step(to)}.")
    values = table.drop(columns=["station", "time"])
    intervals = [table["station"], table["time"].dt.floor(to)]
    groups = values.groupby(intervals)
    result = groups.mean()
    if "rain" in values:
        result["rain"] = groups["rain"].sum()
    if "wind_direction" in values:
        angle = np.radians(values["wind_direction"])
        # A direction without a speed weighs next to nothing, and so counts only where no speed is known.
        weight = values["wind_speed"].fillna(0).clip(lower=1e-9) if "wind_speed" in values else 1
        east, north = ((weight * part(angle)).groupby(intervals).mean() for part in (np.sin, np.cos))
        result["wind_direction"] = np.degrees(np.arctan2(east, north)).round(6) % 360
    return result.where(groups.count() >= COVERAGE * (to / step)).reset_index()
