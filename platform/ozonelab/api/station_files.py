"""A launch's stored files, read station by station for the comparison and the daily table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ozonelab.data.parquet_columns import ParquetColumns
from ozonelab.evaluation.by_station.summary import Questions, StationTables, Summary, summarise
from ozonelab.evaluation.comparison import Comparer
from ozonelab.evaluation.launch import CELL, Pair
from ozonelab.pipeline.daily import COLUMNS, Goal
from ozonelab.pipeline.network import HighestStation
from ozonelab.samples.network import Network
from ozonelab.spread import Spread

_KINDS = dict.fromkeys([*CELL, "category"], "str") | dict.fromkeys(["origin", "day"], "datetime64[us]")
_KINDS |= {"days_ahead": "int64", "warning": "boolean"}
DAILY_SCHEMA = pa.Schema.from_pandas(
    pd.DataFrame({name: pd.Series(dtype=_KINDS.get(name, "float64")) for name in COLUMNS}), preserve_index=False
)


class StationFiles(NamedTuple):
    station: str
    network: Network
    """It holds at least this station."""
    predictions: dict[Pair, bytes]
    daily: dict[Pair, bytes]


class _Read(NamedTuple):
    summary: Summary
    daily: dict[Pair, dict[str, np.ndarray]]
    """With the validation period, from which the network's rows are calibrated."""
    tested: pa.Table | None


def read_stations(
    files: Iterator[StationFiles],
    comparer: Comparer,
    goal: Goal,
    write_days: Callable[[pa.Table], None],
    spread: Spread,
) -> None:
    """Add each station to the comparison, and write the daily table: the stations' rows, then the network's."""
    networks: dict[Pair, HighestStation] = {}
    for summary, daily, tested in spread(partial(_read, comparer.questions), files):
        comparer.add(summary)
        for pair, days in daily.items():
            networks.setdefault(pair, HighestStation()).add(days)
        if tested:
            write_days(tested)
    tables = [rows for pair, network in networks.items() if (rows := network.test_rows(goal, pair)) is not None]
    if tables:
        days = pd.concat(tables, ignore_index=True)
        comparer.add_network(days)
        write_days(pa.Table.from_pandas(days, DAILY_SCHEMA, preserve_index=False, nthreads=1))


def _read(questions: Questions, files: StationFiles) -> _Read:
    stored = {pair: ParquetColumns(content).arrow() for pair, content in files.daily.items()}
    stored = {pair: table for pair, table in stored.items() if len(table)}
    daily = {pair: _arrays(table) for pair, table in stored.items()}
    tested = [table.select(COLUMNS).filter(table["tested"]).cast(DAILY_SCHEMA) for table in stored.values()]
    days = {pair: {name: values[own["tested"]] for name, values in own.items()} for pair, own in daily.items()}
    tables = StationTables(
        files.station,
        {pair: ParquetColumns(content) for pair, content in files.predictions.items()},
        days if any(tested) else None,
        files.network.checked([files.station]),
    )
    return _Read(summarise(tables, questions), daily, pa.concat_tables(tested) if tested else None)


def _arrays(days: pa.Table) -> dict[str, np.ndarray]:
    """Without the cell's names. A warning becomes 1, 0 or NaN."""
    columns = {name: days[name].to_numpy() for name in days.column_names if name not in (*CELL, "warning")}
    return columns | {"warning": pc.cast(days["warning"], pa.float64()).to_numpy()}
