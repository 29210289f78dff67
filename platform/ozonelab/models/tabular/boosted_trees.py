"""Boosted trees with exact splits. The inputs are ranked once for all rounds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ozonelab.models.ensemble.bagging import SettingError, whole_number
from ozonelab.models.native import tree_engine as engine
from ozonelab.models.native.tree_state import Walk
from ozonelab.models.tabular.boosting import Boosting
from ozonelab.models.tabular.trees import Growth, RTree

Tree = tuple[np.ndarray, np.ndarray]
"""Its links and values."""


def _grow(growth: Growth, number: int) -> Tree:
    ((_, links, values),) = growth.run(number, number + 1)
    return links, values


def _read(tree: Tree, walk: Walk) -> np.ndarray:
    walk.totals[:] = 0
    engine.add_predictions(walk, np.zeros(1, np.int64), *tree, (walk.inputs.shape[1] - 1).bit_length())
    return walk.totals.copy()


@dataclass(eq=False, repr=False)
class _Rounds(Boosting):
    trees: int = 100
    max_depth: int = 3
    learning_rate: float = 0.1
    seed: int = 0

    def _start(self, X: np.ndarray, y: np.ndarray, inputs_per_split: int) -> Growth:
        whole_number("trees", self.trees)
        if not self.learning_rate > 0:
            raise SettingError("learning_rate must be above 0.")
        growth = RTree(self.max_depth, inputs_per_split=inputs_per_split, seed=self.seed).growth(X, y)
        self.trees_: list[Tree] = []
        self.gains_ = growth.gains
        return growth

    def _answers(self, X: np.ndarray) -> np.ndarray:
        """Rows × trees."""
        walk = Walk.start(X)
        return np.column_stack([_read(tree, walk) for tree in self.trees_])

    def _gains(self) -> np.ndarray:
        return self.gains_


@dataclass(eq=False, repr=False)
class GradientBoosting(_Rounds):
    """Each tree fits the residuals of those before it. A split tries `feature_share` of the inputs."""

    feature_share: float = 1.0

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        if not 0 < self.feature_share <= 1:
            raise SettingError("feature_share must be above 0 and at most 1.")
        growth, walk = self._start(X, y, max(1, int(self.feature_share * X.shape[1]))), Walk.start(X)
        for number in range(self.trees):
            self.trees_.append(_grow(growth, number))
            growth.data.target[:] -= self.learning_rate * _read(self.trees_[-1], walk)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.learning_rate * self._answers(X).sum(axis=1)


@dataclass(eq=False, repr=False)
class AdaBoost(_Rounds):
    """Drucker's AdaBoost.R2 with the linear loss: badly fitted rows are drawn more often, and the trees' weighted
    median is the forecast."""

    trees: int = 50
    learning_rate: float = 1.0

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        growth, walk, rng = self._start(X, y, X.shape[1]), Walk.start(X), np.random.default_rng(self.seed)
        data, chances = growth.data, np.full(len(y), 1 / len(y))
        self.votes_: list[float] = []
        for number in range(self.trees):
            rows = np.repeat(np.arange(len(y)), rng.multinomial(len(y), chances))
            growth.data = data._replace(codes=data.codes[rows], target=y[rows])
            tree = _grow(growth, number)
            errors = np.abs(_read(tree, walk) - y)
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
