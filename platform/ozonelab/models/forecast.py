"""What a model returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from ozonelab.standards.daily import Measure


class Weights(TypedDict, total=False):
    """The parameters of a blend that weight its parts. Those that are left out are equal."""

    weights: list[float] | None
    daily_weights: dict[str, list[float]] | None


@dataclass(frozen=True)
class Forecast:
    """A point forecast, and whatever else the model knows. A model that has only the point may return that array."""

    point: np.ndarray
    """Stations × origins × leads."""
    quantiles: dict[float, np.ndarray] = field(default_factory=dict)
    """The model's own quantiles by level, each shaped like the point. Errors give any that it lacks."""
    daily: dict[Measure, np.ndarray] = field(default_factory=dict)
    """The model's own medians of each day's MDA8 (of the windows inside the day) and 1-hour maximum, as stations ×
    origins × days. Day 0 is the origin's own. Where a value is NaN or absent, the hourly forecast gives it."""
    parts: dict[str, "Forecast"] = field(default_factory=dict)
    """The forecasts that a blend has weighted into this one."""
    weights: Weights = field(default_factory=Weights)

    @property
    def daily_only(self) -> bool:
        """A part of a blend may forecast days alone. Its point is then all NaN, and may have just one lead."""
        return bool(np.isnan(self.point).all())

    @classmethod
    def joined(cls, blocks: Sequence["Forecast"]) -> "Forecast":
        """One model's forecasts from several blocks of origins."""
        first = blocks[0]
        if len(blocks) == 1:
            return first
        return cls(
            np.concatenate([block.point for block in blocks], axis=1),
            {
                level: np.concatenate([block.quantiles.get(level, block.point * np.nan) for block in blocks], axis=1)
                for level in {level for block in blocks for level in block.quantiles}
            },
            {
                measure: np.concatenate([block._days(measure, blocks) for block in blocks], axis=1)
                for measure in Measure
                if any(measure in block.daily for block in blocks)
            },
            {name: cls.joined([block.parts[name] for block in blocks]) for name in first.parts},
        )

    def _days(self, measure: Measure, blocks: Sequence["Forecast"]) -> np.ndarray:
        """Padded to the most days that any block has, since one without a daily origin may have none."""
        count = max(block.daily[measure].shape[2] for block in blocks if measure in block.daily)
        own = self.daily.get(measure, np.empty((*self.point.shape[:2], 0)))
        return np.pad(own, [(0, 0), (0, 0), (0, count - own.shape[2])], constant_values=np.nan)

    @classmethod
    def of(cls, output: "Forecast | np.ndarray") -> "Forecast":
        return output if isinstance(output, Forecast) else cls(np.asarray(output))
