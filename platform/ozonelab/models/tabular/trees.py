"""WEKA's random tree, pruned tree and random forest, alone and bagged, as scikit-learn regressors.

`min_leaf` counts a row as often as it was drawn. `inputs_per_split=None` is WEKA's ⌊log₂ p⌋ + 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from ozonelab.errors import NotApplicable
from ozonelab.models.ensemble.bagging import bag_rows, staged_means
from ozonelab.models.multistep.shortcuts import PredictsWhileFitting
from ozonelab.models.native.trees import Grower, Queries, Rules
from ozonelab.models.parameters import check_estimator


class _Trees(RegressorMixin, BaseEstimator):
    """The mean of members, each one tree or more. A subclass's parameters say which kind."""

    _bootstrap = False
    _prune = False
    _bagged = False

    def _members(self) -> int:
        if self._bagged:
            return self.iterations
        return self.trees if self._bootstrap else 1

    def grower(self, X: ArrayLike, y: ArrayLike) -> Grower:
        check_estimator(self)
        inputs, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        rows, columns = inputs.shape
        input_bits = (columns - 1).bit_length()
        if 2 * rows << input_bits > 2**32:
            raise NotApplicable(f"{rows} rows of {columns} inputs are too many for a tree. Use fewer of either.")
        drawn = columns if self._prune else self.inputs_per_split or columns.bit_length()
        rules = Rules(
            seed=int(self.seed) % 2**63,
            bag_rows=bag_rows(rows, self.bag_size) if self._bagged else 0,
            trees=int(self.trees) if self._bagged and self._bootstrap else 1,
            bootstrap=self._bootstrap,
            prune=self._prune,
            max_depth=int(self.max_depth or rows),
            min_leaf=int(self.min_leaf),
            inputs_per_split=int(min(drawn, columns)),
            input_bits=input_bits,
            weight_bits=rows.bit_length(),
        )
        return Grower(rules, inputs, target)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        grower = self.grower(X, y)
        trees = grower.grow(0, self._members())
        self.links_, self.values_ = trees.links, trees.values
        self.starts_ = trees.starts.reshape(-1, grower.rules.trees)  # [member, tree]
        if self._bootstrap:
            self.feature_importances_ = grower.gains / (grower.gains.sum() or 1)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._predict_staged(X, [len(self.starts_)])[0]

    def _predict_staged(self, X: ArrayLike, iterations: Sequence[int]) -> np.ndarray:
        check_is_fitted(self)
        queries = Queries(validate_data(self, X, reset=False, dtype=np.float64))

        def add(start: int, stop: int) -> np.ndarray:
            return queries.add(self.starts_[start:stop].ravel(), self.links_, self.values_) / self.starts_.shape[1]

        return staged_means(iterations, len(self.starts_), add)


class _Ensemble(_Trees, PredictsWhileFitting):
    def predict_staged(self, X: ArrayLike, iterations: Sequence[int]) -> np.ndarray:
        """One row per count: what a model fitted with that many iterations (for a Forest, trees) predicts."""
        return self._predict_staged(X, iterations)

    def fit_predict(
        self, X: ArrayLike, y: ArrayLike, X_query: ArrayLike, iterations: Sequence[int] | None = None
    ) -> np.ndarray:
        model = clone(self)
        grower, members = model.grower(X, y), self._members()
        queries = Queries(validate_data(model, X_query, reset=False, dtype=np.float64))

        def add(start: int, stop: int) -> np.ndarray:
            return grower.grow_for(queries, start, stop) / grower.rules.trees

        if iterations is None:
            return staged_means([members], members, add)[0]
        return staged_means(iterations, members, add)


@dataclass(eq=False, repr=False)
class RTree(_Trees):
    """An unpruned tree that tries a few random inputs at each node."""

    max_depth: int | None = None
    min_leaf: int = 1
    inputs_per_split: int | None = None
    seed: int = 0


@dataclass(eq=False, repr=False)
class REPTree(_Trees):
    """A tree on all inputs, grown on two thirds of the rows and pruned by its error on the rest."""

    _prune = True

    max_depth: int | None = None
    min_leaf: int = 2
    seed: int = 0


@dataclass(eq=False, repr=False)
class Forest(_Ensemble):
    """The mean of random trees, each on a bootstrap sample."""

    _bootstrap = True

    trees: int = 100
    max_depth: int | None = None
    min_leaf: int = 1
    inputs_per_split: int | None = None
    seed: int = 0


@dataclass(eq=False, repr=False)
class BaggedRTree(_Ensemble):
    """The mean of random trees, each on a share of the rows, drawn with replacement."""

    _bagged = True

    iterations: int = 100
    bag_size: float = 1.0
    max_depth: int | None = None
    min_leaf: int = 1
    inputs_per_split: int | None = None
    seed: int = 0


@dataclass(eq=False, repr=False)
class BaggedREPTree(_Ensemble):
    """The mean of pruned trees, each on a share of the rows, drawn with replacement."""

    _bagged = _prune = True

    iterations: int = 100
    bag_size: float = 1.0
    max_depth: int | None = None
    min_leaf: int = 2
    seed: int = 0


@dataclass(eq=False, repr=False)
class BaggedForest(_Ensemble):
    """The mean of whole forests, each on a share of the rows, drawn with replacement."""

    _bagged = _bootstrap = True

    iterations: int = 100
    bag_size: float = 1.0
    trees: int = 100
    max_depth: int | None = None
    min_leaf: int = 1
    inputs_per_split: int | None = None
    seed: int = 0
