"""The commands of a forecasting office."""

import shlex
from argparse import ArgumentParser, Namespace
from enum import IntEnum

import ozonelab
from ozonelab.cli import output, printed_forecast
from ozonelab.cli.options import OPTIONS, Commands, add, positive, settings


class ExitStatus(IntEnum):
    """What cron can tell apart. As with every command, 2 is an error."""

    COMPLETE = 0
    DEGRADED = 3
    PARTIAL = 4
    ALARM = 5
    HELD_BACK = 6


def register(top: Commands) -> None:
    text = "refit each station's best cell and register it as the champion"
    _promote_options(add(top, "promote", promote, text, "NAME", "--data", "--stations", "--models", "--launch"))
    add(top, "versions", versions, "list the registered versions", "NAME", "--csv")
    text = "forecast with the champion, and archive the forecast"
    _forecast_options(add(top, "forecast", forecast, text, "NAME", "--stations", "--unit", "--standard", "--set"))
    text = "score the issued forecasts against what was measured since"
    _verify_options(add(top, "verify", verify, text, "NAME", "--unit", "--set", "--csv"))


def _promote_options(parser: ArgumentParser) -> None:
    parser.add_argument("--feature-sets", action="append", default=[], metavar="A,B", help="only these feature sets")
    parser.add_argument(
        "--training-only", action="store_true", help="fit on the sweep's training period, not on all the data"
    )
    parser.add_argument("--drop", action="append", default=[], metavar="A,B", help="stop forecasting these stations")
    parser.add_argument("--force", action="store_true", help="replace the champion even if that does better")
    parser.add_argument("--version", type=positive, metavar="N", help="make this earlier version the champion")


def _forecast_options(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, **OPTIONS["--data"])
    parser.add_argument(
        "--origin",
        action="append",
        default=[],
        metavar="TIME",
        help="replay from this time, or from the end of this day; may be repeated",
    )
    parser.add_argument("--period", metavar="FIRST..LAST", help="replay from each of these days, with the baselines")
    parser.add_argument("--version", type=positive, metavar="N", help="use this version, and not the champion")
    parser.add_argument("--out", metavar="FILE", help="write the forecasts to a .csv, .csv.gz, .parquet or .json file")
    parser.add_argument("--daily", metavar="FILE", help="write the daily values, probabilities and warnings likewise")
    parser.add_argument("--bulletin", metavar="FILE.html", help="write a page for the public")


def _verify_options(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, **OPTIONS["--data"])
    parser.add_argument("--out", metavar="FILE.html", help="write the report")
    parser.add_argument("--days", type=positive, default=28, metavar="N", help="the recent days to score apart (28)")
    parser.add_argument(
        "--check",
        action="store_true",
        help=f"exit with {ExitStatus.ALARM:d} if the champion has fallen behind its baseline or its intervals fail",
    )


def promote(options: Namespace) -> int:
    promoted = ozonelab.promote(
        options.name,
        options.data,
        stations=options.stations,
        models=options.models,
        feature_sets=options.feature_sets,
        training_only=options.training_only,
        launch=options.launch,
        drop=options.drop,
        force=options.force,
        version=options.version,
    )
    output.warn(promoted.notes)
    printed_forecast.promoted(promoted.cells)
    name = shlex.quote(options.name)
    if promoted.challenge:
        print(promoted.challenge)
    if not promoted.is_champion:
        print(f"Registered version {promoted.version}, but the champion does better and stays.")
        print(f"To replace it all the same: {output.PROGRAM} promote {name} --version {promoted.version}")
        return ExitStatus.HELD_BACK
    print(f"{'Restored' if options.version else 'Registered'} version {promoted.version} as {promoted.uri}")
    print(f"Next: {output.PROGRAM} forecast {name} --data NEWEST_FILES")
    return ExitStatus.COMPLETE


def versions(options: Namespace) -> None:
    printed_forecast.versions(ozonelab.versions(options.name), options.csv)


def forecast(options: Namespace) -> int:
    made = ozonelab.forecast(
        options.name,
        options.data,
        origin=options.origin,
        period=options.period,
        stations=options.stations,
        unit=options.unit,
        standard=options.standard,
        settings=settings(options),
        version=options.version,
        out=options.out,
        daily=options.daily,
        bulletin=options.bulletin,
    )
    output.warn(made.notes)
    files = [file for file in (options.out, options.daily, options.bulletin) if file]
    if options.period:
        printed_forecast.replay(made)
    else:
        if not files:
            printed_forecast.forecast(made)
        printed_forecast.outlook(made)
    for file in files:
        print(file)
    # Over many days something is always missing, and the tables say where.
    return ExitStatus.COMPLETE if options.period or len(options.origin) > 1 else ExitStatus[made.condition.name]


def verify(options: Namespace) -> int:
    verified = ozonelab.verify(
        options.name, options.data, unit=options.unit, settings=settings(options), days=options.days, out=options.out
    )
    output.warn(verified.notes)
    printed_forecast.verification(verified, options.csv)
    if options.out and not options.csv:
        print(options.out)
    return ExitStatus.ALARM if options.check and verified.alarms else ExitStatus.COMPLETE
