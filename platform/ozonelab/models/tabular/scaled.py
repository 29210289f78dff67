"""The base of the classical regressors. It checks parameters, scales, limits threads and records convergence."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from ozonelab.models import threads
from ozonelab.models.parameters import check_estimator

BLOCK_ROWS = 2048


def standard_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. A constant column's is infinite, so it always scales to zero."""
    centre, scale = values.mean(axis=0), values.std(axis=0)
    return centre, np.where(scale > 1e-10 * np.abs(centre), scale, np.inf)


def sample_rows(rows: int, most: int, seed: int) -> np.ndarray:
    """The numbers of at most `most` rows, in order."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]


def by_name(names: list[str], values: np.ndarray) -> dict[str, Any]:
    return dict(zip(names, values.tolist(), strict=True))


class Scaled(RegressorMixin, BaseEstimator):
    """Fits `_estimator()` to standardised inputs and target. A model of our own overrides `_fit` and `_predict`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._scale_and_fit(X, y)

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        inputs = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        with threads.limit_pools():
            scaled = [self._predict((inputs[rows] - self.centre_) / self.scale_) for rows in blocks(len(inputs))]
        return np.concatenate(scaled) * self.target_scale_ + self.target_centre_

    def describe(self, names: list[str]) -> dict[str, Any]:
        """JSON-able facts about the fit, given the names of the inputs."""
        return {"converged": self.converged_}

    def _scale_and_fit(self, X: ArrayLike, y: ArrayLike, **options: Any) -> Self:
        check_estimator(self)
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        target = target.astype(np.float64)
        self.centre_, self.scale_ = self._input_scale(inputs)
        self.target_centre_, self.target_scale_ = float(target.mean()), float(target.std()) or 1.0
        inputs = inputs - self.centre_
        inputs /= self.scale_
        self.converged_ = True
        with threads.limit_pools(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self._fit(inputs, (target - self.target_centre_) / self.target_scale_, **options)
        self.converged_ &= not any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
        return self

    def _input_scale(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return standard_scale(X)

    def _estimator(self, rows: int) -> Any:
        raise NotImplementedError

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model_ = self._estimator(len(X)).fit(X, y)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)


class Boosting(Scaled):
    """Boosted trees, which report their inputs' shares of the gain of all splits."""

    @property
    def feature_importances_(self) -> np.ndarray:
        gains = self._gains()
        return gains / (gains.sum() or 1)

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"importances": by_name(names, self.feature_importances_)}

    def _gains(self) -> np.ndarray:
        raise NotImplementedError
