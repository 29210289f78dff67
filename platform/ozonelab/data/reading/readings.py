"""What the reader hands on: one station's readings from one table, and a log of how they were read."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ozonelab.spec.data import Layout


@dataclass
class Piece:
    file: str
    station: str
    named: bool
    """Whether the station's name was stated, and is not merely the file's."""
    frame: pd.DataFrame
    """`time`, perhaps `issued`, and the variables."""
    units: dict[str, str | None]
    """Each variable's unit."""
    layout: Layout
    offsets: pd.DataFrame
    """The seconds by which `time` and `issued` are ahead of UTC, where their stamps say so."""
    step: pd.Timedelta = pd.NaT
    """The piece's own step, once that is found."""
    standard: float | None = None
    """Once the times are in standard time, its offset in seconds, if that is known."""

    def held(self) -> list[str]:
        """The variables that have a value."""
        return [name for name in self.units if not np.isnan(self.frame[name].to_numpy()).all()]

    @cached_property
    def has_ozone(self) -> bool:
        return "o3" in self.units and "issued" not in self.frame and bool(self.frame["o3"].notna().any())


@dataclass
class Log:
    """Dictionaries serve as ordered sets."""

    warnings: dict[str, None] = field(default_factory=dict)
    formats: dict[str, None] = field(default_factory=dict)
    columns: dict[tuple[str, str], None] = field(default_factory=dict)
    headers: dict[str, None] = field(default_factory=dict)
    """All that a setting could name: headers, and the variables of long tables."""
    overruled: dict[str, str] = field(default_factory=dict)
    """By variable, how a setting contradicts the unit that a file states."""
    set_aside: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    def warn(self, text: str) -> None:
        self.warnings[text] = None

    def explain(self, column: str, meaning: str) -> None:
        self.columns[column or "(no name)", meaning] = None

    def count(self, station: str, variable: str, reason: str, number: int) -> None:
        if number:
            self.set_aside[station, variable, reason] += int(number)
