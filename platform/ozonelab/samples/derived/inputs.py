"""A derived input: a formula or a user's function, applied to one station's columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.errors import SpecError
from ozonelab.own_sources import load
from ozonelab.samples.derived.formula import evaluate
from ozonelab.samples.panel import Panel


@dataclass(frozen=True)
class OwnFunction:
    """A user's function with its source, so that it runs on any worker and in a promoted model."""

    path: str
    sources: dict[str, str]
    files: dict[str, str]
    folders: tuple[str, ...]


@dataclass(frozen=True)
class Derived:
    name: str
    reads: tuple[str, ...]
    """The columns that it is computed from. It is known once the latest of them is."""
    formula: str = ""
    function: OwnFunction | None = None

    def values(self, panel: Panel, station: int, end: int) -> np.ndarray:
        """At each row before `end`, from those rows alone. What is not a finite number is a gap."""
        columns = {name: _column(panel, name, station, end) for name in self.reads}
        if self.function and end:
            values = self._call(self.function, pd.DataFrame(columns, panel.clock.times(np.arange(end))))
        else:
            values = evaluate(self.formula, columns) if end else np.empty(0)
        return np.where(np.isfinite(values), values, np.nan)

    def _call(self, function: OwnFunction, table: pd.DataFrame) -> np.ndarray:
        times = table.index
        try:
            result = load(function.path, function.sources, function.files, function.folders)(table.rename_axis("time"))
            values = np.asarray(result.reindex(times) if isinstance(result, pd.Series) else result, float)
        except Exception as error:  # the user's code can raise anything
            raise SpecError(
                f"the function of the derived input {self.name} failed: {type(error).__name__}: {error}. It is given "
                f"a DataFrame of {', '.join(self.reads)}, indexed by time."
            ) from error
        if values.shape != times.shape:
            raise SpecError(f"the function of the derived input {self.name} must return one number for each row.")
        return values


def _column(panel: Panel, name: str, station: int, end: int) -> np.ndarray:
    if name == "wind_direction":
        sine, cosine = (_column(panel, f"{name}_{part}", station, end) for part in ("sin", "cos"))
        return np.degrees(np.arctan2(sine, cosine)).round(6) % 360
    return panel.values[name][station, :end].copy() if name in panel.values else np.full(end, np.nan)
