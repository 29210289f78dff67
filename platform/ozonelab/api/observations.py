"""Read, show and export measurements."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ozonelab.data.export import table_path, write_table
from ozonelab.data.keeping.load_store import load_store
from ozonelab.data.load import load
from ozonelab.data.observations import Description, Observations
from ozonelab.data.store import StationStore
from ozonelab.data.summary import Summary, summarise
from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.errors import SpecError
from ozonelab.samples.timing import no_is_late
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.loading import load_experiment
from ozonelab.spec.settings import refuse_other_settings
from ozonelab.spread import Spread
from ozonelab.standards.limits import rule_of
from ozonelab.sweep.runner.workers import Workers

Source: TypeAlias = str | Path | pd.DataFrame
Data: TypeAlias = Source | Sequence[Source] | None
Settings = Mapping[str, Any] | None
_READING = ("data", "standard")  # the standard decides how ppb is converted


def sources(data: Data) -> list[Source]:
    given = [] if data is None else [data] if isinstance(data, Source | pd.Series) else list(data)
    return [one.to_frame(one.name or "o3") if isinstance(one, pd.Series) else one for one in given]


def observations_for(experiment: Experiment, data: Data) -> Observations:
    return load(sources(data) or experiment.data.source, experiment.data, rule=rule_of(experiment.standard))


def store_for(experiment: Experiment, data: Data, spread: Spread = map, keep: bool = False) -> StationStore:
    given, rule = sources(data) or experiment.data.source, rule_of(experiment.standard)
    return load_store(
        given, experiment.data, experiment.quality, no_is_late(experiment.task), rule=rule, spread=spread, keep=keep
    )


def read_store(experiment: Experiment, data: Data) -> StationStore:
    """For a command that has no other use for workers. Large data is read by some on this machine."""
    with Workers() as workers:
        return store_for(experiment, data, workers.map)


def read_data(data: Data = None, *, experiment: str | Path | None = None, settings: Settings = None) -> Observations:
    """Observations as read, before quality checks. An experiment file or `settings` can say how to read them."""
    refuse_other_settings(settings, _READING, "read_data")
    return observations_for(for_reading(data, experiment, settings), data)


def show_data(data: Data = None, *, experiment: str | Path | None = None, settings: Settings = None) -> Summary:
    """What was read, how, and what the quality checks set aside."""
    refuse_other_settings(settings, (*_READING, "quality"), "data show")
    return summarise(read_store(for_reading(data, experiment, settings), data))


@dataclass(frozen=True, kw_only=True)
class Exported(Description):
    """What was exported. The tables are brought into memory only if they are asked for."""

    written: list[Path]
    _store: StationStore = field(repr=False)

    @cached_property
    def _observations(self) -> Observations:
        store = self._store
        return replace(store, measured=dict(store.measured), archives=dict(store.archives)).into_observations()

    @property
    def table(self) -> pd.DataFrame:
        return self._observations.table

    @property
    def forecasts(self) -> pd.DataFrame | None:
        return self._observations.forecasts


def export_data(
    data: Data, out: str | Path, *, experiment: str | Path | None = None, settings: Settings = None
) -> Exported:
    """Write the measurements as CSV or Parquet, and beside them any forecasts and the stations' places."""
    refuse_other_settings(settings, _READING, "data export")
    reading = for_reading(data, experiment, settings)
    table_path(out)  # A wrong name is refused before a long read.
    store = read_store(reading, data)
    tables = _exported_tables(store, Path(out))
    for path in tables:
        table_path(path, spare=store.files)
    for path, parts in tables.items():
        write_table(parts, path)
    return Exported(**store.described(), written=list(tables), _store=store)


def _exported_tables(store: StationStore, path: Path) -> dict[Path, Iterable[pd.DataFrame]]:
    """The tables of an export, by file: `a.csv` brings `a_forecasts.csv` and `a_stations.csv`."""
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    suffix = path.name.removeprefix(stem)
    tables: dict[Path, Iterable[pd.DataFrame]] = {path: store.tables()}
    if store.archives:
        tables[path.with_name(f"{stem}_forecasts{suffix}")] = _exported_forecasts(store)
    if store.stations is not None:
        tables[path.with_name(f"{stem}_stations{suffix}")] = [store.stations]
    return tables


def _exported_forecasts(store: StationStore) -> Iterator[pd.DataFrame]:
    # In the header, so that CSV keeps the unit of forecast ozone too.
    headers = {name: f"{name} ({unit})" for name, unit in store.units.items() if is_chemistry_forecast(name)}
    for table in store.forecast_tables():
        forecasts = table.rename(columns=headers)
        units = {name: unit for name, unit in store.units.items() if name in forecasts}
        forecasts.attrs = {"units": units, "simulated": store.simulated}
        yield forecasts


def for_reading(data: Data, experiment: str | Path | None, settings: Settings) -> Experiment:
    """The experiment that says how to read the data and, if none is given, which."""
    loaded = load_experiment(experiment, settings)
    if not sources(data) and experiment is None and "source" not in loaded.data.model_fields_set:
        raise SpecError("name the data to read, or with --experiment a file that does.")
    return loaded
