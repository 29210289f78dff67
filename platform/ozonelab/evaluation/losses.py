"""The scores that can rank models, as losses by station and day, and the intervals that follow from them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ozonelab.errors import SpecError, unknown
from ozonelab.evaluation.probability import Table, warning_cases
from ozonelab.evaluation.significance import FEWEST_PERIODS, LEVEL, TESTS, holm
from ozonelab.standards.limits import Standard

PERIODS = ("day", "month")
RESAMPLES = 1000


class Loss(NamedTuple):
    """A score that is the mean of a loss per row or, with `power` 2, the root of that mean."""

    title: str
    of: Callable[[Any, Standard | None], Any]  # each row's loss, from a table's columns
    power: int = 1
    daily: bool = False  # reads the daily table, not the predictions table
    in_unit: bool = True  # is an amount of ozone
    pools_skill: bool = False  # near zero at a clean station, whose skill would swamp a mean of skills


def _brier(days: Table, standard: Standard | None) -> np.ndarray:
    judged, probability, happened = warning_cases(days, standard)
    loss = np.full(len(judged), np.nan)
    loss[judged] = (probability - happened) ** 2
    return loss


LOSSES = {
    "rmse": Loss("RMSE", lambda rows, _: (rows["predicted"] - rows["observed"]) ** 2, power=2),
    "mae": Loss("MAE", lambda rows, _: abs(rows["predicted"] - rows["observed"])),
    "crps": Loss("CRPS", lambda rows, _: rows["crps"]),
    "brier": Loss("Brier score", _brier, daily=True, in_unit=False, pools_skill=True),
    "mda8_rmse": Loss("MDA8 RMSE", lambda days, _: (days["mda8"] - days["observed"]) ** 2, power=2, daily=True),
    "mda8_mae": Loss("MDA8 MAE", lambda days, _: abs(days["mda8"] - days["observed"]), daily=True),
}


def sums_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row of `values` summed by group. Groups are numbered from 0."""
    return np.array([np.bincount(groups, own) for own in values])


class DaySums(NamedTuple):
    """One station's target days, its number of measured rows on each, and their summed losses by label and day."""

    labels: list[str]
    days: np.ndarray
    rows: np.ndarray
    losses: np.ndarray

    @classmethod
    def of(cls, labels: list[str], losses: np.ndarray, times: np.ndarray) -> "DaySums":
        """From losses by label and row. Only rows that every label has count, but a label without any is left out."""
        ran = ~np.isnan(losses).all(axis=1)
        shared = ~np.isnan(losses[ran]).any(axis=0)
        days, day = np.unique(times[shared].astype("datetime64[D]"), return_inverse=True)
        return cls(list(compress(labels, ran)), days, np.bincount(day), sums_by(day, losses[ran][:, shared]))


@lru_cache(maxsize=2)
def block_resamples(days: int, seed: int = 0) -> tuple[np.ndarray, float]:
    """Weights for the days, and a factor for the spread of what is computed with them.

    The weights' first column is the test as it was, and each other one a resample of a circular block bootstrap.
    Few blocks understate the spread and measure it poorly. The factor makes up for both, as Student's t does.
    """
    length = math.ceil(math.sqrt(days) / 1.5)
    starts = np.random.default_rng(seed).integers(days, size=(RESAMPLES, math.ceil(days / length), 1))
    drawn = ((starts + np.arange(length)) % days).reshape(RESAMPLES, -1)[:, :days]
    weights = np.column_stack([np.ones(days), *(np.bincount(row, minlength=days) for row in drawn)])
    blocks, tail = days / length, 1 - LEVEL / 2
    return weights, float(math.sqrt(blocks / (blocks - 1)) * stdtrit(blocks - 1, tail) / ndtri(tail))


def bootstrap_margins(values: np.ndarray, widening: float) -> np.ndarray:
    """What to add to each estimate for the ends of its 95% interval. The last axis follows `block_resamples`."""
    shifts = np.nan_to_num(values[..., 1:] - values[..., :1], posinf=0, neginf=0)
    margins = widening * np.quantile(shifts, [LEVEL / 2, 1 - LEVEL / 2], axis=-1)
    return np.where(np.isfinite(values[..., 0]), margins, np.nan).T


