"""What a model returns."""

from dataclasses import dataclass, field

import numpy as np

from ozonelab.standards.daily import Measure


@dataclass(frozen=True)
class Forecast:
    """A point forecast, and whatever else the model knows. A model that has only the point may return that array."""

    point: np.ndarray
    """Stations × origins × leads."""
    quantiles: dict[float, np.ndarray] = field(default_factory=dict)
    """The model's own quantiles by level, each shaped like the point. Without any, they come from its errors."""
    daily: dict[Measure, np.ndarray] = field(default_factory=dict)
    """The model's own medians of each day's MDA8 (of the windows inside the day) and 1-hour maximum, as stations ×
    origins × days. Day 0 is the origin's own. Where a value is NaN or absent, the hourly forecast gives it."""
    parts: dict[str, "Forecast"] = field(default_factory=dict)
    """The forecasts that a blend has weighted into this one."""

    @classmethod
    def of(cls, output: "Forecast | np.ndarray") -> "Forecast":
        return output if isinstance(output, Forecast) else cls(np.asarray(output))
