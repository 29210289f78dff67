"""What a launch stored: the latest, or the one that `launch` numbers."""

import webbrowser
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from ozonelab.api.finished import file_stem
from ozonelab.data.export import write_page, write_table
from ozonelab.data.parquet_columns import ParquetColumns
from ozonelab.data.predictions import labelled
from ozonelab.errors import SpecError, TrackingError
from ozonelab.evaluation.launch import CELL, Pair
from ozonelab.evaluation.leaderboard import run_ids_by_station, scored
from ozonelab.spec.loading import experiment_name
from ozonelab.threads import in_threads
from ozonelab.tracking.launches import StoredLaunch, stored_launch
from ozonelab.tracking.store import plain_errors
from ozonelab.tracking.ui import serving

if TYPE_CHECKING:
    from ozonelab.report.reader import Report

_MOST_QUANTILES = 99


@plain_errors()
def results(experiment: str | Path, launch: int | None = None) -> pd.DataFrame:
    """One row per model, station and feature set."""
    stored = stored_launch(experiment_name(experiment), launch)
    table = stored.table("results")
    if deleted := stored.deleted_cells(table["run_id"].dropna()):
        table.attrs["caveats"] = [
            *table.attrs["caveats"],
            f"{len(deleted)} of these cells, such as '{deleted[0].info.run_name}', were deleted in MLflow. Launch "
            f"{stored.number} keeps their scores, but they cannot be promoted until `{stored.restore_command}`.",
        ]
    return table


@plain_errors()
def results_by(experiment: str | Path, by: str, launch: int | None = None) -> pd.DataFrame:
    """Test scores by season, year, month, hour or lead, with the launch's own winner and baselines."""
    from ozonelab.evaluation.profiles import breakdown

    stored = stored_launch(experiment_name(experiment), launch)
    table = stored.table("results")
    run_ids = run_ids_by_station(table)
    return breakdown(table, lambda station: read_cells(stored, run_ids[station], "predictions"), stored.metric, by)


@plain_errors()
def predictions(
    experiment: str | Path, launch: int | None = None, *, daily: bool = False, quantiles: Sequence[float] = ()
) -> pd.DataFrame:
    """Every test forecast, with a column for each of `quantiles`; or the daily table."""
    return pd.concat(_forecasts(experiment, launch, daily, quantiles), ignore_index=True)


@plain_errors()
def export_predictions(
    experiment: str | Path,
    out: str | Path,
    launch: int | None = None,
    *,
    daily: bool = False,
    quantiles: Sequence[float] = (),
) -> None:
    """Write what `predictions` gives as CSV or Parquet, with one cell in memory at a time."""
    write_table(_forecasts(experiment, launch, daily, quantiles), out)


def write_report(experiment: str | Path, out: str | Path | None = None, launch: int | None = None) -> Path:
    """Save the report, by default in the current folder as `NAME.html`, or `NAME.3.html` for `launch=3`."""
    name = experiment_name(experiment)
    with plain_errors():
        page = stored_launch(name, launch).read("report.html")
    return write_page(page, out or (f"{file_stem(name)}.{launch}.html" if launch else f"{file_stem(name)}.html"))


@plain_errors()
def read_report(experiment: str | Path, launch: int | None = None) -> "Report":
    """The report's charts as Plotly figures, and its tables as DataFrames."""
    from ozonelab.report.reader import Report

    return Report(stored_launch(experiment_name(experiment), launch).read("report.html").decode())


def ui(experiment: str | Path | None = None, port: int = 5000, browser: bool = True, launch: int | None = None) -> None:
    """Serve the MLflow UI until interrupted, and print the address of a running sweep's cells, or a launch's."""
    name = experiment_name(experiment) if experiment else None
    with plain_errors(), serving(name, launch, port) as (address, server):
        print(address, flush=True)
        if browser:
            webbrowser.open(address)
        if server:
            server.wait()


def _forecasts(
    experiment: str | Path, launch: int | None, daily: bool, quantiles: Sequence[float]
) -> Iterator[pd.DataFrame]:
    levels = sorted(set(quantiles))
    if daily and levels:
        raise SpecError("the daily table has its own bounds and probabilities. Ask for it, or for quantiles.")
    if len(levels) > _MOST_QUANTILES or not all(0 < level < 1 for level in levels):
        raise SpecError(f"quantiles are up to {_MOST_QUANTILES} numbers between 0 and 1, such as 0.1,0.5,0.9.")
    stored = stored_launch(experiment_name(experiment), launch)
    cells = scored(stored.table("results"))
    if cells.empty:
        raise TrackingError(
            f"no cell of launch {stored.number} made predictions. `ozonelab results` gives the reasons."
        )
    if (daily or levels) and stored.format == 1:
        raise TrackingError(f"launch {stored.number} was made before ozonelab stored distributions. Run it again.")
    tables = _daily_tables(stored) if daily else _by_cell(stored, cells, levels)
    unit, simulated = cells["unit"].iloc[0], bool(cells["simulated"].iloc[0])
    return (labelled(table, unit, simulated) for table in tables)


def read_cells(launch: StoredLaunch, run_ids: Mapping[Pair, str], table: str) -> dict[Pair, ParquetColumns]:
    """One stored table of each of a station's cells."""
    files = in_threads(
        lambda run_id: launch.cell_file(run_id, f"{table}.parquet"), run_ids.values(), launch.store.threads
    )
    return dict(zip(run_ids, map(ParquetColumns, files), strict=True))


def _daily_tables(launch: StoredLaunch) -> Iterator[pd.DataFrame]:
    if "daily.parquet" not in launch.store.files(launch.run_id):
        raise TrackingError(
            f"launch {launch.number} has no daily table. That takes forecasts of whole days, as with horizon: 24."
        )
    with launch.store.fetched(launch.run_id, "daily.parquet") as path, pq.ParquetFile(path, pre_buffer=False) as file:
        yield from (batch.to_pandas() for batch in file.iter_batches())


def _by_cell(launch: StoredLaunch, cells: pd.DataFrame, levels: Sequence[float]) -> Iterator[pd.DataFrame]:
    from ozonelab.pipeline.calibration import Calibration, quantile_columns
    from ozonelab.pipeline.tables import COLUMNS

    names = {name: pd.Categorical(cells[name], cells[name].unique()) for name in CELL}
    run_ids = list(cells["run_id"])

    def read(cell: int) -> pd.DataFrame:
        file = ParquetColumns(launch.cell_file(run_ids[cell], "predictions.parquet"))
        stored = file.arrow(None if levels else COLUMNS[len(CELL) :]).to_pandas(use_threads=False)
        columns = {name: values.take(np.full(len(stored), cell)) for name, values in names.items()}
        table = pd.DataFrame(columns | {name: stored[name] for name in COLUMNS[len(CELL) :]}, copy=False)
        if not levels:
            return table
        calibration = Calibration.from_json(launch.cell_file(run_ids[cell], "calibration.json"))
        return table.join(quantile_columns(stored, calibration, levels))

    # A second thread decodes the next cell while this one is written.
    return in_threads(read, range(len(cells)), max(launch.store.threads, 2))
