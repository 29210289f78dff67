"""How a cell's trials and refits are cut into jobs. No result depends on it."""

import math
from itertools import groupby
from typing import Any

from ozonelab.sweep.cell import Cell
from ozonelab.sweep.keys import key

_MOST_REFIT_JOBS = 32
_QUICK_FITS_PER_JOB = 25
_UPDATES_PER_JOB = 1000
"""A job holds the profiles of all its refits at once."""


def setting_groups(cell: Cell, settings: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """The settings of one batch, in the groups that `trial.validate` takes."""
    if cell.recipe.model.staged:

        def rest(setting: dict[str, Any]) -> str:
            return key(setting | {"iterations": None})

        return [list(group) for _, group in groupby(sorted(settings, key=rest), rest)]
    # A group fails as a whole, and only a shipped model's settings are checked beforehand.
    size = _QUICK_FITS_PER_JOB if cell.recipe.is_quick and cell.recipe.model.is_shipped else 1
    return [settings[start : start + size] for start in range(0, len(settings), size)]


def refit_blocks(cell: Cell) -> list[range]:
    """The refits of one seed, in the blocks that `trial.test` takes."""
    refits = range(cell.refits)
    if cell.recipe.updates_refits:
        size = _UPDATES_PER_JOB
    else:
        size = max(math.ceil(cell.refits / _MOST_REFIT_JOBS), _QUICK_FITS_PER_JOB if cell.recipe.is_quick else 1)
    return [refits[start : start + size] for start in range(0, cell.refits, size)]
