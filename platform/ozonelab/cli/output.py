"""Tables and messages for a terminal."""

import math
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


# After `make experiment` the program is not on the PATH, and what we suggest typing must work.
_CALLED_AS = sys.argv[0] if sys.argv[0].endswith("ozonelab") else "ozonelab"
PROGRAM = "ozonelab" if shutil.which("ozonelab") else shlex.quote(_CALLED_AS)


def text_of(value: Any, decimals: int = 0) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.{decimals or (3 if abs(value) < 1 else 2)}f}"
    text = f"{value:%Y-%m-%d %H:%M}" if hasattr(value, "minute") and value == value else str(value)
    return "" if text in ("<NA>", "NaT") else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def facts(entries: Mapping[str, str], title: str = "") -> None:
    width = max(map(len, entries))
    print(
        "\n".join(
            [*filter(None, [title]), *(f"  {name:<{width}}  {text_of(text)}" for name, text in entries.items()), ""]
        )
    )


def table(frame: "pd.DataFrame", title: str = "", decimals: int = 0) -> None:
    """Numbers to the right and words to the left, and no line is cut or wrapped."""
    if title:
        print(title)
    columns = []
    for name, values in frame.items():
        cells = [text_of(name), *(text_of(value, decimals) for value in values)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if values.dtype.kind in "iuf" else cell.ljust(width) for cell in cells])
    print(
        "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)) if len(frame) else "  none",
        end="\n\n",
    )


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"Warning: {text_of(message)}", file=sys.stderr)
