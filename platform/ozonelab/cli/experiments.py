"""The commands that help to write an experiment."""

import json
import shlex
from argparse import Namespace

import ozonelab
from ozonelab.cli import output
from ozonelab.cli.options import OPTIONS, Commands, add, settings


def register(top: Commands) -> None:
    add(top, "list", list_all, "list the experiments, models and data sets")
    init_parser = add(top, "init", init, "write an experiment file that fits your data", "--set")
    init_parser.add_argument("--data", required=True, **OPTIONS["--data"])
    init_parser.add_argument(
        "--out", default="experiment.yaml", metavar="FILE", help="where to write it (default: %(default)s)"
    )

    add(top, "schema", schema, "print the JSON Schema of experiment files")


def list_all(_: Namespace) -> None:
    found = ozonelab.catalogue()
    for title, entries in ("Experiments", found.experiments), ("Models", found.models), ("Data sets", found.datasets):
        output.facts(entries, title)
    print("Put bagged_ before any model to bag it, or hourly_ before a tabular one to fit each hour's own series.")


def schema(_: Namespace) -> None:
    print(json.dumps(ozonelab.schema(), indent=2, ensure_ascii=False))


def init(options: Namespace) -> None:
    path = ozonelab.init(options.data, options.out, settings=settings(options))
    print(f"Wrote {path}. Next: ozonelab run {shlex.quote(str(path))}")
