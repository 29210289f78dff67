"""What a launch stored: the latest, or the one that `launch` numbers."""

import webbrowser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ozonelab.api.finished import file_stem
from ozonelab.data.export import write_page, write_table
from ozonelab.data.parquet_columns import ParquetColumns
from ozonelab.data.predictions import labelled
from ozonelab.errors import SpecError, TrackingError
from ozonelab.evaluation.launch import CELL
from ozonelab.evaluation.leaderboard import scored
from ozonelab.spec.loading import experiment_name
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
    cells = scored(table)

    run_ids = cells.set_index(CELL)["run_id"].sort_index()

    def at(station: str) -> dict[tuple[str, str], ParquetColumns]:
        return {
            pair: ParquetColumns(stored.cell_file(run_id, "predictions.parquet"))
            for pair, run_id in run_ids[station].items()
        }

    return breakdown(table, at, stored.metric, by)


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
    tables = [daily_table(stored)] if daily else _by_cell(stored, cells, levels)
    return (labelled(table, cells["unit"].iloc[0], bool(cells["simulated"].iloc[0])) for table in tables)


def daily_table(launch: StoredLaunch) -> pd.DataFrame:
    if "daily.parquet" not in launch.store.files(launch.run_id):
        raise TrackingError(
            f"launch {launch.number} has no daily table. That takes forecasts of whole days, as with horizon: 24."
        )
    return launch.table("daily")


def _by_cell(launch: StoredLaunch, cells: pd.DataFrame, levels: Sequence[float]) -> Iterator[pd.DataFrame]:
    from ozonelab.pipeline.calibration import Calibration, quantile_columns
    from ozonelab.pipeline.tables import COLUMNS

    kinds = {name: pd.CategoricalDtype(cells[name].unique()) for name in CELL}
    for run_id in cells["run_id"]:
        stored = launch.cell_table(run_id, "predictions")
        table = stored[COLUMNS].astype(kinds)
        if levels:
            calibration = Calibration.from_json(launch.cell_file(run_id, "calibration.json"))
            table = table.join(quantile_columns(stored, calibration, levels))
        yield table
