"""Is one forecast better than another? The one test behind the leaderboard, the finding and `promote`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from ozonelab.evaluation.forecasts import Columns
from ozonelab.evaluation.launch import NETWORK
from ozonelab.evaluation.losses import LOSSES, DailyLosses, DaySums
from ozonelab.evaluation.significance import LEVEL, mean_interval
from ozonelab.standards.limits import Standard

FAR_LARGER = 1.5  # times the other's error
NEARLY_EVERY_DAY, DAYS_NEEDED = 0.9, 14
_SIDES = ["first", "second"]


class Verdict(StrEnum):
    """How a forecast did against another on the test days. On the leaderboard, the other is the best."""

    BEST = "best"
    TIED = "tied"
    LIKELY_WORSE = "likely worse"
    WORSE = "worse"
    LIKELY_BETTER = "likely better"
    BETTER = "better"
    UNTESTED = "untested"
    KNOWS_MORE = "knows more"


@dataclass(frozen=True)
class Gap:
    """Two forecasts' scores on the rows that they share, as means over stations. Lower is better."""

    metric: str
    first: float
    second: float
    difference: float  # the first less the second
    low: float  # the difference's 95% interval, by itself and from the default test
    high: float
    p: float
    verdict: Verdict  # of the first
    stations: int
    days: int
    rows: int


def gaps(losses: DailyLosses, pairs: list[tuple[str, str]], test: str = "dm", by: str = "day") -> list[Gap]:
    """The gap within each pair of labels, with Holm's correction over these pairs."""
    tests = losses.test(pairs, test, by)
    found = []
    for (first, second), alone, p in zip(pairs, tests["p"], tests["p_holm"], strict=True):
        both, daily = losses.shared_stations(first, second), losses.differences(first, second)
        ours, theirs = (
            float(losses.errors[losses.labels.index(label), both].mean()) if both.any() else math.nan
            for label in (first, second)
        )
        verdict = _verdict(ours, theirs, daily, alone, p)
        size = int(both.sum()), len(daily), int(losses.rows[both].sum())
        found.append(Gap(losses.metric, ours, theirs, ours - theirs, *mean_interval(daily), p, verdict, *size))
    return found


def _verdict(ours: float, theirs: float, daily: np.ndarray, alone: float, corrected: float) -> Verdict:
    if math.isnan(corrected):
        return Verdict.UNTESTED
    worse = ours > theirs
    if corrected < LEVEL:
        return Verdict.WORSE if worse else Verdict.BETTER
    # A test that cannot decide is no evidence of equality when the gap is plain to see.
    far_apart = max(ours, theirs) > FAR_LARGER * min(ours, theirs)
    if alone < LEVEL or far_apart:
        return Verdict.LIKELY_WORSE if worse else Verdict.LIKELY_BETTER
    if len(daily) >= DAYS_NEEDED and np.mean(daily > 0) >= NEARLY_EVERY_DAY:
        return Verdict.LIKELY_WORSE
    if len(daily) >= DAYS_NEEDED and np.mean(daily < 0) >= NEARLY_EVERY_DAY:
        return Verdict.LIKELY_BETTER
    return Verdict.TIED


def gap(first: pd.DataFrame, second: pd.DataFrame, metric: str = "rmse", standard: Standard | None = None) -> Gap:
    """Compare two tables that each hold one forecast per station, origin and time.

    They are predictions tables, or daily tables for a daily metric; the Brier score needs the `standard`.
    A row counts if both forecast it and agree on what was measured.
    """
    daily = LOSSES[metric].daily
    ours, theirs = (table.groupby(table["station"].astype(str)).indices for table in (first, second))
    sums = {
        str(station): shared_losses(first.iloc[rows], second.iloc[theirs[station]], metric, standard)
        for station, rows in ours.items()
        if station in theirs and not (daily and station == NETWORK)
    }
    return gap_over(sums, metric)


def shared_losses(first: Columns, second: Columns, metric: str, standard: Standard | None) -> DaySums:
    """Of two tables of one station, on the rows that `gap` counts."""
    loss = LOSSES[metric]
    target = "day" if loss.daily else "time"
    keys = [
        [np.asarray(table[name]).astype("datetime64[s]") for name in ("origin", target)] for table in (first, second)
    ]
    ours = theirs = np.arange(len(keys[0][0]))
    if not all(map(np.array_equal, *keys)):
        sides = [pd.DataFrame({"origin": origin, "time": time}).reset_index() for origin, time in keys]
        shared = sides[0].merge(sides[1], on=["origin", "time"], validate="one_to_one")
        ours, theirs = shared["index_x"].to_numpy(), shared["index_y"].to_numpy()
    losses = np.array(
        [np.asarray(loss.of(table, standard), dtype=float)[rows] for table, rows in ((first, ours), (second, theirs))]
    )
    counted = np.isclose(_measured(first)[ours], _measured(second)[theirs], rtol=1e-4) & ~np.isnan(losses).any(axis=0)
    return DaySums.of(_SIDES, losses[:, counted], keys[0][1][ours][counted])


def gap_over(by_station: Mapping[str, DaySums], metric: str) -> Gap:
    """The gap, from each station's `shared_losses`."""
    return gaps(DailyLosses.of(by_station, _SIDES, metric), [(_SIDES[0], _SIDES[1])])[0]


def _measured(table: Columns) -> np.ndarray:
    """A task that gives only the day's highest hour has no MDA8."""
    observed = np.asarray(table["observed"], dtype=float)
    if "observed_maximum" not in table:
        return observed
    return np.where(np.isnan(observed), np.asarray(table["observed_maximum"], dtype=float), observed)
