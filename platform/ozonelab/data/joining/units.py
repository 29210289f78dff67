"""Bring each variable to one unit."""

from collections import defaultdict
from functools import partial

import numpy as np

from ozonelab.data.conversions import UNITS, common_unit, conversion
from ozonelab.data.joining.outline import Outline, rows_of
from ozonelab.data.packed import Packed
from ozonelab.data.reading.series import NeedsSettings, ReadingLog, StationSeries
from ozonelab.data.variables import GROUPS, is_chemistry_forecast
from ozonelab.data.workspace import Workspace
from ozonelab.errors import DataError

# What metric weather near the ground can be.
_POSSIBLE = {"temperature": (-90, 60), "dew_point": (-90, 40), "pressure": (500, 1100)}


def unify_units(series: list[Outline], rule: str, log: ReadingLog, workspace: Workspace) -> dict[str, str]:
    """Convert the series in place, and give the units that are known."""
    holders = defaultdict(list)
    for each in series:
        for variable in each.held:
            holders[variable].append(each)
    chemistry = [name for name in holders if is_chemistry_forecast(name) and all(e.is_archive for e in holders[name])]
    units: dict[str, str] = {}
    # Chemistry forecasts come second, since they are compared with the converted ozone.
    for variables in ([name for name in holders if name not in chemistry], chemistry):
        targets = {}
        for variable in variables:
            holding = holders[variable]
            if variable in chemistry and "o3" in holders and "o3" not in chemistry:
                target = _unit_of_measured_ozone(variable, holding, holders["o3"], units.get("o3"))
            else:
                target = _common_unit("o3" if variable in chemistry else variable, variable, holding, log)
            if target:
                targets[variable] = target
                for each in holding:
                    if _to_convert(each, {variable: target}):
                        log.explain(f"{variable} in {each.units[variable]}", f"converted to {target}")
        _convert_all([each for each in series if _to_convert(each, targets)], targets, rule, log, workspace)
        units |= targets
    return units


def _to_convert(series: Outline, targets: dict[str, str]) -> list[str]:
    return [name for name, unit in targets.items() if name in series.held and series.units[name] not in (None, unit)]


def _convert_all(
    series: list[Outline], targets: dict[str, str], rule: str, log: ReadingLog, workspace: Workspace
) -> None:
    keep, by_variable = workspace.keeper(), {variable: ReadingLog() for variable in targets}
    converted = workspace.spread(partial(_converted, targets, rule), series)
    for each, (rows, logs) in zip(series, converted, strict=True):
        each.rows = keep(rows)
        for variable, own in logs.items():
            by_variable[variable].add(own)
    for own in by_variable.values():
        log.add(own)


def _converted(targets: dict[str, str], rule: str, outline: Outline) -> tuple[Packed, dict[str, ReadingLog]]:
    series, logs = outline.series(), {variable: ReadingLog() for variable in _to_convert(outline, targets)}
    for variable, log in logs.items():
        _convert(series, variable, targets[variable], rule, log)
    return rows_of(series), logs


def _common_unit(kind: str, variable: str, holding: list[Outline], log: ReadingLog) -> str | None:
    stated = {unit: each for each in holding if (unit := each.units[variable])}
    if not stated:
        return None
    target, example = common_unit(kind, stated), next(iter(stated))
    for each in (each for each in holding if not each.units[variable]):
        problem = f"{each.file} states no unit for {variable}, while {stated[example].file} has it in {example}."
        if variable == "o3":
            raise DataError(f"{problem} Set data.unit to ug/m3, ppb or ppm.")
        is_metric = variable in _POSSIBLE or (variable in GROUPS["weather"] and stated.keys() == {target})
        if not is_metric or not _possible(variable, each.column(variable), share=0.99):
            raise NeedsSettings(
                f"{problem} Give that file's unit with data.units.",
                {"files": {each.file: {"units": {variable: example}}}},
            )
        log.explain(f"{variable} without a unit", f"taken as {target}")
    return target


def _unit_of_measured_ozone(
    variable: str, forecasts: list[Outline], measured: list[Outline], unit: str | None
) -> str | None:
    """A chemistry forecast that states no unit is in that of the measured ozone, unless its size says otherwise."""
    for each in forecasts:
        if each.units[variable] and not unit:
            raise DataError(
                f"{each.file} has {variable} in {each.units[variable]}, but the measured ozone states no unit. "
                "Set data.unit to ug/m3, ppb or ppm."
            )
    unstated = [each for each in forecasts if not each.units[variable]]
    if unstated and (level := _level(measured, "o3")) > 0:
        own = _level(unstated, variable)
        if own and not 1 / 100 < own / level < 100:
            raise DataError(
                f"{unstated[0].file} states no unit for {variable}, whose mean is {own:.3g} where ozone's is "
                f"{level:.3g}. Give it with data.units, as in {{{variable}: ppm}}."
            )
    return unit


def _level(series: list[Outline], variable: str) -> float:
    return float(np.nanmean([np.nanmean(each.column(variable)) for each in series]))


def _possible(variable: str, values: np.ndarray, share: float) -> bool:
    low, high = _POSSIBLE.get(variable, (-np.inf, np.inf))
    return bool(((values >= low) & (values <= high)).sum() >= share * np.isfinite(values).sum())


def _convert(series: StationSeries, variable: str, target: str, rule: str, log: ReadingLog) -> None:
    source, given = series.units[variable] or target, series.frame[variable].to_numpy()
    factor, offset = conversion(variable, source, target, rule)
    values = (given * factor + offset).round(9)
    if source == "sector":
        values[given == 0] = np.nan  # a calm
    if variable in _POSSIBLE:
        low, high = _POSSIBLE[variable]
        # Some stations send hPa under a header of mmHg, or °C under one of K.
        mislabelled = ((values < low) | (values > high)) & (given >= low) & (given <= high)
        if mislabelled.sum() > np.isfinite(given).sum() / 100:
            values[mislabelled] = given[mislabelled]
            log.warn(
                f"{series.file}: {variable} is labelled {source}, but values that fit only {target} were read as that."
            )
    is_ozone = is_chemistry_forecast(variable) and UNITS[source][1] >= 1000
    if (is_ozone and np.nanmedian(values) > 1000) or (variable == "pressure" and not _possible(variable, values, 0.5)):
        raise DataError(
            f"{series.file} gives {variable} in {source}, which makes it about {np.nanmedian(values):,.0f} "
            f"{target}. Give its true unit with data.units, as in {{{variable}: {target}}}."
        )
    series.frame[variable] = values
