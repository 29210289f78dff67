"""The folder of fetched forecasts: a Parquet file per product and month, which is replaced whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import pandas as pd
import pyarrow as pa
from pydantic import AwareDatetime, BaseModel, ValidationError

from ozonelab.data.export import write_table
from ozonelab.data.sources.open_meteo.products import Product
from ozonelab.errors import DataError

TERMS = """\
Weather data by Open-Meteo.com (https://open-meteo.com), from ECMWF's IFS. Ozone forecasts by the Copernicus
Atmosphere Monitoring Service (CAMS), through Open-Meteo. The licence is CC BY 4.0: credit them in what you publish.
Without a key the service is for non-commercial use only: https://open-meteo.com/en/terms"""
_SAME_PLACE = 0.01  # degrees, about a kilometre


class State(BaseModel):
    """What one fetch must know of those before it. Which runs are stored, the files say themselves."""

    places: dict[str, tuple[float, float]] = {}
    missing: dict[AwareDatetime, AwareDatetime] = {}  # when each run was last found missing
    calls: list[tuple[float, int]] = []


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._state_file = folder / ".state.json"
        self._month: tuple[Path, pd.DataFrame] | None = None  # the file that was used last
        try:
            self.state = State.model_validate_json(self._state_file.read_bytes())
        except FileNotFoundError:
            self.state = State()
        except ValidationError:
            raise DataError(f"{self._state_file} is damaged. Delete it: no forecast is lost by that.") from None

    def add_places(self, places: pd.DataFrame) -> None:
        for station, latitude, longitude in places[["station", "latitude", "longitude"]].itertuples(index=False):
            known = self.state.places.setdefault(station, (latitude, longitude))
            if max(abs(latitude - known[0]), abs(longitude - known[1])) > _SAME_PLACE:
                raise DataError(
                    f"{self.folder} holds forecasts for {station} at {known[0]}, {known[1]}, and not at "
                    f"{latitude}, {longitude}. Fetch into another folder."
                )

    def stations_with(self, product: Product, run: pd.Timestamp) -> list[str]:
        return self._read(self._path(product, run)).attrs.get("runs", {}).get(run.isoformat(), [])

    def add(self, product: Product, run: pd.Timestamp, stations: list[str], rows: pd.DataFrame) -> None:
        """Store a run's rows, and in the same file that these stations need not be asked for again."""
        path = self._path(product, run)
        before = self._read(path)
        runs = before.attrs.get("runs", {}) | {run.isoformat(): [*self.stations_with(product, run), *stations]}
        table = pd.concat([before, rows], ignore_index=True) if len(before) else rows.copy()
        table.attrs = {"runs": runs}
        write_table(table, path)
        self._month = path, table

    def save_state(self) -> None:
        draft = self._state_file.with_suffix(".part")
        draft.write_text(self.state.model_dump_json(), encoding="utf-8")
        draft.replace(self._state_file)

    def _path(self, product: Product, run: pd.Timestamp) -> Path:
        return self.folder / f"open_meteo_{product.name}_{run:%Y-%m}.parquet"

    def _read(self, path: Path) -> pd.DataFrame:
        if self._month is None or self._month[0] != path:
            try:
                self._month = path, pd.read_parquet(path) if path.exists() else pd.DataFrame()
            except pa.ArrowException:
                raise DataError(f"{path} is damaged. Restore it, or delete it to fetch its weather again.") from None
        return self._month[1]


@contextmanager
def opened(folder: Path) -> Iterator[Archive]:
    """The archive, for one fetch at a time."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".lock", timeout=0):
            (folder / "OPEN_METEO.md").write_text(TERMS + "\n", encoding="utf-8")
            yield Archive(folder)
    except filelock.Timeout:
        raise DataError(f"another fetch is writing to {folder}. Try again when it has ended.") from None
    except OSError as error:
        raise DataError(f"cannot write to {folder}: {error.strerror or error}.") from error
