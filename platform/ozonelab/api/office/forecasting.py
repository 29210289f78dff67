"""Forecasting with the champion: issuing a forecast, or replaying past ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ozonelab.api.champion_data import read_for
from ozonelab.api.observations import Data, Settings
from ozonelab.data.export import page_path, table_path, write_page, write_table
from ozonelab.errors import DataError, SpecError, TrackingError
from ozonelab.evaluation.launch import CELL
from ozonelab.operations.champion import Champion
from ozonelab.operations.issues import Condition, Issue, IssueLabel
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.network_forecast import NetworkForecast
from ozonelab.operations.origins import Origin, Period, parse_origins, parse_period
from ozonelab.operations.publishing import Published, archived_tables, published
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.loading import experiment_name, override
from ozonelab.spec.settings import refuse_other_settings
from ozonelab.spec.stations import choose_stations
from ozonelab.sweep.runner.workers import Workers
from ozonelab.tracking.archive import Archive, keep_for_later
from ozonelab.tracking.champions import Registry, keep_copy, kept_copy
from ozonelab.tracking.store import Store, plain_errors, server_uri

_MOST_NOTES = 30
"""Of each kind of problem. The archive keeps them all."""


@dataclass(frozen=True)
class Forecast:
    predictions: pd.DataFrame
    daily: pd.DataFrame
    """Per station and day: MDA8 and the highest hour with their intervals, probabilities, warning and category."""
    outlook: pd.DataFrame
    """Per station and coming day: the maximum, MDA8, their upper bounds, and whether an exceedance is likely."""
    unit: str | None
    limits: str
    notes: list[str]
    version: int
    condition: Condition
    """`complete`, `degraded` if something was late or missing, or `partial` if a station is left out."""
    left_out: dict[str, str] = field(default_factory=dict)
    """By station, why it has no forecast."""
    models: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The champion's `model` and `feature_set` at each `station`."""


def forecast(
    experiment: str | Path,
    data: Data,
    *,
    origin: Origin | Sequence[Origin] | None = None,
    period: Period | None = None,
    stations: Sequence[str] | str = (),
    unit: str | None = None,
    standard: str | float | None = None,
    settings: Settings = None,
    version: int | None = None,
    out: str | Path | None = None,
    daily: str | Path | None = None,
    bulletin: str | Path | None = None,
) -> Forecast:
    """Forecast from the data's end, and archive the forecast. Ozone is given in the data's unit.

    `origin` replays from each of those times instead, and `period` from each day of `FIRST..LAST`, with the baselines.
    `out`, `daily` and `bulletin` are files for the predictions, the daily table and the page.
    """
    refuse_other_settings(settings, ("data", "standard"), "forecast")
    name, origins = experiment_name(experiment), [*parse_origins(origin), *(parse_period(period) if period else ())]
    if bulletin and len(origins) > 1:
        raise SpecError("a bulletin shows one forecast. Give one --origin, or none.")
    store_problems: list[str] = []
    registry, number, loaded = _load(name, version, store_problems)
    champion = loaded.champion
    if standard is None and "standard" in {key.strip().lower() for key in settings or {}}:
        standard = override(Experiment(), settings or {}).standard
    with Workers() as workers:
        feed = read_for(champion, data, unit, settings, workers.map, standard)
    observations, end = feed.store, feed.end
    _check_destinations(out, daily, bulletin, observations.files)
    if late := [time for time in origins if time.normalize() > end]:
        raise DataError(f"the origin {late[0]:%Y-%m-%d} lies after the data's end, {end:%Y-%m-%d %H:%M}.")

    names = sorted({*champion.stations, *observations.index})
    chosen = choose_stations(stations, names) if stations else ()
    made = loaded.forecast(feed, origins, chosen, standard, with_baselines=not origins or bool(period))
    label = _label(champion, number, made, store_problems)
    if not origins:
        _archive(name, registry, Issue(label, *archived_tables(made), _notes(made, store_problems)), store_problems)
    tables = published(made, champion.unit, observations.unit, with_baselines=bool(period), is_replay=bool(origins))
    if out:
        write_table(tables.predictions, out)
    if daily:
        write_table(tables.daily, daily)
    if bulletin:
        from ozonelab.report.bulletin import render

        page = render(name, label, champion, made, tables, observations, store_problems, is_replay=bool(origins))
        write_page(page.encode(), bulletin)
    return Forecast(
        tables.predictions,
        tables.daily,
        tables.outlook,
        tables.unit,
        tables.limits_text,
        [*observations.warnings, *_notes(made, store_problems, _MOST_NOTES), *_replay_notes(champion, tables, origins)],
        number,
        _condition(made, store_problems),
        made.left_out,
        made.models.predictions[CELL].drop_duplicates(ignore_index=True),
    )


