"""The regular time grid. Rows are steps of the clock, so a lag can never jump over a gap."""

import math
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Clock:
    """Maps row numbers, those past either end too, to times. Row 0 starts a day."""

    start: np.datetime64
    step: np.timedelta64

    @cached_property
    def per_day(self) -> int:
        return int(DAY // self.step)

    def times(self, rows: np.ndarray) -> np.ndarray:
        return (self.start + rows * self.step).astype("datetime64[us]")

    def row(self, time: np.datetime64) -> int:
        """The first row that starts at or after `time`."""
        return int(self.rows(np.asarray(time)))

    def rows(self, times: np.ndarray) -> np.ndarray:
        """For each time, the first row that starts at or after it."""
        whole_steps, rest = np.divmod(times - self.start, self.step)
        return whole_steps + (rest > np.timedelta64(0, "s"))

    def steps(self, span: timedelta) -> int:
        """How many steps cover a duration."""
        return math.ceil(np.timedelta64(span) / self.step)

    def hour(self, rows: np.ndarray) -> np.ndarray:
        """The time of day, in hours."""
        return rows % self.per_day * (24 / self.per_day)

    def month(self, rows: np.ndarray) -> np.ndarray:
        dates, day = self._dates(rows)
        return (dates.astype("datetime64[M]").astype(int) % 12 + 1)[day]

    def day_of_year(self, rows: np.ndarray) -> np.ndarray:
        """0 on the first of January."""
        dates, day = self._dates(rows)
        return (dates - dates.astype("datetime64[Y]")).astype(int)[day]

    def weekday(self, rows: np.ndarray) -> np.ndarray:
        """0 on Monday."""
        dates, day = self._dates(rows)
        return ((dates.astype(int) + 3) % 7)[day]

    def _dates(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Calendar arithmetic is slow, so it is done once a day and not once a row.
        days = rows // self.per_day
        first, last = (days.min(), days.max()) if days.size else (0, 0)
        return self.start.astype("datetime64[D]") + np.arange(first, last + 1), days - first
