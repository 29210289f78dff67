"""Open text files, workbooks, Parquet files and archives as sheets of cells, within limits on size."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from ozonelab.data.reading.values import AMBIGUOUS, Column
from ozonelab.errors import DataError

MAX_BYTES = 4_000_000_000
MAX_WORKBOOK_BYTES = 500_000_000
MAX_CELLS = 400_000_000
MAX_COLUMNS = 5_000
# Measurements shrink 5 to 50 times when packed. An archive may unpack to so many bytes, plus so many times its size.
FREE_BYTES, MAX_RATIO = 100_000_000, 100

_HEAD_ROWS, _HEAD_BYTES = 150, 8_000_000
_PACKED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_SUFFIXES = (".csv", ".tsv", ".txt", ".zip", *_PARQUET, *_WORKBOOKS, *_PACKED)
# Among all encodings, a few accents would be too little to go by.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp1254", "gb18030"]
_DAMAGE = (OSError, EOFError, UnicodeError, LookupError, RuntimeError, csv.Error, zlib.error, lzma.LZMAError)

HeaderScore = Callable[[list[str]], int]


@dataclass
class Sheet:
    name: str
    """The file's name, for messages."""
    stem: str
    """What to call the station if the sheet names none."""
    header: list[str]
    columns: list[Column]
    title: list[list[str]]
    """The rows above the header."""
    separator: str = ""
    overlong: tuple[str, ...] = ()
    """Rows with more cells than the header, which were left out."""
    attrs: dict[str, Any] | None = None


def is_data_file(path: Path) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    return path.suffix.lower() in _SUFFIXES and not hidden


def open_sheets(path: Path, score: HeaderScore, encoding: str | None = None) -> Iterator[Sheet]:
    """The sheets in a file. A header is the early row with the highest `score`, above MAX_COLUMNS if it is sure."""
    try:
        yield from _open(path, score, encoding, depth=0)
    except (*_DAMAGE, zipfile.BadZipFile, pa.ArrowException, CalamineError) as error:
        raise DataError(
            f"cannot be read ({str(error)[:200]}). Is it damaged, or in a rare encoding (data.encoding)?"
        ) from error


def from_frame(frame: pd.DataFrame, name: str = "the DataFrame", stem: str = "station") -> Sheet:
    attrs = frame.attrs
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    frame = frame.reset_index(drop=all(level is None or level in frame for level in frame.index.names))
    typed = (column if column.dtype.kind in "iufM" else column.astype("str") for _, column in frame.items())
    columns = [pa.table({"cells": column}).column(0) for column in typed]
    return Sheet(name, stem, [str(header).strip() for header in frame.columns], columns, [], attrs=attrs)


