"""The commands that show, export and fetch data."""

from argparse import Namespace

import ozonelab
from ozonelab.cli import output
from ozonelab.cli.options import DATA, Commands, add, add_group, settings

_PERIODS_SHOWN = 100


def register(top: Commands) -> None:
    data = add_group(top, "data", "look at measurements, export them, or fetch weather forecasts")
    reading = "--experiment", "--set"
    show = add(data, "show", show_data, "show what was read, and how", *reading)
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
    output.table(summary.stations, "Stations")
    output.table(summary.coverage, "Coverage, %")
    output.table(summary.columns, "Columns")
    output.table(summary.set_aside, "Set aside")
    ozone = summary.periods[summary.periods["variable"] == "o3"].drop(columns="variable")
    if len(ozone):
        title = "Ozone set aside by quality checks"
        if len(ozone) > _PERIODS_SHOWN:
            title += f": the highest {_PERIODS_SHOWN} of {len(ozone):,} periods"
        output.table(ozone.nlargest(_PERIODS_SHOWN, "highest").sort_index(), title)
    output.warn(summary.warnings)


def export_data(options: Namespace) -> None:
    from ozonelab.api.observations import exported_tables

    observations = ozonelab.export_data(
        options.data, options.out, experiment=options.experiment, settings=settings(options)
    )
    output.warn(observations.warnings)
    for path in exported_tables(observations, options.out):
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
