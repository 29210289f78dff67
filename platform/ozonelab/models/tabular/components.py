"""Principal components of the standardised inputs, plain or rotated."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ozonelab.models import threads
from ozonelab.models.tabular.diagnostics import SINGULAR, bartlett_p, kmo
from ozonelab.models.tabular.scaled import by_name, standard_scale


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Rotate with Kaiser's normalisation, as SPSS and R do."""
    unit = loadings / np.linalg.norm(loadings, axis=1, keepdims=True).clip(SINGULAR)
    rotation, criterion = np.eye(loadings.shape[1]), 0.0
    for _ in range(500):
        rotated = unit @ rotation
        left, values, right = np.linalg.svd(unit.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)))
        if values.sum() <= criterion * (1 + 1e-10) + SINGULAR:
            break
        rotation, criterion = left @ right, values.sum()
    return loadings @ rotation


class Components(TransformerMixin, BaseEstimator):
    """Scores of unit variance, the component that explains most first. A subclass chooses the loadings."""

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        inputs = validate_data(self, X, dtype=np.float64)
        self.centre_, self.scale_ = standard_scale(inputs)
        scaled = (inputs - self.centre_) / self.scale_
        with threads.limit_pools():
            self.rows_, self.correlation_ = len(scaled), scaled.T @ scaled / len(scaled)
            values, vectors = np.linalg.eigh(self.correlation_)
            self.eigenvalues_ = values[::-1].clip(0)
            loadings = self._loadings(vectors[:, ::-1] * np.sqrt(self.eigenvalues_))
            loadings = loadings[:, np.argsort(-(loadings**2).sum(axis=0), kind="stable")]
            self.loadings_ = loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)
            self.weights_ = self._weights()
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.centre_) / self.scale_ @ self.weights_

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        return np.array([f"pc{number + 1}" for number in range(self.weights_.shape[1])], dtype=object)

    def describe(self, names: list[str]) -> dict[str, Any]:
        varying = np.isfinite(self.scale_)
        correlation = self.correlation_[np.ix_(varying, varying)]
        return {
            "pca": {
                "kmo": kmo(correlation),
                "bartlett_p": bartlett_p(correlation, self.rows_),
                "eigenvalues": self.eigenvalues_.tolist(),
                "loadings": by_name(names, self.loadings_),
            }
        }

    def _loadings(self, principal: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _weights(self) -> np.ndarray:
        return np.linalg.pinv(self.loadings_).T


class PrincipalComponents(Components):
    """The first `keep` components, or as many as the inputs span."""

    def __init__(self, keep: int = 6) -> None:
        self.keep = keep

    def _loadings(self, principal: np.ndarray) -> np.ndarray:
        return principal[:, : max(1, min(self.keep, (self.eigenvalues_ > SINGULAR).sum()))]


class Varimax(Components):
    """The components with eigenvalues above 1 (at least one), rotated.

    With `min_loading`, a score is the sum of loading × input over the inputs that load at least that much on the
    component, or its strongest input if none does.
    """

    def __init__(self, min_loading: float = 0.0) -> None:
        self.min_loading = min_loading

    def _loadings(self, principal: np.ndarray) -> np.ndarray:
        return varimax(principal[:, : max(1, (self.eigenvalues_ > 1 + SINGULAR).sum())])

    def _weights(self) -> np.ndarray:
        if not self.min_loading:
            return super()._weights()
        strength = np.abs(self.loadings_)
        return self.loadings_ * (strength >= strength.max(axis=0).clip(max=self.min_loading))
