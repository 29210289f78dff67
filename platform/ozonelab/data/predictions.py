"""Read a table of predictions that was made here or elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

from ozonelab.data.conversions import find_unit
from ozonelab.data.reading.files import open_sheets
from ozonelab.data.reading.formats import PLAIN
from ozonelab.data.reading.headers import find_column, header_score, is_simulated
from ozonelab.data.reading.readings import Log
from ozonelab.data.reading.tables import Table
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
_ANY = Layout()


def read_predictions(path: str | Path, layout: Layout = _ANY) -> pd.DataFrame:
    """`time`, `observed`, `predicted` and those other columns of a predictions table that the file has.

    `attrs` holds the `warnings` for the user, and the `unit` if the file states one, and whether it is `simulated`.
    """
    path, log = user_path(path), Log()
    if not path.is_file():
        raise DataError(f"there is no file '{path}'.")
    try:
        sheet = next(open_sheets(path, header_score(layout.time), layout.encoding), None)
        if sheet is None:
            raise DataError("is empty.")
        frame = _read(Table(sheet, PLAIN, layout, log))
        if sheet.overlong:
            raise DataError(f"the row '{sheet.overlong[0][:80]}' has more cells than the header has names.")
    except DataError as error:
        raise DataError(f"{path.name}: {error}") from error
    frame.attrs |= {"warnings": list(log.warnings), "simulated": is_simulated(sheet)}
    return frame


def labelled(predictions: pd.DataFrame, unit: str | None, simulated: bool) -> pd.DataFrame:
    """With the columns that tell a reader of the file what its numbers are."""
    rows = np.zeros(len(predictions), np.int8)
    return predictions.assign(unit=pd.Categorical([unit or ""])[rows], simulated=simulated)


def _read(table: Table) -> pd.DataFrame:
    header = table.sheet.header
    bare = [bare_key(cell) for cell in header]
    places = {name: at for name, others in _COLUMNS.items() if (at := find_column(bare, others.split())) is not None}
    if absent := [name for name in ("observed", "predicted") if name not in places]:
        raise DataError(f"needs a column '{absent[0]}'. Its columns are: {', '.join(header[:30])}.")
    if not table.dated.any():
        raise DataError("has no rows of predictions.")
    offsets = table.stamps.offset
    standard = 0 if offsets is None else np.nanmin(offsets)
    columns = {"time": _standard_time(table.stamps, standard)[table.dated]}
    for name, at in places.items():
        if name in ("station", "model", "feature_set"):
            columns[name] = table.labels(at).astype("str")
        elif name == "origin":
            columns[name] = _standard_time(table.read_stamps([at]), standard)[table.dated]
        else:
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
    frame = pd.DataFrame({name: columns[name] for name in _COLUMNS if name in columns})
    frame.attrs["unit"] = next(iter(units), None)
    return frame


def _standard_time(stamps: Stamps, standard: float) -> np.ndarray:
    if stamps.offset is None:
        return stamps.wall
    return stamps.wall + np.nan_to_num(standard - stamps.offset).astype("m8[s]")
