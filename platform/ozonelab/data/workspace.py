"""Where the work on a network's files and stations runs, and where its tables wait in between."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ozonelab.data.packed import Packed, Spool
from ozonelab.spread import Spread

Keep: TypeAlias = Callable[[Packed], Packed]


@dataclass(frozen=True)
class Workspace:
    """By default all runs in this process and stays in memory."""

    spread: Spread = map
    folder: Path | None = None
    """Where to spool tables."""

    def keeper(self) -> Keep:
        """What takes the tables of one pass over the data. Their room is freed once none of them is used."""
        return Spool(self.folder).keep if self.folder else lambda table: table
