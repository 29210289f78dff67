"""Open text files, workbooks, Parquet files and archives as sheets, within limits on size."""

import bz2
import csv
import gzip
import json
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from ozonelab.data.reading.headers import has_coordinates
from ozonelab.data.reading.sheet import HEAD_ROWS, HeaderFinder, Sheet, check_limit, from_arrow, header_of, transposed
from ozonelab.data.reading.text import read_text
from ozonelab.data.reading.values import AMBIGUOUS
from ozonelab.errors import DataError

MAX_BYTES = 4_000_000_000
MAX_WORKBOOK_BYTES = 500_000_000
MAX_VALUES = 400_000_000
# Measurements shrink 5 to 50 times when packed. An archive may unpack to so many bytes, plus so many times its size.
FREE_BYTES, MAX_RATIO = 100_000_000, 100

_PACKED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".zip", *_PARQUET, *_WORKBOOKS, *_PACKED)
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how these files start
_DAMAGE = (OSError, EOFError, UnicodeError, LookupError, RuntimeError, csv.Error, zlib.error, lzma.LZMAError)


def is_data_file(path: Path) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    return path.suffix.lower() in _SUFFIXES and not hidden and not re.match("(?i)readme|licen[cs]e", path.name)


def open_sheets(path: Path, find_header: HeaderFinder, encoding: str | None = None) -> Iterator[Sheet]:
    """The sheets in a file."""
    try:
        yield from _open(path, find_header, encoding, depth=0)
    except (*_DAMAGE, json.JSONDecodeError, zipfile.BadZipFile, pa.ArrowException, CalamineError) as error:
        raise DataError(
            f"cannot be read ({str(error)[:200]}). Is it damaged, or in a rare encoding (data.encoding)?"
        ) from error


def _open(path: Path, find_header: HeaderFinder, encoding: str | None, depth: int) -> Iterator[Sheet]:
    suffix = path.suffix.lower()
    check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        start = file.read(4)
    is_zip = suffix == ".zip" or (suffix in _PACKED and start == _ZIP)
    if is_zip or suffix in _PACKED:
        check_limit(depth + 1, 2, "archives inside each other")
        with tempfile.TemporaryDirectory() as folder:
            for member in _unzip(path, Path(folder)) if is_zip else [_unpack(path, Path(folder))]:
                for sheet in _open(member, find_header, encoding, depth + 1):
                    yield replace(sheet, parent=sheet.parent or path.stem) if is_zip else sheet
    elif start in (_ZIP, _OLD_EXCEL):  # Agencies also name text files .xls, and workbooks .csv.
        yield from _workbook(path, find_header)
    elif suffix in _PARQUET:
        yield _parquet(path)
    else:
        yield read_text(path, find_header, encoding)


def _limit_unpacked(size: int, packed: int, limit: int = MAX_BYTES) -> None:
    check_limit(size, min(limit, FREE_BYTES + MAX_RATIO * packed), "unpacked bytes")


def _unzip(path: Path, folder: Path) -> list[Path]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if is_data_file(Path(member.filename))]
        _limit_unpacked(sum(member.file_size for member in members), path.stat().st_size)
        return sorted({Path(archive.extract(member, folder)) for member in members})


def _unpack(path: Path, folder: Path) -> Path:
    plain = folder / path.stem
    with path.open("rb") as packed, _PACKED[path.suffix.lower()](packed) as stream, plain.open("wb") as out:
        while chunk := stream.read(1 << 22):
            _limit_unpacked(out.tell() + len(chunk), packed.tell())
            out.write(chunk)
    return plain


def _parquet(path: Path) -> Sheet:
    with pyarrow.parquet.ParquetFile(path) as file:
        check_limit(file.metadata.num_rows * file.metadata.num_columns, MAX_VALUES, "values")
        table = file.read()
    stored = (table.schema.metadata or {}).get(b"PANDAS_ATTRS")  # where pandas puts them, and then where Arrow does
    attributes = json.loads(stored) if stored else (table.schema.pandas_metadata or {}).get("attributes", {})
    return from_arrow(table, path.name, path.stem, attributes)


def _workbook(path: Path, find_header: HeaderFinder) -> Iterator[Sheet]:
    if zipfile.is_zipfile(path):
        _limit_workbook(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        pages = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
        }
    tables = {name: [list(map(_as_text, row)) for row in page] for name, page in pages.items() if page}
    found = {name: find_header(rows[:HEAD_ROWS]) for name, rows in tables.items()}
    places = [name for name in tables if has_coordinates(tables[name][found[name].title_rows])]
    # Sheets of notes do not count. Where no header is known, the longest sheet is taken for the data.
    timed = [name for name in tables if found[name].names_time] or sorted(tables, key=lambda n: -len(tables[n]))[:1]
    for name in dict.fromkeys([*timed, *places]):
        rows, at = tables[name], found[name].title_rows
        header = header_of(rows, found[name])
        stem, parent = (name, path.stem) if len(timed) > 1 else (path.stem, "")
        yield Sheet(
            path.name, stem, header, transposed(rows[at + found[name].present :], len(header)), rows[:at], parent
        )


def _limit_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _limit_unpacked(sum(part.file_size for part in archive.infolist()), path.stat().st_size, MAX_WORKBOOK_BYTES)
        for part in archive.infolist():
            with archive.open(part) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if corner:
                width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
                check_limit(width * int(corner[2]), MAX_VALUES // 10, "cells on a sheet")


@lru_cache(maxsize=1 << 14, typed=True)
def _as_text(entry: object) -> str:
    if isinstance(entry, float):
        text = repr(entry).removesuffix(".0")
        # The exponent shows that the point of a stored number is no thousands separator.
        return text + "e0" if "." in text and re.match(AMBIGUOUS, text) else text
    if isinstance(entry, timedelta):
        return "{}:{:02}".format(*divmod(round(entry.total_seconds() / 60), 60))
    return str(entry).strip()
