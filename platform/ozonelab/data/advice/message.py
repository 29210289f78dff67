"""The message for data that needs settings. A mapping is offered only after it has been tried on that data."""

import json
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from ozonelab.data.advice.guess import guess_layout
from ozonelab.data.inputs import Input
from ozonelab.data.joining.merge import Merged
from ozonelab.data.joining.stations import without_period
from ozonelab.data.reading.places import is_stations_table
from ozonelab.data.reading.series import NeedsSettings, Settings
from ozonelab.data.reading.sheet import Sheet
from ozonelab.data.variables import snake
from ozonelab.errors import DataError
from ozonelab.spec.data import FILE_NAME, DataSettings

_MAX_FILES, _MAX_TRIES = 60, 6
_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_LETTERS = 3, 10, 22


def with_advice(
    error: NeedsSettings, inputs: list[Input], settings: DataSettings, read: Callable[[DataSettings], Merged]
) -> str:
    """The error, the first rows of the file as they were understood, and a mapping with what it reads."""
    sheet = _first_sheet(next((item for item in inputs if item.name == error.file), inputs[0]), settings)
    parts = [str(error)]
    if sheet and (error.file or not error.proposal):
        parts.append(_preview(sheet))
    mapping: Settings = {}
    for _ in range(_MAX_TRIES):
        more = _proposed(error, inputs) if error.proposal else _guessed(inputs, _applied(settings, mapping))
        if _merged(mapping, more) == mapping:
            break
        mapping = _merged(mapping, more)
        try:
            merged = read(_applied(settings, mapping))
        except NeedsSettings as next_error:
            error = next_error
        except DataError as other:
            return "\n\n".join([*parts, _mapping_text(mapping), f"With it, this is still open: {other}"])
        except ValidationError:
            break
        else:
            return "\n\n".join([*parts, _mapping_text(mapping), _outcome(merged, mapping)])
    if "It holds:" in parts[0]:
        parts.append("If one of these is measured ozone, name it with data.columns, as in {o3: NAME}.")
    return "\n\n".join(parts)


def _first_sheet(item: Input, settings: DataSettings) -> Sheet | None:
    layout = item.layout(settings)
    try:
        return next((sheet for sheet in item.sheets(layout) if not is_stations_table(sheet)), None)
    except DataError:
        return None


def _proposed(error: NeedsSettings, inputs: list[Input]) -> Settings:
    """What concerns one of several files is set for those whose names differ from its name only in digits."""
    if not error.file or len(inputs) == 1 or "files" in error.proposal:
        return error.proposal
    digits_open = "".join("?" if letter.isdigit() else letter for letter in error.file.replace("[", "?"))
    return {"files": {digits_open: error.proposal}}


def _guessed(inputs: list[Input], settings: DataSettings) -> Settings:
    """One mapping if it fits all files, and else one for each file that needs any."""
    guesses = {}
    for item in inputs[:_MAX_FILES]:
        if sheet := _first_sheet(item, settings):
            try:
                guess = guess_layout(sheet, item.layout(settings))
            except DataError:
                continue
            if guess is not None:
                guesses[item.name] = guess
    if any(guess.get("stations_across") == FILE_NAME for guess in guesses.values()):
        # Among files that are named after their variables, one with an unknown name does not hold ozone.
        for name, guess in guesses.items():
            if guess.pop("columns", None) or guess.get("stations_across") == "o3":
                guess["stations_across"] = snake(without_period(name.partition(".")[0])) or "other"
    first = next(iter(guesses.values()), {})
    if all(guess == first for guess in guesses.values()):
        return first
    return {"files": {name: guess for name, guess in guesses.items() if guess}}


def _merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    both = {name for name in first.keys() & second.keys() if isinstance(first[name], dict)}
    return {**first, **second} | {name: _merged(first[name], second[name]) for name in both}


def _applied(settings: DataSettings, mapping: Settings) -> DataSettings:
    return DataSettings.model_validate(_merged(settings.model_dump(mode="json", exclude_defaults=True), mapping))


def _preview(sheet: Sheet) -> str:
    rows = [sheet.header, *(row for row in sheet.first_rows(20) if any(row))][: _SHOWN_ROWS + 1]
    shown = [[_printable(entry) for entry in row[:_SHOWN_COLUMNS]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = [" | ".join(entry.ljust(width) for entry, width in zip(row, widths, strict=True)) for row in shown]
    more = len(sheet.header) - _SHOWN_COLUMNS
    heading = f"{sheet.name} was understood as this header and these rows"
    heading += f", below {len(sheet.title)} title rows" if sheet.title else ""
    heading += f", with {more} more columns:" if more > 0 else ":"
    return "\n".join([heading, *(f"    {line.rstrip()}" for line in lines)])


def _printable(entry: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in entry[:_SHOWN_LETTERS])


def _mapping_text(mapping: Settings) -> str:
    # JSON is YAML too, and keeps names such as 01 or `a: b` as text.
    values = {name: json.dumps(value, ensure_ascii=False) for name, value in mapping.items()}
    options = " ".join(f"--set {shlex.quote(f'data.{name}={value}')}" for name, value in values.items())
    lines = [f"  {name}: {value}" for name, value in values.items()]
    return "\n".join(["Put this mapping into your experiment file:\n", "data:", *lines, "\nor add:", options])


def _outcome(merged: Merged, mapping: Settings) -> str:
    if not (ozone := merged.ozone):
        return "It is a guess, so check it."
    count, stations = sum(each.count for each in ozone), len(ozone)
    first, last = min(each.first for each in ozone), max(each.last for each in ozone)
    text = (
        f"It reads {count:,} ozone values with a mean of {sum(each.total for each in ozone) / count:.4g} at "
        f"{stations} station{'' if stations == 1 else 's'}, from {first:%Y-%m-%d %H:%M} to "
        f"{last:%Y-%m-%d %H:%M}. It is a guess from the look of the values, so check it"
    )
    text += ", above all which values it takes for ozone." if '"o3"' in json.dumps(mapping) else "."
    return text if "o3" in merged.units else f"{text} Add ozone's unit as data.unit: ug/m3, ppb or ppm."
