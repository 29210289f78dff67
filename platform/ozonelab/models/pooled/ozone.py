"""Each station's ozone as a recent daily profile and a departure from it, which mean the same at any station."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ozonelab.models.pooled.history import block_means, fading_mean, same_hour_mean
from ozonelab.samples.gaps import newest_valid

MEMORY_DAYS = 10
_FILLED_WEIGHT = 0.03
"""A filled value counts for so little that the profile only drifts to it in a long gap."""
_SCALE_FLOOR = 0.3
_DEPARTURE_HOURS = (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120, 168)
_NEIGHBOUR_HOURS = (1, 3, 6, 12, 24, 48)

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Ozone:
    """One station's series, in units of its spread during training."""

    per_day: int
    valid: np.ndarray
    level: np.ndarray
    scale: np.ndarray
    """How far ozone has lately strayed from its level."""
    profile: np.ndarray
    """The recent mean at each row's clock time."""
    departure: np.ndarray
    """From the profile, in units of the scale, and 0 in gaps."""

    @classmethod
    def of(cls, series: np.ndarray, valid: np.ndarray, per_day: int) -> "Ozone":
        weights = valid + _FILLED_WEIGHT
        level = fading_mean(series, MEMORY_DAYS * per_day, weights)
        scale = fading_mean(np.abs(series - level), MEMORY_DAYS * per_day, weights) + _SCALE_FLOOR
        profile = same_hour_mean(series, MEMORY_DAYS, per_day, weights)
        return cls(per_day, valid, level, scale, profile, (series - profile) / scale * valid)

    def columns(self, nearby: np.ndarray, origins: np.ndarray, same_hour: np.ndarray) -> tuple[Columns, Columns]:
        """What is known at each origin, and at the `same_hour` row of each lead. `nearby` is the neighbours' departure."""
        departure = self._bridged(nearby)
        series = self.profile + departure * self.scale
        return (
            self._at_origins(series, departure, nearby, origins),
            self._at_leads(series, departure, nearby, origins[:, None], same_hour),
        )

    def _bridged(self, nearby: np.ndarray) -> np.ndarray:
        """In a gap, the departure fades from the last measured one into the neighbours'."""
        newest = newest_valid(np.where(self.valid, 0, np.nan)).clip(0)
        age = (np.arange(len(newest)) - newest) / self.per_day
        return nearby + (self.departure - nearby)[newest] * np.exp(-2 * age)

    def _at_origins(
        self, series: np.ndarray, departure: np.ndarray, nearby: np.ndarray, origins: np.ndarray
    ) -> Columns:
        day = self.per_day
        heights = {"now": series, "profile_now": self.profile, "zero": np.zeros_like(series)}
        heights |= {
            f"mean_{days}d": fading_mean(series, days * day, self.valid + _FILLED_WEIGHT) for days in (1, 3, 40)
        }
        plain = {"level": self.level, "scale": np.log(self.scale)}
        plain["roughness"] = fading_mean(np.abs(np.diff(departure, prepend=0)), day)
        for days in (1, 7):
            rows = days * day
            for name, extreme in (("min", minimum_filter1d), ("max", maximum_filter1d)):
                heights[f"{name}_{days}d"] = extreme(series, rows, origin=(rows - 1) // 2, mode="nearest")
            plain[f"unrest_{days}d"] = fading_mean(np.abs(departure), rows)
            plain[f"apart_{days}d"] = fading_mean(departure - nearby, rows)
            plain[f"follows_{days}d"] = fading_mean(departure * nearby, rows) / (fading_mean(nearby**2, rows) + 0.05)
        plain |= {name: (height - self.level) / self.scale for name, height in heights.items()}
        return (
            {name: values[origins] for name, values in plain.items()}
            | block_means("departure", departure, origins, _DEPARTURE_HOURS, day)
            | block_means("nearby", nearby, origins, _NEIGHBOUR_HOURS, day)
            | block_means("measured", self.valid * 1.0, origins, (2, 24), day)
        )

    def _at_leads(
        self, series: np.ndarray, departure: np.ndarray, nearby: np.ndarray, origins: np.ndarray, rows: np.ndarray
    ) -> Columns:
        day = self.per_day
        fortnight = np.sort(series[(np.arange(len(series))[:, None] - day * np.arange(14)).clip(0)])
        heights = {
            "newest": series[origins],
            "day_before": series[rows],
            "two_days_before": series[(rows - day).clip(0)],
            "level_now": self.level[origins],
            "profile_before": self.profile[(rows - 1).clip(0)],
            "profile_after": self.profile[np.where(rows < origins, rows + 1, rows + 1 - day).clip(0)],
        }
        for days in (3, 40):
            heights[f"profile_{days}d"] = same_hour_mean(series, days, day, self.valid + _FILLED_WEIGHT)[rows]
        for name, ranks in {"low": slice(3), "middle": slice(5, 9), "high": slice(11, 14)}.items():
            heights[f"same_hour_{name}"] = fortnight[:, ranks].mean(axis=1)[rows]
        follows = same_hour_mean(departure * nearby, 20, day) / (same_hour_mean(nearby**2, 20, day) + 0.05)
        profile, scale = self.profile[rows], self.scale[origins]
        return {name: (height - profile) / scale for name, height in heights.items()} | {"follows": follows[rows]}
