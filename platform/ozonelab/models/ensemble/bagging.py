"""Bagging for any regressor, and what all ensembles share."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from ozonelab.models.parameters import SettingError, check_estimator, require, whole


def bag_rows(rows: int, bag_size: float) -> int:
    """⌊rows × bag size⌋, and at least one."""
    return max(1, int(round(rows * bag_size, 6)))  # 100 × 0.29 is 28.999...


def staged_means(iterations: Sequence[int], members: int, add: Callable[[int, int], np.ndarray]) -> np.ndarray:
    """The mean of the first members, for each count. `add(start, stop)` adds these members and returns the total."""
    counts = list(iterations)
    for count in counts:
        require("iterations", count, whole(1, members))
    if not counts:
        raise SettingError("iterations must hold at least one count.")
    stops = sorted(set(counts))
    means = {stop: add(start, stop) / stop for start, stop in zip([0, *stops], stops, strict=False)}
    return np.array([means[count] for count in counts])


def _named_as(given: ArrayLike, values: np.ndarray) -> Any:
    return pd.DataFrame(values, columns=given.columns) if isinstance(given, pd.DataFrame) else values


class Bagged(RegressorMixin, BaseEstimator):
    """The mean of `iterations` copies of a regressor, each fitted on a share of the rows, drawn with replacement."""

    def __init__(self, estimator: Any, iterations: int = 10, bag_size: float = 1.0, seed: int = 0) -> None:
        self.estimator = estimator
        self.iterations = iterations
        self.bag_size = bag_size
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_estimator(self)
        inputs, target = validate_data(self, X, y, y_numeric=True, dtype=np.float64)
        size = bag_rows(len(target), self.bag_size)
        rng = np.random.default_rng(self.seed)
        seeds = [name for name in self.estimator.get_params() if name.split("__")[-1] in ("seed", "random_state")]
        self.members_ = []
        for _ in range(self.iterations):
            rows = np.sort(rng.integers(len(target), size=size))  # in order, for members that hold out the last rows
            member = clone(self.estimator).set_params(**{name: int(rng.integers(2**31)) for name in seeds})
            self.members_.append(member.fit(_named_as(X, inputs[rows]), target[rows]))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.predict_staged(X, [len(self.members_)])[0]

    def predict_staged(self, X: ArrayLike, iterations: Sequence[int]) -> np.ndarray:
        """One row per count: what a model fitted with that many iterations predicts."""
        check_is_fitted(self)
        inputs = _named_as(X, validate_data(self, X, reset=False, dtype=np.float64))
        total = np.zeros(len(inputs))

        def add(start: int, stop: int) -> np.ndarray:
            for member in self.members_[start:stop]:
                np.add(total, np.ravel(member.predict(inputs)), out=total)
            return total

        return staged_means(iterations, len(self.members_), add)