def _load(name: str, number: int | None, store_problems: list[str]) -> tuple[Registry | None, int, LoadedChampion]:
    """From the store or, if its server does not answer, from the copy that this machine keeps."""
    try:
        with plain_errors():
            registry = Registry(Store(), name)
    except TrackingError as error:
        with kept_copy(name) as copy:
            if not copy or number not in (None, copy[0]):
                raise
            store_problems.append(f"Version {copy[0]} was taken from this machine's copy, because {error}")
            return None, copy[0], LoadedChampion(copy[1])
    with plain_errors():
        version = registry.version(number)
        with registry.downloaded(version) as folder:
            if server_uri() and number is None:
                keep_copy(name, version.version, folder)
            return registry, version.version, LoadedChampion(folder)


def _check_destinations(
    out: str | Path | None, daily: str | Path | None, bulletin: str | Path | None, inputs: list[Path]
) -> None:
    """Before anything is issued, so that a typing mistake leaves no record."""
    paths = [table_path(path, inputs).resolve() for path in (out, daily) if path]
    if len(set(paths)) < len(paths):
        raise SpecError("--out and --daily name the same file.")
    if bulletin:
        page_path(bulletin)


def _archive(name: str, registry: Registry | None, issue: Issue, store_problems: list[str]) -> None:
    """A forecast that cannot be archived is still worth having."""
    if registry:
        try:
            with plain_errors():
                archive = Archive(registry.store, registry.experiment)
                archive.add_waiting(name)
                archive.add(issue)
            return
        except TrackingError as error:
            store_problems.append(f"The forecast was not archived, because {error}")
    try:
        keep_for_later(name, issue)
        store_problems.append("It waits on this machine, and the next `forecast` or `verify` archives it.")
    except OSError as error:
        store_problems.append(f"It could not be kept on this machine either: {error.strerror or error}.")


def _condition(made: NetworkForecast, store_problems: list[str]) -> Condition:
    if made.left_out:
        return Condition.PARTIAL
    return Condition.DEGRADED if made.problems or store_problems else Condition.COMPLETE


def _label(champion: Champion, number: int, made: NetworkForecast, store_problems: list[str]) -> IssueLabel:
    return IssueLabel(
        version=number,
        origin=made.models.predictions["origin"].max().to_pydatetime(),
        condition=_condition(made, store_problems),
        unit=champion.unit,
        target=champion.any_model.task.target,
        step=champion.any_model.step,
        standard=made.standard_name,
        simulated=made.simulated,
    )


def _notes(made: NetworkForecast, store_problems: list[str], most: int | None = None) -> list[str]:
    return [*store_problems, *made.what_was_missing(most), *made.notes]


def _replay_notes(champion: Champion, tables: Published, origins: list[pd.Timestamp]) -> list[str]:
    until = pd.Timestamp(champion.trained_until)
    if origins and tables.predictions["time"].min() <= until:
        return [f"The model was trained on data up to {until:%Y-%m-%d %H:%M}, so this replay flatters it."]
    return []
