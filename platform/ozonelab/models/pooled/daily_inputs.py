"""Features for a whole day ahead: the recent days' peaks, and how the air has changed in the last hours."""

import numpy as np

from ozonelab.models.pooled.history import MEMORY_DAYS, Features, block_means, same_hour_mean
from ozonelab.models.pooled.inputs import Ranks, with_wind
from ozonelab.models.pooled.ozone import Ozone
from ozonelab.samples.samples import Samples
from ozonelab.standards.daily import Measure, daily_maximum, mda8

_BLOCK_HOURS = (3, 6, 12, 18, 24, 48)
_CHANGES = {"3h": ((0, 2), (3, 5)), "8h": ((0, 3), (6, 10)), "24h": ((0, 4), (24, 28)), "3d": ((0, 4), (0, 72))}
"""Each is the mean from one hour back to another, less an older such mean."""
_DAYS_BACK = 14


def day_values(days: np.ndarray) -> dict[Measure, np.ndarray]:
    """Each measure of whole days, whose steps lie along the last axis. An hour with a gap is a gap."""
    hours = days.reshape(*days.shape[:-1], 24, days.shape[-1] // 24).mean(axis=-1)
    return {Measure.MDA8: mda8(hours, "china")[..., 0], Measure.MAXIMUM: daily_maximum(hours)[..., 0]}


def recent_days(ozone: Ozone, newest_day: np.ndarray) -> tuple[dict[Measure, np.ndarray], Features]:
    """The measures of the profile, and the recent days' MDA8 as departures from the profile's.

    `newest_day` is origins × steps: the newest known row at each clock time.
    """
    usual, scale = day_values(ozone.profile[newest_day]), ozone.scale[newest_day.max(axis=1)]
    rows = newest_day[:, None] - ozone.per_day * np.arange(_DAYS_BACK)[:, None]
    values = day_values(ozone.series[rows.clip(0)])
    peaks = values[Measure.MDA8]
    ranked = np.sort(peaks, axis=1)
    heights = {f"day_{back}": peaks[:, back] for back in range(3)} | {
        "maximum": values[Measure.MAXIMUM][:, 0],
        "mean_4d": peaks[:, :4].mean(axis=1),
        "mean_14d": peaks.mean(axis=1),
        "low": ranked[:, :3].mean(axis=1),
        "high": ranked[:, -3:].mean(axis=1),
    }
    return usual, {name: (height - usual[Measure.MDA8]) / scale for name, height in heights.items()}


class Tendencies:
    """The network's other instruments in standard units. Ranks would hide a front that passes in an extreme season."""

    def __init__(self, ranks: Ranks) -> None:
        self.low, self.high = ranks.knots[..., 1, None], ranks.knots[..., -2, None]
        self.present = (self.high > self.low) * 1.0

    def scaled(self, station: int, inputs: np.ndarray) -> np.ndarray:
        """One station's variables × rows in standard units, and 0 for a variable that it lacks."""
        low, high, present = self.low[station], self.high[station], self.present[station]
        return (((inputs - low) / np.where(present, high - low, 1)).clip(-1, 3) * 2 - 1) * present

    def columns(self, samples: Samples, origins: np.ndarray, inputs: np.ndarray, ozone: np.ndarray) -> Features:
        """`inputs` is the sum of all stations' `scaled`, and `ozone` the network's mean."""
        day, means = samples.clock.per_day, inputs / self.present.sum(axis=0).clip(1)
        series = with_wind(samples.variables[1:], means) | {"o3": ozone}
        if series.keys() >= {"temperature", "dew_point"}:
            series["dryness"] = series["temperature"] - series["dew_point"]
        columns: Features = {}
        for name, values in series.items():
            departure = values - same_hour_mean(values, MEMORY_DAYS, day)
            columns |= block_means(name, departure, origins, _BLOCK_HOURS, day)
            for span, (newer, older) in _CHANGES.items():
                means_back = [departure[_rows_back(origins, *hours, day)].mean(axis=1) for hours in (newer, older)]
                columns[f"{name}_change_{span}"] = means_back[0] - means_back[1]
            columns[f"{name}_now"] = values[origins]
        return columns


def _rows_back(origins: np.ndarray, first_hour: int, last_hour: int, per_day: int) -> np.ndarray:
    return (origins[:, None] - np.arange(first_hour * per_day // 24, last_hour * per_day // 24)).clip(0)
