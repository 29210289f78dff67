"""What turns a station's point forecasts into distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from ozonelab.pipeline.daily import DailyCalibration
from ozonelab.pipeline.errors import Drift, StepErrors
from ozonelab.pipeline.quantiles import at_levels

OWN_QUANTILE = "own_"
"""Before its level, the name of a stored column with a model's own quantile."""


@dataclass(frozen=True)
class Calibration:
    steps: StepErrors | None = None
    """None where there was no ozone to validate on."""
    days: DailyCalibration = field(default_factory=DailyCalibration)
    curve_days: DailyCalibration | None = None
    """For a model with daily forecasts of its own, at the origins where it gives only an hourly curve."""

    def to_json(self) -> bytes:
        return _ADAPTER.dump_json(self)

    @staticmethod
    def from_json(text: bytes) -> "Calibration":
        return _ADAPTER.validate_json(text)

    def quantiles(self, rows: Mapping[str, np.ndarray], levels: ArrayLike) -> np.ndarray:
        """Rows × levels, for stored predictions: the model's own if it has them, and otherwise from its errors."""
        own = sorted((float(name.removeprefix(OWN_QUANTILE)), name) for name in rows if name.startswith(OWN_QUANTILE))
        if self.steps:
            drift = Drift(rows["shift"], rows["scale"])
            quantiles = self.steps.quantiles(rows["predicted"], rows["lead"], drift, levels)
        else:
            quantiles = np.full((len(rows["predicted"]), np.size(levels)), np.nan)
        if len(own) > 1:
            values = np.sort(np.column_stack([rows[name] for _, name in own]), axis=1)
            given = ~np.isnan(values).any(axis=1, keepdims=True)
            quantiles = np.where(given, at_levels(values, levels, [level for level, _ in own]), quantiles)
        return np.maximum(quantiles, 0, out=quantiles)


_ADAPTER = TypeAdapter(Calibration)


def numeric_columns(stored: pd.DataFrame) -> dict[str, np.ndarray]:
    """What `Calibration.quantiles` reads of a cell's predictions."""
    wanted = [name for name in stored if name in ("predicted", "lead", *Drift._fields) or name.startswith(OWN_QUANTILE)]
    return {name: stored[name].to_numpy() for name in wanted}


def quantile_columns(stored: pd.DataFrame, calibration: Calibration, levels: Sequence[float]) -> pd.DataFrame:
    """`q10`, `q50`, `q97.5` and so on, for a cell's stored predictions."""
    names = [f"q{100 * level:.6g}" for level in levels]
    return pd.DataFrame(calibration.quantiles(numeric_columns(stored), levels).astype(float), stored.index, names)
