"""Read a table of predictions that was made here or elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ozonelab.data.conversions import find_unit
from ozonelab.data.joining.clock import HOUR, on_own_clock
from ozonelab.data.joining.grid import find_step
from ozonelab.data.reading.files import open_sheets
from ozonelab.data.reading.formats import PLAIN
from ozonelab.data.reading.headers import find_column, header_finder
from ozonelab.data.reading.parsed import ParsedSheet
from ozonelab.data.reading.series import ReadingLog, StationSeries
from ozonelab.data.reading.sheet import Sheet, from_arrow
from ozonelab.data.reading.times import Stamps
from ozonelab.data.reading.values import MISSING_CODES
from ozonelab.data.variables import bare_key, understand
from ozonelab.errors import DataError
from ozonelab.home import user_path
from ozonelab.spec.data import Layout

_COLUMNS = {
    "station": "station site stationname sitename location",
    "model": "model",
    "feature_set": "featureset",
    "origin": "origin issued issuetime",
    "time": "",
    "lead": "lead horizon",
    "observed": "observed obs observation measured actual ytrue",
    "predicted": "predicted pred prediction forecast modelled modeled mod ypred",
    "lower": "lower",
    "upper": "upper",
}
_LABELS = ("station", "model", "feature_set", "unit")
_PART_ROWS = 250_000
_ANY = Layout()


@dataclass(frozen=True)
class PredictionsFile:
    table: pd.DataFrame
    """`time`, `observed`, `predicted` and those other columns of a predictions table that the file has."""
    unit: str | None
    simulated: bool
    warnings: list[str]


def read_predictions_file(path: str | Path, layout: Layout = _ANY) -> Iterator[PredictionsFile]:
    """In parts, if it is a Parquet file as `ozonelab predictions` writes them, and otherwise in one."""
    path = user_path(path)
    if not path.is_file():
        raise DataError(f"there is no file '{path}'.")
    try:
        for sheet in _parts(path, layout):
            if sheet.overlong:
                raise DataError(f"the row '{sheet.overlong[0][:80]}' has more cells than the header has names.")
            log = ReadingLog()
            table, stated = _read(ParsedSheet(sheet, PLAIN, layout, log))
            yield PredictionsFile(table, stated, sheet.is_simulated(), list(log.warnings))
    except DataError as error:
        raise DataError(f"{path.name}: {error}") from error


def _parts(path: Path, layout: Layout) -> Iterator[Sheet]:
    if not _reads_alike_in_parts(path, layout):
        sheet = next(open_sheets(path, header_finder(layout.time), layout.encoding), None)
        if sheet is None:
            raise DataError("is empty.")
        yield sheet
        return
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            for batch in file.iter_batches(_PART_ROWS):
                yield from_arrow(pa.Table.from_batches([batch]), path.name, path.stem, {})
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"cannot be read ({str(error)[:200]}). Is it damaged?") from error


def _reads_alike_in_parts(path: Path, layout: Layout) -> bool:
    """How to read text as times or numbers, and which clock they are on, is found from all rows together."""
    if path.suffix.lower() != ".parquet" or layout.timezone or layout.stamp or layout.clock == "utc":
        return False
    try:
        metadata = pq.read_metadata(path)
    except (OSError, pa.ArrowException):
        return False  # reading it whole gives the reason
    kinds = {field.name: field.type for field in metadata.schema.to_arrow_schema()}
    times = [kinds.pop(name, pa.null()) for name in ("origin", "time")]
    return (
        metadata.num_rows > _PART_ROWS
        and "simulated" in kinds
        and all(pa.types.is_timestamp(kind) and not kind.tz for kind in times)
        and all(pa.types.is_primitive(kind) for name, kind in kinds.items() if name not in _LABELS)
    )


def labelled(predictions: pd.DataFrame, unit: str | None, simulated: bool) -> pd.DataFrame:
    """With the columns that tell a reader of the file what its numbers are."""
    rows = np.zeros(len(predictions), np.int8)
    return predictions.assign(unit=pd.Categorical([unit or ""])[rows], simulated=simulated)


def _read(table: ParsedSheet) -> tuple[pd.DataFrame, str | None]:
    header = table.sheet.header
    bare = [bare_key(name) for name in header]
    places = {name: at for name, others in _COLUMNS.items() if (at := find_column(bare, others.split())) is not None}
    if absent := [name for name in ("observed", "predicted") if name not in places]:
        raise DataError(f"needs a column '{absent[0]}'. Its columns are: {', '.join(header[:30])}.")
    if not table.dated.any():
        raise DataError("has no rows of predictions.")
    stamps = {"time": table.stamps} | ({"origin": table.read_stamps([places["origin"]])} if "origin" in places else {})
    columns = {name: times.to_numpy() for name, times in _in_standard_time(table, stamps).items()}
    for name, at in places.items():
        if name in _LABELS:
            columns[name] = table.labels(at)
        elif name != "origin":
            values, unreadable = table.numbers(at)
            if unreadable:
                raise DataError(f"'{min(unreadable)[:40]}' in column '{header[at]}' is no number. Empty the cell.")
            columns[name] = np.where(np.isin(values, MISSING_CODES), np.nan, values)
    if "lead" in columns:
        if (columns["lead"] % 1 != 0).any():
            raise DataError(f"column '{header[places['lead']]}' must hold a whole number of steps in every row.")
        columns["lead"] = columns["lead"].astype(int)
    units = {understand(header[places[name]])[1] for name in ("observed", "predicted")}
    if "unit_column" in table.roles:
        units |= set(map(find_unit, table.labels(table.roles["unit_column"]).categories))
    if len(units := units - {None}) > 1:
        raise DataError("has values in different units. Convert them to one.")
    return pd.DataFrame({name: columns[name] for name in _COLUMNS if name in columns}), next(iter(units), None)


def _in_standard_time(table: ParsedSheet, stamps: dict[str, Stamps]) -> pd.DataFrame:
    """Times follow the same rules as those of measurements. Origins move with them."""
    columns = {"time": stamps["time"]} | ({"issued": stamps["origin"]} if "origin" in stamps else {})
    frame = pd.DataFrame({name: each.wall[table.dated] for name, each in columns.items()})
    offsets = {name: each.offset[table.dated] for name, each in columns.items() if each.offset is not None}
    layout = table.layout.with_(timezone=table.layout.timezone or stamps["time"].zone)
    if layout.stamp is None and stamps["time"].hour_ending:
        layout = layout.with_(stamp="end")
    # With an issue time, repeated stamps are not taken for a change of clocks.
    timed = frame.assign(issued=frame.get("issued", frame["time"]).fillna(frame["time"]), row=1.0)
    series = StationSeries(
        file=table.sheet.name, station="", named=True, frame=timed, units={"row": None}, layout=layout, offsets=offsets
    )
    series.step = find_step(frame["time"], series.file) or HOUR if layout.stamp == "end" else HOUR
    moved = on_own_clock(series, table.log).frame
    return moved[list(frame)].where(frame.notna()).rename(columns={"issued": "origin"})
