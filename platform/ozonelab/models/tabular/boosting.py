"""Boosted trees on binned inputs."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import ensemble

from ozonelab.models.tabular.scaled import Scaled, by_name, one_of

_ROWS_PER_BIN = 80
"""Enough to place the edges of LightGBM's bins, which otherwise takes a quarter of a fit."""


class Boosting(Scaled):
    """Reports its inputs' shares of the gain of all splits."""

    @property
    def feature_importances_(self) -> np.ndarray:
        gains = self._gains()
        return gains / (gains.sum() or 1)

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"importances": by_name(names, self.feature_importances_)}

    def _gains(self) -> np.ndarray:
        raise NotImplementedError


def _leaf_rows(min_leaf: int, rows: int) -> int:
    """Leaves that suit years of data would forbid every split of a few weeks'."""
    return max(1, min(min_leaf, rows // 10))


class HistBoosting(Boosting):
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

    def _gains(self) -> np.ndarray:
        nodes = np.concatenate([tree.nodes for (tree,) in self.model_._predictors])  # no public attribute has them
        splits = nodes[nodes["is_leaf"] == 0]
        return np.bincount(splits["feature_idx"], splits["gain"], minlength=self.n_features_in_)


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
        import lightgbm

        settings = {
            "objective": one_of("loss", self.loss, "l2", "l1", "huber"),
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
            "num_threads": 1,
            "deterministic": True,
            "force_row_wise": True,
            "verbosity": -1,
        }
        self.model_ = lightgbm.train(settings, lightgbm.Dataset(X, y, weight=sample_weight), self.trees)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X, num_threads=1)

    def _gains(self) -> np.ndarray:
        return self.model_.feature_importance("gain")
