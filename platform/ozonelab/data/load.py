"""From files, folders, globs, data frames and names of data sets to observations."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from fnmatch import fnmatch
from pathlib import Path

import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.data.reading.files import Sheet, from_frame, is_data_file, open_sheets
from ozonelab.data.reading.headers import header_score, is_simulated
from ozonelab.data.reading.merge import merge
from ozonelab.data.reading.reader import read_table
from ozonelab.data.reading.readings import Log, Piece
from ozonelab.data.reading.tables import NoTable, tables
from ozonelab.data.sources.datasets import DATASETS, fetch
from ozonelab.data.sources.demo import simulate
from ozonelab.data.variables import VARIABLES, key, variable_name
from ozonelab.errors import DataError, unknown
from ozonelab.home import user_path
from ozonelab.spec.data import DataSettings, Layout

MAX_WARNINGS = 20
_DEFAULTS = DataSettings()


class OtherFormat(DataError):
    """The files have none of the columns that the settings name."""


def load(
    sources: Sequence[str | Path | pd.DataFrame],
    settings: DataSettings = _DEFAULTS,
    partial: bool = False,
    *,
    rule: str = "eu",
    utc_offset: timedelta | None = None,
    end_stamped: Sequence[str] = (),
    stations: Sequence[str] = (),
) -> Observations:
    """Read the sources as one network, before quality checks.

    `partial` data, such as a forecast is made from, may lack ozone and some of what the settings name.
    """
    inputs: list[tuple[Path | pd.DataFrame, bool]] = []
    credits = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            inputs.append((source, True))
        elif (name := str(source).lower()) in DATASETS and not Path(source).exists():
            if name == "demo" and len(sources) == 1:
                return _narrowed(simulate(), settings)
            inputs += [(simulate().table, True)] if name == "demo" else [(path, True) for path in fetch(name)]
            credits.append(f"{name}: {DATASETS[name].source}. Licence: {DATASETS[name].licence}.")
        else:
            inputs += [(path, path == user_path(source)) for path in _find(source)]
    log, pieces, simulated = Log(), [], False
    for item, required in inputs:
        name = item.name if isinstance(item, Path) else "the DataFrame"
        layout = _layout(name, settings)
        try:
            score = header_score(layout.time)
            for sheet in open_sheets(item, score, layout.encoding) if isinstance(item, Path) else [from_frame(item)]:
                simulated = simulated or is_simulated(sheet)
                pieces += _read(sheet, layout, log, required and sheet.name == name)
        except DataError as error:
            raise DataError(f"{name}: {error}") from error
    files = [item for item, _ in inputs if isinstance(item, Path)]
    if not partial:
        _check_names(settings, [file.name for file in files], pieces, log)
    elif (mapped := _mapped(settings)) and {key(name) for _, name in mapped}.isdisjoint(map(key, log.headers)):
        raise OtherFormat(f"data.{mapped[0][0]}: {unknown('column', mapped[0][1], log.headers)}")
    named = ", ".join("the DataFrame" if isinstance(each, pd.DataFrame) else str(each) for each in sources[:3])
    has_ozone = any(piece.has_ozone for piece in pieces)
    if not has_ozone and (not partial or not any(piece.held() for piece in pieces)):
        raise DataError(" ".join([_no_ozone(named, pieces), *list(log.warnings)[:3]]))
    table, forecasts, step, units = merge(pieces, log)
    if forecasts is not None:
        forecasts = forecasts.rename(columns={"o3": "forecast_o3"})
    if "o3" not in table:
        if has_ozone:
            raise DataError(" ".join([f"no ozone is left of {named}.", *list(log.warnings)[:3]]))
        table.insert(2, "o3", float("nan"))
    table.attrs = {"units": {name: units[name] for name in table if name in units}, "simulated": simulated}
    warnings = list(log.warnings)
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"{len(warnings) - MAX_WARNINGS:,} more warnings. Read fewer files to see them."]
    set_aside = [(*what, count) for what, count in log.set_aside.items()]
    details = (list(log.formats), credits, list(log.columns), set_aside, log.overruled, files)
    return _narrowed(
        Observations(table, step, units.get("o3"), units, simulated, warnings, forecasts, *details), settings
    )


def _find(source: str | Path) -> list[Path]:
    path = user_path(source)
    # A glob may be absolute, which Path.glob does not allow.
    matches = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not matches or not str(source):
        hint = "" if path.suffix or len(path.parts) != 1 else f" It is also an {unknown('data set', source, DATASETS)}"
        raise DataError(f"no file or folder matches '{source}'.{hint}")
    files = []
    for match in matches:
        if match.is_dir():
            files += sorted(
                file for file in match.rglob("*") if is_data_file(file.relative_to(match)) and file.is_file()
            )
        elif match == path or is_data_file(Path(match.name)):
            files.append(match)
    if not files:
        raise DataError(f"'{source}' holds no CSV, Excel or Parquet file.")
    return list(dict.fromkeys(files))


def _layout(name: str, settings: DataSettings) -> Layout:
    given = settings.model_dump(include=set(Layout.model_fields))
    for pattern, layout in settings.files.items():
        if fnmatch(name, pattern):
            given |= layout.model_dump(exclude_defaults=True)
    return Layout.model_construct(**given)


def _read(sheet: Sheet, layout: Layout, log: Log, required: bool) -> list[Piece]:
    try:
        return [piece for table in tables(sheet, layout, log) for piece in read_table(table)]
    except NoTable as error:
        if required:
            raise
        log.warn(f"skipped {sheet.name}: {error}")
        return []


def _mapped(settings: DataSettings) -> list[tuple[str, str]]:
    """Each setting that names a column, with that name."""
    roles = ("station", "variable_column", "value_column", "unit_column", "flag_column", "issued")
    found = []
    for layout in (settings, *settings.files.values()):
        found += [(role, getattr(layout, role)) for role in roles if getattr(layout, role)]
        found += [("time", name) for name in layout.time] + [("columns", name) for name in layout.columns.values()]
    return found


def _check_names(settings: DataSettings, files: list[str], pieces: list[Piece], log: Log) -> None:
    """A setting may name a column that only some files have, but not one that none has."""
    for pattern in settings.files:
        if not any(fnmatch(name, pattern) for name in files):
            raise DataError(f"data.files: {unknown('file', pattern, files)}")
    keys = set(map(key, log.headers))
    for setting, name in _mapped(settings):
        if key(name) not in keys:
            raise DataError(f"data.{setting}: {unknown('column', name, log.headers)}")
    variables = {*VARIABLES, *(name for piece in pieces for name in piece.units)}
    for name in (name for layout in (settings, *settings.files.values()) for name in layout.units):
        if variable_name(name) not in variables:
            raise DataError(f"data.units: {unknown('variable', name, variables)}")


def _no_ozone(sources: str, pieces: list[Piece]) -> str:
    if not pieces:
        return f"there are no rows of measurements in {sources}."
    held = dict.fromkeys(name for piece in pieces for name in piece.held())
    if "o3" in held:
        return f"there is no measured ozone in {sources}, only forecasts with an issue time."
    return (
        f"there is no ozone in {sources}. It holds: {', '.join(list(held)[:40]) or 'no values'}. "
        "If one of these is measured ozone, name it with data.columns, as in {o3: NAME}."
    )


def _narrowed(observations: Observations, settings: DataSettings) -> Observations:
    if settings.start is None and settings.end is None:
        return observations
    table = observations.table
    days = table["time"].dt.floor("D")
    kept = table[days.between(pd.Timestamp(settings.start or days.min()), pd.Timestamp(settings.end or days.max()))]
    if not kept["o3"].count():
        measured = days[table["o3"].notna()]
        raise DataError(
            f"data.start and data.end select no ozone. It runs from {measured.min():%Y-%m-%d} "
            f"to {measured.max():%Y-%m-%d}."
        )
    return replace(observations, table=kept.reset_index(drop=True))