def _open(path: Path, score: HeaderScore, encoding: str | None, depth: int) -> Iterator[Sheet]:
    suffix = path.suffix.lower()
    _limit(path.stat().st_size, MAX_BYTES, "bytes")
    if suffix == ".zip" or suffix in _PACKED:
        _limit(depth + 1, 2, "archives inside each other")
        with tempfile.TemporaryDirectory() as folder:
            for member in _unpack(path, Path(folder)):
                yield from _open(member, score, encoding, depth + 1)
    elif suffix in _WORKBOOKS:
        yield from _workbook(path, score)
    elif suffix in _PARQUET:
        with pyarrow.parquet.ParquetFile(path) as file:
            _limit(file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
        yield from_frame(pd.read_parquet(path), path.name, path.stem)
    else:
        yield _text(path, score, encoding)


def _limit(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise DataError(f"is past the limit of {limit:,} {what}. Unpack it, or split it into smaller files.")


def _limit_unpacked(size: int, packed: int, limit: int = MAX_BYTES) -> None:
    _limit(size, min(limit, FREE_BYTES + MAX_RATIO * packed), "unpacked bytes")


def _unpack(path: Path, folder: Path) -> list[Path]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if is_data_file(Path(member.filename))]
            _limit_unpacked(sum(member.file_size for member in members), path.stat().st_size)
            return sorted({Path(archive.extract(member, folder)) for member in members})
    plain = folder / path.stem
    with path.open("rb") as packed, _PACKED[path.suffix.lower()](packed) as stream, plain.open("wb") as out:
        while chunk := stream.read(1 << 22):
            _limit_unpacked(out.tell() + len(chunk), packed.tell())
            out.write(chunk)
    return [plain]


def _header_row(rows: list[list[str]], score: HeaderScore) -> int:
    return max(range(len(rows)), key=lambda number: score(rows[number]))


def _text(path: Path, score: HeaderScore, encoding: str | None) -> Sheet:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        head = head[: head.rfind(b"\n")]
    encoding = encoding or chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError("is not text in a usual encoding. Set data.encoding.")
    lines = list(itertools.islice(io.StringIO(head.decode(encoding).lstrip("\ufeff"), newline=None), _HEAD_ROWS))
    if not any(line.strip() for line in lines):
        raise DataError("is empty.")
    used = [separator for separator in ",;\t|" if any(separator in line for line in lines)] or [","]
    splits = {separator: [_split(line, separator) for line in lines] for separator in used}
    separator = max(splits, key=lambda separator: max(map(score, splits[separator])))
    rows = splits[separator]
    at = _header_row(rows, score)
    header = rows[at]
    _limit(len(header), MAX_COLUMNS, "columns")
    if not any(map(any, rows[at + 1 :])):
        return Sheet(path.name, path.stem, header, [pa.chunked_array([[]], pa.string())] * len(header), rows[:at])
    names = [str(number) for number in range(len(header))]
    ragged: list[str] = []

    def keep(row: Any) -> str:
        ragged.append(row.text)
        return "skip"

    batches = pyarrow.csv.open_csv(
        path,
        # One thread keeps the ragged rows in order.
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=at + 1, encoding=encoding, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=keep),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    # In large chunks, each column's memory can be handed back once it is converted.
    parts = [batches.schema.empty_table()]
    while some := list(itertools.islice(batches, 100)):
        parts.append(pa.Table.from_batches(some).combine_chunks())
    table = pa.concat_tables(parts)
    if any(text.count("\n") > 3 for text in [*ragged, *_long_cells(table)]):
        raise DataError("has a quotation mark that is never closed, so its rows run together. Remove the mark.")
    extra = [_split(text, separator) for text in ragged]
    fitting = _transposed([row for row in extra if not any(row[len(header) :])], len(header))
    columns = [pa.chunked_array(a.chunks + b.chunks) for a, b in zip(table.columns, fitting, strict=True)]
    overlong = tuple(separator.join(row) for row in extra if any(row[len(header) :]))
    return Sheet(path.name, path.stem, header, columns, rows[:at], separator, overlong)


def _long_cells(table: pa.Table) -> Iterator[str]:
    for column in table.columns:
        if pc.any(long := pc.greater(pc.binary_length(column), 100)).as_py():
            yield from pc.unique(column.filter(long)).to_pylist()


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _transposed(rows: list[list[str]], width: int) -> list[Column]:
    return [pa.chunked_array([[row[at] if at < len(row) else "" for row in rows]], pa.string()) for at in range(width)]


def _workbook(path: Path, score: HeaderScore) -> Iterator[Sheet]:
    if zipfile.is_zipfile(path):
        _limit_workbook(path)
    with CalamineWorkbook.from_path(path) as book:
        pages = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    tables = {name: [[_cell_text(cell) for cell in row] for row in cells] for name, cells in pages.items() if cells}
    starts = {name: _header_row(rows[:_HEAD_ROWS], score) for name, rows in tables.items()}
    # Sheets of notes do not count, unless there are no others.
    names = [name for name, at in starts.items() if score(tables[name][at]) > MAX_COLUMNS] or list(tables)[:1]
    for name in names:
        rows, at = tables[name], starts[name]
        columns = _transposed(rows[at + 1 :], len(rows[at]))
        yield Sheet(path.name, name if len(names) > 1 else path.stem, rows[at], columns, rows[:at])


def _limit_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _limit_unpacked(sum(part.file_size for part in archive.infolist()), path.stat().st_size, MAX_WORKBOOK_BYTES)
        for part in archive.infolist():
            with archive.open(part) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if corner:
                width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
                _limit(width * int(corner[2]), MAX_CELLS // 10, "cells on a sheet")


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # The exponent shows that the point of a stored number is no thousands separator.
        return text + "e0" if re.match(AMBIGUOUS, text) else text
    if isinstance(cell, timedelta):
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return str(cell).strip()
