"""Which stations share their training, validation and test periods.

Each station has periods of its own. A pooled model has one end of training, so it is fitted once for each group of
stations whose own test periods nearly agree. All models at those stations then use the group's periods.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.samples.clock import Clock
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Splits
from ozonelab.spec.task import Split

_AGREEMENT = 0.8
"""Of a station's ozone in its own test period or the group's, the share that must lie in both."""


class Periods(NamedTuple):
    """The first and the last day of each."""

    training: tuple[str, str]
    validation: tuple[str, str]
    test: tuple[str, str]

    @classmethod
    def of(cls, splits: Splits) -> "Periods":
        def days(first: int, last: int) -> tuple[str, str]:
            start, end = splits.clock.times(np.array([first, last])).astype("datetime64[D]")
            return str(start), str(end)

        def reached_from(origins: np.ndarray) -> tuple[str, str]:
            return days(origins.min() + splits.leads[0], origins.max() + splits.leads[-1])

        trained = splits.learnable_rows(splits.test_fold(0))
        validated = np.concatenate([fold.test for fold in splits.validation])
        return cls(days(trained[0], trained[-1]), reached_from(validated), reached_from(splits.test_origins))


@dataclass(frozen=True)
class Group:
    """Stations with one grid and one split."""

    stations: tuple[str, ...]
    first: datetime
    last: datetime
    split: Split
    days: str = ""
    """If there are several stations, a 1 for each day with ozone. A split counts these in place of their own."""

    @property
    def span(self) -> tuple[datetime, datetime]:
        return self.first, self.last

    def __hash__(self) -> int:
        return hash(self.stations)

    def applied_to(self, panel: Panel) -> Panel:
        if not self.days:
            return panel
        by_day = np.array(list(self.days)) == "1"
        return replace(panel, reported=by_day.repeat(panel.clock.per_day)[None, : len(panel)])


@dataclass(frozen=True)
class OwnTest:
    """A station's own test period, and where it has ozone in the task."""

    first: np.datetime64
    last: np.datetime64
    clock: Clock
    scored: np.ndarray
    """A bit for each row, since a plan holds this for every station."""

    @classmethod
    def of(cls, splits: Splits) -> "OwnTest":
        first, last = splits.clock.times(splits.test_origins[[0, -1]] + splits.leads[[0, -1]])
        return cls(first, last, splits.clock, np.packbits(splits.scored))

    def agrees_with(self, other: "OwnTest") -> bool:
        both = self._count(max(self.first, other.first), min(self.last, other.last))
        either = self._count(self.first, self.last) + self._count(other.first, other.last) - both
        return both >= _AGREEMENT * either

    def _count(self, first: np.datetime64, last: np.datetime64) -> int:
        start, end = ((time - self.clock.start) // self.clock.step for time in (first, last))
        return int(np.unpackbits(self.scored)[max(start, 0) : max(end + 1, 0)].sum())


def shared_groups(tests: dict[str, OwnTest], join: Callable[[Sequence[str]], tuple[Group, list[str]]]) -> list[Group]:
    """The groups of two stations or more. `join` gives a group, and its stations that its periods do not serve."""
    groups, waiting = [], list(tests)
    while waiting:
        latest = min(waiting, key=lambda station: (-tests[station].last.astype(int), tests[station].first))
        members = [station for station in waiting if station == latest or tests[station].agrees_with(tests[latest])]
        while len(members) > 1:
            try:
                group, unserved = join(members)
            except NotApplicable:
                unserved = members
            if not unserved:
                groups.append(group)
                break
            members = [station for station in members if station not in unserved]
        waiting = [station for station in waiting if station not in (members or [latest])]
    return groups


def days_with_ozone(panel: Panel) -> str:
    """Whole days and not rows, so that one more station seldom changes the split of the others."""
    starts = np.arange(0, len(panel), panel.clock.per_day)
    return "".join(np.where(np.logical_or.reduceat(panel.reported.any(axis=0), starts), "1", "0"))
