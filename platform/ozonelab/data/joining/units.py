"""Bring each variable to one unit."""

from collections import defaultdict

import numpy as np

from ozonelab.data.conversions import UNITS, common_unit, conversion
from ozonelab.data.reading.series import NeedsSettings, ReadingLog, StationSeries
from ozonelab.data.variables import GROUPS, is_chemistry_forecast
from ozonelab.errors import DataError

# What metric weather near the ground can be.
_POSSIBLE = {"temperature": (-90, 60), "dew_point": (-90, 40), "pressure": (500, 1100)}


def unify_units(series: list[StationSeries], rule: str, log: ReadingLog) -> dict[str, str]:
    """Convert the series in place, and give the units that are known."""
    holders = defaultdict(list)
    for each in series:
        for variable in each.held():
            holders[variable].append(each)
    chemistry = [name for name in holders if is_chemistry_forecast(name) and all(e.is_archive for e in holders[name])]
    units: dict[str, str] = {}
    for variable in sorted(holders, key=lambda name: name in chemistry):
        holding = holders[variable]
        if variable in chemistry and "o3" in holders and "o3" not in chemistry:
            target = _unit_of_measured_ozone(variable, holding, holders["o3"], units.get("o3"))
        else:
            target = _common_unit("o3" if variable in chemistry else variable, variable, holding, log)
        if target:
            units[variable] = target
            for each in holding:
                _convert(each, variable, target, rule, log)
    return units


def _common_unit(kind: str, variable: str, holding: list[StationSeries], log: ReadingLog) -> str | None:
    stated = {unit: each for each in holding if (unit := each.units[variable])}
    if not stated:
        return None
    target, example = common_unit(kind, stated), next(iter(stated))
    for each in (each for each in holding if not each.units[variable]):
        problem = f"{each.file} states no unit for {variable}, while {stated[example].file} has it in {example}."
        if variable == "o3":
            raise DataError(f"{problem} Set data.unit to ug/m3, ppb or ppm.")
        is_metric = variable in _POSSIBLE or (variable in GROUPS["weather"] and stated.keys() == {target})
        if not is_metric or not _possible(variable, each.frame[variable].to_numpy(), share=0.99):
            raise NeedsSettings(
                f"{problem} Give that file's unit with data.units.",
                {"files": {each.file: {"units": {variable: example}}}},
            )
        log.explain(f"{variable} without a unit", f"taken as {target}")
    return target


def _unit_of_measured_ozone(
    variable: str, forecasts: list[StationSeries], measured: list[StationSeries], unit: str | None
) -> str | None:
    """A chemistry forecast that states no unit is in that of the measured ozone, unless its size says otherwise."""
    level = np.nanmean([np.nanmean(each.frame["o3"].to_numpy()) for each in measured])
    for each in forecasts:
        if each.units[variable] and not unit:
            raise DataError(
                f"{each.file} has {variable} in {each.units[variable]}, but the measured ozone states no unit. "
                "Set data.unit to ug/m3, ppb or ppm."
            )
    unstated = [each for each in forecasts if not each.units[variable]]
    if unstated and level > 0:
        own = np.nanmean([np.nanmean(each.frame[variable].to_numpy()) for each in unstated])
        if own and not 1 / 100 < own / level < 100:
            raise DataError(
                f"{unstated[0].file} states no unit for {variable}, whose mean is {own:.3g} where ozone's is "
                f"{level:.3g}. Give it with data.units, as in {{{variable}: ppm}}."
            )
    return unit


def _possible(variable: str, values: np.ndarray, share: float) -> bool:
    low, high = _POSSIBLE.get(variable, (-np.inf, np.inf))
    return bool(((values >= low) & (values <= high)).sum() >= share * np.isfinite(values).sum())


def _convert(series: StationSeries, variable: str, target: str, rule: str, log: ReadingLog) -> None:
    source, given = series.units[variable] or target, series.frame[variable].to_numpy()
    if source == target:
        return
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
    log.explain(f"{variable} in {source}", f"converted to {target}")
