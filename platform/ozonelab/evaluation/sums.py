"""Small tables that are gathered over stations. They are arrays until the end, as a DataFrame each would be slow."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_Axes = tuple[tuple[str, tuple], ...]


class Sums:
    """Numbers that add up, such as counts by model and season."""

    def __init__(self) -> None:
        self._blocks: dict[_Axes, dict[str, np.ndarray]] = {}

    def add(self, axes: Mapping[str, Iterable], values: Mapping[str, ArrayLike]) -> None:
        """`axes` gives each key's values. Each array in `values` broadcasts to their lengths, in that order."""
        keys = tuple((name, tuple(own)) for name, own in axes.items())
        shape = [len(own) for _, own in keys]
        self._add(keys, {name: np.broadcast_to(array, shape).ravel() for name, array in values.items()})

    def merge(self, other: "Sums") -> None:
        for keys, values in other._blocks.items():
            self._add(keys, values)

    def table(self) -> pd.DataFrame:
        """A row for each combination of keys, in the order in which they first came."""
        if not self._blocks:
            return pd.DataFrame()
        rows = stacked([_combinations(keys) | values for keys, values in self._blocks.items()])
        names = [name for name, _ in next(iter(self._blocks))]
        return rows.groupby(names, sort=False, as_index=False).sum(skipna=False)

    def _add(self, keys: _Axes, values: dict[str, np.ndarray]) -> None:
        if earlier := self._blocks.get(keys):
            with np.errstate(over="ignore", invalid="ignore"):
                values = {name: earlier[name] + array for name, array in values.items()}
        self._blocks[keys] = values


def _combinations(keys: _Axes) -> dict[str, np.ndarray]:
    grids = np.meshgrid(*(np.array(own) for _, own in keys), indexing="ij")
    return {name: grid.ravel() for (name, _), grid in zip(keys, grids, strict=True)}


def stacked(parts: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Parts with the same columns, as one table."""
    names = parts[0] if parts else ()
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in names})


def for_mean(values: np.ndarray) -> dict[str, np.ndarray]:
    """What to add up for a mean over the stations that have a value."""
    known = ~np.isnan(values)
    return {"total": np.where(known, values, 0), "stations": known.astype(int)}


def means(sums: Sums, index: list[str]) -> pd.DataFrame:
    """The means of what `for_mean` gave, with a column per label."""
    table = sums.table()
    if table.empty:
        return table
    table["mean"] = table["total"] / table["stations"].where(table["stations"] > 0)
    return table.pivot(index=index, columns="label", values="mean")
