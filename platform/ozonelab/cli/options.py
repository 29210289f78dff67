"""The options that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

Commands = Any  # argparse has no public name for what add_subparsers returns
SELECTION = "NAME", "--data", "--stations", "--models", "--set"


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to 65535")
    return int(text)


DATA = "a file, folder, glob or the name of a data set"
OPTIONS: dict[str, dict[str, Any]] = {
    "--data": {"action": "extend", "nargs": "+", "metavar": "X", "help": f"{DATA}; may be repeated"},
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
    "--launch": {"type": positive, "metavar": "N", "help": "the launch's number (default: the latest)"},
    "--experiment": {"metavar": "FILE", "help": "read the data as this experiment file says"},
}


def add(under: Commands, name: str, command: Callable[..., Any], text: str, *shared: str) -> argparse.ArgumentParser:
    """Add a command with these shared options."""
    child = under.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
    child.set_defaults(command=command)
    for option in shared:
        if option == "NAME":
            child.add_argument("name", metavar="NAME", help="an experiment's name or file")
        else:
            child.add_argument(option, **OPTIONS[option])
    return child


def add_group(under: Commands, name: str, text: str) -> Commands:
    return under.add_parser(name, help=text).add_subparsers(title="commands", metavar="COMMAND", required=True)


def settings(options: argparse.Namespace) -> dict[str, Any]:
    from ozonelab.spec.settings import parse_settings

    return parse_settings(options.set)


def selection(options: argparse.Namespace) -> dict[str, Any]:
    return {
        "data": options.data,
        "stations": options.stations,
        "models": options.models,
        "settings": settings(options),
    }
