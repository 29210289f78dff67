"""A sheet: one table of a file or data frame, with its header found and its entries not yet interpreted."""

import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from ozonelab.data.reading.values import Column
from ozonelab.errors import DataError

MAX_COLUMNS = 5_000
HEAD_ROWS = 150

Rows = list[list[str]]


@dataclass(frozen=True)
class HeaderRow:
    """Where a table's header lies among its first rows."""

    title_rows: int
    present: bool = True
    """False where the values start without a header."""
    names_time: bool = False


HeaderFinder = Callable[[Rows], HeaderRow]


@dataclass
class Sheet:
    name: str
    """The file's name, for messages."""
    stem: str
    """What to call the station if the sheet names none."""
    header: list[str]
    columns: list[Column]
    title: Rows = field(default_factory=list)
    """The rows above the header."""
    parent: str = ""
    """The name of the folder, archive or workbook that holds it."""
    separator: str = ""
    encoding: str = ""
    """The encoding of a text file, if it had to be guessed."""
    overlong: tuple[str, ...] = ()
    """Rows with more entries than the header, which were left out."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The units that a data frame or Parquet file carries beside its columns."""
    simulated: bool = False

    def first_rows(self, count: int) -> Rows:
        columns = [column[:count].cast(pa.string()).fill_null("").to_pylist() for column in self.columns]
        return [[entry.strip() for entry in row] for row in zip(*columns, strict=True)]

    def is_simulated(self) -> bool:
        """Our own exports say so: a CSV file in a column, and any other in its attributes."""
        if "simulated" not in self.header:
            return self.simulated
        return any(row[self.header.index("simulated")].lower() == "true" for row in self.first_rows(1))


def check_limit(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"is past the limit of {limit:,} {what}. Unpack it, or split it into smaller files.")


def header_of(rows: Rows, found: HeaderRow) -> list[str]:
    row = rows[found.title_rows]
    check_limit(len(row), MAX_COLUMNS, "columns")
    return row if found.present else [f"column {number + 1}" for number in range(len(row))]


def transposed(rows: Rows, width: int) -> list[Column]:
    columns = list(itertools.zip_longest(*rows, fillvalue=""))[:width]
    columns += [("",) * len(rows)] * (width - len(columns))
    return [pa.chunked_array([column], pa.string()) for column in columns]


def from_frame(frame: pd.DataFrame) -> Sheet:
    attributes = frame.attrs
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    frame = frame.reset_index(drop=all(level is None or level in frame for level in frame.index.names))
    typed = (column if column.dtype.kind in "iufM" else column.astype("str") for _, column in frame.items())
    columns = [pa.table({"entries": column}).column(0) for column in typed]
    sheet = Sheet("the DataFrame", "station", [str(header).strip() for header in frame.columns], columns)
    return _with_attributes(sheet, attributes)


def from_arrow(table: pa.Table, name: str, stem: str, attributes: Mapping[str, Any]) -> Sheet:
    sheet = Sheet(name, stem, [], [])
    for header, column in zip(table.column_names, table.columns, strict=True):
        is_time = pa.types.is_timestamp(column.type)
        is_index = bool(re.fullmatch(r"__index_level_\d+__", header))
        if pa.types.is_nested(column.type) or (is_index and not is_time):
            continue
        is_typed = is_time or pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        kind = column.type if is_typed else pa.float64() if pa.types.is_decimal(column.type) else pa.string()
        sheet.header.append("time" if is_index else header.strip())
        sheet.columns.append(column.cast(kind))
    return _with_attributes(sheet, attributes)


def _with_attributes(sheet: Sheet, attributes: Mapping[Any, Any]) -> Sheet:
    units = attributes.get("units")
    sheet.units, sheet.simulated = units if isinstance(units, dict) else {}, bool(attributes.get("simulated"))
    return sheet
