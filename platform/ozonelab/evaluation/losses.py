"""Every pair's losses by station and day, and the tests and intervals that follow from them."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ozonelab.errors import SpecError, unknown
from ozonelab.evaluation.significance import FEWEST_PERIODS, LEVEL, TESTS, holm

PERIODS = ("day", "month")
POWERS = {"rmse": 2, "mae": 1}
RESAMPLES = 1000


def block_resamples(days: int, seed: int = 0) -> tuple[np.ndarray, float]:
    """How often each day is drawn in each resample of a circular block bootstrap, and a factor for its spread.

    Few blocks understate the spread and measure it poorly. The factor makes up for both, as Student's t does.
    """
    length = math.ceil(math.sqrt(days) / 1.5)
    starts = np.random.default_rng(seed).integers(days, size=(RESAMPLES, math.ceil(days / length), 1))
    drawn = ((starts + np.arange(length)) % days).reshape(RESAMPLES, -1)[:, :days]
    counts = np.stack([np.bincount(row, minlength=days) for row in drawn]).astype(float)
    blocks, tail = days / length, 1 - LEVEL / 2
    return counts, float(math.sqrt(blocks / (blocks - 1)) * stdtrit(blocks - 1, tail) / ndtri(tail))


@dataclass
class DailyLosses:
    """`rows` counts a station's measured rows on each target day. `sums[metric]` holds their squared or absolute
    errors by pair, station and day, and is NaN where a pair did not run."""

    labels: list[str]
    stations: list[str]
    days: pd.DatetimeIndex
    rows: np.ndarray
    sums: dict[str, np.ndarray]
    metric: str

    @classmethod
    def of(cls, by_station: dict[str, pd.DataFrame], labels: list[str], metric: str) -> "DailyLosses":
        """From tables indexed by day, with the columns ("rows", "") and (metric, label)."""
        days = pd.DatetimeIndex(sorted(set().union(*(table.index.to_numpy() for table in by_station.values()))))
        rows = np.zeros((len(by_station), len(days)))
        sums = {name: np.empty((len(labels), *rows.shape)) for name in POWERS}
        for position, table in enumerate(by_station.values()):
            aligned = table.reindex(days, fill_value=0)
            rows[position] = aligned["rows"]
            for name in POWERS:
                sums[name][:, position] = aligned[name].reindex(columns=labels).to_numpy().T
        return cls(labels, list(by_station), days, rows, sums, metric)

    @cached_property
    def errors(self) -> np.ndarray:
        """The ranking metric by pair and station."""
        return (self.sums[self.metric].sum(axis=2) / self.rows.sum(axis=1)) ** (1 / POWERS[self.metric])

    @cached_property
    def _months(self) -> np.ndarray:
        return pd.factorize(self.days.to_period("M"))[0]

    def differences(self, first: str, second: str, by: str = "day") -> np.ndarray:
        """The first pair's loss less the second's, by period, at the stations where both ran.

        Each station's squared errors are divided by the sum of the two RMSEs there. The daily values then average
        to the difference in mean RMSE, so the test is about the number on the leaderboard.
        """
        a, b = self.labels.index(first), self.labels.index(second)
        both = np.isfinite(self.errors[a] + self.errors[b])
        rows, sums = self.rows[both], self.sums[self.metric]
        scale = rows.sum(axis=1) * (self.errors[a, both] + self.errors[b, both]) ** (POWERS[self.metric] - 1)
        daily = (1 / np.where(scale > 0, scale, np.inf)) @ (sums[a, both] - sums[b, both])
        measured = rows.any(axis=0)
        daily = daily[measured] * measured.sum() / max(both.sum(), 1)
        if by == "day":
            return daily
        month = np.unique(self._months[measured], return_inverse=True)[1]
        return np.bincount(month, daily) / np.bincount(month)

    def test(self, pairs: list[tuple[str, str]], test: str = "dm", by: str = "day") -> pd.DataFrame:
        """A row per pair of labels, with Holm's correction over these rows. A negative difference favours `first`."""
        for kind, name, valid in (("test", test, TESTS), ("period", by, PERIODS)):
            if name not in valid:
                raise SpecError(unknown(kind, name, valid))
        rows = []
        for first, second in pairs:
            differences = self.differences(first, second, by)
            mean = differences.mean() if len(differences) else math.nan
            rows.append((first, second, mean, *TESTS[test](differences)))
        table = pd.DataFrame(rows, columns=["first", "second", "difference", "statistic", "p"])
        return table.assign(p_holm=holm(table["p"]))

    def pairwise(self, test: str = "dm", by: str = "day") -> pd.DataFrame:
        return self.test(list(itertools.combinations(self.labels, 2)), test, by)

    def margins(self, baselines: dict[tuple[str, str], str], seed: int = 0) -> pd.DataFrame:
        """What to add to each pair's mean RMSE, MAE and skill for the ends of a 95% interval.

        `baselines` gives the baseline's label by station and label. All stations and pairs share each resample
        of days, which keeps the correlation between them.
        """
        margins = pd.DataFrame(
            np.nan, self.labels, [f"{name}_{end}" for name in (*POWERS, "skill") for end in ("low", "high")]
        )
        if len(self.days) < FEWEST_PERIODS:
            return margins
        counts, widening = block_resamples(len(self.days), seed)
        weights = np.vstack([np.ones(len(self.days)), counts]).T
        shifts = np.zeros((3, len(self.labels), RESAMPLES))
        stations = np.zeros((3, len(self.labels), 1))
        position = {label: number for number, label in enumerate(self.labels)}
        with np.errstate(divide="ignore", invalid="ignore"):
            for number, station in enumerate(self.stations):
                rows = self.rows[number] @ weights
                errors = {name: (self.sums[name][:, number] @ weights / rows) ** (1 / POWERS[name]) for name in POWERS}
                fair = np.array([position.get(baselines.get((station, label), ""), -1) for label in self.labels])
                skill = np.where(fair[:, None] >= 0, 1 - errors[self.metric] / errors[self.metric][fair], np.nan)
                values = np.stack([*errors.values(), skill])
                shifts += np.nan_to_num(values[..., 1:] - values[..., :1], posinf=0, neginf=0)
                stations += np.isfinite(values[..., :1])
            ends = np.quantile(shifts / stations, [LEVEL / 2, 1 - LEVEL / 2], axis=2)
        margins[:] = widening * ends.transpose(2, 1, 0).reshape(margins.shape)
        return margins
