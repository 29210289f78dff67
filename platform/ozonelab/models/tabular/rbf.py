"""The radial basis function network of MATLAB's `newrb`."""

from typing import Any

import numpy as np
from scipy import linalg

from ozonelab.models.tabular.gaussian_process import squared_distances
from ozonelab.models.tabular.scaled import Scaled, blocks, sample_rows

CANDIDATES = 300
# Without a penalty, wide units cancel each other with huge weights, and do so only near the training rows.
PENALTY = 0.01


class RBFNetwork(Scaled):
    """At most `centres` units, chosen greedily from a seeded sample of the rows by orthogonal least squares.

    Inputs are scaled to 0..1, and held to that range in prediction. A unit falls to one half at the distance `spread`,
    by default a quarter of the root of the number of inputs.
    """

    def __init__(self, spread: float | None = None, centres: int = 25, seed: int = 0) -> None:
        self.spread = spread
        self.centres = centres
        self.seed = seed

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"method": f"{len(self.points_)} centres"}

    def _input_scale(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        span = np.ptp(X, axis=0)
        return X.min(axis=0), np.where(span > 0, span, np.inf)

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.spread_ = self.spread or float(np.sqrt(X.shape[1])) / 4
        self.points_ = X[sample_rows(len(X), max(CANDIDATES, 2 * self.centres), self.seed)]
        gram = PENALTY * np.eye(len(self.points_))
        mean, with_target = np.zeros((2, len(gram)))
        for rows in blocks(len(X)):
            units = self._units(X[rows])
            gram += units.T @ units
            with_target += y[rows] @ units
            mean += units.sum(axis=0) / len(X)
        gram -= len(X) * np.outer(mean, mean)
        chosen = _forward_selection(gram, with_target, min(self.centres, len(gram)))
        self.points_ = self.points_[chosen]
        self.weights_ = linalg.solve(gram[np.ix_(chosen, chosen)], with_target[chosen], assume_a="pos")
        self.bias_ = float(-mean[chosen] @ self.weights_)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._units(X.clip(0, 1)) @ self.weights_ + self.bias_

    def _units(self, X: np.ndarray) -> np.ndarray:
        return np.exp2(squared_distances(X, self.points_) / -(self.spread_**2))


def _forward_selection(gram: np.ndarray, with_target: np.ndarray, count: int) -> list[int]:
    """Add, `count` times, the column that most lowers the squared error: a Cholesky factorisation with that pivot."""
    factor = np.zeros((count, len(gram)))
    norms, left = gram.diagonal().copy(), with_target.copy()
    chosen: list[int] = []
    for step in range(count):
        gain = left**2 / norms
        gain[chosen] = -1
        best = int(gain.argmax())
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / np.sqrt(norms[best])
        left -= factor[step] * left[best] / np.sqrt(norms[best])
        norms -= factor[step] ** 2
        norms[best] = np.inf
        chosen.append(best)
    return chosen
