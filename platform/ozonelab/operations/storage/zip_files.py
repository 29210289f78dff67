"""A champion's fits and calibrations: a zip file of each, read one entry at a time.

A national network has thousands, which would be as many requests to a server, and too much to hold at once.
"""

from contextlib import suppress
from pathlib import Path
from typing import Self
from zipfile import ZIP_DEFLATED, ZipFile

from ozonelab.operations.fitted_model import Served
from ozonelab.pipeline.calibration import Calibration

FITS, CALIBRATIONS = "fits.zip", "calibrations.zip"


class FitFiles:
    """By name. They can still be read once the folder is gone."""

    def __init__(self, folder: Path) -> None:
        self._zip = ZipFile(folder / FITS) if (folder / FITS).exists() else None
        self._loose = {file.name: file.read_bytes() for file in folder.glob("*.fit")}
        """Earlier versions have a file for each fit."""

    def read(self, name: str) -> bytes:
        return self._zip.read(name) if self._zip else self._loose[name]


class Calibrations:
    """By the run of the cell. Earlier versions have them in their manifest."""

    def __init__(self, folder: Path) -> None:
        self._zip = ZipFile(folder / CALIBRATIONS) if (folder / CALIBRATIONS).exists() else None

    def stored(self, served: Served) -> bytes | None:
        with suppress(KeyError):
            return self._zip.read(f"{served.run_id}.json") if self._zip else None
        return None

    def of(self, served: Served) -> Calibration:
        stored = self.stored(served)
        return Calibration.from_json(stored) if stored else served.calibration


class ZipWriter:
    """Adds to a champion's folder, which is made if need be."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._fits = ZipFile(folder / FITS, "a")
        self._calibrations = ZipFile(folder / CALIBRATIONS, "a", ZIP_DEFLATED, compresslevel=1)
        self._calibrated: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._fits.close()
        self._calibrations.close()

    def add_fit(self, name: str, content: bytes) -> None:
        self._fits.writestr(name, content)

    def add_calibration(self, run_id: str, content: bytes) -> None:
        if run_id not in self._calibrated:  # a baseline that was promoted is among the baselines too
            self._calibrations.writestr(f"{run_id}.json", content)
            self._calibrated.add(run_id)
