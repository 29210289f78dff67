"""A network as read, with a table for each station."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ozonelab.data.joining.one_station import limit_values
from ozonelab.data.observations import Description, Observations
from ozonelab.data.packed import Columns, InMemory, Packed

TIMES, FORECAST_TIMES = ["time"], ["issued", "time"]


@dataclass(frozen=True, kw_only=True)
class StationTables(Description):
    variables: list[str]
    forecast_variables: list[str]
    measured: dict[str, Packed]
    """By station, in order, its `time` and those variables that it has."""
    archives: dict[str, Packed]
    """By station, the `issued`, `time` and variables of its forecasts."""

    def only(self, names: Collection[str]) -> Self:
        """These stations, without the lists that grow with the network."""
        return replace(
            self,
            measured={name: self.measured[name] for name in names},
            archives={name: self.archives[name] for name in names if name in self.archives},
            warnings=[],
            columns=[],
            set_aside=[],
            files=[],
            stations=None,
        )

    def tables(self) -> Iterator[pd.DataFrame]:
        """Each station's part of `Observations.table`."""
        for name, rows in self.measured.items():
            table = _labelled(name, rows.columns(), [*TIMES, *self.variables])
            table.attrs = self._attributes()
            yield table

    def forecast_tables(self) -> Iterator[pd.DataFrame]:
        """Each station's part of `Observations.forecasts`."""
        for name, rows in self.archives.items():
            yield _labelled(name, rows.columns(), [*FORECAST_TIMES, *self.forecast_variables])

    def issue_times(self) -> pd.DatetimeIndex:
        """When any of the forecasts were issued, in order."""
        issued = (pd.unique(rows.columns(["issued"])["issued"]) for rows in self.archives.values())
        return pd.DatetimeIndex(reduce(np.union1d, issued, np.empty(0, "M8[us]")))

    def into_observations(self) -> Observations:
        """All stations in one table. They are taken out of this object, to spare memory."""
        forecasts = _stacked(self.archives, FORECAST_TIMES, self.forecast_variables) if self.archives else None
        table = _stacked(self.measured, TIMES, self.variables)
        table.attrs = self._attributes()
        return Observations(table, forecasts, **self.described())

    def _attributes(self) -> dict[str, object]:
        units = {name: self.units[name] for name in self.variables if name in self.units}
        return {"units": units, "simulated": self.simulated}


def by_station(observations: Observations) -> StationTables:
    table, archive = observations.table, observations.forecasts
    return StationTables(
        **observations.described(),
        variables=_others(table, ["station", *TIMES]),
        forecast_variables=[] if archive is None else _others(archive, ["station", *FORECAST_TIMES]),
        measured=_split(table),
        archives={} if archive is None else _split(archive),
    )


def _labelled(station: str, table: Columns, columns: Iterable[str]) -> pd.DataFrame:
    """The station's name, and then these columns, empty where the table lacks them."""
    names = pd.array(pa.repeat(station, len(table["time"])), dtype="str")
    return pd.DataFrame({"station": names} | {name: table.get(name, np.nan) for name in columns}, copy=False)


def _others(table: pd.DataFrame, names: Collection[str]) -> list[str]:
    return [str(name) for name in table if name not in names]


def _split(table: pd.DataFrame) -> dict[str, Packed]:
    columns = InMemory.of(table.drop(columns="station")).table
    parts: dict[str, Packed] = {}
    for station, rows in table.groupby("station", observed=True).indices.items():
        own = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows  # A slice is no copy.
        parts[str(station)] = InMemory({name: values[own] for name, values in columns.items()})
    return parts


def _stacked(tables: dict[str, Packed], keys: list[str], variables: list[str]) -> pd.DataFrame:
    """All stations in one table, built column by column to spare memory."""
    stations = list(tables)
    columns = [tables.pop(station).columns() for station in stations]
    limit_values(columns)
    sizes = [len(part["time"]) for part in columns]
    table = {"station": pd.Series(stations, dtype="str").repeat(sizes).array}
    table |= {name: np.concatenate([part[name] for part in columns], dtype="M8[us]") for name in keys}
    for name in variables:
        table[name] = np.concatenate([part.pop(name, np.full(len(part["time"]), np.nan)) for part in columns])
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(table, copy=False)
