"""Reading measurements."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ozonelab.data.export import write_table
from ozonelab.data.load import load
from ozonelab.data.observations import Observations
from ozonelab.data.summary import Summary, summarise
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.loading import load_experiment

Source: TypeAlias = str | Path | pd.DataFrame
Data: TypeAlias = Source | Sequence[Source] | None
Settings = Mapping[str, Any] | None


def sources(data: Data) -> list[Source]:
    given = [] if data is None else [data] if isinstance(data, Source | pd.Series) else list(data)
    return [one.to_frame(one.name or "o3") if isinstance(one, pd.Series) else one for one in given]


def observations_for(experiment: Experiment, data: Data) -> Observations:
    return load(sources(data) or experiment.data.source, experiment.data)


def read_data(data: Data, *, experiment: str | Path | None = None, settings: Settings = None) -> Observations:
    """Observations as read, before quality checks. An experiment file or `settings` can say how to read them."""
    return observations_for(load_experiment(experiment, settings), data)


def show_data(data: Data, *, experiment: str | Path | None = None, settings: Settings = None) -> Summary:
    """What was read, and how."""
    loaded = load_experiment(experiment, settings)
    return summarise(observations_for(loaded, data), loaded.quality)


def export_data(
    data: Data, out: str | Path, *, experiment: str | Path | None = None, settings: Settings = None
) -> Observations:
    """Write the observations table as CSV or Parquet."""
    observations = read_data(data, experiment=experiment, settings=settings)
    write_table(observations.table, out, spare=observations.files)
    return observations
