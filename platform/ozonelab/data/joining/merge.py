"""Settle what holds for the whole network, from the outlines of its series, and then join each station."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import pandas as pd

from ozonelab.data.joining import grid, stations
from ozonelab.data.joining.clock import NetworkClock, find_clock, on_clock
from ozonelab.data.joining.one_station import JoinedStation, JoinedTable, OzoneTotals, Timeline, join_station
from ozonelab.data.joining.outline import Outline, rows_of
from ozonelab.data.joining.units import unify_units
from ozonelab.data.reading.series import ReadingLog
from ozonelab.data.variables import VARIABLES
from ozonelab.data.workspace import Workspace
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings

Shares = dict[str, list[Outline]]
"""By station, the series that serve it."""


@dataclass(frozen=True)
class Conventions:
    """What is settled before the files are joined: by the experiment, or by the data that a champion learned from."""

    rule: str = "eu"
    utc_offset: timedelta | None = None
    end_stamped: Sequence[str] = ()
    stations: Sequence[str] = ()


@dataclass(frozen=True)
class Merged:
    measured: dict[str, JoinedTable]
    forecasts: dict[str, JoinedTable]
    ozone: list[OzoneTotals]
    """Of each station that has any, within `data.start` and `data.end` or not."""
    keeps_ozone: bool
    """Whether any is within them."""
    step: pd.Timedelta
    utc_offset: float | None
    stations: pd.DataFrame | None
    units: dict[str, str]


def merge(
    series: list[Outline],
    table: stations.StationsTable,
    settings: DataSettings,
    given: Conventions,
    log: ReadingLog,
    workspace: Workspace,
) -> Merged:
    """The list of series is emptied, to spare memory."""
    units = unify_units(series, given.rule, log, workspace)
    stations.name_stations(series, given.stations, log)
    series[:] = sorted(_split_by_step(series, workspace), key=lambda each: not each.has_ozone)
    step = _settle_steps(series, given, log)
    bound = None if given.utc_offset is None else given.utc_offset.total_seconds()
    clock = find_clock(series, settings.timezone, bound)
    places = stations.find_places(series, table, log)
    shares = _shares(series, stations.served_stations(series, places, log), clock, log, workspace)
    joined = _join(shares, Timeline(clock, step, _phase(shares, step, clock), settings.start, settings.end), workspace)
    for each in joined.values():
        log.add(each.log)
    joined = dict(sorted(joined.items()))
    measured = {name: each.measured for name, each in joined.items() if each.measured}
    if not measured:
        raise DataError("there are no measurements, only forecasts with an issue time.")
    return Merged(
        measured,
        {name: each.forecasts for name, each in joined.items() if each.forecasts},
        [each.ozone for each in joined.values() if each.ozone],
        any(each.keeps_ozone for each in joined.values()),
        step,
        clock.offset if clock.covers_all else None,
        stations.places_frame({name: place for name, place in places.items() if name in measured}),
        units,
    )


def variables_of(tables: Iterable[JoinedTable]) -> list[str]:
    """The variables that any of the tables holds: those that we know in their order, and then the others."""
    present = {name for table in tables for name in table.variables}
    return [*(name for name in VARIABLES if name in present), *sorted(present - set(VARIABLES))]


def _split_by_step(series: list[Outline], workspace: Workspace) -> list[Outline]:
    keep, result = workspace.keeper(), []
    split = iter(workspace.spread(_parts, [each for each in series if each.steps.changes]))
    for each in series:
        result += [replace(part, rows=keep(part.rows)) for part in next(split)] if each.steps.changes else [each]
    return result


def _parts(outline: Outline) -> list[Outline]:
    return [Outline.of(part) for part in grid.split_by_step(outline.series())]


def _settle_steps(series: list[Outline], given: Conventions, log: ReadingLog) -> pd.Timedelta:
    """Give each series its own step and the meaning of its stamps. The network's step is ozone's."""
    leading = [each for each in series if each.has_ozone] or series
    steps = [grid.known_step(each.steps.of_readings) for each in leading if each.steps.has_enough]
    if not steps:
        times = pd.concat([grid.reading_times(each.series()) for each in leading])
        steps = [grid.find_step(times, leading[0].file)]
    step = grid.common_step(steps)
    for each in series:
        each.step = each.steps.own(step)
        if each.layout.stamp is None and (each.header in log.end_stamped or each.header in given.end_stamped):
            each.layout = each.layout.with_(stamp="end")
            log.explain(each.file, "stamps end their intervals, as in files like it")
    return step


def _shares(
    series: list[Outline], served: list[list[str]], clock: NetworkClock, log: ReadingLog, workspace: Workspace
) -> Shares:
    """A series that stations share is brought to the clock here, and so only once."""
    keep, shares = workspace.keeper(), defaultdict(list)
    for names in served:
        each = series.pop(0)
        if each.is_archive or len(names) != 1:
            timed = on_clock(each.series(), clock, log)
            each = replace(each, rows=keep(rows_of(timed)), size=len(timed.frame), offsets={}, is_on_clock=True)
        for name in names if each.size else ():
            shares[name].append(replace(each, station=name))
    return shares


def _phase(shares: Shares, step: pd.Timedelta, clock: NetworkClock) -> pd.Timedelta:
    first = next((each for own in shares.values() for each in own if each.step == step), None)
    if first is None or not first.has_ozone:
        return pd.Timedelta(0)
    series = first.series() if first.is_on_clock else on_clock(first.series(), clock, ReadingLog())
    return grid.find_phase(series.frame["time"], step)


def _join(shares: Shares, timeline: Timeline, workspace: Workspace) -> dict[str, JoinedStation]:
    keep, names, joined = workspace.keeper(), list(shares), {}
    results = workspace.spread(partial(join_station, timeline), (shares.pop(name) for name in names))
    for name, station in zip(names, results, strict=True):
        for table in filter(None, (station.measured, station.forecasts)):
            table.rows = keep(table.rows)
        joined[name] = station
    return joined
