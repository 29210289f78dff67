"""Find the files that sources name, and read each into stations' series."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from ozonelab.data.joining.stations import StationsTable, without_period
from ozonelab.data.reading.files import is_data_file, open_sheets
from ozonelab.data.reading.headers import find_column, find_role, has_coordinates, header_finder, is_dated
from ozonelab.data.reading.parsed import NoTimes, parse
from ozonelab.data.reading.places import is_stations_table, read_stations_table
from ozonelab.data.reading.reader import read_series
from ozonelab.data.reading.series import NeedsSettings, ReadingLog, StationSeries
from ozonelab.data.reading.sheet import Sheet, from_frame
from ozonelab.data.sources.datasets import DATASETS, fetch
from ozonelab.data.sources.demo import demo
from ozonelab.errors import DataError, unknown
from ozonelab.home import user_path
from ozonelab.spec.data import DataSettings, Layout

Source: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True)
class Input:
    content: Path | pd.DataFrame
    required: bool = True
    """False for a file that was only found in a folder, and so may be a note."""
    credit: str = ""

    @property
    def name(self) -> str:
        return self.content.name if isinstance(self.content, Path) else "the DataFrame"

    def layout(self, settings: DataSettings) -> Layout:
        given = settings.model_dump(include=set(Layout.model_fields))
        for pattern, layout in settings.files.items():
            if matches(self.name, pattern):
                given |= layout.model_dump(exclude_defaults=True)
        return Layout.model_construct(**given)

    def sheets(self, layout: Layout) -> Iterator[Sheet]:
        if isinstance(self.content, Path):
            yield from open_sheets(self.content, header_finder(layout.time), layout.encoding)
        else:
            yield from_frame(self.content)


@dataclass
class Contents:
    """What the inputs hold, before it is joined."""

    series: list[StationSeries] = field(default_factory=list)
    stations: StationsTable = field(default_factory=list)
    simulated: bool = False
    log: ReadingLog = field(default_factory=ReadingLog)


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch(name, pattern)


def data_set(source: Source) -> str | None:
    """The data set that a source names, unless there is such a path."""
    if isinstance(source, pd.DataFrame) or str(source).lower() not in DATASETS or Path(source).exists():
        return None
    return str(source).lower()


def find_inputs(sources: Sequence[Source]) -> list[Input]:
    inputs = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            inputs.append(Input(source))
        elif name := data_set(source):
            credit = f"{name}: {DATASETS[name].source}. Licence: {DATASETS[name].licence}."
            contents = [demo().table, demo().stations] if name == "demo" else fetch(name)
            inputs += [Input(content, credit=credit) for content in contents if content is not None]
        else:
            inputs += [Input(path, path == user_path(source)) for path in _find_files(source)]
    return inputs


def _find_files(source: str | Path) -> list[Path]:
    path = user_path(source)
    # A glob may be absolute, which Path.glob does not allow.
    found = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not found or not str(source):
        hint = "" if path.suffix or len(path.parts) != 1 else f" It is also an {unknown('data set', source, DATASETS)}"
        raise DataError(f"no file or folder matches '{source}'.{hint}")
    files = []
    for match in found:
        if match.is_dir():
            files += sorted(
                file for file in match.rglob("*") if is_data_file(file.relative_to(match)) and file.is_file()
            )
        elif match == path or is_data_file(Path(match.name)):
            files.append(match)
    if not files:
        raise DataError(f"'{source}' holds no CSV, Excel or Parquet file.")
    return list(dict.fromkeys(files))


@contextmanager
def _naming(item: Input) -> Iterator[None]:
    """Errors say which file they are about."""
    try:
        yield
    except DataError as error:
        error.args = (f"{item.name}: {error}",)
        if isinstance(error, NeedsSettings):
            error.file = item.name
        raise


def read_inputs(inputs: Iterable[Input], settings: DataSettings, places_only: bool = False) -> Contents:
    contents = Contents()
    archives: dict[str, list[tuple[Input, Layout, Sheet]]] = {}
    for item in inputs:
        layout = item.layout(settings)
        with _naming(item):
            for sheet in item.sheets(layout):
                contents.simulated = contents.simulated or sheet.is_simulated()
                if is_stations_table(sheet):
                    contents.stations += read_stations_table(sheet, layout.station)
                    contents.log.headers |= dict.fromkeys(sheet.header)
                    contents.log.explain(sheet.name, "the stations table")
                elif not _is_archive(sheet, layout):
                    contents.series += _read(sheet, layout, contents.log, item.required and sheet.name == item.name)
                elif not places_only:
                    archives.setdefault(_kind(sheet, layout), []).append((item, layout, sheet))
    # An archive often has a small file for each issue. Those of one kind are read as one sheet, which is far quicker.
    while archives:
        items, layouts, sheets = zip(*archives.pop(next(iter(archives))), strict=True)
        with _naming(items[0]):
            contents.series += _read(_stacked(sheets), layouts[0], contents.log, required=True)
    return contents


def _is_archive(sheet: Sheet, layout: Layout) -> bool:
    named = find_column(sheet.header, [layout.issued] if layout.issued else [])
    return named is not None or find_role(sheet.header, "issued") is not None


def _kind(sheet: Sheet, layout: Layout) -> str:
    names_place = layout.station or find_role(sheet.header, "station") is not None or has_coordinates(sheet.header)
    types = [column.type for column in sheet.columns]
    station = "" if names_place else without_period(sheet.stem)
    return str([sheet.header, types, sheet.title, sheet.units, sheet.separator, layout.__dict__, station])


def _stacked(sheets: Sequence[Sheet]) -> Sheet:
    if len(sheets) == 1:
        return sheets[0]
    columns = [
        pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
        for parts in zip(*(sheet.columns for sheet in sheets), strict=True)
    ]
    columns = [pa.chunked_array([column.combine_chunks()]) for column in columns]
    return replace(sheets[0], columns=columns, overlong=tuple(row for sheet in sheets for row in sheet.overlong))


def _read(sheet: Sheet, layout: Layout, log: ReadingLog, required: bool) -> list[StationSeries]:
    try:
        return [series for parsed in parse(sheet, layout, log) for series in read_series(parsed)]
    except NoTimes as error:
        if required or _looks_like_measurements(sheet):
            raise
        log.warn(f"skipped {sheet.name}: {error}")
        return []


def _looks_like_measurements(sheet: Sheet) -> bool:
    rows = sheet.first_rows(30)
    return len(sheet.header) > 1 and sum(map(is_dated, rows)) >= 20
