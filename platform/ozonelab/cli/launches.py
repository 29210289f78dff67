"""The commands that run an experiment and read what it stored."""

import argparse
import sys
from argparse import Namespace

import ozonelab
from ozonelab.cli import history, output, printed_results
from ozonelab.cli.options import SELECTION, Commands, add, positive, selection


def register(top: Commands) -> None:
    run_parser = add(top, "run", run, "run an experiment, or what it still lacks", *SELECTION)
    run_parser.add_argument(
        "--address",
        metavar="RAY",
        help="join this Ray cluster, such as head:6379 (default: RAY_ADDRESS, or a private Ray)",
    )
    run_parser.add_argument(
        "--workers", type=positive, metavar="N", help="trials at a time on a private Ray (default: one per core)"
    )
    run_parser.add_argument(
        "--dry-run", action="store_true", help="show the cells and the number of trials, and run nothing"
    )

    results_parser = add(top, "results", results, "show a launch's scores", "NAME", "--launch", "--csv")
    results_parser.add_argument(
        "--by", choices=["season", "year", "month", "hour", "lead"], help="give the test scores of each such period"
    )
    predictions_parser = add(top, "predictions", predictions, "write a launch's test forecasts", "NAME", "--launch")
    predictions_parser.add_argument("--out", required=True, metavar="FILE", help="a .parquet, .csv or .csv.gz file")
    predictions_parser.add_argument(
        "--daily", action="store_true", help="write daily values, with probabilities and warnings, instead"
    )
    predictions_parser.add_argument(
        "--quantiles", type=levels, default=[], metavar="0.1,0.5,0.9", help="add a column for each, such as q10"
    )
    report_parser = add(top, "report", report, "save a launch's report", "NAME", "--launch")
    report_parser.add_argument("--out", metavar="FILE", help="where to save it (default: NAME.html)")
    ui_parser = add(top, "ui", ui, "browse the runs in the MLflow UI", "--launch")
    ui_parser.add_argument("name", nargs="?", metavar="NAME", help="the experiment to open (default: the latest)")
    ui_parser.add_argument("--port", type=positive, default=5000, help="the port on 127.0.0.1 (default: %(default)s)")
    history.register(top)


def levels(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a list of numbers such as 0.1,0.5,0.9") from None


def run(options: Namespace) -> int:
    if options.dry_run:
        cells = ozonelab.dry_run(options.name, **selection(options))
        output.table(cells)
        print(f"{len(cells):,} cells ({(cells['skipped'] != '').sum():,} skipped), {cells['trials'].sum():,} trials")
        return 0
    return printed_results.finished(
        ozonelab.run(options.name, **selection(options), address=options.address, workers=options.workers)
    )


def results(options: Namespace) -> None:
    cells = ozonelab.results(options.name, options.launch)
    if options.by:
        printed_results.breakdown(ozonelab.results_by(options.name, options.by, options.launch), cells, options.csv)
    else:
        printed_results.results(cells, options.csv)
    if options.csv:
        printed_results.caveats(cells)


def predictions(options: Namespace) -> None:
    ozonelab.export_predictions(
        options.name, options.out, options.launch, daily=options.daily, quantiles=options.quantiles
    )
    print(options.out)


def report(options: Namespace) -> None:
    print(ozonelab.write_report(options.name, options.out, options.launch))


def ui(options: Namespace) -> None:
    try:
        ozonelab.ui(options.name, options.port, browser=sys.stdout.isatty(), launch=options.launch)
    except KeyboardInterrupt:
        print("The UI has stopped.", file=sys.stderr)
