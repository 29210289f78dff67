"""A user's own model, which takes time but no CPU."""

import time
from pathlib import Path

from sklearn.linear_model import Ridge


class Sleepy(Ridge):
    def fit(self, X, y):
        # A test holds a host's trials in mid-fit by putting this file on its disk.
        while (Path.home().parent / "hold").exists():
            (Path.home().parent / "held").touch()
            time.sleep(0.1)
        time.sleep(0.5)
        return super().fit(X, y)
