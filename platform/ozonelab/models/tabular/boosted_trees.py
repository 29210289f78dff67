"""Boosted trees with exact splits. The inputs are ranked once for all rounds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ozonelab.models.native.trees import Grower, Queries
from ozonelab.models.tabular.scaled import Boosting
from ozonelab.models.tabular.trees import RTree

Tree = tuple[np.ndarray, np.ndarray]
"""Its links and values."""


def _grow(grower: Grower, number: int) -> Tree:
    tree = grower.grow(number, number + 1)
    return tree.links, tree.values


@dataclass(eq=False, repr=False)
class _Rounds(Boosting):
    trees: int = 100
    max_depth: int = 3
    learning_rate: float = 0.1
    seed: int = 0

    def _start(self, X: np.ndarray, y: np.ndarray, inputs_per_split: int) -> Grower:
        grower = RTree(self.max_depth, inputs_per_split=inputs_per_split, seed=self.seed).grower(X, y)
        self.trees_: list[Tree] = []
        self.gains_ = grower.gains
        return grower

    def _answers(self, X: np.ndarray) -> np.ndarray:
        """Rows × trees."""
        queries = Queries(X)
        return np.column_stack([queries.predict(*tree) for tree in self.trees_])

    def _gains(self) -> np.ndarray:
        return self.gains_


@dataclass(eq=False, repr=False)
class GradientBoosting(_Rounds):
    """Each tree fits the residuals of those before it. A split tries `feature_share` of the inputs."""

    feature_share: float = 1.0

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        grower, queries = self._start(X, y, max(1, int(self.feature_share * X.shape[1]))), Queries(X)
        residuals = y.copy()
        for number in range(self.trees):
            grower.learn_from(residuals)
            self.trees_.append(_grow(grower, number))
            residuals -= self.learning_rate * queries.predict(*self.trees_[-1])

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.learning_rate * self._answers(X).sum(axis=1)


@dataclass(eq=False, repr=False)
class AdaBoost(_Rounds):
    """Drucker's AdaBoost.R2 with the linear loss: badly fitted rows are drawn more often, and the trees' weighted
    median is the forecast."""

    trees: int = 50
    learning_rate: float = 1.0

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        grower, queries, rng = self._start(X, y, X.shape[1]), Queries(X), np.random.default_rng(self.seed)
        chances = np.full(len(y), 1 / len(y))
        self.votes_: list[float] = []
        for number in range(self.trees):
            rows = np.repeat(np.arange(len(y)), rng.multinomial(len(y), chances))
            grower.learn_from(y, rows)
            tree = _grow(grower, number)
            errors = np.abs(queries.predict(*tree) - y)
            errors /= errors.max() or 1
            loss = chances @ errors
            if not 0 < loss < 0.5:  # the tree is perfect, or no better than chance
                if loss == 0 or not self.trees_:
                    self.trees_, self.votes_ = [tree], [1.0]
                return
            self.trees_.append(tree)
            self.votes_.append(float(self.learning_rate * np.log((1 - loss) / loss)))
            chances = softmax(np.log(chances.clip(1e-300)) + self.votes_[-1] * errors)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return np.quantile(self._answers(X), 0.5, axis=1, method="inverted_cdf", weights=self.votes_)
