"""Rolling refits of a ridge regression for each lead, from sums of squares that are kept up to date."""

from typing import NamedTuple

import numpy as np

from ozonelab.errors import NotApplicable
from ozonelab.models.multistep.strategies import interpolate_leads, learnable_leads
from ozonelab.models.multistep.table import InputTable
from ozonelab.models.native.ridge_kernel import LANES, LeadSums
from ozonelab.models.tabular.diagnostics import SINGULAR
from ozonelab.samples.rolling import RollingSamples

_ORIGINS_AT_ONCE = 1024
_FEW_ROWS_PER_INPUT = 2
"""With fewer, the solution magnifies the rounding that updates leave, so the sums are made anew."""
_NEVER = np.iinfo(int).max
"""Stands for the row of a target that was not measured."""


class _Table(NamedTuple):
    shared: np.ndarray
    """Origins × the inputs of the past."""
    own: np.ndarray
    """Origins × the inputs of the target's time and, last, the target × leads."""

    def at(self, rows: np.ndarray | slice) -> "_Table":
        return _Table(self.shared[rows], self.own[rows])


class UpdatedRidge:
    """Each refit adds the targets that have come in, takes out those that have left its window, and replaces the rows
    whose filled or bounded inputs changed."""

    def __init__(self, inputs: InputTable, rolling: RollingSamples, alpha: float) -> None:
        self._inputs, self._rolling, self._alpha = inputs, rolling, alpha
        samples = rolling.samples
        self._leads = len(samples.leads)
        targets, padding = samples.targets()[0], [(0, 0), (0, -self._leads % LANES)]
        self._targets = np.pad(targets, padding)
        rows = np.where(np.isnan(targets), _NEVER, samples.origins[:, None] + samples.leads)
        self._target_rows = np.pad(rows, padding, constant_values=_NEVER)

    def forecast(self) -> np.ndarray:
        """The origins of all refits × leads."""
        rolling, origins, leads = self._rolling, self._rolling.samples.origins, self._rolling.samples.leads
        always_learned = (origins + leads[0] >= rolling.starts.max()) & (origins + leads[-1] < rolling.ends[0])
        is_settled = always_learned & ~rolling.revisable & (origins < rolling.tests[0][0])
        if is_settled.sum() < _ORIGINS_AT_ONCE:
            is_settled[:] = False
        sums = self._sums_of(np.flatnonzero(is_settled), rolling.starts[0])

        # Only the other rows stay in memory.
        kept = np.flatnonzero(~is_settled)
        table, target_rows, origins = self._table(kept), self._target_rows[kept], origins[kept]
        in_sums = np.zeros(target_rows.shape, bool)
        first_targets, last_targets = origins + leads[0], origins + leads[-1]
        forecasts, start, end = [], 0, 0
        for refit, tested in enumerate(rolling.tests):
            # Rows with a target between the last refit's edges and this one's.
            earlier, later = sorted([start, rolling.starts[refit]])
            is_due = (last_targets >= earlier) & (first_targets < later)
            is_due |= (last_targets >= end) & (first_targets < rolling.ends[refit])
            start, end = rolling.starts[refit], rolling.ends[refit]
            if len(revised := rolling.move_to(refit)):
                rows = np.searchsorted(kept, revised)
                sums.add(*table.at(rows), in_sums[rows], sign=-1.0)
                table.shared[rows], table.own[rows] = self._table(revised)
                in_sums[rows], is_due[rows] = False, True
            rows = np.flatnonzero(is_due)
            due, in_window = table.at(rows), (target_rows[rows] >= start) & (target_rows[rows] < end)
            if (leaving := in_sums[rows] & ~in_window).any():
                sums.add(*due, leaving, sign=-1.0)
            sums.add(*due, in_window & ~in_sums[rows])
            in_sums[rows] = in_window
            if sums.rows.max() < _FEW_ROWS_PER_INPUT * len(self._inputs.names) and not is_settled.any():
                rows, sums = np.flatnonzero(in_sums.any(axis=1)), self._sums_of(kept[:0], start)
                sums.add(*table.at(rows), in_sums[rows])
            forecasts.append(self._predict(sums, table.at(np.searchsorted(origins, tested))))
        return np.concatenate(forecasts)

    def _sums_of(self, positions: np.ndarray, window_start: int) -> LeadSums:
        """New sums, with all targets of these origins."""
        in_window = np.where(self._target_rows >= window_start, self._target_rows, _NEVER)
        typical = self._table(in_window.argmin(axis=0))  # each lead's first row
        sums = LeadSums(np.nan_to_num(np.vstack([typical.shared.T, typical.own.diagonal(axis1=0, axis2=2)])))
        for start in range(0, len(positions), _ORIGINS_AT_ONCE):
            batch = positions[start : start + _ORIGINS_AT_ONCE]
            sums.add(*self._table(batch), self._target_rows[batch] != _NEVER)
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
        if not sums.rows.any():
            raise NotApplicable("no valid ozone at the task's leads in the training period")
        weights, first_own = sums.solve(self._alpha, SINGULAR), 1 + table.shared.shape[1]
        values = weights[0] + table.shared @ weights[1:first_own] + (table.own[:, :-1] * weights[first_own:]).sum(1)
        learned = learnable_leads(sums.rows[: self._leads], len(self._inputs.names))
        return interpolate_leads(values[:, learned], learned, self._leads)
