"""The commands that run an experiment and read what it stored."""

import sys
from argparse import Namespace

import ozonelab
from ozonelab.cli import output, printed_results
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

    add(top, "results", results, "show the latest launch's scores", "NAME", "--csv")
    predictions_parser = add(top, "predictions", predictions, "write the latest launch's test forecasts", "NAME")
    predictions_parser.add_argument("--out", required=True, metavar="FILE", help="a .parquet, .csv or .csv.gz file")
    report_parser = add(top, "report", report, "save the latest launch's report", "NAME")
    report_parser.add_argument("--out", metavar="FILE", help="where to save it (default: NAME.html)")
    ui_parser = add(top, "ui", ui, "browse the runs in the MLflow UI")
    ui_parser.add_argument("name", nargs="?", metavar="NAME", help="the experiment to open (default: the latest)")
    ui_parser.add_argument("--port", type=positive, default=5000, help="the port on 127.0.0.1 (default: %(default)s)")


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
    printed_results.results(ozonelab.results(options.name), options.csv)


def predictions(options: Namespace) -> None:
    ozonelab.export_predictions(options.name, options.out)
    print(options.out)


def report(options: Namespace) -> None:
    print(ozonelab.write_report(options.name, options.out))


def ui(options: Namespace) -> None:
    try:
        ozonelab.ui(options.name, options.port, browser=sys.stdout.isatty())
    except KeyboardInterrupt:
        print("The UI has stopped.", file=sys.stderr)
