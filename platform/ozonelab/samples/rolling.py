"""One station's samples for a run of refits, prepared once.

From one refit to the next, the past changes only where a profile or a mean fills a gap, or a bound holds an input.
"""

from dataclasses import replace

import numpy as np

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.errors import NotApplicable
from ozonelab.samples.gaps import SLOTS, carry_over_gaps, month_and_hour, running_profiles
from ozonelab.samples.panel import Panel
from ozonelab.samples.preparation import Preparation, widened
from ozonelab.samples.samples import Samples
from ozonelab.samples.splits import Refits
from ozonelab.samples.timing import in_scope


class RollingSamples:
    """`samples` holds the origins and targets of all refits, so a model must keep to the targets from each refit's
    start to before its end. Its inputs are those of the refit last given to `move_to`.

    Gaps get `carry` or `profile`, and outliers stay (see `Recipe.updates_refits`).
    """

    def __init__(self, preparation: Preparation, panel: Panel, refits: Refits, training: Samples) -> None:
        """`preparation` was fitted for the first refit, and gave `training`."""
        self.training, self.starts, self.ends, self.tests = training, refits.starts, refits.ends, refits.tests
        self._columns = preparation.columns
        tested, rows = np.concatenate(refits.tests), np.arange(len(panel))
        past = preparation.shifted(panel, 0, len(panel))
        ahead = [panel.values[name][0] for name in self._columns.ahead]
        self._series = np.vstack([past, *ahead], dtype=float)
        """The prepared variables, then those that are read ahead."""

        samples = preparation.samples(panel, tested)
        values_ahead = dict(zip(self._columns.ahead, self._series[len(past) :, None], strict=True))
        self.samples = replace(
            samples,
            origins=np.union1d(refits.train, tested),
            truth=panel.values["o3"][:, : self.ends[-1]],
            scope=in_scope(preparation.task, panel.clock, rows[: self.ends[-1]]),
            ahead=replace(samples.ahead, panel=replace(panel, values=values_ahead), bounds={}, fill=None),
        )
        if not self._window_totals(self.samples.scope & ~np.isnan(self.samples.truth[0])).all():
            raise NotApplicable("no valid ozone in the training period")
        self._low, self._high = self._running_bounds(panel, preparation.settings.bound_inputs)
        slots = month_and_hour(panel.clock, rows)
        self._stand_ins = self._running_stand_ins(slots)
        if preparation.settings.fill == "carry":
            for series in self._series[: len(past)]:
                carry_over_gaps(series, np.flatnonzero(np.isnan(series)), panel.clock)

        is_outside = (self._series < self._low.max(axis=0)[:, None]) | (self._series > self._high.min(axis=0)[:, None])
        may_change = np.isnan(self._series) | is_outside
        may_change[: len(past), tested[-1] + 1 :] = False
        self._variables, self._rows = np.nonzero(may_change)
        """The values that may differ between refits."""
        self._slots = self._variables * SLOTS + slots[self._rows]
        self._measured = self._series[may_change]
        self._outside = np.flatnonzero(~np.isnan(self._measured))
        self._series[may_change] = self._current = self._values_at(0)
        self._first_reader, self._after_last_reader = self._readers()
        self.revisable = self._is_reader(np.arange(len(self._rows)))
        """Whether `move_to` may return each origin."""
        self._is_stale = np.zeros_like(self.revisable)

    def move_to(self, refit: int) -> np.ndarray:
        """Give the inputs that refit's values. Of the origins that it reads, returns the positions of those whose
        inputs may have changed since they were last returned."""
        values, samples = self._values_at(refit), self.samples
        if len(changed := np.flatnonzero(values != self._current)):
            self._current = values
            variables, rows = self._variables[changed], self._rows[changed]
            self._series[variables, rows] = values[changed]
            is_input = variables <= samples.input_count
            samples.known[0, variables[is_input], rows[is_input]] = values[changed[is_input]]
            self._is_stale |= self._is_reader(changed)
        first, end = samples.origins.searchsorted([self.starts[refit] - samples.leads[-1], self.tests[refit][-1] + 1])
        revised = first + np.flatnonzero(self._is_stale[first:end])
        self._is_stale[revised] = False
        self._roll(samples.origins[revised])
        return revised

    def _values_at(self, refit: int) -> np.ndarray:
        values = self._stand_ins[refit].take(self._slots)
        if len(self._outside):
            variables = self._variables[self._outside]
            values[self._outside] = self._measured[self._outside].clip(
                self._low[refit, variables], self._high[refit, variables]
            )
        return values

    def _roll(self, origins: np.ndarray) -> None:
        """The rolling statistics, which a table reads at its origins alone."""
        statistics = self.samples.known[0, 1 + self.samples.input_count :]
        for position, (name, size) in enumerate(self._columns.rolling):
            rows = origins[:, None] - np.arange(size)
            windows = self._series[self._columns.prepared.index(name)].take(rows, mode="clip")
            statistics[2 * position, origins] = windows.mean(axis=1, where=rows >= 0)
            statistics[2 * position + 1, origins] = windows.max(axis=1)

    def _running_bounds(self, panel: Panel, is_bounded: bool) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value allowed, as refits × variables."""
        lowest, highest = np.full((2, len(self.ends), len(self._series)), np.nan)
        names, ozone = (*self._columns.prepared, *self._columns.ahead), panel.values["o3"][0]
        for position in range(1, len(names)) if is_bounded else ():
            series = self._series[position]
            is_chemistry = position >= len(self._columns.prepared) and is_chemistry_forecast(names[position])
            for extremes, extreme in (lowest, np.fmin), (highest, np.fmax):
                values = extreme(series, ozone) if is_chemistry else series
                extremes[:, position] = self._window_extremes(values, extreme)
        return widened(lowest, highest)

    def _running_stand_ins(self, slots: np.ndarray) -> np.ndarray:
        """What fills a gap, as refits × variables × slots."""
        stand_ins = np.zeros((len(self.ends), len(self._series), SLOTS))
        # Ozone is in the window by the time at which it was measured, and not at which it came in.
        ozone_starts = np.minimum(self.starts + self.samples.delay, self.ends)
        for position in np.flatnonzero(np.isnan(self._series).any(axis=1)):
            series, starts = self._series[position, : self.ends[-1]], self.starts if position else ozone_starts
            if position < len(self._columns.prepared):
                stand_ins[:, position] = running_profiles(series, slots, starts, self.ends)
            else:
                counted = self.samples.scope & ~np.isnan(series)
                means = self._window_totals(np.where(counted, series, 0)) / np.maximum(self._window_totals(counted), 1)
                stand_ins[:, position] = means[:, None]
        return stand_ins

    def _window_totals(self, series: np.ndarray) -> np.ndarray:
        before = np.append(0, series.cumsum())
        return before[self.ends] - before[self.starts]

    def _window_extremes(self, series: np.ndarray, extreme: np.ufunc) -> np.ndarray:
        """Windows overlap, so the stretches between their edges are each read once."""
        edges = np.union1d(self.starts, self.ends)
        by_stretch = extreme.reduceat(np.append(series, np.nan), edges)
        return extreme.reduceat(by_stretch, edges.searchsorted(np.column_stack([self.starts, self.ends]).ravel()))[::2]

    def _readers(self) -> tuple[np.ndarray, np.ndarray]:
        """For each value that may change, the range of positions of the origins that may read it."""
        samples, prepared = self.samples, self._columns.prepared
        features = samples.features
        reach = np.full(len(self._series), features.input_lags)
        reach[0] = max(features.ozone_lags, features.same_hour * samples.clock.per_day)
        for name, size in self._columns.rolling:
            reach[prepared.index(name)] = max(reach[prepared.index(name)], size)
        is_ahead = self._variables >= len(prepared)
        first = np.where(is_ahead, self._rows - samples.leads[-1], self._rows)
        end = np.where(is_ahead, self._rows - samples.leads[0] + 1, self._rows + reach[self._variables])
        return np.searchsorted(samples.origins, first), np.searchsorted(samples.origins, end)

    def _is_reader(self, values: np.ndarray) -> np.ndarray:
        count = len(self.samples.origins) + 1
        opened = np.bincount(self._first_reader[values], minlength=count)
        closed = np.bincount(self._after_last_reader[values], minlength=count)
        return (opened - closed).cumsum()[:-1] > 0
