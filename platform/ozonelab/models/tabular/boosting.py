"""Boosted trees on binned inputs."""

from typing import Any, Self

import lightgbm
import numpy as np
from numpy.typing import ArrayLike
from sklearn import ensemble

from ozonelab.models import threads
from ozonelab.models.tabular.scaled import Boosting, sample_rows

_IMPORTANCE_ROWS = 256
_ROWS_PER_BIN = 80
"""Enough to place the edges of LightGBM's bins, which otherwise takes a quarter of a fit."""


def _leaf_rows(min_leaf: int, rows: int) -> int:
    """Leaves that suit years of data would forbid every split of a few weeks'."""
    return max(1, min(min_leaf, rows // 10))


class HistBoosting(Boosting):
    """scikit-learn keeps the gains to itself, so an input's importance is how far shuffling it moves the fit."""

    def __init__(
        self, trees: int = 100, leaves: int = 31, learning_rate: float = 0.1, min_leaf: int = 20, seed: int = 0
    ) -> None:
        self.trees = trees
        self.leaves = leaves
        self.learning_rate = learning_rate
        self.min_leaf = min_leaf
        self.seed = seed

    def _estimator(self, rows: int) -> ensemble.HistGradientBoostingRegressor:
        return ensemble.HistGradientBoostingRegressor(
            max_iter=self.trees,
            max_leaf_nodes=self.leaves,
            learning_rate=self.learning_rate,
            min_samples_leaf=_leaf_rows(self.min_leaf, rows),
            early_stopping=False,
            random_state=self.seed,
        )

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        super()._fit(X, y)
        self.sample_ = X[sample_rows(len(X), _IMPORTANCE_ROWS, self.seed)]

    def _gains(self) -> np.ndarray:
        shuffled = np.random.default_rng(self.seed).permutation(self.sample_)
        tables = (np.where(column, shuffled, self.sample_) for column in np.eye(self.n_features_in_, dtype=bool))
        moved = np.array([self._predict(table) for table in tables]) - self._predict(self.sample_)
        return (moved**2).mean(axis=1)


class LightGBM(Boosting):
    """The `huber` loss turns linear at errors of 0.9 standard deviations of the target. With `random_cuts`, a split
    tries one random threshold for each input."""

    def __init__(
        self,
        trees: int = 100,
        leaves: int = 31,
        learning_rate: float = 0.1,
        min_leaf: int = 20,
        loss: str = "l2",
        feature_share: float = 1.0,
        row_share: float = 1.0,
        bins: int = 255,
        random_cuts: bool = False,
        seed: int = 0,
    ) -> None:
        self.trees = trees
        self.leaves = leaves
        self.learning_rate = learning_rate
        self.min_leaf = min_leaf
        self.loss = loss
        self.feature_share = feature_share
        self.row_share = row_share
        self.bins = bins
        self.random_cuts = random_cuts
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._scale_and_fit(X, y, sample_weight=sample_weight)

    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> None:
        settings = {
            "objective": self.loss,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": _leaf_rows(self.min_leaf, len(X)),
            "feature_fraction": self.feature_share,
            "bagging_fraction": self.row_share,
            "bagging_freq": 1,
            "max_bin": self.bins,
            "bin_construct_sample_cnt": _ROWS_PER_BIN * self.bins,
            "extra_trees": self.random_cuts,
            "seed": self.seed,
            "num_threads": threads.count(),
            "deterministic": True,
            "force_row_wise": True,
            "verbosity": -1,
        }
        self.model_ = lightgbm.train(settings, lightgbm.Dataset(X, y, weight=sample_weight), self.trees)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X, num_threads=threads.count())

    def _gains(self) -> np.ndarray:
        return self.model_.feature_importance("gain")
