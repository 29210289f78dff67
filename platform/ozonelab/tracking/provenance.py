"""What went into a launch, and how two launches differ in that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from ozonelab.errors import some
from ozonelab.spec.yaml_text import to_inline_yaml

NOT_SET = "-"
_NAMED = 3
_LONGEST_SHOWN = 30


class Part(StrEnum):
    FILE = "file"
    DATA = "data"
    CODE = "code"
    VERSION = "version"


@dataclass(frozen=True)
class Provenance:
    format: int
    settings: dict[str, str]
    """The experiment file, by dotted keys."""
    data: dict[str, str]
    """By station, its period and a fingerprint of its values."""
    code: dict[str, str]
    """By model, a fingerprint of the code that computes it."""
    versions: dict[str, str]
    source: str
    """The data in a few words."""
    unit: str | None = None
    standard: str | float | None = None
    finding: list[str] = field(default_factory=list)
    """The report's first lines."""


@dataclass(frozen=True)
class Difference:
    part: Part
    name: str
    first: str
    second: str


def dotted(content: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in content.items():
        if isinstance(value, dict) and value:
            flat |= dotted(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = "defaults" if value == {} else to_inline_yaml(value)
    return flat


def differences(first: Provenance, second: Provenance) -> list[Difference]:
    found = list(_unequal(Part.FILE, first.settings, second.settings))
    # Fingerprints are made in another way in each format, so across formats only the stations can be compared.
    alike = first.format == second.format
    found += [one for one in _unequal(Part.DATA, first.data, second.data) if alike or _in_one_only(one)]
    found += [one for one in _unequal(Part.CODE, first.code, second.code) if alike and not _in_one_only(one)]
    return found + [one for one in _unequal(Part.VERSION, first.versions, second.versions) if not _in_one_only(one)]


def changes(before: Provenance | None, after: Provenance) -> str:
    """The differences in one short line."""
    if before is None:
        return "first launch"
    found = differences(before, after)
    stations = [one for one in found if one.part == Part.DATA]
    # The stations that came and went say more than the list in the file.
    settings = [one for one in found if one.part == Part.FILE and not (one.name == "stations" and stations)]
    groups = {
        "": [_spelled(one) for one in settings],
        "added ": [one.name for one in stations if one.first == NOT_SET],
        "dropped ": [one.name for one in stations if one.second == NOT_SET],
        "data at ": [one.name for one in stations if not _in_one_only(one)],
        "code of ": [one.name for one in found if one.part == Part.CODE],
        "now ": [f"{one.name} {one.second}" for one in found if one.part == Part.VERSION],
    }
    phrases = [opening + some(names, most=_NAMED) for opening, names in groups.items() if names]
    if before.format != after.format:
        phrases.append("a newer ozonelab")
    return "; ".join(phrases) or "cells or the report were made again"


def _unequal(part: Part, first: Mapping[str, str], second: Mapping[str, str]) -> Iterator[Difference]:
    for name in {**first, **second}:
        if first.get(name) != second.get(name):
            yield Difference(part, name, first.get(name, NOT_SET), second.get(name, NOT_SET))


def _in_one_only(difference: Difference) -> bool:
    return NOT_SET in (difference.first, difference.second)


def _spelled(setting: Difference) -> str:
    if setting.second == NOT_SET:
        return f"no {setting.name}"
    if setting.second == "defaults" or len(setting.second) > _LONGEST_SHOWN:
        return setting.name
    return f"{setting.name}={setting.second}"
