"""The settings that a cell may try."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ozonelab.errors import SpecError
from ozonelab.models.definition import Model
from ozonelab.spec.experiment import Tuning
from ozonelab.spec.models import MAX_TRIALS, ModelEntry, Range

_GRID_POINTS = 5
"""How many values a grid takes from a range of real numbers."""
_PRUNED_BATCH = 2
"""Small batches, because only earlier batches can prune a trial."""


@dataclass(frozen=True)
class Search:
    defaults: dict[str, Any]
    space: dict[str, Range | list[Any]]
    exhaustive: bool
    trials: int
    batch: int
    metric: str

    @classmethod
    def of(cls, model: Model, entry: ModelEntry, tuning: Tuning) -> "Search":
        own = ModelEntry(search=model.space).search or {}
        space = {} if tuning.sampler == "none" else own if entry.search is None else entry.search
        space = {name: values for name, values in sorted(space.items()) if name not in entry.params}
        budget = entry.trials or tuning.trials
        size = math.prod(len(grid_values(values)) for values in space.values())
        exhaustive = tuning.sampler == "grid" or (size <= budget and not any(map(is_real, space.values())))
        if exhaustive and size > MAX_TRIALS:
            raise SpecError(
                f"the grid has {size:,} settings, and the limit is {MAX_TRIALS:,}. Use tuning.sampler: tpe."
            )
        batch = min(tuning.batch, _PRUNED_BATCH) if model.prunable else tuning.batch
        return cls(model.params | entry.params, space, exhaustive, size if exhaustive else budget, batch, tuning.metric)

    def grid(self) -> Iterator[dict[str, Any]]:
        """Every setting. `iterations` varies fastest, so that those which share a fit are adjacent."""
        names = sorted(self.space, key=lambda name: name == "iterations")
        for values in product(*(grid_values(self.space[name]) for name in names)):
            yield dict(zip(names, values, strict=True))


def is_real(values: Range | list[Any]) -> bool:
    return isinstance(values, Range) and not (isinstance(values.low, int) and isinstance(values.high, int))


def grid_values(values: Range | list[Any]) -> Sequence[Any]:
    if not isinstance(values, Range):
        return [value for position, value in enumerate(values) if values.index(value) == position]
    if not is_real(values):
        return range(int(values.low), int(values.high) + 1)
    low, high, shares = values.low, values.high, [point / (_GRID_POINTS - 1) for point in range(_GRID_POINTS)]
    return [rounded(low * (high / low) ** share if values.log else low + (high - low) * share) for share in shares]


def rounded(value: float) -> float:
    """Settings that people can read and type."""
    return float(f"{value:.4g}")
