"""Whether the data given to a promoted model is what it needs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ozonelab.errors import DataError
from ozonelab.samples.columns import column_of
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.timing import delay

if TYPE_CHECKING:
    from ozonelab.operations.fitted_model import FittedModel

_ENOUGH_HISTORY = 0.5
_FAR_OUTSIDE = 0.25
"""Of the training range. A record seldom holds for a day by that much, but another unit does."""


def check_inputs(member: "FittedModel", panel: Panel, station: str, origins: np.ndarray) -> list[str]:
    """Gaps are filled as in the sweep, but an input that is missing altogether would give a wrong forecast."""
    return [*_of_the_past(member, panel, station, origins), *_of_the_future(member, panel, station, origins)]


def _of_the_past(member: "FittedModel", panel: Panel, station: str, origins: np.ndarray) -> Iterator[str]:
    recipe, clock, position = member.recipe, panel.clock, panel.stations.index(station)
    features, columns = recipe.features, recipe.columns
    days = max(features.same_hour, recipe.model.history_days)
    for variable in columns.past[not recipe.reads_ozone :]:
        if variable in member.serves[station].lacks:
            continue
        needed = max(features.ozone_lags, days * clock.per_day, 1) if variable == "o3" else features.input_lags
        needed = max([needed, *(size for name, size in columns.rolling if name == variable)])
        values = panel.values.get(variable, np.full(panel.observed.shape, np.nan))[[position], : origins.max() + 1]
        if not len(measured := values[~np.isnan(values)]):
            raise DataError(
                f"{member.model} needs {column_of(variable)} at {station}, and the data holds none up to the origin."
            )
        yield from _of_the_unit(member, station, variable, measured[-clock.per_day :])
        counts = np.cumsum(~np.isnan(values), axis=1, dtype=float)
        newest = origins - delay(recipe.task, clock, variable)
        share = np.min(np.nan_to_num(take(counts, newest)) - np.nan_to_num(take(counts, newest - needed))) / needed
        if not share and needed == 1:
            yield f"At {station}, {column_of(variable)} is missing at the origin, and was filled in."
        elif share < _ENOUGH_HISTORY:
            yield (
                f"At {station}, {column_of(variable)} has {share:.0%} of the {needed} newest values that "
                f"{member.model} reads. The rest is filled in, so trust this forecast less."
            )


def _of_the_future(member: "FittedModel", panel: Panel, station: str, origins: np.ndarray) -> Iterator[str]:
    leads = np.array(member.recipe.task.leads)
    for variable in member.recipe.columns.ahead:
        if variable in member.serves[station].lacks:
            continue
        values = panel.ahead(variable, origins[:, None], leads)[panel.stations.index(station)]
        if not len(known := values[~np.isnan(values)]):
            raise DataError(
                f"{member.model} needs {column_of(variable)} at {station} for the times that it forecasts. "
                "Add those future rows."
            )
        yield from _of_the_unit(member, station, variable, known)
        if known.size < values.size:
            yield (
                f"At {station}, {column_of(variable)} is known ahead for only {known.size / values.size:.0%} of the "
                "leads. Its mean fills the rest."
            )


def _of_the_unit(member: "FittedModel", station: str, variable: str, values: np.ndarray) -> Iterator[str]:
    low, high = member.ranges[variable]
    margin, typical = _FAR_OUTSIDE * (high - low), np.median(values)
    if not low - margin <= typical <= high + margin:
        yield (
            f"At {station}, {column_of(variable)} is around {typical:.4g}, but {member.model} was trained on "
            f"{low:.4g} to {high:.4g}. If it is in another unit, this forecast is wrong: give that with data.units."
        )
