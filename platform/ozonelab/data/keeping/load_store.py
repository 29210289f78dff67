"""From sources to a checked store, which is read again only when a file, a setting or the code has changed."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from functools import cache
from importlib import metadata
from pathlib import Path

from ozonelab.data.inputs import Input, Source, find_inputs, parent_name
from ozonelab.data.joining.merge import Conventions
from ozonelab.data.keeping.cache import StoreCache, StoreKey
from ozonelab.data.keeping.digests import Digests
from ozonelab.data.load import is_demo, load, read_tables
from ozonelab.data.packed import NoRoom
from ozonelab.data.store import StationStore, check_stations
from ozonelab.data.workspace import Workspace
from ozonelab.home import home, user_path
from ozonelab.spec.data import DataSettings
from ozonelab.spec.quality import Quality
from ozonelab.spread import Spread

LARGE_BYTES = 200_000_000
"""From so much text on, tasks save more time than it takes to start them, and the tables wait on disk."""
_TEXT, _PACKING = (".csv", ".tsv", ".txt", ".dat"), 4  # Other files hold about so many times their size.
_CODE = ("data", "spec", "standards")
_LIBRARIES = ("numpy", "pandas", "pyarrow", "python-calamine", "chardet")


def load_store(
    sources: Sequence[Source],
    settings: DataSettings,
    quality: Quality,
    no_is_late: bool = False,
    partial: bool = False,
    *,
    rule: str = "eu",
    utc_offset: timedelta | None = None,
    end_stamped: Sequence[str] = (),
    stations: Sequence[str] = (),
    spread: Spread = map,
    keep: bool = False,
) -> StationStore:
    """What `load` reads, after quality checks. Only large data is given to `spread`.

    Small data is kept for the next command if there is a home already, or if `keep` says that there will be.
    """
    if is_demo(sources):
        return StationStore.of(load(sources, settings), quality, no_is_late)
    inputs, stores = find_inputs(sources), StoreCache(home() / "checked_data")
    conventions = Conventions(rule, utc_offset, end_stamped, stations)
    is_large = sum(map(_text_bytes, inputs)) >= LARGE_BYTES

    def read_in(workspace: Workspace) -> StationStore:
        tables = read_tables(sources, inputs, settings, partial, conventions, workspace)
        return check_stations(tables, quality, no_is_late, workspace)

    def read() -> StationStore:
        try:
            return read_in(Workspace(spread, stores.root) if is_large else Workspace())
        except NoRoom:
            return read_in(Workspace(spread, Path(tempfile.gettempdir())))

    # A look at small data leaves no home behind, and a small feed for a forecast is new each time.
    is_worth_keeping = is_large or ((keep or home().is_dir()) and not partial)
    if not is_worth_keeping or any(item.size() is None for item in inputs):
        return read()
    files = [item.content for item in inputs if isinstance(item.content, Path)]
    named = _hash([user_path(each).resolve() for each in sources if isinstance(each, str | Path)])
    options = [settings.model_dump(exclude={"source"}), quality.model_dump(), no_is_late, partial, asdict(conventions)]
    digests, changed = stores.digests(named), _change_times(files)
    if (content := _content_key(inputs, digests)) is None:
        return read()
    key = StoreKey(named, content, _hash(options))
    if (store := stores.open(key, digests)) is None:
        store = read()
        # What was read from a file while it was being written belongs to no key.
        if (_change_times(files), _content_key(inputs, digests)) == (changed, content):
            store = stores.add(key, store, digests) or store
    digests.save()
    return replace(store, files=files)


def _text_bytes(item: Input) -> int:
    return (item.size() or 0) * (1 if item.name.lower().endswith(_TEXT) else _PACKING)


def _hash(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:20]


def _change_times(files: list[Path]) -> list[int]:
    return [file.stat().st_ctime_ns for file in files if file.exists()]


def _content_key(inputs: list[Input], digests: Digests) -> str | None:
    """None if a file cannot be read."""
    try:
        files = [
            (item.name, parent_name(item.content), item.required, item.credit, digests.of(item.content))
            for item in inputs
            if isinstance(item.content, Path)
        ]
    except OSError:
        return None
    return _hash([files, _code_key()])


@cache
def _code_key() -> str:
    package = Path(__file__).parents[2]
    code = [file.read_text(encoding="utf-8") for name in _CODE for file in sorted((package / name).rglob("*.py"))]
    return _hash([code, [metadata.version(name) for name in _LIBRARIES]])
