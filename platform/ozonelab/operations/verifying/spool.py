"""A year of a large network's issues does not fit in memory, so it is verified in groups of stations."""

import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ozonelab.evaluation.launch import NETWORK

ROWS_AT_ONCE = 1_500_000
"""Scoring so many takes about 600 MB."""
_NETWORK_GROUP = -1
Kept = TypeVar("Kept")


class Spool:
    """Keeps things for later: in memory while they are few, and from then on in a temporary file."""

    def __init__(self) -> None:
        self.on_disk = False
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, thing: Kept) -> Callable[[], Kept]:
        """Returns what gives it back."""
        if not self.on_disk:
            return lambda: thing
        content = pickle.dumps(thing, protocol=5)
        size, start = len(content), self._file.seek(0, 2)
        stored = self._file.write(pa.compress(content, "zstd", asbytes=True))

        def read() -> Kept:
            self._file.seek(start)
            return pickle.loads(pa.decompress(self._file.read(stored), size, "zstd"))

        return read


class IssuedRows:
    """The issues' predictions and daily tables, sorted into groups of stations."""

    def __init__(self, predictions: Iterable[pa.Table], daily: Iterable[pa.Table], issues: int, spool: Spool) -> None:
        self._spool, self._issues = spool, issues
        self._group_of = {NETWORK: _NETWORK_GROUP}
        self._last_group = self._rows_in_last_group = 0
        self._predictions, self._daily = self._sorted(predictions), self._sorted(daily)

    @property
    def groups(self) -> list[int]:
        return sorted(self._predictions)

    def predictions(self, group: int) -> pd.DataFrame:
        return _joined(self._predictions[group])

    def daily(self, group: int) -> pd.DataFrame:
        """Without any column if the task gives no days."""
        return _joined(self._daily[group])

    def network(self) -> pd.DataFrame:
        return self.daily(_NETWORK_GROUP)

    def _sorted(self, tables: Iterable[pa.Table]) -> dict[int, list[Callable[[], pa.Table]]]:
        parts = defaultdict(list)
        for table in filter(len, tables):
            stations = table["station"].combine_chunks().dictionary_encode()
            codes = stations.indices.to_numpy()
            sizes = np.bincount(codes, minlength=len(stations.dictionary))
            groups = np.array(list(map(self._group, stations.dictionary.to_pylist(), sizes)))[codes]
            for group in np.unique(groups).tolist():
                parts[group].append(self._spool.keep(table.filter(groups == group)))
        return parts

    def _group(self, station: str, rows: int) -> int:
        """A station is taken to have as many rows in each issue as in its first."""
        if station not in self._group_of:
            if self._rows_in_last_group >= ROWS_AT_ONCE:
                self._last_group, self._rows_in_last_group = self._last_group + 1, 0
                self._spool.on_disk = True
            self._group_of[station] = self._last_group
            self._rows_in_last_group += rows * self._issues
        return self._group_of[station]


def _joined(parts: list[Callable[[], pa.Table]]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame()
    table = pa.concat_tables([read() for read in parts], promote_options="permissive")
    return table.to_pandas(strings_to_categorical=True)
