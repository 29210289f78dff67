"""Rolling refits of a ridge regression for each lead, from sums of squares that are kept up to date."""

from typing import NamedTuple

import numpy as np

from ozonelab.models.multistep.strategies import interpolate_leads, learnable_leads
from ozonelab.models.multistep.table import InputTable
from ozonelab.models.native.ridge_kernel import LANES, LeadSums
from ozonelab.models.tabular.diagnostics import SINGULAR
from ozonelab.samples.rolling import RollingSamples

_ORIGINS_AT_ONCE = 1024


class _Table(NamedTuple):
    shared: np.ndarray
    """Origins × the inputs of the past."""
    own: np.ndarray
    """Origins × the inputs of the target's time and, last, the target × leads."""

    def at(self, rows: np.ndarray | slice) -> "_Table":
        return _Table(self.shared[rows], self.own[rows])


class UpdatedRidge:
    """Each refit adds the targets that have come in, and replaces the rows whose filled or bounded inputs changed."""

    def __init__(self, inputs: InputTable, rolling: RollingSamples, alpha: float) -> None:
        self._inputs, self._rolling, self._alpha = inputs, rolling, alpha
        self._leads = len(rolling.samples.leads)
        self._never = len(rolling.tests)
        padding = [(0, 0), (0, -self._leads % LANES)]
        self._targets = np.pad(rolling.samples.targets()[0], padding)
        self._first = np.pad(rolling.first_refits(), padding, constant_values=self._never)

    def forecast(self) -> np.ndarray:
        """The origins of all refits × leads."""
        rolling, never = self._rolling, self._never
        comes_later = ((self._first > 0) & (self._first < never)).any(axis=1)
        is_tested = np.isin(rolling.samples.origins, np.concatenate(rolling.tests))
        is_kept = comes_later | is_tested | rolling.revisable
        sums = self._settled_sums(np.flatnonzero(~is_kept))

        # Only the rows that a later refit reads stay in memory.
        kept = np.flatnonzero(is_kept)
        table, first, origins = self._table(kept), self._first[kept], rolling.samples.origins[kept]
        earliest, latest = first.min(axis=1), np.where(first < never, first, -1).max(axis=1)
        forecasts = []
        for refit, tested in enumerate(rolling.tests):
            if len(revised := rolling.move_to(refit)):
                rows, new = np.searchsorted(kept, revised), self._table(revised)
                sums.add(*table.at(rows), first[rows] < refit, sign=-1.0)
                sums.add(*new, first[rows] < refit)
                table.shared[rows], table.own[rows] = new
            rows = np.flatnonzero((earliest <= refit) & (refit <= latest))
            sums.add(*table.at(rows), first[rows] == refit)
            forecasts.append(self._predict(sums, table.at(np.searchsorted(origins, tested))))
        return np.concatenate(forecasts)

    def _settled_sums(self, positions: np.ndarray) -> LeadSums:
        """The sums of the origins that are the same in every refit."""
        typical = self._table(self._first.argmin(axis=0))  # each lead's first row
        sums = LeadSums(np.vstack([typical.shared.T, typical.own.diagonal(axis1=0, axis2=2)]))
        for start in range(0, len(positions), _ORIGINS_AT_ONCE):
            batch = positions[start : start + _ORIGINS_AT_ONCE]
            sums.add(*self._table(batch), self._first[batch] == 0)
        return sums

    def _table(self, positions: np.ndarray) -> _Table:
        samples = self._rolling.samples
        origins = samples.origins[positions]
        shared = np.ascontiguousarray(self._inputs.past(samples, origins))
        own = np.zeros((len(origins), len(self._inputs.names) - shared.shape[1] + 1, self._targets.shape[1]))
        own[:, -1] = self._targets[positions]
        for start in range(0, len(origins), _ORIGINS_AT_ONCE):
            batch = slice(start, start + _ORIGINS_AT_ONCE)
            at_leads = self._inputs.at_every_lead(samples, origins[batch])
            own[batch, :-1, : self._leads] = at_leads.reshape(len(origins[batch]), self._leads, -1).mT
        return _Table(shared, own)

    def _predict(self, sums: LeadSums, table: _Table) -> np.ndarray:
        weights, first_own = sums.solve(self._alpha, SINGULAR), 1 + table.shared.shape[1]
        values = weights[0] + table.shared @ weights[1:first_own] + (table.own[:, :-1] * weights[first_own:]).sum(1)
        learned = learnable_leads(sums.rows[: self._leads], len(self._inputs.names))
        return interpolate_leads(values[:, learned], learned, self._leads)
