"""Prints reference.md from the code. `make reference` runs it."""

import argparse
import json
from collections.abc import Iterator

from pydantic_core import to_jsonable_python

from ozonelab.cli.parser import build_parser
from ozonelab.models.registry import MODELS
from ozonelab.spec import data, experiment, quality, task
from ozonelab.spec.models import ModelEntry, Range

SECTIONS = {
    "Top level": experiment.Experiment,
    "`data`": data.DataSettings,
    "`quality`": quality.Quality,
    "`task`": task.Task,
    "`split`": task.Split,
    "`preprocessing`": task.Preprocessing,
    "An entry of `feature_sets`": task.FeatureSet,
    "An entry of `derived`": task.DerivedInput,
    "`select`": task.Selection,
    "An entry of `models`": ModelEntry,
    "A range in `search`": Range,
    "`tuning`": experiment.Tuning,
}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def commands(parser: argparse.ArgumentParser) -> Iterator[str]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    for group in groups:
        for child in group.choices.values():
            yield from commands(child)
    if not groups:
        yield f"### `{parser.prog}`\n\n{parser.description}"
        rows = [
            [f"`{' '.join([*one.option_strings, one.metavar or '']).strip()}`", str(one.help) % vars(one)]
            for one in parser._actions[1:]
        ]
        if rows:
            yield table(["Argument", "Meaning"], rows)


def keys() -> Iterator[str]:
    for title, section in SECTIONS.items():
        defaults = section.model_construct().model_dump(mode="json")
        shown = {
            name: f"`{json.dumps(value)}`"
            for name, value in defaults.items()
            if value not in (None, "", []) and not isinstance(value, dict)
        }
        rows = [
            [f"`{name}`", shown.get(name, ""), str(field.description)] for name, field in section.model_fields.items()
        ]
        yield f"### {title}\n\n" + table(["Key", "Default", "Meaning"], rows)


def models() -> str:
    def spelled(values: object) -> str:
        return (
            f"{values['low']} to {values['high']}"
            if isinstance(values, dict)
            else json.dumps(to_jsonable_python(values))
        )

    rows = [
        [f"`{name}`", model.summary, "; ".join(f"`{key}` {spelled(values)}" for key, values in model.space.items())]
        for name, model in MODELS.items()
    ]
    return table(["Name", "What it is", "What is tuned"], rows)


if __name__ == "__main__":
    intro = "# Reference\n\nMade from the code by `make reference`."
    print(
        intro,
        "## Commands",
        *commands(build_parser()),
        "## Experiment files",
        *keys(),
        "## Models",
        models(),
        sep="\n\n",
    )
