"""The commands that show, export and fetch data."""

from argparse import Namespace
from typing import TYPE_CHECKING

import ozonelab
from ozonelab.cli import output
from ozonelab.cli.options import DATA, Commands, add, add_group, settings

if TYPE_CHECKING:
    import pandas as pd

    from ozonelab.data.summary import Summary

_ROWS_SHOWN = 100
_STATIONS_SHOWN = 20  # where there are too many for a row each


def register(top: Commands) -> None:
    data = add_group(top, "data", "look at measurements, export them, or fetch weather forecasts")
    reading = "--experiment", "--set"
    show = add(data, "show", show_data, "show what was read, and how", *reading)
    show.add_argument("--all", action="store_true", help="every row of each table, also for a large network")
    export = add(data, "export", export_data, "write the observations as read, before quality checks", *reading)
    export.add_argument("--out", required=True, metavar="FILE", help="a .parquet, .csv or .csv.gz file")
    for child in show, export:
        child.add_argument("data", nargs="*", metavar="X", help=f"{DATA} (default: the experiment's)")

    fetch = add(data, "fetch", fetch_forecasts, "add weather and CAMS ozone forecasts to an archive", *reading)
    fetch.add_argument("service", choices=["open-meteo"], help="a paid key is read from OPEN_METEO_API_KEY")
    fetch.add_argument("--data", action="extend", nargs="+", metavar="X", help="the stations, with their coordinates")
    fetch.add_argument("--out", required=True, metavar="FOLDER", help="the archive, which is made or added to")
    fetch.add_argument("--start", metavar="DATE", help="the first day of past runs (default: the measurements' first)")
    fetch.add_argument("--end", metavar="DATE", help="the last day of past runs")
    fetch.add_argument("--newest", action="store_true", help="only the last two days' runs, as for a daily job")
    fetch.add_argument("--address", metavar="URL", help="your own Open-Meteo server, in place of the public one")


def show_data(options: Namespace) -> None:
    summary = ozonelab.show_data(options.data, experiment=options.experiment, settings=settings(options))
    output.facts(summary.facts)
    if options.all or len(summary.stations) <= _ROWS_SHOWN:
        output.table(summary.stations, "Stations")
        output.table(summary.coverage, "Coverage, %")
        output.table(summary.columns, "Columns")
        output.table(summary.set_aside, "Set aside")
    else:
        _show_large_network(summary)
    ozone = summary.periods[summary.periods["variable"] == "o3"].drop(columns="variable")
    if len(ozone):
        title, shown = "Ozone set aside by quality checks", len(ozone) if options.all else _ROWS_SHOWN
        if len(ozone) > shown:
            title += f": the highest {shown} of {len(ozone):,} periods"
        output.table(ozone.nlargest(shown, "highest").sort_index(), title)
    output.warn(summary.warnings)


def _show_large_network(summary: "Summary") -> None:
    """The stations that most need a look, and the rest in sum."""
    stations, columns = summary.stations, summary.columns
    title = f"Stations: the {_STATIONS_SHOWN} of {len(stations):,} with the fewest ozone values (--all shows all)"
    output.table(stations.nsmallest(_STATIONS_SHOWN, "o3_count"), title)
    output.table(_coverage_by_variable(summary.coverage), "Coverage, %, at the stations that have the variable")
    title = "Columns" if len(columns) <= _ROWS_SHOWN else f"Columns: the first {_ROWS_SHOWN} of {len(columns):,}"
    output.table(columns.head(_ROWS_SHOWN), title)
    reasons = summary.set_aside.groupby(["variable", "reason"], as_index=False)
    output.table(reasons.agg(stations=("station", "nunique"), count=("count", "sum")), "Set aside")


def _coverage_by_variable(coverage: "pd.DataFrame") -> "pd.DataFrame":
    shares = coverage.set_index("station").rename_axis(columns="variable").stack()
    variables = shares[shares > 0].groupby("variable", sort=False)
    return variables.agg(stations="size", lowest="min", median="median", highest="max").reset_index()


def export_data(options: Namespace) -> None:
    exported = ozonelab.export_data(
        options.data, options.out, experiment=options.experiment, settings=settings(options)
    )
    output.warn(exported.warnings)
    for path in exported.written:
        print(path)


def fetch_forecasts(options: Namespace) -> None:
    from ozonelab.api.weather import fetch_open_meteo

    fetched = fetch_open_meteo(
        options.data,
        options.out,
        start=options.start,
        end=options.end,
        newest=options.newest,
        address=options.address,
        experiment=options.experiment,
        settings=settings(options),
    )
    output.warn(fetched.warnings)
    print(f"{options.out}: {fetched}")
