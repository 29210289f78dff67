"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import Any

from ozonelab import __version__
from ozonelab.cli import commands

_DATA = "a file, folder, glob or the name of a data set"
_OPTIONS: dict[str, dict[str, Any]] = {
    "--data": {"action": "extend", "nargs": "+", "metavar": "X", "help": f"{_DATA}; may be repeated"},
    "--stations": {"action": "append", "default": [], "metavar": "A,B", "help": "only these stations"},
    "--models": {"action": "append", "default": [], "metavar": "A,B", "help": "only these models"},
    "--set": {
        "action": "append",
        "default": [],
        "metavar": "KEY=VALUE",
        "help": "change a key of the experiment file; may be repeated",
    },
    "--csv": {"action": "store_true", "help": "print every column, as CSV"},
    "--unit": {"metavar": "UNIT", "help": "ozone's unit, ug/m3 or ppb, if the file does not state it"},
    "--standard": {"metavar": "NAME", "help": "who, eu, us, india, china, or an 8-hour limit"},
    "--experiment": {"metavar": "FILE", "help": "read the data as this experiment file says"},
}


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to 65535")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ozonelab",
        description="Find out which ground-level ozone model to trust at your stations.",
        epilog="Start with: ozonelab run bagged_rf",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.set_defaults(command=lambda _: parser.print_help())
    top = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(
        name: str, command: Callable[..., Any], text: str, *shared: str, under: Any = top
    ) -> argparse.ArgumentParser:
        child = under.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        child.set_defaults(command=command)
        for option in shared:
            if option == "NAME":
                child.add_argument("name", metavar="NAME", help="an experiment's name or file")
            else:
                child.add_argument(option, **_OPTIONS[option])
        return child

    def group(name: str, text: str) -> Any:
        return top.add_parser(name, help=text).add_subparsers(title="commands", metavar="COMMAND", required=True)

    add("list", commands.list_all, "list the experiments, models and data sets")
    init = add("init", commands.init, "write an experiment file that fits your data", "--set")
    init.add_argument("--data", required=True, **_OPTIONS["--data"])
    init.add_argument(
        "--out", default="experiment.yaml", metavar="FILE", help="where to write it (default: %(default)s)"
    )

    selection = "NAME", "--data", "--stations", "--models", "--set"
    run = add("run", commands.run, "run an experiment, or what it still lacks", *selection)
    run.add_argument(
        "--address",
        metavar="RAY",
        help="join this Ray cluster, such as head:6379 (default: RAY_ADDRESS, or a private Ray)",
    )
    run.add_argument(
        "--workers", type=_positive, metavar="N", help="trials at a time on a private Ray (default: one per core)"
    )
    run.add_argument("--dry-run", action="store_true", help="show the cells and the number of trials, and run nothing")

    add("results", commands.results, "show the latest launch's scores", "NAME", "--csv")
    predictions = add("predictions", commands.predictions, "write the latest launch's test forecasts", "NAME")
    predictions.add_argument("--out", required=True, metavar="FILE", help="a .parquet, .csv or .csv.gz file")
    report = add("report", commands.report, "save the latest launch's report", "NAME")
    report.add_argument("--out", metavar="FILE", help="where to save it (default: NAME.html)")
    ui = add("ui", commands.ui, "browse the runs in the MLflow UI")
    ui.add_argument("name", nargs="?", metavar="NAME", help="the experiment to open (default: the latest)")
    ui.add_argument("--port", type=_positive, default=5000, help="the port on 127.0.0.1 (default: %(default)s)")

    data = group("data", "look at measurements, or export them")
    show = add("show", commands.show_data, "show what was read, and how", "--experiment", "--set", under=data)
    export = add(
        "export",
        commands.export_data,
        "write the observations as read, before quality checks",
        "--experiment",
        "--set",
        under=data,
    )
    export.add_argument("--out", required=True, metavar="FILE", help="a .parquet, .csv or .csv.gz file")
    for child in show, export:
        child.add_argument("data", nargs="+", metavar="X", help=_DATA)

    score = add(
        "score", commands.score, "judge forecasts that were made elsewhere", "--unit", "--standard", "--csv", "--set"
    )
    score.add_argument("file", metavar="FILE", help="a table with time, observed and predicted")
    score.add_argument("--out", metavar="FILE", help="where to save the report (default: under OZONELAB_HOME)")

    promote = add(
        "promote",
        commands.promote,
        "refit each station's best cell and register it as the champion",
        "NAME",
        "--data",
        "--stations",
        "--models",
    )
    promote.add_argument("--feature-sets", action="append", default=[], metavar="A,B", help="only these feature sets")
    promote.add_argument(
        "--training-only", action="store_true", help="fit on the sweep's training period, not on all the data"
    )
    forecast = add(
        "forecast",
        commands.forecast,
        "forecast with the champion",
        "NAME",
        "--stations",
        "--unit",
        "--standard",
        "--set",
    )
    forecast.add_argument("--data", required=True, **_OPTIONS["--data"])
    forecast.add_argument(
        "--origin",
        action="append",
        default=[],
        metavar="TIME",
        help="replay from this time, or from the end of this day; may be repeated",
    )
    forecast.add_argument("--out", metavar="FILE", help="write the forecasts to a .parquet, .csv or .csv.gz file")

    submit = add("submit", commands.submit, "send an experiment to a Ray cluster as a job", *selection)
    submit.add_argument("--wait", action="store_true", help="follow the job's log until it ends")
    jobs = group("job", "follow or stop a submitted job")
    status = add("status", commands.job_status, "show a job's state, or every job's", under=jobs)
    status.add_argument("job", nargs="?", metavar="JOB", help="the id that submit printed")
    logs = add("logs", commands.job_logs, "print a job's log", under=jobs)
    logs.add_argument("--follow", action="store_true", help="keep printing until the job ends")
    stop = add("stop", commands.stop_job, "stop a job; what it finished is kept", under=jobs)
    for child in logs, stop:
        child.add_argument("job", metavar="JOB", help="the id that submit printed")
    for child in submit, status, logs, stop:
        child.add_argument(
            "--address", metavar="URL", help="the cluster's dashboard, such as http://head:8265 (default: RAY_ADDRESS)"
        )

    add("schema", commands.schema, "print the JSON Schema of experiment files")
    return parser
