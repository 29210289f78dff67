"""WEKA's network of one sigmoid layer, alone, averaged over starts, or bagged. `hidden=None` is ⌊(p + 1) / 2⌋ units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ozonelab.models.ensemble.bagging import bag_rows, staged_means
from ozonelab.models.native.mlp_kernel import BATCH, LANES, evaluate, train
from ozonelab.models.parameters import check_estimator

_LEAST_BATCHES = 16  # per epoch: few rows are passed over more often, or they would get too few steps


def _standardiser(values: np.ndarray) -> np.ndarray:
    """The centre and the factor. A constant column has factor 0: its weights are never trained."""
    varies = np.ptp(values, axis=0) > 0
    return np.array([values.mean(axis=0), varies / np.where(varies, values.std(axis=0), 1)])


class _Networks(RegressorMixin, BaseEstimator):
    def _fit(self, X: ArrayLike, y: ArrayLike, networks: int, bag_size: float | None) -> Self:
        check_estimator(self)
        inputs, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        rows, columns = inputs.shape
        units = (columns + 1) // 2 if self.hidden is None else self.hidden
        steps = self.epochs * max(_LEAST_BATCHES, math.ceil(rows / BATCH))
        rng = np.random.default_rng(self.seed)
        self.input_scale_, self.target_scale_ = _standardiser(inputs), _standardiser(target.astype(np.float64))
        order = rng.permutation(rows)
        scaled = self._scale(inputs[order])
        target = ((target[order] - self.target_scale_[0]) * self.target_scale_[1]).astype(np.float32)

        # Whole groups are drawn, so that a network does not depend on how many follow it.
        self.networks_ = networks
        self.parameters_ = np.empty((math.ceil(networks / LANES), units + 1, columns + 2, LANES), np.float32)
        counts = np.ones((rows, LANES), np.float32)
        for group in self.parameters_:
            group[:] = rng.uniform(-1, 1, group.shape) / np.sqrt(columns + 1)
            if bag_size is not None:
                drawn = rng.integers(rows, size=(bag_rows(rows, bag_size), LANES)) * LANES + np.arange(LANES)
                counts[:] = np.bincount(drawn.ravel(), minlength=counts.size).reshape(counts.shape)
            train(scaled, target, counts, steps, group)
        return self

    def _scale(self, inputs: np.ndarray) -> np.ndarray:
        scaled = np.ones((len(inputs), inputs.shape[1] + 1), np.float32)
        scaled[:, :-1] = ((inputs - self.input_scale_[0]) * self.input_scale_[1]).clip(-1e9, 1e9)
        return scaled

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._predict_staged(X, [self.networks_])[0]

    def _predict_staged(self, X: ArrayLike, iterations: Sequence[int]) -> np.ndarray:
        check_is_fitted(self)
        scaled = self._scale(validate_data(self, X, reset=False, dtype=np.float64))
        total, outputs = np.zeros(len(scaled)), np.empty((len(scaled), LANES), np.float32)

        def add(start: int, stop: int) -> np.ndarray:
            for network in range(start, stop):
                if network % LANES == 0:
                    outputs[:] = evaluate(scaled, self.parameters_[network // LANES])
                np.add(total, outputs[:, network % LANES], out=total)
            return total

        centre, factor = self.target_scale_
        return centre + staged_means(iterations, self.networks_, add) / (factor or np.inf)


@dataclass(eq=False, repr=False)
class MLP(_Networks):
    """The mean of `networks` networks that differ only by their start."""

    hidden: int | None = None
    epochs: int = 200
    networks: int = 1
    seed: int = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._fit(X, y, self.networks, None)


@dataclass(eq=False, repr=False)
class BaggedMLP(_Networks):
    """The mean of networks, each on a share of the rows, drawn with replacement."""

    iterations: int = 100
    bag_size: float = 1.0
    hidden: int | None = None
    epochs: int = 200
    seed: int = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._fit(X, y, self.iterations, self.bag_size)

    def predict_staged(self, X: ArrayLike, iterations: Sequence[int]) -> np.ndarray:
        """One row per count: what a model fitted with that many iterations predicts."""
        return self._predict_staged(X, iterations)