@dataclass
class DailyLosses:
    """One metric's losses. `rows` counts the measured rows by station and target day.

    `sums` holds their losses by label, station and day, and is NaN where a model did not run.
    """

    labels: list[str]
    stations: list[str]
    days: pd.DatetimeIndex
    rows: np.ndarray
    sums: np.ndarray
    metric: str

    @classmethod
    def of(cls, by_station: Mapping[str, DaySums], labels: list[str], metric: str) -> "DailyLosses":
        by_station = {station: own for station, own in by_station.items() if own.rows.any() and own.losses.size}
        measured = [own.days[own.rows > 0] for own in by_station.values()]
        days = np.unique(np.concatenate([np.array([], "datetime64[D]"), *measured]))
        rows = np.zeros((len(by_station), len(days)))
        sums = np.full((len(labels), *rows.shape), np.nan)
        for station, own in enumerate(by_station.values()):
            at = np.searchsorted(days, measured[station])
            rows[station, at] = own.rows[own.rows > 0]
            for label, losses in zip(own.labels, own.losses, strict=True):
                sums[labels.index(label), station] = np.bincount(at, losses[own.rows > 0], len(days))
        return cls(labels, list(by_station), pd.DatetimeIndex(days), rows, sums, metric)

    @property
    def power(self) -> int:
        return LOSSES[self.metric].power

    @cached_property
    def errors(self) -> np.ndarray:
        """The metric by label and station."""
        return (self.sums.sum(axis=2) / self.rows.sum(axis=1)) ** (1 / self.power)

    @cached_property
    def _months(self) -> np.ndarray:
        return pd.factorize(self.days.to_period("M"))[0]

    def shared_stations(self, first: str, second: str) -> np.ndarray:
        """Which stations have a score for both labels."""
        return np.isfinite(self.errors[self.labels.index(first)] + self.errors[self.labels.index(second)])

    def differences(self, first: str, second: str, by: str = "day") -> np.ndarray:
        """The first label's loss less the second's, by period, at the stations where both ran.

        Each station's squared errors are divided by the sum of the two RMSEs there. The daily values then average
        to the difference in mean RMSE, so the test is about the number on the leaderboard.
        """
        a, b, both = self.labels.index(first), self.labels.index(second), self.shared_stations(first, second)
        rows = self.rows[both]
        scale = rows.sum(axis=1) * (self.errors[a, both] + self.errors[b, both]) ** (self.power - 1)
        daily = (1 / np.where(scale > 0, scale, np.inf)) @ (self.sums[a, both] - self.sums[b, both])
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
        """`test` for every two labels."""
        pairs = [(first, second) for at, first in enumerate(self.labels) for second in self.labels[at + 1 :]]
        return self.test(pairs, test, by)

    def margins(self, baselines: Mapping[str, str] | None = None, seed: int = 0) -> pd.DataFrame:
        """What to add to each label's mean score for the ends of a 95% interval: `low` and `high`.

        With `baselines`, which gives each label's baseline, the score is its skill. All stations and labels share
        each resample of days, which keeps the correlation between them.
        """
        if len(self.days) < FEWEST_PERIODS:
            return pd.DataFrame(np.nan, self.labels, ["low", "high"])
        weights, widening = block_resamples(len(self.days), seed)
        shape = len(self.labels), RESAMPLES + 1
        totals, divisors = np.zeros(shape), np.zeros(shape)
        baseline = pd.Index(self.labels).get_indexer([(baselines or {}).get(label, "") for label in self.labels])
        with np.errstate(divide="ignore", invalid="ignore"):
            for number, rows in enumerate(self.rows):
                measured = np.flatnonzero(rows)
                own = slice(measured[0], measured[-1] + 1)  # stations may be tested in different years
                values = (self.sums[:, number, own] @ weights[own] / (rows[own] @ weights[own])) ** (1 / self.power)
                # A resample may miss every day of a station, which then keeps its score.
                values, divisor = np.where(np.isfinite(values), values, values[:, :1]), np.ones(shape)
                if baselines is not None:
                    theirs = np.where(baseline[:, None] >= 0, values[baseline], np.nan)
                    pooled = LOSSES[self.metric].pools_skill
                    values, divisor = (theirs - values, theirs) if pooled else (1 - values / theirs, divisor)
                ran = np.isfinite(values[:, :1])
                totals += np.where(ran, values, 0)
                divisors += np.where(ran, divisor, 0)
            return pd.DataFrame(bootstrap_margins(totals / divisors, widening), self.labels, ["low", "high"])
