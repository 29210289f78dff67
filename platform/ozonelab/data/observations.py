"""The table that everything else is built from."""

from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Description:
    """What was read, without the values."""

    step: pd.Timedelta
    unit: str | None
    """Ozone's unit, `ug/m3` or `ppb`, if it is known."""
    units: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    warnings: list[str] = field(default_factory=list)
    """What the user must see on every run."""
    formats: list[str] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)
    """The source and licence of each named data set."""
    columns: list[tuple[str, str]] = field(default_factory=list)
    """Each column of the files, and how it was understood."""
    set_aside: list[tuple[str, str, str, int]] = field(default_factory=list)
    """Station, variable, reason and count of the values that were left out while reading."""
    overruled: dict[str, str] = field(default_factory=dict)
    """By variable, how data.units contradicts the unit that a file states."""
    files: list[Path] = field(default_factory=list)
    stations: pd.DataFrame | None = None
    """`station`, `latitude`, `longitude`, and perhaps `altitude` and `type`, for the stations whose place is known."""
    utc_offset: timedelta | None = None
    """How far the network's one clock, its standard time, is ahead of UTC. None if the files do not show it."""
    end_stamped: tuple[str, ...] = ()
    """The headers of tables whose stamps were found to end their intervals, for reading later files alike."""

    def described(self) -> dict[str, Any]:
        """The fields of `Description`, with which to make another form of the same network."""
        return {each.name: getattr(self, each.name) for each in fields(Description)}


@dataclass(frozen=True)
class Observations(Description):
    """Measurements as read, before quality checks."""

    table: pd.DataFrame
    """`station`, `time`, `o3` and the other variables, sorted. Times lie `step` apart, but rows may be absent."""
    forecasts: pd.DataFrame | None = None
    """`station`, `issued`, `time` and variables, from files that have an issue time."""


def spell_step(step: pd.Timedelta) -> str:
    seconds = int(step.total_seconds())
    size, name = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if seconds % pair[0] == 0)
    return f"{seconds // size} {name}"
