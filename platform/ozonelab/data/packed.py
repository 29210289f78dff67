"""Tables that lie in memory or as Parquet on disk, and that travel to and from tasks as Parquet."""

import os
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ozonelab.errors import DataError

Columns: TypeAlias = dict[str, np.ndarray]


def held(columns: Columns) -> list[str]:
    """The names of those that have a value."""
    return [name for name, values in columns.items() if not np.isnan(values).all()]


class Packed(ABC):
    """A table of times and numbers, wherever it lies. Pickled, it brings its content along."""

    @abstractmethod
    def parquet(self) -> bytes: ...

    def columns(self, names: Collection[str] | None = None) -> Columns:
        """All, or those of `names` that it has. They must not be changed."""
        try:
            file = pyarrow.parquet.ParquetFile(pa.BufferReader(self.parquet()), page_checksum_verification=True)
            found = [name for name in file.schema_arrow.names if names is None or name in names]
            table = file.read(found, use_threads=False)
        except (OSError, pa.ArrowInvalid) as error:
            raise DataError(f"the stored copy of the data is damaged ({error}). Run the command again.") from error
        return {name: table[name].to_numpy() for name in found}

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoded, (self.parquet(),)


@dataclass(frozen=True, eq=False)
class InMemory(Packed):
    table: Columns

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        return cls({str(name): values.to_numpy() for name, values in frame.items()})

    def columns(self, names: Collection[str] | None = None) -> Columns:
        return {name: values for name, values in self.table.items() if names is None or name in names}

    def parquet(self) -> bytes:
        table = pa.table(self.table)
        stream = pa.BufferOutputStream()
        # Readings have few decimals and so repeat, which a dictionary packs better and faster than compression.
        pyarrow.parquet.write_table(
            table,
            stream,
            compression="none",
            use_dictionary=[name for name in table.column_names if name != "time"],
            column_encoding={"time": "DELTA_BINARY_PACKED"},
            write_statistics=False,
            write_page_checksum=True,
        )
        return stream.getvalue().to_pybytes()


@dataclass(frozen=True, eq=False, repr=False)
class Encoded(Packed):
    content: bytes

    def parquet(self) -> bytes:
        return self.content


@dataclass(frozen=True, eq=False)
class InFile(Packed):
    path: Path
    lock: object = None
    """What keeps the file from being removed."""

    def parquet(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise DataError(f"cannot read {self.path}: {error.strerror}. Run the command again.") from error


class NoRoom(DataError):
    """A spool cannot be written."""


class Spool:
    """A temporary file that takes tables out of memory. It has no name, so even a kill leaves nothing behind."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.size = folder, 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 - open as long as its tables live
        except OSError as error:
            raise self._no_room(error) from error
        weakref.finalize(self, self.file.close)

    def keep(self, table: Packed) -> Packed:
        content, start = table.parquet(), self.size
        try:
            while (written := self.size - start) < len(content):
                self.size += os.pwrite(self.file.fileno(), content[written:], self.size)
        except OSError as error:
            raise self._no_room(error) from error
        return _Spooled(self, start, len(content))

    def _no_room(self, error: OSError) -> NoRoom:
        return NoRoom(
            f"cannot write the data to {self.folder}: {error.strerror}. "
            "Make room, or set OZONELAB_HOME to another folder."
        )


@dataclass(frozen=True, eq=False)
class _Spooled(Packed):
    spool: Spool
    start: int
    size: int

    def parquet(self) -> bytes:
        return os.pread(self.spool.file.fileno(), self.size, self.start)
