"""The commands that list, compare, restore and remove launches."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import ozonelab
from ozonelab.cli import output
from ozonelab.cli.options import Commands, add, positive
from ozonelab.home import home

if TYPE_CHECKING:
    import pandas as pd

_STATIONS_SHOWN, _LONGEST_VALUE = 12, 100


def register(top: Commands) -> None:
    add(top, "launches", launches, "list an experiment's launches", "NAME", "--csv")
    compare_parser = add(top, "compare", compare, "set two launches or experiments side by side", "NAME", "--csv")
    compare_parser.add_argument("other", nargs="?", metavar="OTHER", help="another experiment")
    storage_parser = add(top, "storage", storage, "show the space that launches take", "--csv")
    storage_parser.add_argument("name", nargs="?", metavar="NAME", help="an experiment (default: all)")
    remove_parser = add(top, "remove", remove, "erase launches, with the cells that nothing else needs", "NAME")
    numbers: dict[str, Any] = {"action": "extend", "nargs": "+", "type": positive, "metavar": "N", "default": []}
    compare_parser.add_argument("--launch", **numbers, help="one or two launches (default: the latest two)")
    remove_parser.add_argument("--launch", **numbers, required=True, help="the launches to erase")
    add(top, "restore", restore, "bring back what was deleted in the MLflow UI", "NAME", "--launch")


def launches(options: Namespace) -> None:
    table = ozonelab.launches(options.name)
    if options.csv:
        _print_csv(table)
        return
    shown = ["launch", "time", "winner", "metric", "validation", "test", "data", "changed"]
    if table["user"].nunique() > 1:
        shown.insert(2, "user")
    if (table["status"] != "ok").any():
        shown.insert(2, "status")
    output.table(table[shown])


def compare(options: Namespace) -> None:
    compared = ozonelab.compare(options.name, options.other, options.launch)
    if options.csv:
        _print_csv(compared.gaps)
    else:
        output.facts({"first": compared.first, "second": compared.second})
        output.table(_shortened(compared.differences), "What differs")
        if len(compared.gaps):
            title = f"Test {compared.metric.upper()} on the rows that both have. The gap is the second less the first."
            output.table(compared.gaps.drop(columns="metric"), title)
    output.warn(compared.notes)


def _shortened(differences: "pd.DataFrame") -> "pd.DataFrame":
    """In a large network, every station's data may have changed, and a setting may list them all."""
    import pandas as pd

    stations = differences.index[differences["part"] == "data"]
    shown = differences.drop(stations[_STATIONS_SHOWN:])
    if others := len(stations[_STATIONS_SHOWN:]):
        more = {"part": "data", "name": f"and {others:,} more", "first": "", "second": ""}
        shown = pd.concat([shown, pd.DataFrame(more, [stations[_STATIONS_SHOWN]])]).sort_index()
    return shown.map(lambda text: text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}...")


def storage(options: Namespace) -> None:
    table = ozonelab.storage(options.name)
    if options.csv:
        _print_csv(table)
        return
    output.table(table, "Megabytes of files. Launches share cells, and one that was promoted cannot be removed.", 1)
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        size = sum(file.stat().st_size for file in home().rglob("*") if file.is_file())
        print(f"{home()} holds {size / 1e6:,.1f} MB in all, with the database, models, forecasts and downloaded data.")


def remove(options: Namespace) -> None:
    removed = ozonelab.remove(options.name, options.launch)
    numbers = ", ".join(map(str, removed.launches))
    print(f"Removed launch {numbers}: {removed.runs:,} runs and {removed.size / 1e6:,.1f} MB of files.")


def restore(options: Namespace) -> None:
    print("Restored." if ozonelab.restore(options.name, options.launch) else "Nothing of it was deleted.")


def _print_csv(table: "pd.DataFrame") -> None:
    from ozonelab.data.export import to_csv_text

    print(to_csv_text(table), end="")
