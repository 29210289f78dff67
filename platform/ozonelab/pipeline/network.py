"""The daily table's rows for the whole network: the distribution of its highest station."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.launch import NETWORK, PAIR
from ozonelab.evaluation.probability import BOUNDS, OBSERVED, PROBABILITIES, Table
from ozonelab.pipeline.daily import COLUMNS, DailyCalibration, Goal, to_frame
from ozonelab.standards.daily import Measure

Arrays = dict[str, np.ndarray]
_DAY = ["origin", "day", "days_ahead"]
_OUTCOMES = [name for one in Measure for name in (OBSERVED[one], f"measured_{one}", f"reached_{one}")]
_FORECASTS = [name for measure in Measure for name in (measure.value, *BOUNDS[measure], *PROBABILITIES[measure])]
_HIGHEST, _LOWEST = [*_OUTCOMES, *_FORECASTS, "warning"], ["known_day", "teaches"]
_WAITING_TABLES = 16


class HighestStation:
    """Gathers the stored daily tables of one cell per station, and keeps only each day's highest values."""

    def __init__(self, tables: Iterable[Table] = ()) -> None:
        self._parts: list[Arrays] = []
        self._tests: list[tuple[np.datetime64, np.datetime64]] = []
        """Each station's first and last origin."""
        self._last_tested: Table = {}
        for table in tables:
            self.add(table)

    def add(self, days: Table) -> None:
        """One station's table."""
        arrays = _arrays(days, ["tested", *_DAY])
        if len(origins := arrays["origin"][arrays["tested"]]):
            self._tests.append((origins.min(), origins.max()))
            if origins.max() >= max(last for _, last in self._tests):
                self._last_tested = days
        self._parts.append(arrays)
        if len(self._parts) > _WAITING_TABLES:
            self._parts = [self._days()]

    def calibration(self, goal: Goal, training_only: bool = True) -> DailyCalibration:
        """From what was known before the test, or else from all."""
        days = self._days()
        if training_only and self._tests:
            first = np.flatnonzero(days["tested"] & (days["origin"] >= self._start))[0]
            known = days["day"].astype("datetime64[D]").astype(int) <= days["known_day"][first]
            days = _where(days, known & (days["origin"] < days["origin"][first]))
        return DailyCalibration.fit([_estimates(_highest([days], _DAY))], goal)[0]

    def test_rows(self, goal: Goal, pair: tuple[str, str]) -> pd.DataFrame | None:
        """The network's rows of the daily table, with COLUMNS. None if no station was tested."""
        if not self._tests:
            return None
        start = self._start
        if sum(last >= start for _, last in self._tests) == 1:
            days = _arrays(self._last_tested, ["tested", *_DAY, "category"])
            rows = to_frame(_where(days, days["tested"] & (days["origin"] >= start))).astype({"warning": "boolean"})
        else:
            days = self._days()
            rows = _calibrated(_where(days, days["tested"] & (days["origin"] >= start)), self.calibration(goal), goal)
        return rows.assign(station=NETWORK, **dict(zip(PAIR, pair, strict=True)))[COLUMNS]

    @property
    def _start(self) -> np.datetime64:
        """When most stations are tested. One that closed early is no network by itself."""
        return sorted(first for first, _ in self._tests)[len(self._tests) // 2]

    def _days(self) -> Arrays:
        return _highest(self._parts, ["tested", *_DAY])


def network_rows(days: pd.DataFrame, calibration: DailyCalibration, goal: Goal) -> pd.DataFrame:
    """From the daily table of one cell per station, with the earlier origins that the calibration learns from."""
    if days["station"].nunique() == 1:
        return days.assign(station=NETWORK)
    names = {name: "+".join(sorted(days[name].unique())) for name in PAIR}
    return _calibrated(_highest([_arrays(days, _DAY)], _DAY), calibration, goal).assign(station=NETWORK, **names)


def _arrays(days: Table, keys: list[str]) -> Arrays:
    """A warning becomes 1, 0 or NaN."""
    numbers = {name: np.asarray(days[name], dtype=float) for name in _HIGHEST}
    return {name: np.asarray(days[name]) for name in (*keys, *_LOWEST)} | numbers


def _where(days: Arrays, rows: np.ndarray) -> Arrays:
    return {name: values[rows] for name, values in days.items()}


def _highest(tables: Sequence[Arrays], keys: list[str]) -> Arrays:
    """A row for each value of the keys, in order."""
    days = {name: np.concatenate([table[name] for table in tables]) for name in (*keys, *_LOWEST, *_HIGHEST)}
    days = _where(days, np.lexsort([days[name] for name in reversed(keys)]))
    is_first = np.ones(len(days["day"]), bool)
    is_first[1:] = np.any([days[name][1:] != days[name][:-1] for name in keys], axis=0)
    starts = np.flatnonzero(is_first)
    highest = {name: np.fmax.reduceat(days[name], starts) for name in _HIGHEST}
    lowest = {name: np.minimum.reduceat(days[name], starts) for name in _LOWEST}
    return {name: days[name][starts] for name in keys} | highest | lowest


def _estimates(highest: Arrays) -> Arrays:
    """The highest of the stations' medians is the estimate, which the calibration then raises as far as it should."""
    estimates = {f"estimate_{measure}": highest[measure] for measure in Measure}
    kept = {name: highest[name] for name in (*_DAY, *_OUTCOMES, *_LOWEST)}
    return kept | estimates | {"unaided": np.zeros(len(highest["day"]))}


def _calibrated(highest: Arrays, calibration: DailyCalibration, goal: Goal) -> pd.DataFrame:
    estimates = _estimates(highest)
    columns: dict[str, Any] = estimates | calibration.columns(estimates, goal)
    # The highest station cannot be forecast lower, or less likely to exceed, than any one of them.
    columns |= {name: np.fmax(columns[name], highest[name]) for name in _FORECASTS}
    network = calibration.judged(to_frame(columns), goal)
    somewhere = pd.Series(highest["warning"], dtype="boolean")
    return network.assign(warning=network["warning"] | somewhere.fillna(network["warning"]))
