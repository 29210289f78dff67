"""The commands that show and export measurements."""

from argparse import Namespace

import ozonelab
from ozonelab.cli import output
from ozonelab.cli.options import DATA, Commands, add, add_group, settings


def register(top: Commands) -> None:
    data = add_group(top, "data", "look at measurements, or export them")
    show = add(data, "show", show_data, "show what was read, and how", "--experiment", "--set")
    export = add(
        data, "export", export_data, "write the observations as read, before quality checks", "--experiment", "--set"
    )
    export.add_argument("--out", required=True, metavar="FILE", help="a .parquet, .csv or .csv.gz file")
    for child in show, export:
        child.add_argument("data", nargs="+", metavar="X", help=DATA)


def show_data(options: Namespace) -> None:
    summary = ozonelab.show_data(options.data, experiment=options.experiment, settings=settings(options))
    output.facts(summary.facts)
    output.table(summary.stations, "Stations")
    output.table(summary.coverage, "Coverage, %")
    output.table(summary.columns, "Columns")
    output.table(summary.set_aside, "Set aside")
    output.warn(summary.warnings)


def export_data(options: Namespace) -> None:
    observations = ozonelab.export_data(
        options.data, options.out, experiment=options.experiment, settings=settings(options)
    )
    output.warn(observations.warnings)
    print(options.out)
