"""Predictions that were made elsewhere, sorted by station as they arrive. Many go to a temporary file."""

import io
import tempfile
import weakref
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from ozonelab.errors import DataError
from ozonelab.evaluation.launch import BASELINE, CELL, Pair
from ozonelab.evaluation.leaderboard import KNOWLEDGE

REQUIRED = ["time", "observed", "predicted"]
AMOUNTS = ["observed", "predicted", "lower", "upper", "crps"]
UNNAMED = {"station": "station", "model": "forecast", "feature_set": ""}
_KINDS = dict.fromkeys(["origin", "time"], "datetime64[us]") | dict.fromkeys(["lead", *AMOUNTS], "float64")
_KINDS |= dict.fromkeys(KNOWLEDGE, "bool") | {"pair": "int32"}
_BYTES_IN_MEMORY = 100_000_000

Rows = dict[str, np.ndarray]


class GivenRows:
    """Names that differ only in case or spacing are one, spelt as most rows do. Add all rows before reading any."""

    def __init__(self) -> None:
        self.count = 0
        self._empty = Counter[str]()
        self._spellings = {name: Counter[str]() for name in CELL}
        self._pairs: dict[Pair, int] = {}
        self._chunks: dict[str, list[tuple[int, int]]] = defaultdict(list)
        """By station, where each run of its rows starts in the file, and their number."""
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, table: pd.DataFrame) -> None:
        """Any rows, with time, observed and predicted, and perhaps the predictions table's other columns."""
        rows = _typed(table)
        self.count += len(table)
        self._empty.update({name: int(np.isnan(rows[name]).sum()) for name in ("time", "origin", "lead")})
        (station, stations), (model, models), (inputs, feature_sets) = (self._names(table, name) for name in CELL)
        pair, pairs = pd.factorize(model * len(feature_sets) + inputs)
        named = [(models[one // len(feature_sets)], feature_sets[one % len(feature_sets)]) for one in pairs]
        rows["pair"] = np.array([self._pairs.setdefault(one, len(self._pairs)) for one in named], np.int32)[pair]
        order, ends = np.argsort(station, kind="stable"), np.cumsum(np.bincount(station, minlength=len(stations)))
        for name, own in zip(stations, np.split(order, ends), strict=False):
            self._chunks[name].append((self._file.seek(0, io.SEEK_END), len(own)))
            for column in _KINDS:
                self._file.write(rows[column][own].tobytes())

    def check(self) -> None:
        for name in ("time", "origin", "lead"):
            if (empty := self._empty[name]) and (name == "time" or empty < self.count):
                raise DataError(
                    f"{name} is empty in {empty:,} of {self.count:,} rows. Fill it in, or remove those rows."
                )

    @cached_property
    def stations(self) -> list[str]:
        return sorted(self._commonest("station").values())

    @cached_property
    def pairs(self) -> list[Pair]:
        """A row's `pair` is its position here."""
        models, feature_sets = self._commonest("model"), self._commonest("feature_set")
        feature_sets[BASELINE] = BASELINE  # it has a meaning, however it is typed
        return [(models[model], feature_sets[inputs]) for model, inputs in self._pairs]

    def at(self, station: str) -> Rows:
        """The station's columns. Those that were not given are empty, or false."""
        parts = defaultdict(list)
        for start, count in self._chunks[_plain(station)]:
            self._file.seek(start)
            for name, kind in _KINDS.items():
                parts[name].append(np.frombuffer(self._file.read(count * np.dtype(kind).itemsize), kind))
        return {name: np.concatenate(parts[name]) for name in _KINDS}

    def _names(self, table: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's position among the column's plain names, and those names."""
        given = table[column] if column in table else np.full(len(table), np.nan)
        positions, distinct = pd.factorize(given, use_na_sentinel=False)  # millions of rows share a few names
        spelt = pd.Series(distinct).astype("str").fillna(UNNAMED[column]).tolist()
        for name, count in zip(spelt, np.bincount(positions).tolist(), strict=True):
            self._spellings[column][name] += count
        plain, names = pd.factorize(np.array(list(map(_plain, spelt)), dtype=object))
        return plain[positions], list(names)

    def _commonest(self, column: str) -> dict[str, str]:
        spelt: dict[str, str] = {}
        for name, _ in sorted(self._spellings[column].items(), key=lambda entry: (-entry[1], entry[0])):
            spelt.setdefault(_plain(name), name)
        return spelt


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())


def _typed(table: pd.DataFrame) -> Rows:
    if missing := [name for name in REQUIRED if name not in table]:
        found = ", ".join(map(str, table.columns))
        raise DataError(f"the predictions have no column {' or '.join(missing)}. Their columns are: {found}.")
    given = table.reindex(columns=["origin", "time", "lead", *AMOUNTS])
    rows = {}
    for name, column in given.items():
        is_time = name in ("origin", "time")
        try:
            rows[str(name)] = _times(column) if is_time else _numbers(column)
        except (ValueError, TypeError) as error:
            kind = "times without a zone, such as 2024-07-01 13:00" if is_time else "numbers"
            raise DataError(f"the column {name} must hold {kind}: {str(error).splitlines()[0]}") from error
    for name in KNOWLEDGE:
        rows[name] = np.zeros(len(table), bool)
        if name in table:
            rows[name] = table[name].astype("boolean").to_numpy(bool, na_value=False)
    return rows


def _numbers(column: pd.Series) -> np.ndarray:
    values = column.astype(float).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def _times(column: pd.Series) -> np.ndarray:
    if column.isna().all():
        return np.full(len(column), np.datetime64("NaT", "us"))
    times = pd.to_datetime(column, format="ISO8601")
    if times.dt.tz is not None:
        raise ValueError("give the station's standard time")
    return times.to_numpy("datetime64[us]")
