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
from ozonelab.models.ensemble.bagging import bag_rows, staged_means, whole_number
from ozonelab.models.native import tree_engine as engine
from ozonelab.models.native.tree_state import Data, Rules, Scratch, Walk

_NODES_PER_CALL = 1 << 20  # bounds the buffer, and the wait for Ctrl-C


class Growth:
    """One fit's inputs and scratch space."""

    def __init__(self, rules: Rules, inputs: np.ndarray, target: np.ndarray) -> None:
        self.rules, self.data, self.scratch = rules, Data.encode(inputs, target), Scratch.allocate(*inputs.shape)
        self.gains = np.zeros(inputs.shape[1])

    def run(self, start: int, stop: int, walk: Walk | None = None) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Grow these members. Returns batches of trees (sizes, links, values), which are empty if rows walk along."""
        walk = walk or Walk.start(np.empty((0, len(self.gains))))
        most_nodes, batches = 2 * len(self.data.target), []
        trees = range(start * self.rules.trees, stop * self.rules.trees)
        step = min(len(trees), 1 + _NODES_PER_CALL // most_nodes)
        links, values = np.empty(step * most_nodes, np.uint32), np.empty(step * most_nodes)
        for first in trees[::step]:
            ends = np.empty(min(step, trees.stop - first), np.int64)
            engine.grow_trees(self.rules, self.data, self.scratch, walk, first, ends, links, values, self.gains)
            batches.append((np.diff(ends, prepend=0), links[: ends[-1]].copy(), values[: ends[-1]].copy()))
        return batches


class _Trees(RegressorMixin, BaseEstimator):
    """The mean of members, each one tree or more. A subclass's parameters say which kind."""

    _bootstrap = False
    _prune = False

    def _members(self) -> int:
        name = "trees" if self._bootstrap and not hasattr(self, "iterations") else "iterations"
        return whole_number(name, getattr(self, name, 1))

    def growth(self, X: ArrayLike, y: ArrayLike) -> Growth:
        inputs, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        rows, columns = inputs.shape
        input_bits = (columns - 1).bit_length()
        if 2 * rows << input_bits > 2**32:
            raise NotApplicable(f"{rows} rows of {columns} inputs are too many for a tree. Use fewer of either.")
        bagged, drawn = hasattr(self, "bag_size"), getattr(self, "inputs_per_split", columns)
        drawn = columns.bit_length() if drawn is None else whole_number("inputs_per_split", drawn)
        rules = Rules(
            seed=whole_number("seed", self.seed, least=0) % 2**63,
            bag_rows=bag_rows(rows, self.bag_size) if bagged else 0,
            trees=whole_number("trees", self.trees) if bagged and self._bootstrap else 1,
            bootstrap=self._bootstrap,
            prune=self._prune,
            max_depth=rows if self.max_depth is None else whole_number("max_depth", self.max_depth),
            min_leaf=whole_number("min_leaf", self.min_leaf),
            inputs_per_split=min(drawn, columns),
            input_bits=input_bits,
            weight_bits=rows.bit_length(),
        )
        return Growth(rules, inputs, target)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        growth = self.growth(X, y)
        batches = growth.run(0, self._members())
        sizes, self.links_, self.values_ = map(np.concatenate, zip(*batches, strict=True))
        self.starts_ = (np.cumsum(sizes) - sizes).reshape(-1, growth.rules.trees)  # [member, tree]
        if self._bootstrap:
            self.feature_importances_ = growth.gains / (growth.gains.sum() or 1)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._predict_staged(X, [len(self.starts_)])[0]

    def _predict_staged(self, X: ArrayLike, iterations: Sequence[int]) -> np.ndarray:
        check_is_fitted(self)
        walk = Walk.start(validate_data(self, X, reset=False, dtype=np.float64))
        input_bits = (self.n_features_in_ - 1).bit_length()

        def add(start: int, stop: int) -> np.ndarray:
            engine.add_predictions(walk, self.starts_[start:stop].ravel(), self.links_, self.values_, input_bits)
            return walk.totals / self.starts_.shape[1]

        return staged_means(iterations, len(self.starts_), add)


class _Ensemble(_Trees):
    def predict_staged(self, X: ArrayLike, iterations: Sequence[int]) -> np.ndarray:
        """One row per count: what a model fitted with that many iterations (for a Forest, trees) predicts."""
        return self._predict_staged(X, iterations)

    def fit_predict(
        self, X: ArrayLike, y: ArrayLike, X_query: ArrayLike, iterations: Sequence[int] | None = None
    ) -> np.ndarray:
        """The numbers of `fit` and then `predict` or `predict_staged`, sooner and without keeping a model."""
        model = clone(self)
        growth, members = model.growth(X, y), self._members()
        walk = Walk.start(validate_data(model, X_query, reset=False, dtype=np.float64))

        def add(start: int, stop: int) -> np.ndarray:
            if not self._prune:
                growth.run(start, stop, walk)
                return walk.totals / growth.rules.trees
            for sizes, links, values in growth.run(start, stop):  # pruning needs all nodes
                engine.add_predictions(walk, np.cumsum(sizes) - sizes, links, values, growth.rules.input_bits)
            return walk.totals

        return (
            staged_means([members], members, add)[0] if iterations is None else staged_means(iterations, members, add)
        )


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

    iterations: int = 100
    bag_size: float = 1.0
    max_depth: int | None = None
    min_leaf: int = 1
    inputs_per_split: int | None = None
    seed: int = 0


@dataclass(eq=False, repr=False)
class BaggedREPTree(_Ensemble):
    """The mean of pruned trees, each on a share of the rows, drawn with replacement."""

    _prune = True

    iterations: int = 100
    bag_size: float = 1.0
    max_depth: int | None = None
    min_leaf: int = 2
    seed: int = 0


@dataclass(eq=False, repr=False)
class BaggedForest(_Ensemble):
    """The mean of whole forests, each on a share of the rows, drawn with replacement."""

    _bootstrap = True

    iterations: int = 100
    bag_size: float = 1.0
    trees: int = 100
    max_depth: int | None = None
    min_leaf: int = 1
    inputs_per_split: int | None = None
    seed: int = 0
