"""From files, folders, globs, data frames and names of data sets to observations."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd

from ozonelab.data.advice.message import with_advice
from ozonelab.data.contents import Contents, read_inputs
from ozonelab.data.inputs import Input, Source, data_set, find_inputs, matches
from ozonelab.data.joining import stations as places
from ozonelab.data.joining.merge import Conventions, Merged, merge, variables_of
from ozonelab.data.joining.one_station import OzoneTotals, within
from ozonelab.data.joining.outline import Outline
from ozonelab.data.observations import Observations
from ozonelab.data.reading.series import NeedsSettings
from ozonelab.data.sources.demo import demo
from ozonelab.data.tables import StationTables
from ozonelab.data.variables import VARIABLES, key, variable_name
from ozonelab.data.workspace import Workspace
from ozonelab.errors import DataError, unknown
from ozonelab.spec.data import DataSettings

MAX_WARNINGS = 20
_DEFAULTS = DataSettings()


class OtherFormat(DataError):
    """The files have none of the columns that the settings name."""


def load(
    sources: Sequence[Source],
    settings: DataSettings = _DEFAULTS,
    partial: bool = False,
    *,
    rule: str = "eu",
    utc_offset: timedelta | None = None,
    end_stamped: Sequence[str] = (),
    stations: Sequence[str] = (),
) -> Observations:
    """Read the sources as one network, before quality checks. Gases are converted by the standard's `rule`.

    `partial` data, such as a forecast is made from, may lack ozone and some of what the settings name. It is read
    like the data that the model learned from, whose `utc_offset`, `end_stamped` and `stations` are given.
    """
    if is_demo(sources):
        return _demo(settings)
    conventions = Conventions(rule, utc_offset, end_stamped, stations)
    return read_tables(sources, find_inputs(sources), settings, partial, conventions, Workspace()).into_observations()


def is_demo(sources: Sequence[Source]) -> bool:
    return len(sources) == 1 and data_set(sources[0]) == "demo"


def read_tables(
    sources: Sequence[Source],
    inputs: list[Input],
    settings: DataSettings,
    partial: bool,
    conventions: Conventions,
    workspace: Workspace,
) -> StationTables:
    """The network by station. `inputs` are what the sources name."""
    named = ", ".join("the DataFrame" if isinstance(each, pd.DataFrame) else str(each) for each in sources[:3])

    def read(settings: DataSettings) -> tuple[Contents, Merged]:
        contents = read_inputs(inputs, settings, workspace)
        has_ozone = _check_contents(contents, inputs, named, settings, partial)
        merged = merge(contents.series, contents.stations, settings, conventions, contents.log, workspace)
        if has_ozone and not merged.ozone:
            raise DataError(" ".join([f"no ozone is left of {named}.", *list(contents.log.warnings)[:3]]))
        return contents, merged

    try:
        contents, merged = read(settings)
    except NeedsSettings as error:
        raise DataError(with_advice(error, inputs, settings, lambda advised: read(advised)[1])) from error
    if (settings.start or settings.end) and not merged.keeps_ozone:
        raise _empty_period(merged.ozone)
    return _tables(inputs, contents, merged)


def load_stations(sources: Sequence[Source], settings: DataSettings = _DEFAULTS) -> pd.DataFrame:
    """The places of the measuring stations or, without measurements, of all in the stations table."""
    spooling = Workspace(folder=Path(tempfile.gettempdir()))
    contents = read_inputs(find_inputs(sources), settings, spooling, places_only=True)
    places.name_stations(contents.series, (), contents.log)
    found = places.find_places(contents.series, contents.stations, contents.log)
    if with_ozone := {each.station for each in contents.series if each.has_ozone}:
        found = {name: place for name, place in found.items() if name in with_ozone}
    else:
        found = {names[0]: place for names, place in contents.stations} or found
    if (frame := places.places_frame(found)) is None:
        raise DataError(
            "the places of the stations are not known. Add a table with the columns station, latitude and longitude."
        )
    return frame


def _check_contents(contents: Contents, inputs: list[Input], named: str, settings: DataSettings, partial: bool) -> bool:
    """Stop unless they are worth joining. Gives whether they hold ozone."""
    series, log = contents.series, contents.log
    if not partial:
        _check_names(settings, [item.name for item in inputs], contents)
    elif (mapped := _mapped(settings)) and {key(name) for _, name in mapped}.isdisjoint(map(key, log.headers)):
        raise OtherFormat(f"data.{mapped[0][0]}: {unknown('column', mapped[0][1], log.headers)}")
    has_ozone = any(each.has_ozone for each in series)
    if not has_ozone and (not partial or not any(each.held for each in series)):
        raise NeedsSettings(" ".join([_no_ozone(named, series), *list(log.warnings)[:3]]))
    return has_ozone


def _tables(inputs: list[Input], contents: Contents, merged: Merged) -> StationTables:
    log, warnings = contents.log, list(contents.log.warnings)
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"{len(warnings) - MAX_WARNINGS:,} more warnings. Read fewer files to see them."]
    return StationTables(
        step=merged.step,
        unit=merged.units.get("o3"),
        units=merged.units,
        simulated=contents.simulated,
        warnings=warnings,
        formats=list(log.formats),
        credits=list(dict.fromkeys(item.credit for item in inputs if item.credit)),
        columns=list(log.columns),
        set_aside=[(*what, count) for what, count in log.set_aside.items()],
        overruled=log.overruled,
        files=[item.content for item in inputs if isinstance(item.content, Path)],
        stations=merged.stations,
        utc_offset=None if merged.utc_offset is None else timedelta(seconds=merged.utc_offset),
        end_stamped=tuple(log.end_stamped),
        variables=list(dict.fromkeys(["o3", *variables_of(merged.measured.values())])),
        forecast_variables=variables_of(merged.forecasts.values()),
        measured={name: each.rows for name, each in merged.measured.items() if each.size},
        archives={name: each.rows for name, each in merged.forecasts.items()},
    )


def _mapped(settings: DataSettings) -> list[tuple[str, str]]:
    """Each setting that names a column, with that name."""
    roles = ("station", "variable_column", "value_column", "unit_column", "flag_column", "issued")
    found = []
    for layout in (settings, *settings.files.values()):
        found += [(role, getattr(layout, role)) for role in roles if getattr(layout, role)]
        found += [("time", name) for name in layout.time] + [("hour_columns", name) for name in layout.hour_columns]
        found += [("columns", name) for name in layout.columns.values()]
    return found


def _check_names(settings: DataSettings, files: list[str], contents: Contents) -> None:
    """A setting may name a column that only some files have, but not one that none has."""
    for pattern in settings.files:
        if not any(matches(name, pattern) for name in files):
            raise DataError(f"data.files: {unknown('file', pattern, files)}")
    keys = {key(name).lstrip("0") for name in contents.log.headers}
    for setting, name in _mapped(settings):
        if key(name).lstrip("0") not in keys:
            raise DataError(f"data.{setting}: {unknown('column', name, contents.log.headers)}")
    variables = {*VARIABLES, *(name for each in contents.series for name in each.units)}
    for name in (name for layout in (settings, *settings.files.values()) for name in layout.units):
        if variable_name(name) not in variables:
            raise DataError(f"data.units: {unknown('variable', name, variables)}")


def _no_ozone(sources: str, series: list[Outline]) -> str:
    if not series:
        return f"there are no rows of measurements in {sources}."
    held = dict.fromkeys(name for each in series for name in each.held)
    if all(each.is_archive for each in series) or "forecast_o3" in held:
        return f"there is no measured ozone in {sources}, only forecasts with an issue time."
    return f"there is no ozone in {sources}. It holds: {', '.join(list(held)[:40]) or 'no values'}."


def _demo(settings: DataSettings) -> Observations:
    whole = demo()
    table = within(whole.table, settings.start, settings.end)
    if not table["o3"].count():
        raise _empty_period(list(filter(None, [OzoneTotals.of(whole.table)])))
    return replace(whole, table=table.reset_index(drop=True))


def _empty_period(ozone: list[OzoneTotals]) -> DataError:
    problem = "data.start and data.end select no ozone."
    if not ozone:
        return DataError(problem)
    first, last = min(each.first for each in ozone), max(each.last for each in ozone)
    return DataError(f"{problem} It runs from {first:%Y-%m-%d} to {last:%Y-%m-%d}.")
