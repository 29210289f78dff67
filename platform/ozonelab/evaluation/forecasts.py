"""One station's predictions table as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ozonelab.evaluation.launch import PAIR
from ozonelab.evaluation.losses import LOSSES

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")


@dataclass
class Forecasts:
    """`predicted`, `lower`, `upper` and `crps` hold a row per pair in `labels`; all pairs share the other arrays.

    `origin` and `lead` are missing for forecasts made elsewhere that do not state them.
    """

    labels: list[str]
    step: np.timedelta64
    origin: np.ndarray
    time: np.ndarray
    lead: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    crps: np.ndarray | None

    @classmethod
    def of(cls, table: pd.DataFrame, labels: dict[tuple[str, str], str], step: pd.Timedelta) -> "Forecasts | None":
        """The pairs in `labels` from a table whose cells all have the same rows in the same order, if any."""
        cells = table.groupby(PAIR, observed=True).indices if len(table) else {}
        rows = {label: cells[pair] for pair, label in labels.items() if pair in cells}
        if not rows:
            return None
        index = np.stack(list(rows.values()))
        origin, time = (table[name].to_numpy()[index[0]].astype("datetime64[s]") for name in ("origin", "time"))
        lead, observed = (table[name].to_numpy()[index[0]].astype(float) for name in ("lead", "observed"))
        predicted, lower, upper = (table[name].to_numpy()[index] for name in ("predicted", "lower", "upper"))
        crps = table["crps"].to_numpy()[index] if "crps" in table else None
        return cls(list(rows), step.to_timedelta64(), origin, time, lead, observed, predicted, lower, upper, crps)

    def losses(self, metric: str) -> np.ndarray:
        """Each pair's loss in each row, and zero where nothing was measured."""
        columns = {"observed": self.observed, "predicted": self.predicted, "crps": self.crps}
        return np.where(np.isnan(self.observed), 0, LOSSES[metric].of(columns, None))

    @cached_property
    def moments(self) -> tuple[pd.DatetimeIndex, np.ndarray]:
        """The distinct target times in order, and each row's position among them."""
        position, times = pd.factorize(self.time, sort=True)
        return pd.DatetimeIndex(times), position

    @cached_property
    def once(self) -> np.ndarray:
        """One row per target time, in time order: the longest lead up to a day, or else the shortest."""
        lead = np.nan_to_num(self.lead)
        preference = np.where(lead <= DAY / self.step, -lead, lead)
        return pd.Series(preference).groupby(self.moments[1]).idxmin().to_numpy()
