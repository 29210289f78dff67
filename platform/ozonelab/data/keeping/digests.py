"""The SHA-256 of files, remembered so that an unchanged file is not read again."""

import contextlib
import hashlib
import json
import time
from pathlib import Path

from ozonelab.data.export import whole_file
from ozonelab.errors import DataError

SETTLED_SECONDS = 2
"""File times are this coarse at worst, so a younger file may change again without showing it."""


class Digests:
    def __init__(self, file: Path) -> None:
        """`file` remembers them."""
        self._file = file
        self._used: dict[str, str] = {}
        try:
            self._stored = dict(json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError):
            self._stored = {}

    def of(self, path: Path) -> str:
        now, state = time.time(), path.stat()
        version = f"{path.absolute()} {state.st_size} {state.st_mtime_ns} {state.st_ctime_ns} {state.st_ino}"
        digest = self._used.get(version) or self._stored.get(version)
        if not digest:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        if now - max(state.st_mtime, state.st_ctime) > SETTLED_SECONDS:
            self._used[version] = digest
        return str(digest)

    def save(self) -> None:
        """Remember those that were asked for, where that is possible."""
        if not self._used.items() <= self._stored.items():
            with contextlib.suppress(DataError), whole_file(self._file) as stream:
                stream.write(json.dumps(self._used).encode())
