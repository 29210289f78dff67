"""The commands of a forecasting office."""

import shlex
from argparse import Namespace

import ozonelab
from ozonelab.cli import output, printed_forecast
from ozonelab.cli.options import OPTIONS, Commands, add, settings


def register(top: Commands) -> None:
    promote_parser = add(
        top,
        "promote",
        promote,
        "refit each station's best cell and register it as the champion",
        "NAME",
        "--data",
        "--stations",
        "--models",
    )
    promote_parser.add_argument(
        "--feature-sets", action="append", default=[], metavar="A,B", help="only these feature sets"
    )
    promote_parser.add_argument(
        "--training-only", action="store_true", help="fit on the sweep's training period, not on all the data"
    )
    forecast_parser = add(
        top,
        "forecast",
        forecast,
        "forecast with the champion",
        "NAME",
        "--stations",
        "--unit",
        "--standard",
        "--set",
    )
    forecast_parser.add_argument("--data", required=True, **OPTIONS["--data"])
    forecast_parser.add_argument(
        "--origin",
        action="append",
        default=[],
        metavar="TIME",
        help="replay from this time, or from the end of this day; may be repeated",
    )
    forecast_parser.add_argument(
        "--out", metavar="FILE", help="write the forecasts to a .parquet, .csv or .csv.gz file"
    )


def promote(options: Namespace) -> None:
    promoted = ozonelab.promote(
        options.name,
        options.data,
        stations=options.stations,
        models=options.models,
        feature_sets=options.feature_sets,
        training_only=options.training_only,
    )
    output.warn(promoted.notes)
    output.table(promoted.cells.drop(columns="run_id"))
    print(f"Registered version {promoted.version} as {promoted.uri}")
    print(f"Next: {output.PROGRAM} forecast {shlex.quote(options.name)} --data NEWEST_FILES")


def forecast(options: Namespace) -> None:
    made = ozonelab.forecast(
        options.name,
        options.data,
        origin=options.origin,
        stations=options.stations,
        unit=options.unit,
        standard=options.standard,
        settings=settings(options),
        out=options.out,
    )
    output.warn(made.notes)
    if not options.out:
        printed_forecast.forecast(made)
    printed_forecast.outlook(made)
    if options.out:
        print(options.out)
