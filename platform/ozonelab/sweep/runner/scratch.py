"""The temporary folder of a private Ray."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK = "ozonelab-", "driver.lock"


@contextmanager
def scratch_folder(under: Path = Path("/tmp")) -> Iterator[Path]:
    """Sockets live in it, so its path must be short. Those that killed drivers left behind are removed first."""
    for lock in under.glob(f"{_PREFIX}*/{_LOCK}"):
        # The system releases a lock when its process dies, however that happens.
        with suppress(OSError), lock.open() as file:
            if lock.parent.lstat().st_uid == os.getuid():
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=under, ignore_cleanup_errors=True) as folder,
        Path(folder, "new.lock").open("w") as file,
    ):
        # It gets its name once it is held, or another driver might take this folder for abandoned.
        fcntl.flock(file, fcntl.LOCK_EX)
        Path(file.name).rename(Path(folder, _LOCK))
        yield Path(folder)
