"""Archives of weather and chemistry forecasts: which issue was the newest at each origin."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.samples.clock import Clock

_ISSUE_ROWS = 2**32
_COARSEST_FORECAST = np.timedelta64(6, "h")


@dataclass(frozen=True)
class Issued:
    """One station's forecasts of one variable, from all issues."""

    keys: np.ndarray
    """The row that is forecast and the first origin that may read the value, in one sorted number."""
    values: np.ndarray

    @classmethod
    def of(cls, forecasts: "ForecastRows", clock: Clock) -> "Issued":
        """An origin reads the issues that are out by the end of its step, or just then. The last of them counts."""
        first_origins = clock.rows(forecasts.issued) - 1
        keys = forecasts.rows * _ISSUE_ROWS + np.maximum(first_origins, 0)
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], forecasts.values[order])

    @property
    def rows(self) -> np.ndarray:
        return self.keys // _ISSUE_ROWS

    @property
    def first_origins(self) -> np.ndarray:
        return self.keys % _ISSUE_ROWS

    def days_before(self, end: int, clock: Clock) -> int:
        """How many days before a row have a forecast."""
        return len(np.unique(self.rows[self.rows < end] // clock.per_day))

    def newest(self, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """For each row, the newest forecast that its origin may read, or NaN."""
        if not len(self.keys):
            return np.full(rows.shape, np.nan)
        found = np.searchsorted(self.keys, rows * _ISSUE_ROWS + origins, side="right") - 1
        return np.where((found >= 0) & (self.keys[found] // _ISSUE_ROWS == rows), self.values[found], np.nan)


@dataclass(frozen=True)
class ForecastRows:
    """One station's forecasts of one variable on a clock, sorted by issue time and row."""

    issued: np.ndarray
    rows: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, issued: np.ndarray, times: np.ndarray, values: np.ndarray, clock: Clock) -> "ForecastRows":
        """Finer values are averaged, and coarser ones interpolated."""
        given = ~np.isnan(values)
        rows = (times[given] - clock.start) // clock.step
        means = pd.Series(values[given]).groupby([issued[given], rows]).mean()
        issued, rows = (means.index.get_level_values(level).to_numpy() for level in range(2))
        return cls(issued, rows, means.to_numpy())._interpolated(int(_COARSEST_FORECAST // clock.step))

    def by_issue(self, per_day: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The issue times, each issue's first day, and its values from that day on as issues × whole days of rows."""
        issued, first, issue = np.unique(self.issued, return_index=True, return_inverse=True)
        first_days = self.rows[first] // per_day
        columns = self.rows - first_days[issue] * per_day
        table = np.full((len(issued), (columns.max(initial=0) // per_day + 1) * per_day), np.nan)
        table[issue, columns] = self.values
        return issued, first_days, table

    def _interpolated(self, longest: int) -> "ForecastRows":
        """Weather models give a value every few hours. A line between two of one issue looks no further ahead."""
        steps = np.diff(self.rows, append=self.rows[-1:])
        same_issue = np.roll(self.issued, -1) == self.issued
        steps = np.where(same_issue & (steps > 0) & (steps <= longest), steps, 1)
        source = np.repeat(np.arange(len(steps)), steps)
        offset = np.arange(len(source)) - (steps.cumsum() - steps)[source]
        slopes = np.diff(self.values, append=self.values[-1:]) / steps
        return ForecastRows(
            self.issued[source], self.rows[source] + offset, self.values[source] + offset * slopes[source]
        )
