"""Small feed-forward networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.neural_network import MLPRegressor

from ozonelab.models.tabular.scaled import BLOCK_ROWS, Scaled

LBFGS_ROWS = 5000
STARTS = 5


class FeedForward(Scaled):
    """`hidden` is each layer's width, or one layer's. `alpha` is scikit-learn's weight penalty over all rows."""

    def __init__(
        self, hidden: int | Sequence[int] = (10, 5), activation: str = "relu", alpha: float = 3.0, seed: int = 0
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.alpha = alpha
        self.seed = seed

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"method": self.model_.solver}

    def _estimator(self, rows: int) -> MLPRegressor:
        network = MLPRegressor(
            hidden_layer_sizes=np.atleast_1d(self.hidden).tolist(),
            activation=self.activation,
        )
        if rows <= LBFGS_ROWS:
            return network.set_params(solver="lbfgs", alpha=self.alpha, max_iter=500, tol=2e-3)
        batch = min(rows // 32, 1024)
        # scikit-learn charges the whole penalty to every batch.
        return network.set_params(
            alpha=self.alpha * batch / rows, batch_size=batch, learning_rate_init=0.005, max_iter=300, tol=1e-4
        )

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        # A narrow ReLU layer can die at the start, which leaves a constant: then start elsewhere.
        for start in range(STARTS):
            self.model_ = self._estimator(len(X)).set_params(random_state=self.seed + start).fit(X, y)
            if self._predict(X[:: len(X) // BLOCK_ROWS + 1]).std() > 0.01:
                break
