"""What the reader hands on: one station's series from one sheet, and a log of how it was read."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ozonelab.errors import DataError
from ozonelab.spec.data import Layout

Settings = dict[str, object]


class NeedsSettings(DataError):
    """Data that can be read once the user has given some settings. `proposal` holds the likeliest."""

    def __init__(self, message: str, proposal: Settings | None = None) -> None:
        super().__init__(message)
        self.proposal = proposal or {}
        self.file = ""
        """The file that it is about, if it is about one."""


class Place(NamedTuple):
    latitude: float
    longitude: float
    altitude: float | None = None
    type: str | None = None


@dataclass(kw_only=True)
class SeriesHeading:
    """Whose a series is, and how it was read."""

    file: str
    station: str
    named: bool
    """Whether the station's name was stated, and is not merely the file's."""
    units: dict[str, str | None]
    """Each variable's unit."""
    layout: Layout
    offsets: dict[str, np.ndarray]
    """The seconds by which `time` and `issued` are ahead of UTC, where their stamps say so."""
    local_offsets: bool = True
    """False where the offsets are a provider's choice, and say nothing of the station's own clock."""
    place: Place | None = None
    parent: str = ""
    """The name of the folder, archive or workbook that held its sheet."""
    header: str = ""
    """The sheet's header, by which files of one kind are known."""
    step: pd.Timedelta = pd.NaT
    """The series' own step, once that is found."""
    is_archive: bool = field(init=False)
    """Whether it holds forecasts, with their issue times."""


@dataclass(kw_only=True)
class StationSeries(SeriesHeading):
    frame: pd.DataFrame
    """`time`, perhaps `issued`, and the variables."""

    def __post_init__(self) -> None:
        self.is_archive = "issued" in self.frame

    @cached_property
    def has_ozone(self) -> bool:
        return "o3" in self.units and not self.is_archive and not np.isnan(self.frame["o3"].to_numpy()).all()


@dataclass
class ReadingLog:
    """Dictionaries without values serve as ordered sets."""

    warnings: dict[str, None] = field(default_factory=dict)
    formats: dict[str, None] = field(default_factory=dict)
    columns: dict[tuple[str, str], None] = field(default_factory=dict)
    headers: dict[str, None] = field(default_factory=dict)
    """All that a setting could name: headers, and the variables of long tables."""
    end_stamped: dict[str, None] = field(default_factory=dict)
    """The headers of sheets whose days run to 24:00."""
    overruled: dict[str, str] = field(default_factory=dict)
    """By variable, how a setting contradicts the unit that a file states."""
    set_aside: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    def add(self, later: "ReadingLog") -> None:
        self.warnings |= later.warnings
        self.formats |= later.formats
        self.columns |= later.columns
        self.headers |= later.headers
        self.end_stamped |= later.end_stamped
        self.overruled |= later.overruled
        self.set_aside.update(later.set_aside)

    def warn(self, text: str) -> None:
        self.warnings[text] = None

    def explain(self, column: str, read_as: str) -> None:
        self.columns[column or "(no name)", read_as] = None

    def count(self, station: str, variable: str, reason: str, number: int) -> None:
        if number:
            self.set_aside[station, variable, reason] += int(number)
