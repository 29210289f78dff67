"""What the latest launch of an experiment stored."""

import webbrowser
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ozonelab.data.export import write_page, write_table
from ozonelab.data.predictions import labelled
from ozonelab.errors import TrackingError
from ozonelab.evaluation.leaderboard import scored
from ozonelab.spec.loading import experiment_name
from ozonelab.tracking.launches import cell_predictions, latest_launch
from ozonelab.tracking.store import plain_errors
from ozonelab.tracking.ui import serving


@plain_errors()
def results(experiment: str | Path) -> pd.DataFrame:
    """One row per model, station and feature set."""
    return latest_launch(experiment_name(experiment)).table("results")


@plain_errors()
def predictions(experiment: str | Path) -> pd.DataFrame:
    """Every test forecast."""
    return pd.concat(_by_cell(experiment), ignore_index=True)


@plain_errors()
def export_predictions(experiment: str | Path, out: str | Path) -> None:
    """Write every test forecast as CSV or Parquet, with one cell in memory at a time."""
    write_table(_by_cell(experiment), out)


def write_report(experiment: str | Path, out: str | Path | None = None) -> Path:
    """Save the report, by default as `NAME.html` in the current folder."""
    name = experiment_name(experiment)
    with plain_errors():
        page = latest_launch(name).read("report.html")
    return write_page(page, out or f"{Path(name).name}.html")


def ui(experiment: str | Path | None = None, port: int = 5000, browser: bool = True) -> None:
    """Serve the MLflow UI until interrupted, and print the address of the experiment's, or the latest, runs."""
    with plain_errors(), serving(experiment_name(experiment) if experiment else None, port) as (address, server):
        print(address, flush=True)
        if browser:
            webbrowser.open(address)
        if server:
            server.wait()


def _by_cell(experiment: str | Path) -> Iterator[pd.DataFrame]:
    launch = latest_launch(experiment_name(experiment))
    cells = scored(launch.table("results"))
    if cells.empty:
        raise TrackingError("no cell of the latest launch made predictions. `ozonelab results` gives the reasons.")
    kinds = {name: pd.CategoricalDtype(cells[name].unique()) for name in ("station", "model", "feature_set")}
    unit, simulated = cells.attrs["unit"], cells.attrs["simulated"]
    return (labelled(table.astype(kinds), unit, simulated) for table in cell_predictions(launch.store, cells))
