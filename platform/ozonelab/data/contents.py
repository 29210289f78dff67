"""Read each input into stations' series, in tasks if there are any."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import pyarrow as pa

from ozonelab.data.inputs import Input
from ozonelab.data.joining.outline import Outline
from ozonelab.data.joining.stations import StationsTable, without_period
from ozonelab.data.reading.headers import find_column, find_role, has_coordinates, is_dated
from ozonelab.data.reading.parsed import NoTimes, parse
from ozonelab.data.reading.places import is_stations_table, read_stations_table
from ozonelab.data.reading.reader import read_series
from ozonelab.data.reading.series import NeedsSettings, ReadingLog
from ozonelab.data.reading.sheet import Sheet
from ozonelab.data.workspace import Keep, Workspace
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings, Layout
from ozonelab.spread import Spread

# A task gets files of about so many bytes. A much larger file is read here, as sending it would take several copies.
_BATCH_BYTES, _MAX_SENT_BYTES = 2_000_000, 64_000_000


@dataclass(frozen=True)
class _ArchiveSheet:
    file: str
    layout: Layout
    sheet: Sheet


@dataclass
class Contents:
    """What the inputs hold, before it is joined."""

    series: list[Outline] = field(default_factory=list)
    stations: StationsTable = field(default_factory=list)
    simulated: bool = False
    log: ReadingLog = field(default_factory=ReadingLog)
    archives: dict[str, list[_ArchiveSheet]] = field(default_factory=dict)
    """By kind, the sheets of forecasts that are still to be read."""

    def add(self, later: "Contents", keep: Keep) -> None:
        self.series += [replace(each, rows=keep(each.rows)) for each in later.series]
        self.stations += later.stations
        self.simulated = self.simulated or later.simulated
        self.log.add(later.log)
        for kind, sheets in later.archives.items():
            self.archives.setdefault(kind, []).extend(sheets)
        later.series, later.archives = [], {}


def read_inputs(
    inputs: Iterable[Input], settings: DataSettings, workspace: Workspace, places_only: bool = False
) -> Contents:
    contents, keep = Contents(), workspace.keeper()
    for part in _read_all(inputs, partial(_read_batch, settings, places_only), workspace.spread):
        contents.add(part, keep)
    # An archive often has a small file for each issue. Those of one kind are read as one sheet, which is far quicker.
    for kind in list(contents.archives):
        contents.add(_read_archive(contents.archives.pop(kind)), keep)
    return contents


def _read_all(inputs: Iterable[Input], read: partial[Contents], spread: Spread) -> Iterator[Contents]:
    def is_sent(item: Input) -> bool:
        return spread is not map and (size := item.size()) is not None and size <= _MAX_SENT_BYTES

    for sent, run in groupby(inputs, is_sent):
        items = list(run)
        yield from spread(read, _batches(items)) if sent else (read([item]) for item in items)


def _batches(items: list[Input]) -> Iterator[list[Input]]:
    batch, size = [], 0
    for item in items:
        batch.append(item.carried())
        size += item.size() or 0
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _read_batch(settings: DataSettings, places_only: bool, items: list[Input]) -> Contents:
    contents = Contents()
    for item in items:
        layout = item.layout(settings)
        with _naming(item.name):
            for sheet in item.sheets(layout):
                contents.simulated = contents.simulated or sheet.is_simulated()
                if is_stations_table(sheet):
                    contents.stations += read_stations_table(sheet, layout.station)
                    contents.log.headers |= dict.fromkeys(sheet.header)
                    contents.log.explain(sheet.name, "the stations table")
                elif not _is_archive(sheet, layout):
                    contents.series += _read(sheet, layout, contents.log, item.required and sheet.name == item.name)
                elif not places_only:
                    of_kind = contents.archives.setdefault(_kind(sheet, layout), [])
                    of_kind.append(_ArchiveSheet(item.name, layout, sheet))
    return contents


def _read_archive(sheets: list[_ArchiveSheet]) -> Contents:
    contents, first = Contents(), sheets[0]
    with _naming(first.file):
        contents.series = _read(_stacked([each.sheet for each in sheets]), first.layout, contents.log, required=True)
    return contents


@contextmanager
def _naming(file: str) -> Iterator[None]:
    """Errors say which file they are about."""
    try:
        yield
    except DataError as error:
        error.args = (f"{file}: {error}",)
        if isinstance(error, NeedsSettings):
            error.file = file
        raise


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


def _read(sheet: Sheet, layout: Layout, log: ReadingLog, required: bool) -> list[Outline]:
    try:
        return [Outline.of(series) for parsed in parse(sheet, layout, log) for series in read_series(parsed)]
    except NoTimes as error:
        if required or _looks_like_measurements(sheet):
            raise
        log.warn(f"skipped {sheet.name}: {error}")
        return []


def _looks_like_measurements(sheet: Sheet) -> bool:
    rows = sheet.first_rows(30)
    return len(sheet.header) > 1 and sum(map(is_dated, rows)) >= 20
