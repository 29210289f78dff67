"""A store as a folder that can be moved: a manifest, and Parquet files by station."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ozonelab.data.packed import InFile
from ozonelab.data.store import StationEntry, StationStore
from ozonelab.errors import DataError

CHECKSUMS = "checksums.json"
"""The SHA-256 of each of the other files."""
_MANIFEST, _PERIODS, _PLACES = "manifest.json", "periods.parquet", "places.parquet"
_KINDS = ("measured", "archives", "blanked")


def write_store(store: StationStore, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    checksums = {}
    for name, content in _files(store):
        (folder / name).write_bytes(content)
        checksums[name] = hashlib.sha256(content).hexdigest()
    (folder / CHECKSUMS).write_text(json.dumps(checksums), encoding="utf-8")


def open_store(folder: Path, lock: object = None) -> StationStore:
    """No station is read until it is asked for. A `lock` is held for as long as one can be."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        periods = _frame(folder / _PERIODS)
        places = _frame(folder / _PLACES) if manifest["stations"] else None
    except (OSError, ValueError) as error:
        raise DataError(f"{folder} holds no stored network: {error}") from error
    offset = manifest["utc_offset"]
    for kind in _KINDS:
        manifest[kind] = {name: InFile(folder / file, lock) for name, file in manifest[kind].items()}
    manifest |= {
        "step": pd.Timedelta(seconds=manifest["step"]),
        "utc_offset": None if offset is None else timedelta(seconds=offset),
        "columns": list(map(tuple, manifest["columns"])),
        "set_aside": list(map(tuple, manifest["set_aside"])),
        "end_stamped": tuple(manifest["end_stamped"]),
        "files": list(map(Path, manifest["files"])),
        "stations": places,
        "index": {name: _entry(entry) for name, entry in manifest["index"].items()},
    }
    return StationStore(**manifest, periods=periods, folder=folder)


def _files(store: StationStore) -> Iterator[tuple[str, bytes]]:
    manifest: dict[str, Any] = store.described() | {
        "step": int(store.step.total_seconds()),
        "utc_offset": None if store.utc_offset is None else store.utc_offset.total_seconds(),
        "stations": store.stations is not None,
        "variables": store.variables,
        "forecast_variables": store.forecast_variables,
        "index": {name: asdict(entry) for name, entry in store.index.items()},
    }
    for kind, tables in zip(_KINDS, (store.measured, store.archives, store.blanked), strict=True):
        # Stations' names are users' text, so they name no file.
        manifest[kind] = {name: f"{kind}-{number:04}.parquet" for number, name in enumerate(tables)}
        for name, table in tables.items():
            yield manifest[kind][name], table.parquet()
    yield _PERIODS, store.periods.to_parquet()
    if store.stations is not None:
        yield _PLACES, store.stations.to_parquet()
    yield _MANIFEST, json.dumps(manifest, default=str).encode()


def _frame(path: Path) -> pd.DataFrame:
    return pyarrow.parquet.ParquetFile(pa.BufferReader(path.read_bytes())).read(use_threads=False).to_pandas()


def _entry(stored: dict[str, Any]) -> StationEntry:
    times: dict[str, Any] = {name: _time(stored[name]) for name in ("first", "last")}
    times["ozone_span"] = stored["ozone_span"] and tuple(map(_time, stored["ozone_span"]))
    return StationEntry(**stored | times)


def _time(text: str) -> pd.Timestamp:
    return pd.Timestamp(text).as_unit("us")
