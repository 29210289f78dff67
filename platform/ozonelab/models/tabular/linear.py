"""Linear regression: plain, ridge, lasso and partial least squares."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from ozonelab.models import threads
from ozonelab.models.multistep.shortcuts import FitsLeadsTogether
from ozonelab.models.parameters import check_estimator
from ozonelab.models.tabular.diagnostics import SINGULAR, ks_p, vif
from ozonelab.models.tabular.moments import Moments, lead_moments
from ozonelab.models.tabular.scaled import Scaled, by_name, sample_rows

RESIDUALS_KEPT = 5000


class Affine(Scaled):
    """A model that is `weights_` on the standardised inputs; `coef_` and `intercept_` are in the data's own units."""

    weights_: np.ndarray

    @property
    def coef_(self) -> np.ndarray:
        return self.weights_ * self.target_scale_ / self.scale_

    @property
    def intercept_(self) -> float:
        return float(self.target_centre_ - self.centre_ @ self.coef_)

    def describe(self, names: list[str]) -> dict[str, Any]:
        terms = [
            f" {'-' if value < 0 else '+'} {abs(value):.6g} × {name}"
            for name, value in by_name(names, self.coef_).items()
            if value
        ]
        return super().describe(names) | {"equation": f"{self.intercept_:.6g}{''.join(terms)}"}

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights_


class LeastSquares(Affine, FitsLeadsTogether):
    """Solves the normal equations, which lets the models of many leads share most of their work."""

    alpha = 0.0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_estimator(self)
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        with threads.limit_pools():
            self._fit_rows(inputs, target.astype(np.float64))
        return self

    def fit_leads(self, shared: np.ndarray, own: Callable[[slice], np.ndarray], targets: np.ndarray) -> list[Self]:
        check_estimator(self)
        with threads.limit_pools():
            return [copy(self)._fit_moments(moments) for moments in lead_moments(shared, own, targets)]

    @classmethod
    def lead_equations(
        cls, variants: Sequence[Any], shared: np.ndarray, own: Callable[[slice], np.ndarray], targets: np.ndarray
    ) -> np.ndarray:
        for variant in variants:
            check_estimator(variant)
        alphas = np.array([variant.alpha for variant in variants])
        with threads.limit_pools():
            return np.stack([moments.equations(alphas) for moments in lead_moments(shared, own, targets)], axis=1)

    def _fit_rows(self, X: np.ndarray, y: np.ndarray) -> None:
        self._fit_moments(Moments.of(X, y))

    def _fit_moments(self, moments: Moments) -> Self:
        self.centre_, self.target_centre_ = moments.centre[:-1], float(moments.centre[-1])
        self.scale_, self.target_scale_ = moments.scale[:-1], moments.target_scale
        self.n_features_in_, self.converged_ = len(self.scale_), True
        self.weights_ = moments.weights(np.array([self.alpha]))[0]
        return self


class Linear(LeastSquares):
    """Ordinary least squares. The normality test reads a sample of the residuals."""

    def describe(self, names: list[str]) -> dict[str, Any]:
        varying = np.isfinite(self.scale_)
        factors = {name: factor for name, factor, kept in zip(names, self.vif_.tolist(), varying, strict=True) if kept}
        return super().describe(names) | {"vif": factors, "ks_p": ks_p(self.residuals_)}

    def _fit_rows(self, X: np.ndarray, y: np.ndarray) -> None:
        super()._fit_rows(X, y)
        kept = sample_rows(len(X), RESIDUALS_KEPT, seed=0)
        self.residuals_ = y[kept] - self.target_centre_ - (X[kept] - self.centre_) @ self.coef_

    def _fit_moments(self, moments: Moments) -> Self:
        self.vif_ = vif(moments.correlation[:-1, :-1])  # as cheap as the solution, and smaller to keep than the matrix
        return super()._fit_moments(moments)


class Ridge(LeastSquares):
    """`alpha` is scikit-learn's, on standardised inputs."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha


class Lasso(Affine):
    """`alpha` is scikit-learn's, on standardised inputs: it is in the target's unit."""

    def __init__(self, alpha: float = 0.1) -> None:
        self.alpha = alpha

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"selected": [names[column] for column in np.flatnonzero(self.weights_)]}

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        from sklearn import linear_model  # slow to import, and ridge does without it

        lasso = linear_model.Lasso(
            self.alpha / self.target_scale_, fit_intercept=False, precompute=True, max_iter=10_000
        )
        self.weights_ = lasso.fit(X, y).coef_


class PLS(Affine):
    """Partial least squares, with fewer `components` where the inputs do not span that many."""

    def __init__(self, components: int = 2) -> None:
        self.components = components

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"method": f"{self.components_} components"}

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        from sklearn.cross_decomposition import PLSRegression

        rank = int((np.linalg.eigvalsh(X.T @ X / len(X)) > SINGULAR).sum()) if (y @ X).any() else 0
        self.components_, self.weights_ = min(self.components, rank), np.zeros(X.shape[1])
        if self.components_:
            self.weights_ = PLSRegression(self.components_, scale=False).fit(X, y).coef_[0]
