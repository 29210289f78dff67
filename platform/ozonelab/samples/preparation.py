"""Panel to samples. All that is learned here is learned from a fold's training rows."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

import numpy as np
import pandas as pd

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.errors import NotApplicable
from ozonelab.samples.ahead import UNBOUNDED, Ahead
from ozonelab.samples.columns import Columns, variables
from ozonelab.samples.gaps import GapFiller, month_and_hour
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.samples import Samples
from ozonelab.samples.splits import Fold
from ozonelab.samples.timing import delay, in_scope
from ozonelab.samples.yearly_cycle import YearlyCycle
from ozonelab.spec.task import FeatureSet, Preprocessing, Task

_MARGIN = 0.25
"""How far an input may lie outside its training range, as a share of that range. Further out it is held at the edge,
since no model has learned what such a value means, and a linear one would follow it without end."""


class Preparation:
    """Fills gaps, bounds inputs and takes out the yearly cycle, as learned from one fold."""

    bounds: Mapping[str, tuple[float, float]] = MappingProxyType({})
    ahead_bounds: Mapping[str, tuple[float, float]] = MappingProxyType({})

    def __init__(self, task: Task, features: FeatureSet, columns: Columns, settings: Preprocessing) -> None:
        self.task, self.features, self.columns, self.settings = task, features, columns, settings

    def fit(self, panel: Panel, fold: Fold) -> Samples:
        """Learn the yearly cycle and how to fill gaps, and return the training samples."""
        panel, rows = panel.without_held_out(), np.arange(len(fold.seen))
        scope = in_scope(self.task, panel.clock, rows)
        truth = np.where(fold.seen, panel.ozone_known_at(len(rows) - 1), np.nan)
        if np.isnan(truth[:, scope]).all():
            raise NotApplicable("no valid ozone in the training period")
        self.cycle = YearlyCycle().fit(truth, panel.clock) if self.features.yearly_cycle else None
        truth -= self.baseline(panel, rows)

        self.ahead_means = self._ahead_means(panel, fold.seen & scope)
        known, nearby = self._known(panel, rows)
        if self.settings.bound_inputs:
            self._fit_bounds(panel, known, fold.seen)
        self._bound(known)
        slots = month_and_hour(panel.clock, rows)
        learnable = known.copy()
        learnable[:, 0] = take(truth, rows - delay(self.task, panel.clock, "o3"))
        learnable[:, 1:, ~fold.seen] = np.nan
        self.fillers = [
            GapFiller(self.settings.fill).fit(own, others, slots, scope)
            for own, others in zip(learnable, nearby, strict=True)
        ]

        origins = fold.train
        if self.settings.outliers != "keep":
            origins = self._treat_outliers(known, truth, learnable[:, :, scope], origins)
        return self._samples(panel, origins, known, nearby, truth, len(rows))

    def samples(self, panel: Panel, origins: np.ndarray) -> Samples:
        """The panel holds the stations of the fit, and may hold new ones after them. Those get the network's means."""
        rows = np.arange(origins.max() + 1)
        known, nearby = self._known(panel, rows)
        self._bound(known)
        return self._samples(panel, origins, known, nearby, np.full_like(known[:, 0], np.nan), len(panel))

    def baseline(self, panel: Panel, rows: np.ndarray) -> np.ndarray | float:
        """What was taken off ozone before modelling, and is added back to forecasts."""
        return _for_stations(self.cycle.at(panel.clock, rows), panel) if self.cycle else 0.0

    def _known(self, panel: Panel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shift each variable by its delay, so that row `t` holds what is known at origin `t`."""
        shape = len(panel.stations), len(self.columns.prepared), len(rows)
        known = np.full(shape, np.nan)
        nearby = known.copy() if self.settings.fill == "neighbours" else np.broadcast_to(np.nan, shape)
        derived = {one.name: one for one in self.columns.derived}
        for position, name in enumerate(self.columns.prepared):
            sources = variables(derived[name].reads) if name in derived else [name]
            late = min(max(delay(self.task, panel.clock, source) for source in sources), len(rows))
            if name in derived:
                for station in range(len(panel.stations)):
                    known[station, position, late:] = derived[name].values(panel, station, len(rows) - late)
            elif name in panel.values:
                known[:, position, late:] = panel.values[name][:, : len(rows) - late]
            if name in panel.neighbours and self.settings.fill == "neighbours":
                nearby[:, position, late:] = panel.neighbours[name][:, : len(rows) - late]
        known[:, 0] -= self.baseline(panel, rows - delay(self.task, panel.clock, "o3"))
        return known, nearby

    def _samples(
        self, panel: Panel, origins: np.ndarray, known: np.ndarray, nearby: np.ndarray, truth: np.ndarray, end: int
    ) -> Samples:
        rows = np.arange(known.shape[2])
        slots = month_and_hour(panel.clock, rows)
        names = ["o3", *self.columns.inputs]
        names += [f"{name}_{statistic}_{size}" for name, size in self.columns.rolling for statistic in ("mean", "max")]
        filled = np.empty((len(known), len(names), len(rows)))
        plain = 1 + len(self.columns.inputs)
        new_stations = len(panel.stations) - len(self.fillers)
        fillers = self.fillers + [GapFiller.average(self.fillers)] * new_stations if new_stations else self.fillers
        for station, filler in enumerate(fillers):
            past = filler.fill(known[station], nearby[station], slots, panel.clock)
            filled[station, :plain] = past[:plain]
            for position, (name, size) in enumerate(self.columns.rolling):
                window = pd.Series(past[self.columns.prepared.index(name)]).rolling(size, min_periods=1)
                filled[station, plain + 2 * position : plain + 2 * position + 2] = window.mean(), window.max()
        ahead = Ahead(panel, self.columns.ahead, self.columns.issued, self.ahead_bounds, len(rows), end)
        return Samples(
            clock=panel.clock,
            features=self.features,
            origins=origins,
            leads=np.array(self.task.leads),
            variables=tuple(names),
            input_count=len(self.columns.inputs),
            known=filled,
            measured=known[:, 0].copy(),
            delay=delay(self.task, panel.clock, "o3"),
            truth=truth,
            scope=in_scope(self.task, panel.clock, rows),
            ahead_variables=self.columns.ahead,
            ahead=replace(ahead, fill=_for_stations(self.ahead_means, panel)),
            issued_ahead=ahead,
        )

    def _ahead_means(self, panel: Panel, seen: np.ndarray) -> np.ndarray:
        means = np.zeros((len(panel.stations), len(self.columns.ahead)))
        for position, name in enumerate(self.columns.ahead):
            by_station = panel.training_ahead(name, seen)
            if len(everywhere := np.concatenate(by_station)):
                means[:, position] = [(own if len(own) else everywhere).mean() for own in by_station]
        return means

    def _fit_bounds(self, panel: Panel, known: np.ndarray, seen: np.ndarray) -> None:
        def known_ahead(name: str) -> np.ndarray:
            values = panel.training_ahead(name, seen)
            if is_chemistry_forecast(name):
                # An archive may hold one season only, and the measurements know how high ozone can go.
                values.append(panel.values["o3"][:, np.flatnonzero(seen)].ravel())
            return np.concatenate(values)

        inputs = enumerate(self.columns.prepared[1:], start=1)
        self.bounds = {name: _bounds(known[:, position, seen]) for position, name in inputs}
        self.ahead_bounds = {name: _bounds(known_ahead(name)) for name in self.columns.ahead}

    def _bound(self, known: np.ndarray) -> None:
        for name, (low, high) in self.bounds.items():
            series = known[:, self.columns.prepared.index(name)]
            series.clip(low, high, out=series)

    def _treat_outliers(
        self, known: np.ndarray, truth: np.ndarray, training: np.ndarray, origins: np.ndarray
    ) -> np.ndarray:
        """Changes `known` and `truth` in place, and returns the origins that remain."""
        dropped = np.zeros(known.shape[2], bool)
        for station, variable in np.ndindex(known.shape[:2]):
            values = training[station, variable]
            if np.isnan(values).all():
                continue
            low, median, high = np.nanquantile(values, [0.25, 0.5, 0.75])
            # Rain has no spread between its quartiles, and a shower is no outlier.
            reach = self.settings.outlier_factor * (high - low) if high > low else np.inf

            series = known[station, variable]
            outside = (series < low - reach) | (series > high + reach)
            if self.settings.outliers == "replace":
                series[outside] = median
            elif variable:
                dropped |= outside
            if not variable:
                outside = (truth[station] < low - reach) | (truth[station] > high + reach)
                truth[station, outside] = median if self.settings.outliers == "replace" else np.nan
        return origins[~dropped[origins]]


def _for_stations(by_station: np.ndarray, panel: Panel) -> np.ndarray:
    """What was learned for each station of the fit, with the mean of that for each new station."""
    if not (new_stations := len(panel.stations) - len(by_station)):
        return by_station
    return np.concatenate([by_station, np.repeat(by_station.mean(axis=0, keepdims=True), new_stations, axis=0)])


def _bounds(training: np.ndarray) -> tuple[float, float]:
    if np.isnan(training).all():
        return UNBOUNDED
    low, high = float(np.nanmin(training)), float(np.nanmax(training))
    return low - _MARGIN * (high - low), high + _MARGIN * (high - low)
