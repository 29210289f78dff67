"""Where all state lives."""

import os
from pathlib import Path


def home() -> Path:
    return user_path(os.environ.get("OZONELAB_HOME") or ".ozonelab").resolve()


def user_path(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises on a name such as ~draft.csv
