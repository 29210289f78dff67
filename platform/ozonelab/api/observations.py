"""Read, show and export measurements."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ozonelab.data.export import write_table
from ozonelab.data.load import load
from ozonelab.data.observations import Observations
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

Source: TypeAlias = str | Path | pd.DataFrame
Data: TypeAlias = Source | Sequence[Source] | None
Settings = Mapping[str, Any] | None
_READING = ("data", "standard")  # the standard decides how ppb is converted


def sources(data: Data) -> list[Source]:
    given = [] if data is None else [data] if isinstance(data, Source | pd.Series) else list(data)
    return [one.to_frame(one.name or "o3") if isinstance(one, pd.Series) else one for one in given]


def observations_for(experiment: Experiment, data: Data) -> Observations:
    return load(sources(data) or experiment.data.source, experiment.data, rule=rule_of(experiment.standard))


def store_for(experiment: Experiment, data: Data, spread: Spread = map) -> StationStore:
    return StationStore.of(observations_for(experiment, data), experiment.quality, no_is_late(experiment.task))


def read_data(data: Data = None, *, experiment: str | Path | None = None, settings: Settings = None) -> Observations:
    """Observations as read, before quality checks. An experiment file or `settings` can say how to read them."""
    refuse_other_settings(settings, _READING, "read_data")
    return observations_for(for_reading(data, experiment, settings), data)


def show_data(data: Data = None, *, experiment: str | Path | None = None, settings: Settings = None) -> Summary:
    """What was read, how, and what the quality checks set aside."""
    refuse_other_settings(settings, (*_READING, "quality"), "data show")
    loaded = for_reading(data, experiment, settings)
    return summarise(observations_for(loaded, data), loaded.quality)


def export_data(
    data: Data, out: str | Path, *, experiment: str | Path | None = None, settings: Settings = None
) -> Observations:
    """Write the measurements as CSV or Parquet, and beside them any forecasts and the stations' places."""
    refuse_other_settings(settings, _READING, "data export")
    observations = read_data(data, experiment=experiment, settings=settings)
    for path, table in exported_tables(observations, out).items():
        write_table(table, path, spare=observations.files)
    return observations


def exported_tables(observations: Observations, out: str | Path) -> dict[Path, pd.DataFrame]:
    """The tables of an export, by file: `a.csv` brings `a_forecasts.csv` and `a_stations.csv`."""
    path = Path(out)
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    suffix = path.name.removeprefix(stem)
    tables = {path: observations.table}
    if observations.forecasts is not None:
        # In the header, so that CSV keeps the unit of forecast ozone too.
        headers = {name: f"{name} ({unit})" for name, unit in observations.units.items() if is_chemistry_forecast(name)}
        forecasts = observations.forecasts.rename(columns=headers)
        units = {name: unit for name, unit in observations.units.items() if name in forecasts}
        forecasts.attrs = {"units": units, "simulated": observations.simulated}
        tables[path.with_name(f"{stem}_forecasts{suffix}")] = forecasts
    if observations.stations is not None:
        tables[path.with_name(f"{stem}_stations{suffix}")] = observations.stations
    return tables


def for_reading(data: Data, experiment: str | Path | None, settings: Settings) -> Experiment:
    """The experiment that says how to read the data and, if none is given, which."""
    loaded = load_experiment(experiment, settings)
    if not sources(data) and experiment is None and "source" not in loaded.data.model_fields_set:
        raise SpecError("name the data to read, or with --experiment a file that does.")
    return loaded
