"""Panel to samples. All that is learned here is learned from a fold's training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
import pandas as pd

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.errors import NotApplicable
from ozonelab.samples.ahead import Ahead
from ozonelab.samples.columns import Columns, variables
from ozonelab.samples.gaps import GapFiller, month_and_hour
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.samples import LazyStations, Samples
from ozonelab.samples.splits import Fold
from ozonelab.samples.timing import delay, in_scope
from ozonelab.samples.yearly_cycle import YearlyCycle
from ozonelab.spec.task import FeatureSet, Preprocessing, Task

_MARGIN = 0.25
"""How far an input may lie outside its training range, as a share of that range. Further out it is held at the edge,
since no model has learned what such a value means, and a linear one would follow it without end."""


@dataclass(frozen=True)
class _Fences:
    """Each is variables × 1, at one station. A value outside them is an outlier."""

    low: np.ndarray
    high: np.ndarray
    median: np.ndarray

    @classmethod
    def of(cls, training: np.ndarray, factor: float) -> "_Fences":
        quartiles = np.full((3, len(training), 1), np.nan)
        for variable in np.flatnonzero(~np.isnan(training).all(axis=1)):
            quartiles[:, variable, 0] = np.nanquantile(training[variable], [0.25, 0.5, 0.75])
        low, median, high = quartiles
        # Rain has no spread between its quartiles, and a shower is no outlier.
        reach = np.where(high > low, factor * (high - low), np.inf)
        return cls(low - reach, high + reach, median)

    def outside(self, values: np.ndarray) -> np.ndarray:
        """Takes the first so many variables × rows."""
        return (values < self.low[: len(values)]) | (values > self.high[: len(values)])

    def replace_outliers(self, values: np.ndarray) -> None:
        np.copyto(values, self.median[: len(values)], where=self.outside(values))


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
        slots, late = month_and_hour(panel.clock, rows), delay(self.task, panel.clock, "o3")
        self.fillers, extremes, fences = [], [], []
        for station in range(len(truth)):
            learnable = self.shifted(panel, station, len(rows))
            learnable[0] = take(truth[station, None], rows - late)[0]
            learnable[1:, ~fold.seen] = np.nan
            nearby = self._nearby(panel, station, len(rows))
            self.fillers.append(GapFiller(self.settings.fill).fit(learnable, nearby, slots, scope))
            extremes += [np.fmin.reduce(learnable[1:], axis=1), np.fmax.reduce(learnable[1:], axis=1)]
            if self.settings.outliers != "keep":
                fences.append(_Fences.of(learnable[:, scope], self.settings.outlier_factor))
        if self.settings.bound_inputs:
            self._fit_bounds(panel, np.array(extremes), fold.seen)

        origins = fold.train
        if self.settings.outliers == "replace":
            for station, own in enumerate(fences):
                own.replace_outliers(truth[station, None])
        elif fences:
            origins, fences = self._drop_outliers(panel, fences, truth, origins), []
        return self._samples(panel, origins, truth, len(rows), fences)

    def samples(self, panel: Panel, origins: np.ndarray) -> Samples:
        """The panel holds the stations of the fit, and may hold new ones after them. Those get the network's means."""
        unknown = np.broadcast_to(np.nan, (len(panel.stations), origins.max() + 1))
        return self._samples(panel, origins, unknown, len(panel))

    def baseline(self, panel: Panel, rows: np.ndarray) -> np.ndarray | float:
        """What was taken off ozone before modelling, and is added back to forecasts."""
        return _for_stations(self.cycle.at(panel.clock, rows), panel) if self.cycle else 0.0

    def shifted(self, panel: Panel, station: int, rows: int) -> np.ndarray:
        """One station's variables × rows with their gaps, where row `t` holds what is known at origin `t`."""
        known = np.empty((len(self.columns.prepared), rows))
        derived = {one.name: one for one in self.columns.derived}
        for series, name in zip(known, self.columns.prepared, strict=True):
            sources = variables(derived[name].reads) if name in derived else [name]
            late = min(max(delay(self.task, panel.clock, source) for source in sources), rows)
            series[:late] = np.nan
            if name in derived:
                series[late:] = derived[name].values(panel, station, rows - late)
            else:
                series[late:] = panel.values[name][station, : rows - late] if name in panel.values else np.nan
        return known

    def _nearby(self, panel: Panel, station: int, rows: int) -> np.ndarray:
        """As `shifted`, for the mean of the other stations."""
        shape = len(self.columns.prepared), rows
        if self.settings.fill != "neighbours":
            return np.broadcast_to(np.nan, shape)
        nearby = np.full(shape, np.nan)
        for series, name in zip(nearby, self.columns.prepared, strict=True):
            if name in panel.neighbours:
                late = min(delay(self.task, panel.clock, name), rows)
                series[late:] = panel.neighbours[name][station, : rows - late]
        return nearby

    def _samples(
        self, panel: Panel, origins: np.ndarray, truth: np.ndarray, end: int, replaced: Sequence[_Fences] = ()
    ) -> Samples:
        """`replaced` holds each station's fences, if outliers are to be replaced."""
        stations, rows = range(len(panel.stations)), np.arange(truth.shape[1])
        slots, late = month_and_hour(panel.clock, rows), delay(self.task, panel.clock, "o3")
        measured = take(panel.values["o3"], rows - late)
        measured -= self.baseline(panel, rows - late)
        for station, fences in enumerate(replaced):
            fences.replace_outliers(measured[station, None])
        names = ["o3", *self.columns.inputs]
        names += [f"{name}_{statistic}_{size}" for name, size in self.columns.rolling for statistic in ("mean", "max")]
        # Taken now, as a later fit must not change these samples.
        fillers, bounds = self.fillers, self.bounds
        if new_stations := len(stations) - len(fillers):
            fillers = fillers + [GapFiller.average(fillers)] * new_stations

        def filled(station: int) -> np.ndarray:
            known = self._bounded(self.shifted(panel, station, len(rows)), bounds)
            known[0] = measured[station]
            if replaced:
                replaced[station].replace_outliers(known)
            nearby = self._nearby(panel, station, len(rows))
            return self._with_rolling(fillers[station].fill(known, nearby, slots, panel.clock))

        ahead = Ahead(panel, self.columns.ahead, self.columns.issued, self.ahead_bounds, len(rows), end)
        return Samples(
            clock=panel.clock,
            features=self.features,
            origins=origins,
            leads=np.array(self.task.leads),
            variables=tuple(names),
            input_count=len(self.columns.inputs),
            known_by_station=LazyStations(filled, stations) if len(stations) > 1 else filled(0)[None],
            measured=measured,
            delay=late,
            truth=truth,
            scope=in_scope(self.task, panel.clock, rows),
            ahead_variables=self.columns.ahead,
            ahead=replace(ahead, fill=_for_stations(self.ahead_means, panel)),
            issued_ahead=ahead,
        )

    def _with_rolling(self, prepared: np.ndarray) -> np.ndarray:
        """Ozone and the inputs, then the rolling statistics."""
        plain, statistics = prepared[: 1 + len(self.columns.inputs)], []
        for name, size in self.columns.rolling:
            window = pd.Series(prepared[self.columns.prepared.index(name)]).rolling(size, min_periods=1)
            statistics += [window.mean().to_numpy(), window.max().to_numpy()]
        return np.vstack([plain, *statistics]) if statistics else plain

    def _ahead_means(self, panel: Panel, seen: np.ndarray) -> np.ndarray:
        means = np.zeros((len(panel.stations), len(self.columns.ahead)))
        for position, name in enumerate(self.columns.ahead):
            by_station = panel.training_ahead(name, seen)
            if len(everywhere := np.concatenate(by_station)):
                means[:, position] = [(own if len(own) else everywhere).mean() for own in by_station]
        return means

    def _fit_bounds(self, panel: Panel, extremes: np.ndarray, seen: np.ndarray) -> None:
        """`extremes` has a column for each input, with every station's lowest and highest training value."""

        def known_ahead(name: str) -> np.ndarray:
            values = panel.training_ahead(name, seen)
            if is_chemistry_forecast(name):
                # An archive may hold one season only, and the measurements know how high ozone can go.
                values.append(panel.values["o3"][:, np.flatnonzero(seen)].ravel())
            return np.concatenate(values)

        self.bounds = {name: _bounds(one) for name, one in zip(self.columns.prepared[1:], extremes.T, strict=True)}
        self.ahead_bounds = {name: _bounds(known_ahead(name)) for name in self.columns.ahead}

    def _bounded(self, known: np.ndarray, bounds: Mapping[str, tuple[float, float]]) -> np.ndarray:
        """In place."""
        for name, (low, high) in bounds.items():
            series = known[self.columns.prepared.index(name)]
            series.clip(low, high, out=series)
        return known

    def _drop_outliers(self, panel: Panel, fences: list[_Fences], truth: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Takes them out of `truth` in place, and returns the origins at which no station's input is one."""
        for station, own in enumerate(fences):
            truth[station, own.outside(truth[station, None])[0]] = np.nan
            known = self._bounded(self.shifted(panel, station, truth.shape[1]), self.bounds)
            origins = origins[~own.outside(known[:, origins])[1:].any(axis=0)]
        return origins


def _for_stations(by_station: np.ndarray, panel: Panel) -> np.ndarray:
    """What was learned for each station of the fit, with the mean of that for each new station."""
    if not (new_stations := len(panel.stations) - len(by_station)):
        return by_station
    return np.concatenate([by_station, np.repeat(by_station.mean(axis=0, keepdims=True), new_stations, axis=0)])


def widened(lowest: np.ndarray, highest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of inputs with these extremes in training. One that was never measured, and so has NaN, has none."""
    margin = _MARGIN * (highest - lowest)
    return np.where(np.isnan(margin), -np.inf, lowest - margin), np.where(np.isnan(margin), np.inf, highest + margin)


def _bounds(training: np.ndarray) -> tuple[float, float]:
    values = training.astype(float)
    low, high = widened(np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan))
    return float(low), float(high)
