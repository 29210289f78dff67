"""The means and correlations of a table, which are all that least squares needs of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils import check_array

from ozonelab.models.tabular.diagnostics import SINGULAR
from ozonelab.models.tabular.scaled import blocks, standard_scale

_LEAD_ROWS_PER_PASS = 300_000


@dataclass(frozen=True)
class Moments:
    """Of the inputs and, last, the target. A constant column's scale is infinite, so it scales to zero."""

    rows: int
    centre: np.ndarray
    scale: np.ndarray
    correlation: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray) -> Self:
        centre = np.append(X.mean(axis=0), y.mean())
        sums, centred = np.zeros((len(centre), len(centre))), np.empty((len(X[blocks(len(X))[0]]), len(centre)))
        for rows in blocks(len(X)):  # a block stays in the cache, and a centred copy of the table would not
            block = centred[: len(y[rows])]
            np.subtract(X[rows], centre[:-1], out=block[:, :-1])
            block[:, -1] = y[rows] - centre[-1]
            sums += block.T @ block
        return cls.from_covariance(len(X), centre, sums / len(X))

    @classmethod
    def from_covariance(cls, rows: int, centre: np.ndarray, covariance: np.ndarray) -> Self:
        scale = np.sqrt(covariance.diagonal().clip(0))
        scale[scale <= 1e-10 * np.abs(centre)] = np.inf
        return cls(rows, centre, scale, covariance / scale / scale[:, None])

    @property
    def target_scale(self) -> float:
        return float(self.scale[-1]) if self.scale[-1] < np.inf else 1.0

    def weights(self, alphas: np.ndarray) -> np.ndarray:
        """Ridge penalties × the weights of the standardised inputs."""
        # The floor shares a weight evenly among collinear inputs, as the pseudo-inverse does.
        penalties = np.maximum(alphas / self.rows, SINGULAR)[:, None, None] * np.eye(len(self.scale) - 1)
        return np.linalg.solve(self.correlation[:-1, :-1] + penalties, self.correlation[:-1, -1])

    def equations(self, alphas: np.ndarray) -> np.ndarray:
        """Ridge penalties × the intercept and the coefficients, in the data's own units."""
        coefficients = self.weights(alphas) * self.target_scale / self.scale[:-1]
        return np.column_stack([self.centre[-1] - coefficients @ self.centre[:-1], coefficients])


def lead_moments(shared: np.ndarray, own: Callable[[slice], np.ndarray], targets: np.ndarray) -> Iterator[Moments]:
    """For each column of `targets`, of the rows where it is not NaN. `own` gives leads × inputs × rows."""
    inputs, size = _SharedInputs(shared), max(_LEAD_ROWS_PER_PASS // len(targets), 1)
    for first in range(0, targets.shape[1], size):
        leads = slice(first, first + size)
        for lead, own_inputs in zip(targets.T[leads], own(leads), strict=True):
            yield inputs.joined(own_inputs, lead)


class _SharedInputs:
    """The inputs that all leads have in common. Their products are summed once, over all rows."""

    def __init__(self, raw: np.ndarray) -> None:
        self.raw = check_array(raw, dtype=np.float64, ensure_min_features=0)
        self.centre, self.scale = standard_scale(self.raw)
        self.centred = self.raw - self.centre
        self.centred[:, np.isinf(self.scale)] = 0
        self.products = self.centred.T @ self.centred

    def joined(self, own: np.ndarray, target: np.ndarray) -> Moments:
        """With one lead's inputs × rows, and its target."""
        known = ~np.isnan(target)
        rows, count = int(known.sum()), len(self.centre)
        mean, shared = self._moments(known)
        if (shared.diagonal() < (0.01 * self.scale) ** 2)[np.isfinite(self.scale)].any():
            # The subtraction in `_moments` has lost too many digits.
            return Moments.of(np.hstack([self.raw, own.T])[known], target[known])
        table = np.vstack([own, target])
        table[:, ~known] = 0
        own_centre = np.asarray_chkfinite(table.sum(axis=1) / rows)
        table -= own_centre[:, None]
        table[:, ~known] = 0
        covariance = np.empty((count + len(table),) * 2)
        covariance[:count, :count], covariance[count:, count:] = shared, table @ table.T / rows
        covariance[count:, :count] = table @ self.centred / rows
        covariance[:count, count:] = covariance[count:, :count].T
        return Moments.from_covariance(rows, np.append(self.centre + mean, own_centre), covariance)

    def _moments(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the `known` rows, read from those or from the others, whichever are fewer."""
        count = known.sum()
        if 2 * count > len(known):
            others = self.centred[~known]
            total, products = -others.sum(axis=0), self.products - others.T @ others
        else:
            rows = self.centred[known]
            total, products = rows.sum(axis=0), rows.T @ rows
        return total / count, products / count - np.outer(total, total) / count**2
