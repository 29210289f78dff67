"""Numbers and lists as readers write them."""

import math
from collections.abc import Sequence

import numpy as np


def decimals(value: float, digits: int = 3) -> int:
    """How many decimals show `digits` significant ones."""
    return int(np.clip(digits - 1 - np.floor(np.log10(abs(value))), 0, 6)) if value and np.isfinite(value) else 0


def number(value: float, places: int | None = None) -> str:
    if not math.isfinite(value):
        return ""
    return f"{value:.2e}" if abs(value) >= 1e7 else f"{value:z,.{decimals(value) if places is None else places}f}"


def p_value(p: float, name: str = "") -> str:
    """For a table, or after its `name` for a sentence."""
    if p < 0.001:
        return f"{name} < 0.001" if name else "<0.001"
    return f"{name} = {number(p, 3)}" if name else number(p, 3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b and c", or "a, b, c and 4 more"."""
    *first, last = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else names
    return f"{', '.join(first)} and {last}" if first else last
