"""Stable names for the classes in stored models, so that files can move.

A class of ours is stored as `ozonelab:Name`, and found by that name wherever it now lives. Only renaming one needs a
line in `RENAMED`.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from ozonelab.errors import TrackingError

PACKAGE = "ozonelab"
RENAMED = {
    "ozonelab.models.networks:Network": "FeedForward",
}
"""A name as it was stored, and the class's name now. Format 1 stored module paths."""

_ROOT = Path(__file__).parents[2]
_FOLDERS = ("models", "samples", "pipeline", "standards")
"""Where the classes of fitted models are defined. No other class of ours is rebuilt from a file."""


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE


def stable_name(path: str) -> str:
    """What is stored for the class at `module:Name`. One that shares its name keeps its module."""
    module, _, name = path.partition(":")
    unique = is_ours(module) and len(_modules_by_class().get(name, ())) == 1
    return f"{PACKAGE}:{name}" if unique else path


@cache
def current_path(stored: str) -> str:
    """`module:Name` of the class that was stored under this name, in any format."""
    module, _, name = stored.partition(":")
    if not is_ours(module):
        return stored
    name = RENAMED.get(stored) or RENAMED.get(f"{PACKAGE}:{name}", name)
    if not (modules := _modules_by_class().get(name)):
        raise TrackingError(f"the registered model holds {stored}, which no ozonelab model does. It was not loaded.")
    nearest = max(modules, key=lambda candidate: len({*candidate.split(".")} & {*module.split(".")}))
    return f"{nearest}:{name}"


@cache
def _modules_by_class() -> dict[str, list[str]]:
    """Read from the source, since importing every model would take seconds."""
    modules = defaultdict(list)
    for file in sorted(file for folder in _FOLDERS for file in (_ROOT / folder).rglob("*.py")):
        module = ".".join([PACKAGE, *file.relative_to(_ROOT).with_suffix("").parts])
        for name in re.findall(r"^class (\w+)", file.read_text(encoding="utf-8"), re.MULTILINE):
            modules[name].append(module)
    return dict(modules)
