"""How much ozone a cell was launched on, so that a promotion can tell whether other data still holds it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.samples.panel import Panel

_TOLERANCE = 0.05
"""Agencies revise and withdraw a few values when they validate a year."""


@dataclass(frozen=True)
class DataExtent:
    first: str
    last: str
    step_seconds: int
    values: int
    mean: float
    variables: list[str]
    """Those that the experiment reads and the station has."""

    @classmethod
    def of(cls, panel: Panel, position: int) -> "DataExtent":
        ozone = panel.values["o3"][position]
        rows = np.flatnonzero(~np.isnan(ozone))
        first, last = panel.clock.times(rows[[0, -1]] if len(rows) else np.zeros(2, int))
        step = int(pd.Timedelta(panel.clock.step).total_seconds())
        mean = float(ozone[rows].mean()) if len(rows) else 0.0
        measured = [name for name, values in panel.values.items() if not np.isnan(values[position]).all()]
        issued = [f"forecasts of {name}" for name, archives in panel.issued.items() if len(archives[position].values)]
        return cls(str(first), str(last), step, len(rows), mean, sorted([*measured, *issued]))

    def is_held_by(self, panel: Panel, position: int) -> bool:
        times, ozone = panel.clock.times(np.arange(len(panel))), panel.values["o3"][position]
        same_period = ozone[(times >= np.datetime64(self.first)) & (times <= np.datetime64(self.last))]
        measured = same_period[~np.isnan(same_period)]
        if len(measured) < (1 - _TOLERANCE) * self.values:
            return False
        return not self.values or bool(abs(measured.mean() - self.mean) <= _TOLERANCE * abs(self.mean))
