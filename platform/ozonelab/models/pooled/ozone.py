"""Each station's ozone as a recent daily profile and a departure from it, which mean the same at any station."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ozonelab.models.pooled.history import MEMORY_DAYS, Features, block_means, fading_mean, same_hour_mean
from ozonelab.samples.gaps import newest_valid

_FILLED_WEIGHT = 0.03
"""A filled value counts for so little that the profile only drifts to it in a long gap."""
_SCALE_FLOOR = 0.3
_DEPARTURE_HOURS = (2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120, 168)
_OZONE_HOURS = (2, 3, *range(4, 24, 2), *range(24, 49, 4))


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
    def of(cls, series: np.ndarray, valid: np.ndarray, per_day: int) -> Self:
        weights = valid + _FILLED_WEIGHT
        level = fading_mean(series, MEMORY_DAYS * per_day, weights)
        scale = fading_mean(np.abs(series - level), MEMORY_DAYS * per_day, weights) + _SCALE_FLOOR
        profile = same_hour_mean(series, MEMORY_DAYS, per_day, weights)
        return cls(per_day, valid, level, scale, profile, (series - profile) / scale * valid)

    @property
    def series(self) -> np.ndarray:
        """With the profile in its gaps."""
        return self.profile + self.departure * self.scale


class OzonePast:
    """What one station's ozone says at some origins. `same_hour` holds the newest row at each target's clock time."""

    def __init__(self, ozone: Ozone, nearby: np.ndarray, origins: np.ndarray, same_hour: np.ndarray) -> None:
        self.ozone, self.nearby, self.origins, self.same_hour = ozone, nearby, origins, same_hour
        self.day, self.weights = ozone.per_day, ozone.valid + _FILLED_WEIGHT
        # In a gap, the departure fades from the last measured one into that of the stations nearby.
        newest = newest_valid(np.where(ozone.valid, 0, np.nan)).clip(0)
        days_old = (np.arange(len(newest)) - newest) / self.day
        self.departure = nearby + (ozone.departure - nearby)[newest] * np.exp(-2 * days_old)
        self.series = ozone.profile + self.departure * ozone.scale

    def recent(self) -> Features:
        origins, day = self.origins, self.day
        heights = block_means("ozone", self.series, origins, _OZONE_HOURS, day)
        heights |= block_means("profile", self.ozone.profile, origins, range(2, 25, 2), day)
        heights["mean_3d"] = fading_mean(self.series, 3 * day, self.weights)[origins]
        roughness = fading_mean(np.abs(np.diff(self.departure, prepend=0)), day)
        return (
            self._above_level(heights)
            | self._habits(1)
            | {"roughness": roughness[origins]}
            | block_means("departure", self.departure, origins, _DEPARTURE_HOURS, day)
            | block_means("nearby", self.nearby, origins, (3, 6, 12, 24, 48), day)
            | block_means("measured", self.ozone.valid * 1.0, origins, (2, 24), day)
        )

    def slow(self) -> Features:
        origins = self.origins
        season = fading_mean(self.series, 40 * self.day, self.weights)[origins]
        columns = {"level": self.ozone.level[origins], "scale": np.log(self.ozone.scale[origins])}
        return columns | self._above_level({"zero": np.zeros(len(origins)), "mean_40d": season}) | self._habits(7)

    def at_leads(self) -> Features:
        day, rows, origins, profile = self.day, self.same_hour, self.origins[:, None], self.ozone.profile
        heights = {
            "day_before": self.series[rows],
            "two_days_before": self.series[(rows - day).clip(0)],
            "profile_before": profile[(rows - 1).clip(0)],
            "profile_after": profile[np.where(rows < origins, rows + 1, rows + 1 - day).clip(0)],
        }
        for days in (3, 40):
            heights[f"profile_{days}d"] = same_hour_mean(self.series, days, day, self.weights)[rows]
        is_read = np.bincount(rows.ravel()) > 0
        distinct, position = np.flatnonzero(is_read), is_read.cumsum()[rows] - 1
        fortnight = np.sort(self.series[(distinct[:, None] - day * np.arange(14)).clip(0)])
        for name, ranks in {"low": slice(3), "middle": slice(5, 9), "high": slice(11, 14)}.items():
            heights[f"same_hour_{name}"] = fortnight[:, ranks].mean(axis=1)[position]
        together, alone = (same_hour_mean(one * self.nearby, 20, day) for one in (self.departure, self.nearby))
        return self._above_profile(heights) | {"follows": (together / (alone + 0.05))[rows]}

    def against_cycle(self, cycle: np.ndarray, targets: np.ndarray) -> Features:
        """The usual ozone at each target: as it is, and moved to the recent profile and to the recent level."""
        profile_gap = self.ozone.profile[self.same_hour] - same_hour_mean(cycle, MEMORY_DAYS, self.day)[self.same_hour]
        level_gap = self.ozone.level[self.origins] - fading_mean(cycle, MEMORY_DAYS * self.day)[self.origins]
        usual = cycle[targets]
        return self._above_profile(
            {"usual": usual, "usual_change": usual + profile_gap, "usual_shape": usual + level_gap[:, None]}
        )

    def carried(self, hours: np.ndarray) -> Features:
        """The newest departure, value and trend, each fading with the hours ahead, and the profile's own height."""
        origins = self.origins[:, None]
        departure, brief = self.departure[origins], np.exp((1 - hours) / 3)
        gaps = self._above_profile({"newest": self.series[origins], "level": self.ozone.level[origins]})
        return {
            "carried_departure": departure * np.exp((1 - hours) / 8),
            "carried_value": gaps["newest"] * brief,
            "carried_trend": (departure - self.departure[(origins - 1).clip(0)]) * brief,
            "profile_height": -gaps["level"],
        }

    def _habits(self, days: int) -> Features:
        """The range of ozone over some days, and how closely it has followed the stations nearby."""
        rows, origins = days * self.day, self.origins
        extremes = {
            f"{name}_{days}d": extreme(self.series, rows, origin=(rows - 1) // 2, mode="nearest")[origins]
            for name, extreme in (("min", minimum_filter1d), ("max", maximum_filter1d))
        }
        unrest, apart, together, alone = (
            fading_mean(series, rows)[origins]
            for series in (
                np.abs(self.departure),
                self.departure - self.nearby,
                self.departure * self.nearby,
                self.nearby**2,
            )
        )
        columns = {f"unrest_{days}d": unrest, f"apart_{days}d": apart, f"follows_{days}d": together / (alone + 0.05)}
        return columns | self._above_level(extremes)

    def _above_level(self, heights: Features) -> Features:
        level, scale = self.ozone.level[self.origins], self.ozone.scale[self.origins]
        return {name: (height - level) / scale for name, height in heights.items()}

    def _above_profile(self, heights: Features) -> Features:
        profile, scale = self.ozone.profile[self.same_hour], self.ozone.scale[self.origins, None]
        return {name: (height - profile) / scale for name, height in heights.items()}
