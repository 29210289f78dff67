"""Write tables as CSV, Parquet or JSON, and pages. A file appears whole or not at all."""

import csv
import gzip
import io
import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from pandas.api.extensions import ExtensionArray

from ozonelab.data.reading.values import FORMULA
from ozonelab.errors import DataError
from ozonelab.home import user_path
from ozonelab.threads import in_threads

TABLE_ENDINGS = (".csv", ".csv.gz", ".parquet", ".json")
_MOST_THREADS = 4


def table_path(path: str | Path, spare: Iterable[Path] = ()) -> Path:
    """Check a table's destination. `spare` are the files that were read."""
    path = user_path(path)
    if path.resolve() in map(Path.resolve, spare):
        raise DataError(f"{path} is one of the files that were read, and would be lost. Write to another place.")
    if not path.name.lower().endswith(TABLE_ENDINGS):
        raise DataError(f"cannot write {path}: its name must end in .csv, .csv.gz, .parquet or .json.")
    return path


def page_path(path: str | Path) -> Path:
    path = user_path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise DataError(f"cannot write {path}: it is a web page, so its name must end in .html.")
    return path


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside the file and then take its place, so that nobody ever reads a part of it."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}.") from error


def write_table(frames: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path, spare: Iterable[Path] = ()) -> None:
    """Write frames with the same columns, one after another. The file appears only once it is whole."""
    path = table_path(path, spare)
    rest = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    if (first := next(rest, None)) is None:
        raise DataError(f"there is nothing to write to {path}.")
    parts = (frame[first.columns] for frame in itertools.chain([first], rest))
    write = {".csv": _write_csv, ".gz": _write_gzipped_csv, ".parquet": _write_parquet, ".json": _write_json}
    with whole_file(path) as stream:
        write[f".{path.name.lower().rpartition('.')[2]}"](parts, stream)


def write_page(page: bytes, path: str | Path) -> Path:
    path = page_path(path)
    with whole_file(path) as stream:
        stream.write(page)
    return path


def to_csv_text(frame: pd.DataFrame) -> str:
    stream = io.BytesIO()
    _write_csv(iter([frame]), stream)
    return stream.getvalue().decode()


def _arrow(frame: pd.DataFrame) -> pa.Table:
    # Text, so that a column can mix numbers and words, as chosen parameters do.
    loose = {name: _text(frame[name]) for name, kind in frame.dtypes.items() if kind in ("object", "category")}
    frame = frame.copy(deep=False)
    for name, column in loose.items():
        frame[name] = column
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)


def _text(column: pd.Series) -> ExtensionArray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.categories.astype("str").array.take(column.cat.codes.to_numpy(), allow_fill=True)
    return column.astype("str").array


def _write_parquet(frames: Iterator[pd.DataFrame], stream: Any) -> None:
    first = _arrow(next(frames))
    # Looking for repeats among decimal numbers takes longer than writing them.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(stream, first.schema, compression="zstd", use_dictionary=repeating) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(_arrow(frame).cast(first.schema))


def _write_json(frames: Iterator[pd.DataFrame], stream: Any) -> None:
    """A list with an object for each row, and `null` for what is unknown."""
    stream.write(b"[")
    for number, frame in enumerate(frame for frame in frames if len(frame)):
        rows = frame.to_json(orient="records", date_format="iso", date_unit="s", double_precision=15)
        stream.write((b"," if number else b"") + rows[1:-1].encode())
    stream.write(b"]\n")


def _write_gzipped_csv(frames: Iterator[pd.DataFrame], stream: Any) -> None:
    with gzip.GzipFile("", "wb", 3, stream) as packed:
        _write_csv(frames, packed)


def _write_csv(frames: Iterator[pd.DataFrame], stream: Any) -> None:
    tables = map(_labelled_arrow, frames)
    first = next(tables)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_for_csv(pa.array(first.column_names, pa.string())).to_pylist())
    stream.write(header.getvalue().encode())
    stream.write(_csv_rows(first))
    # Arrow turns numbers into text outside Python's lock.
    for rows in in_threads(_csv_rows, tables, min(pa.cpu_count(), _MOST_THREADS)):
        stream.write(rows)


def _labelled_arrow(frame: pd.DataFrame) -> pa.Table:
    if "o3" in frame and (unit := frame.attrs.get("units", {}).get("o3")):
        frame = frame.assign(o3_unit=unit)
    if frame.attrs.get("simulated"):
        frame = frame.assign(simulated=True)
    return _arrow(frame)


def _csv_rows(table: pa.Table) -> pa.Buffer:
    text = pa.BufferOutputStream()
    table = pa.table([_for_csv(column) for column in table.columns], names=table.column_names)
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    return text.getvalue()


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("s", column.type.tz), safe=False)
    if column.type in (pa.string(), pa.large_string()):
        formulas = [text for text in pc.unique(column).drop_null().to_pylist() if FORMULA.match(text)]
        if formulas:
            return pc.replace_substring_regex(column, f"^({FORMULA.pattern})", r"'\1")
    return column
