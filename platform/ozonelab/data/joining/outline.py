"""What the decisions about a network need to know of a series, without its rows."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from ozonelab.data.joining import grid
from ozonelab.data.packed import InMemory, Packed, held
from ozonelab.data.reading.series import SeriesHeading, StationSeries

_OFFSET = "@offset of "


@dataclass(kw_only=True)
class Outline(SeriesHeading):
    """Its `offsets` are the distinct ones. The few decisions that need more than is here read a column of `rows`."""

    rows: Packed
    is_archive: bool
    size: int
    held: list[str]
    """The variables that have a value."""
    has_ozone: bool
    first: pd.Timestamp
    last: pd.Timestamp
    year: int
    """The year in which it mostly lies."""
    steps: grid.Steps
    is_on_clock: bool = False

    @classmethod
    def of(cls, series: StationSeries) -> Self:
        times, rows = series.frame["time"], rows_of(series)
        sample = np.sort(times.to_numpy()[:: len(times) // 1000 + 1])
        return cls(
            **_heading(series),
            offsets={name: pd.unique(each) for name, each in series.offsets.items()},
            rows=rows,
            is_archive=series.is_archive,
            size=len(times),
            held=held(rows.columns(series.units)),
            has_ozone=series.has_ozone,
            first=times.min(),
            last=times.max(),
            year=pd.Timestamp(sample[min(len(times), 1000) // 4]).year,
            steps=grid.Steps.of(series),
        )

    def series(self) -> StationSeries:
        columns = self.rows.columns()
        offsets = {name: columns.pop(_OFFSET + name) for name in self.offsets}
        return StationSeries(**_heading(self), offsets=offsets, frame=pd.DataFrame(columns, copy=False))

    def column(self, name: str) -> np.ndarray:
        return self.rows.columns([name])[name]


def rows_of(series: StationSeries) -> InMemory:
    offsets = {_OFFSET + name: each for name, each in series.offsets.items()}
    return InMemory(InMemory.of(series.frame).table | offsets)


def _heading(series: SeriesHeading) -> dict[str, Any]:
    """The fields that are the same in a series and its outline."""
    names = {field.name for field in fields(SeriesHeading)} - {"offsets", "is_archive"}
    return {name: getattr(series, name) for name in names}
