"""A stored table whose columns are decoded only when they are asked for."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


class ParquetColumns:
    """For a small table, that is several times as quick as making a DataFrame of it."""

    def __init__(self, content: bytes) -> None:
        self._file = pq.ParquetFile(pa.BufferReader(content), pre_buffer=False)
        self._names = self._file.schema.names
        self._decoded: dict[str, np.ndarray] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._decoded:
            self._decoded[name] = self.arrow([name])[name].to_numpy()
        return self._decoded[name]

    def arrow(self, names: list[str] | None = None) -> pa.Table:
        return self._file.read(names, use_threads=False)
