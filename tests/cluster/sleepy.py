"""A user's own model, which takes time but no CPU."""

import tempfile
import time
from pathlib import Path

from sklearn.linear_model import Ridge


class Sleepy(Ridge):
    def fit(self, X, y):
        disk = Path(tempfile.gettempdir())
        # A test holds a host's trials in mid-fit by putting this file on its disk.
        while (disk / "hold").exists():
            (disk / "held").touch()
            time.sleep(0.1)
        time.sleep(0.5)
        return super().fit(X, y)
