"""Forecasting with the champion."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ozonelab.api.observations import Data, Settings, sources
from ozonelab.data.export import write_table
from ozonelab.data.load import OtherFormat, load
from ozonelab.data.observations import Observations
from ozonelab.data.quality import check
from ozonelab.data.resample import resample
from ozonelab.data.variables import variable_name
from ozonelab.errors import DataError, TrackingError
from ozonelab.operations.champion import Champion, LoadedChampion
from ozonelab.operations.origins import Origin, parse_origins
from ozonelab.operations.outlook import COLUMNS, outlook
from ozonelab.spec.data import DataSettings
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.loading import experiment_name, override
from ozonelab.spec.stations import choose_stations
from ozonelab.standards import limits as standards
from ozonelab.standards.units import ozone_factor
from ozonelab.tracking.champions import downloaded, find_champion
from ozonelab.tracking.store import Store, plain_errors

_STALE = pd.Timedelta(days=2)
"""Above a day, because the station's clock may be half a day from this machine's."""
_HOUR = pd.Timedelta(hours=1)


@dataclass(frozen=True)
class Forecast:
    predictions: pd.DataFrame
    outlook: pd.DataFrame
    """Per station and day: the maximum, MDA8, their upper bounds, and whether an exceedance is likely or possible."""
    unit: str | None
    limits: str
    notes: list[str]


def forecast(
    experiment: str | Path,
    data: Data,
    *,
    origin: Origin | Sequence[Origin] | None = None,
    stations: Sequence[str] | str = (),
    unit: str | None = None,
    standard: str | float | None = None,
    settings: Settings = None,
    out: str | Path | None = None,
) -> Forecast:
    """Forecast from the data's end, or replay from each `origin`. Ozone is given in the data's unit."""
    name, origins = experiment_name(experiment), parse_origins(origin)
    with plain_errors():
        store = Store()
        if not (version := find_champion(store, name)):
            raise TrackingError(f"'{name}' has no champion. Make one with `ozonelab promote {name}`.")
        with downloaded(store, version) as folder:
            loaded = LoadedChampion(folder)
    champion = loaded.champion
    observations = _read(data, champion.reading, unit, settings)
    if champion.unit and not observations.unit and observations.table["o3"].notna().any():
        raise DataError(
            f"the model was trained on ozone in {champion.unit}, and the data states no unit. Give it with --unit."
        )
    end = observations.table["time"].max()
    if late := [time for time in origins if time.normalize() > end]:
        raise DataError(f"the origin {late[0]:%Y-%m-%d} lies after the data's end, {end:%Y-%m-%d %H:%M}.")

    table, notes = loaded.forecast(
        observations, origins, choose_stations(stations, champion.stations) if stations else ()
    )
    unit = observations.unit or champion.unit
    factor = ozone_factor(champion.unit, unit) if unit and champion.unit else 1.0
    table[["observed", "predicted", "lower", "upper"]] *= factor
    table["unit"] = unit or ""
    try:
        limits = standards.standard(
            standard or (champion.standard * factor if isinstance(champion.standard, float) else champion.standard),
            unit,
        )
    except standards.UnitNeeded:
        limits = None
        notes.append("Ozone's unit is not known, so no standard was applied. Give it with --unit.")
    notes += _timing_notes(champion, table, origins)
    if out:
        write_table(table, out, spare=observations.files)
    described = f"the {limits.name} standard (8-hour limit {limits.limit_8h:.0f})" if limits else ""
    days = _outlook(champion, observations, table, limits)
    if days.empty and table["lead"].any():
        notes.append("There is no outlook: it needs most of a day's hours, or a task.target of daily_max or mda8.")
    return Forecast(table, days, unit, described, [*observations.warnings, *notes])


def _read(data: Data, stored: DataSettings, unit: str | None, settings: Settings) -> Observations:
    """With the experiment's mapping, unless the files are in another format than it describes."""
    given = {**(settings or {}), **({"data.unit": unit} if unit else {})}
    own = override(Experiment(), given).data
    restated = {*map(variable_name, own.units), *["o3"] * bool(own.unit)}
    units = {name: text for name, text in stored.units.items() if variable_name(name) not in restated}
    try:
        reading = override(Experiment(data=stored.model_copy(update={"units": units})), given).data
        observations = load(sources(data), reading, partial=True)
    except OtherFormat:
        return load(sources(data), own.model_copy(update={"station_name": reading.station_name}), partial=True)
    for variable in sorted(observations.overruled.keys() - restated):
        raise DataError(f"{observations.overruled[variable]} Say which is right with --set data.units.{variable}=UNIT.")
    return observations


def _timing_notes(champion: Champion, table: pd.DataFrame, origins: list[pd.Timestamp]) -> list[str]:
    if origins:
        until = max(pd.Timestamp(member.trained_until) for member in champion.members.values())
        seen = table["time"].min() <= until
        return [f"The model was trained on data up to {until:%Y-%m-%d %H:%M}, so this replay flatters it."] * seen
    now, ends = pd.Timestamp.now(), table.groupby("station")["origin"].max()
    return [
        f"The newest origin at {', '.join(stale.index)} is {origin:%Y-%m-%d %H:%M}, {(now - origin).days:,} days ago. "
        "This is no forecast for tomorrow."
        for origin, stale in ends[ends < now - _STALE].groupby(ends)
    ]


def _outlook(
    champion: Champion, observations: Observations, table: pd.DataFrame, limits: standards.Standard | None
) -> pd.DataFrame:
    member_of = {station: member for member in champion.members.values() for station in member.serves}
    measured = check(observations, next(iter(member_of.values())).quality).inputs[["station", "time", "o3"]]
    measured = measured[measured["time"] >= table["origin"].min().normalize()]
    hourly = (resample(measured, observations.step, _HOUR) if observations.step < _HOUR else measured).set_index("time")
    days = [
        outlook(
            rows,
            hourly["o3"][hourly["station"] == station],
            member_of[station].recipe.task,
            pd.Timedelta(member_of[station].step),
            limits,
        )
        for (station, _), rows in table.groupby(["station", "origin"])
    ]
    return pd.concat(days, ignore_index=True) if days else pd.DataFrame(columns=COLUMNS)
