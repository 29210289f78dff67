"""The three multi-step strategies: the lead as an input, a model per lead, and one step at a time.

Each learns from a list of single stations' samples, with their targets as origins × leads, and forecasts one station.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from ozonelab.errors import NotApplicable
from ozonelab.models.multistep.shortcuts import FitsLeadsTogether
from ozonelab.models.multistep.table import InputTable
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples

Predict = Callable[[Any, Any], np.ndarray]
"""Takes a fitted regressor and a table, and gives a value for each row."""

_LEADS_PER_ORIGIN, _FEW_ROWS = 12, 10_000
"""Neighbouring leads say nearly the same, so more of them only cost time, unless rows are few."""
_ROWS_PER_INPUT = 5


class MultiStep(ABC):
    def __init__(self, table: InputTable, rows: int, seed: int) -> None:
        self.table, self.rows, self.seed = table, rows, seed
        self.models: list[Any] = []

    @abstractmethod
    def fit(self, estimator: Any, stations: list[Samples], targets: list[np.ndarray]) -> None: ...

    @abstractmethod
    def forecast(self, samples: Samples, predict: Predict) -> np.ndarray:
        """Origins × leads."""

    def _draw(self, targets: np.ndarray, stations: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the origins and leads to learn from: this station's share of `rows`, drawn at random.
        A model of one station gets at least as many as there are origins."""
        pairs = np.flatnonzero(~np.isnan(targets))
        useful = max(_LEADS_PER_ORIGIN * len(targets), _FEW_ROWS)
        most = max(min(self.rows // stations, useful), len(targets) // stations, 1)
        if len(pairs) > most:
            pairs = np.sort(np.random.default_rng(self.seed).choice(pairs, most, replace=False))
        return np.divmod(pairs, targets.shape[1])

    def _stack(self, parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> tuple[Any, np.ndarray]:
        past, at_target, target = map(np.concatenate, zip(*parts, strict=True))
        return self.table.join(past, at_target), target


class LeadAsInput(MultiStep):
    """One model for all leads. It also serves a task of one lead, where the strategies do not differ."""

    def fit(self, estimator: Any, stations: list[Samples], targets: list[np.ndarray]) -> None:
        self.models = [clone(estimator).fit(*self.training_table(stations, targets))]

    def forecast(self, samples: Samples, predict: Predict) -> np.ndarray:
        values = [predict(self.models[0], table) for table in self.query_tables(samples)]
        return np.concatenate(values).reshape(samples.shape[1:])

    def training_table(self, stations: list[Samples], targets: list[np.ndarray]) -> tuple[Any, np.ndarray]:
        parts = []
        for samples, target in zip(stations, targets, strict=True):
            origin, lead = self._draw(target, len(stations))
            if len(origin):
                at_target = self.table.at_target(samples, samples.origins[origin], samples.leads[lead])
                parts.append((self.table.past(samples, samples.origins)[origin], at_target, target[origin, lead]))
        return self._stack(parts)

    def query_tables(self, samples: Samples) -> Iterator[Any]:
        """Every pair of origin and lead."""
        for origins in self.table.batches(samples):
            past = np.repeat(self.table.past(samples, origins), len(samples.leads), axis=0)
            yield self.table.join(past, self.table.at_every_lead(samples, origins))


class PerLead(MultiStep):
    """A model for each lead. A lead with hardly any target, such as the hour of a nightly calibration, has none:
    its forecast is interpolated between those of its neighbours."""

    learned: np.ndarray
    """The positions of the leads that have a model."""

    def fit(self, estimator: Any, stations: list[Samples], targets: list[np.ndarray]) -> None:
        past, at_target, target = self._training_tables(stations, targets)
        if isinstance(estimator, FitsLeadsTogether):
            self.models = estimator.fit_leads(past, at_target, target)
            return
        self.models = []
        for lead, valid in enumerate(~np.isnan(target.T)):
            table = self.table.join(past[valid], at_target(slice(lead, lead + 1))[0].T[valid])
            self.models.append(clone(estimator).fit(table, target[valid, lead]))

    def forecast(self, samples: Samples, predict: Predict) -> np.ndarray:
        if isinstance(self.models[0], FitsLeadsTogether):
            equations = np.array([[model.intercept_, *model.coef_] for model in self.models])
            return self._evaluate(equations[None], samples)[0]
        values = [
            np.column_stack(
                [predict(model, self.table.join(past, at_leads[:, lead])) for lead, model in enumerate(self.models)]
            )
            for past, at_leads in self._query_tables(samples)
        ]
        return interpolate_leads(np.concatenate(values), self.learned, len(samples.leads))

    def fit_forecast_variants(
        self,
        variants: Sequence[FitsLeadsTogether],
        stations: list[Samples],
        targets: list[np.ndarray],
        queries: list[Samples],
    ) -> np.ndarray:
        """Variants × stations × origins × leads, from one table. No model is kept."""
        equations = variants[0].lead_equations(variants, *self._training_tables(stations, targets))
        return np.stack([self._evaluate(equations, samples) for samples in queries], axis=1)

    def _training_tables(
        self, stations: list[Samples], targets: list[np.ndarray]
    ) -> tuple[np.ndarray, Callable[[slice], np.ndarray], np.ndarray]:
        """The arguments of `FitsLeadsTogether.fit_leads`, for the leads that can be learned."""
        target = np.concatenate(targets)
        self.learned = learnable_leads((~np.isnan(target)).sum(axis=0), len(self.table.names))
        leads = stations[0].leads[self.learned]

        def at_target(chosen: slice) -> np.ndarray:
            return np.concatenate([self._by_lead(one, leads[chosen]) for one in stations], axis=2)

        past = np.concatenate([self.table.past(one, one.origins) for one in stations])
        return past, at_target, target[:, self.learned]

    def _query_tables(self, samples: Samples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each batch, origins × the past's columns, and origins × learned leads × their own."""
        for origins in self.table.batches(samples):
            at_leads = self.table.at_every_lead(samples, origins)
            at_leads = at_leads.reshape(len(origins), len(samples.leads), at_leads.shape[1])
            yield self.table.past(samples, origins), at_leads[:, self.learned]

    def _evaluate(self, equations: np.ndarray, samples: Samples) -> list[np.ndarray]:
        """Each variant's forecast. `equations` is variants × learned leads × the intercept and the coefficients."""
        values = []
        for past, at_leads in self._query_tables(samples):
            intercepts, shared, own = np.split(equations.mT, [1, 1 + past.shape[1]], axis=1)
            values.append(past @ shared + intercepts + (at_leads.swapaxes(0, 1) @ own.T).T)
        return [interpolate_leads(one, self.learned, len(samples.leads)) for one in np.concatenate(values, axis=1)]

    def _by_lead(self, samples: Samples, leads: np.ndarray) -> np.ndarray:
        """Leads × columns × origins."""
        count = len(samples.origins)
        table = self.table.at_target(samples, np.tile(samples.origins, len(leads)), np.repeat(leads, count))
        return table.T.reshape(table.shape[1], len(leads), count).swapaxes(0, 1)


def learnable_leads(counts: np.ndarray, inputs: int) -> np.ndarray:
    """The positions of the leads whose numbers of targets suffice for a model."""
    return np.flatnonzero(counts >= min(counts.max() / 2, _ROWS_PER_INPUT * inputs))


def interpolate_leads(values: np.ndarray, learned: np.ndarray, leads: int) -> np.ndarray:
    """Origins × all leads, from the forecasts of the learned ones."""
    if len(learned) == leads:
        return values
    return np.array([np.interp(np.arange(leads), learned, row) for row in values])


class Recursive(MultiStep):
    """One model of the next step, which is fed its own forecasts as ozone's lags. The other inputs stay as they were
    at the origin, in training too. It steps through a delay, and through hours that the task leaves out."""

    def fit(self, estimator: Any, stations: list[Samples], targets: list[np.ndarray]) -> None:
        lags = stations[0].features.ozone_lags
        if not lags:
            raise NotApplicable("the recursive strategy feeds on ozone_lags, and the feature set has none")
        parts = []
        for samples in stations:
            steps = _steps(samples)
            rows = samples.origins[:, None] + steps
            newest = rows - 1 + samples.delay  # the row of `ozone` that holds the step before the target
            target = np.where(newest < samples.ozone.shape[1], take(samples.truth, rows)[0], np.nan)
            withheld = np.isnan(samples.targets()[0]) & samples.scope.take(rows[:, -len(samples.leads) :], mode="clip")
            target[:, -len(samples.leads) :][withheld] = np.nan
            origin, step = self._draw(target, len(stations))
            if len(origin):
                recent = samples.ozone[0].take(newest[origin, step, None] - np.arange(lags), mode="clip")
                past = self.table.past(samples, samples.origins[origin], recent)
                at_target = self.table.at_target(samples, samples.origins[origin], steps[step])
                parts.append((past, at_target, target[origin, step]))
        self.models = [clone(estimator).fit(*self._stack(parts))]

    def forecast(self, samples: Samples, predict: Predict) -> np.ndarray:
        origins, path = samples.origins, []
        recent = samples.ozone[0].take(origins[:, None] - np.arange(samples.features.ozone_lags), mode="clip")
        for step in _steps(samples):
            at_target = self.table.at_target(samples, origins, np.full(len(origins), step))
            path.append(predict(self.models[0], self.table.join(self.table.past(samples, origins, recent), at_target)))
            recent = np.column_stack([path[-1], recent[:, :-1]])
        return np.column_stack(path[-len(samples.leads) :])


def _steps(samples: Samples) -> np.ndarray:
    """The leads from the newest known ozone to the horizon."""
    return np.arange(1 - samples.delay, samples.leads[-1] + 1)
