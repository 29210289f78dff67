"""Where all state lives."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("OZONELAB_HOME") or ".ozonelab").expanduser().resolve()
