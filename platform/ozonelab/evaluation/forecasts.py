"""One station's predictions table as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ozonelab.evaluation.launch import PAIR, Pair
from ozonelab.evaluation.losses import LOSSES

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")


class Columns(Protocol):
    """One cell's table: a DataFrame, a dict of arrays, or a file that is read column by column."""

    def __getitem__(self, name: str, /) -> Any: ...

    def __contains__(self, name: str, /) -> bool: ...


def by_pair(table: pd.DataFrame) -> dict[Pair, Columns]:
    """One station's table as its cells."""
    cells: dict = table.groupby(PAIR, observed=True).indices if len(table) else {}
    columns = {str(name): column.array for name, column in table.items() if name not in ("station", *PAIR)}
    return {pair: {name: column[rows] for name, column in columns.items()} for pair, rows in cells.items()}


@dataclass
class Forecasts:
    """`predicted` holds a row per pair in `labels`; all pairs share the other arrays.

    `origin` and `lead` are missing for forecasts made elsewhere that do not state them.
    """

    labels: list[str]
    cells: list[Columns]
    step: np.timedelta64
    time: np.ndarray
    lead: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, by_label: Mapping[str, Columns], step: pd.Timedelta) -> "Forecasts":
        """From cells that all have the same rows in the same order."""
        cells = list(by_label.values())
        time = np.asarray(cells[0]["time"]).astype("datetime64[s]")
        lead, observed = (np.asarray(cells[0][name], dtype=float) for name in ("lead", "observed"))
        predicted = np.stack([np.asarray(cell["predicted"]) for cell in cells])
        return cls(list(by_label), cells, step.to_timedelta64(), time, lead, observed, predicted)

    @cached_property
    def origin(self) -> np.ndarray:
        return np.asarray(self.cells[0]["origin"]).astype("datetime64[s]")

    def interval(self, pair: int) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(self.cells[pair]["lower"]), np.asarray(self.cells[pair]["upper"])

    def losses(self, metric: str) -> np.ndarray:
        """Each pair's loss in each row, and zero where nothing was measured."""
        columns = {"observed": self.observed, "predicted": self.predicted}
        if metric == "crps":
            columns["crps"] = np.stack([np.asarray(cell["crps"]) for cell in self.cells])
        return np.where(np.isnan(self.observed), 0, LOSSES[metric].of(columns, None))

    @cached_property
    def moments(self) -> tuple[pd.DatetimeIndex, np.ndarray]:
        """The distinct target times in order, and each row's position among them."""
        position, times = pd.factorize(self.time, sort=True)
        return pd.DatetimeIndex(times), position

    @cached_property
    def days(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct target days in order, and each row's position among them."""
        times, moment = self.moments
        days, day = np.unique(times.to_numpy().astype("datetime64[D]"), return_inverse=True)
        return days, day[moment]

    @cached_property
    def once(self) -> np.ndarray:
        """One row per target time, in time order: the longest lead up to a day, or else the shortest."""
        times, moment = self.moments
        lead = np.nan_to_num(self.lead)
        preference = np.where(lead <= DAY / self.step, -lead, lead)
        best, first = np.full(len(times), np.inf), np.full(len(times), len(moment))
        np.minimum.at(best, moment, preference)
        preferred = np.flatnonzero(preference == best[moment])
        np.minimum.at(first, moment[preferred], preferred)
        return first
