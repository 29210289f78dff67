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
    shares_work = cell.recipe.is_quick and cell.recipe.model.is_shipped and not cell.recipe.columns.issued
    size = _QUICK_FITS_PER_JOB if shares_work else 1
    return [settings[start : start + size] for start in range(0, len(settings), size)]


def refit_blocks(cell: Cell) -> list[range]:
    """The refits of one seed, in the blocks that `trial.test` takes."""
    recipe, refits = cell.recipe, range(cell.refits)
    size = math.ceil(cell.refits / _MOST_REFIT_JOBS)
    has_large_table = recipe.model.tabular and recipe.task.horizon > 1 and recipe.task.origin_hour is None
    if recipe.updates_refits(cell.refits):
        size = _UPDATES_PER_JOB
    elif recipe.is_quick and not has_large_table:
        size = max(size, _QUICK_FITS_PER_JOB)
    return [refits[start : start + size] for start in range(0, cell.refits, size)]
