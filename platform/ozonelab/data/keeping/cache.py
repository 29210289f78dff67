"""The stores under OZONELAB_HOME. One appears whole, is verified when opened, and stays while a command uses it."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import time
import uuid
import weakref
from pathlib import Path
from typing import NamedTuple

from ozonelab.data.keeping.digests import Digests
from ozonelab.data.keeping.folder import CHECKSUMS, open_store, write_store
from ozonelab.data.store import StationStore
from ozonelab.errors import DataError

# How many stores stay: of one set of files (with other settings), and in all of each size.
_PER_SOURCES, _SMALL_STORES, _LARGE_STORES = 2, 20, 4
_LARGE_BYTES = 100_000_000
_UNUSED_SECONDS = 30 * 86400
_LOCK, _DRAFT = "lock", "draft-"
_HASH = "[0-9a-f]{20,}"


class StoreKey(NamedTuple):
    """Three hashes, which make the name of a store's folder."""

    sources: str
    content: str
    """Of the files, and of the code that reads them."""
    settings: str


class _InUse:
    """A shared lock on a store's folder, until this object or its process is gone."""

    def __init__(self, folder: Path) -> None:
        descriptor = os.open(folder / _LOCK, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)


class StoreCache:
    def __init__(self, root: Path) -> None:
        self.root = root

    def digests(self, sources: str) -> Digests:
        return Digests(self.root / f"{sources}.json")

    def open(self, key: StoreKey, digests: Digests) -> StationStore | None:
        """None if it is absent or damaged."""
        folder = self._folder(key)
        try:
            lock = _InUse(folder)
            checksums = dict(json.loads((folder / CHECKSUMS).read_bytes()))
            if not checksums or any(digests.of(folder / name) != digest for name, digest in checksums.items()):
                return None
            store = open_store(folder, lock)
        except (OSError, ValueError, TypeError, DataError):
            return None
        with contextlib.suppress(OSError):
            os.utime(folder)
        return store

    def add(self, key: StoreKey, store: StationStore, digests: Digests) -> StationStore | None:
        """The store as it is kept, or None if it cannot be written."""
        draft, folder = self._new_draft(), self._folder(key)
        try:
            draft.mkdir(parents=True)
            (draft / _LOCK).touch()
            lock = _InUse(draft)
            self._prune(key)
            write_store(store, draft)
            if folder.exists() and not self.open(key, digests):
                self._remove(folder)
            with contextlib.suppress(OSError):  # Another command was first, and its store is the same.
                draft.rename(folder)
            kept = self.open(key, digests)
            del lock
            return kept
        except OSError:
            return None
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _folder(self, key: StoreKey) -> Path:
        return self.root / "-".join(key)

    def _new_draft(self) -> Path:
        return self.root / f"{_DRAFT}{uuid.uuid4().hex}"

    def _prune(self, new: StoreKey) -> None:
        """Remove what the new store outdates, what was not used for long, and what killed commands left."""
        with contextlib.suppress(OSError):  # Another command is pruning too.
            for folder in [*self._named(_DRAFT + _HASH), *self._unwanted(new)]:
                self._remove_unless_used(folder)
            for file in self._named(rf"{_HASH}\.json"):
                if file.stem != new.sources and not any(self.root.glob(f"{file.stem}-*")):
                    file.unlink()

    def _named(self, pattern: str) -> list[Path]:
        """Whatever has a name of another form is a user's, and is never removed."""
        return [each for each in self.root.iterdir() if re.fullmatch(pattern, each.name)]

    def _unwanted(self, new: StoreKey) -> list[Path]:
        stores = self._named(f"{_HASH}-{_HASH}-{_HASH}")
        used = {each: each.stat().st_mtime for each in stores if each != self._folder(new)}
        newest_first = sorted(used, key=used.__getitem__, reverse=True)
        same_sources = [each for each in newest_first if each.name.startswith(f"{new.sources}-")]
        current = [each for each in same_sources if each.name.startswith(f"{new.sources}-{new.content}-")]
        outdated = [each for each in same_sources if each not in current[: _PER_SOURCES - 1]]
        outdated += [each for each in newest_first if time.time() - used[each] > _UNUSED_SECONDS]
        rest = [each for each in newest_first if each not in outdated]
        large = [each for each in rest if sum(file.stat().st_size for file in each.iterdir()) > _LARGE_BYTES]
        small = [each for each in rest if each not in large]
        return [*outdated, *large[_LARGE_STORES:], *small[_SMALL_STORES:]]

    def _remove_unless_used(self, folder: Path) -> None:
        with contextlib.suppress(OSError), (folder / _LOCK).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._remove(folder)

    def _remove(self, folder: Path) -> None:
        shutil.rmtree(folder.rename(self._new_draft()), ignore_errors=True)
