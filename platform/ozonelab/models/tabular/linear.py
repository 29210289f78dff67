"""Linear regression: plain, ridge, lasso and partial least squares."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.cross_decomposition import PLSRegression
from sklearn.utils import check_array

from ozonelab.models import threads
from ozonelab.models.multistep.shortcuts import FitsLeadsTogether
from ozonelab.models.parameters import check_estimator
from ozonelab.models.tabular.diagnostics import SINGULAR, ks_p, vif
from ozonelab.models.tabular.scaled import Scaled, by_name, sample_rows, standard_scale

LEAD_ROWS_PER_PASS = 300_000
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

    def fit_leads(self, shared: np.ndarray, own: Callable[[slice], np.ndarray], targets: np.ndarray) -> list[Self]:
        check_estimator(self)
        with threads.limit_pools():
            inputs = _SharedInputs(shared)
            size = max(LEAD_ROWS_PER_PASS // len(targets), 1)
            passes = [slice(first, first + size) for first in range(0, targets.shape[1], size)]
            tables = (np.concatenate([own(leads), targets.T[leads, None]], axis=1) for leads in passes)
            return [model for raw in tables for model in self._fit_pass(inputs, raw)]

    def _fit_pass(self, inputs: "_SharedInputs", raw: np.ndarray) -> Iterator[Self]:
        """`raw` is leads × a lead's own inputs and, last, its target × rows."""
        known = ~np.isnan(raw[:, -1])
        rows = known.sum(axis=1)[:, None]
        centred = np.where(known[:, None], raw, 0)
        own_centre = np.asarray_chkfinite(centred.sum(axis=2) / rows)
        np.subtract(centred, own_centre[..., None], out=centred, where=known[:, None])
        mean, shared = map(np.array, zip(*map(inputs.moments, known), strict=True))
        # One product for all these leads reads the large matrix once.
        between = (centred.reshape(-1, raw.shape[2]) @ inputs.scaled).reshape(*raw.shape[:2], -1) / rows[..., None]
        covariance = np.block([[shared, between.mT], [between, centred @ centred.mT / rows[..., None]]])

        deviation, count = np.sqrt(covariance.diagonal(axis1=1, axis2=2).clip(0)), len(inputs.scale)
        imprecise = (deviation[:, :count][:, np.isfinite(inputs.scale)] < 0.01).any(axis=1)
        deviation[deviation <= 1e-10 * np.abs(np.hstack([mean, own_centre]))] = np.inf  # a constant column
        correlation = covariance / deviation[:, None] / deviation[..., None]
        centre = np.hstack([inputs.centre + mean * np.nan_to_num(inputs.scale, posinf=0), own_centre])
        scale = deviation * np.append(inputs.scale, np.ones(raw.shape[1]))
        for lead, kept in enumerate(known):
            model = copy(self)
            if imprecise[lead]:  # the subtraction in `moments` has lost too many digits
                yield model.fit(np.hstack([inputs.raw, raw[lead, :-1].T])[kept], raw[lead, -1, kept])
                continue
            model.centre_, model.target_centre_ = centre[lead, :-1], float(centre[lead, -1])
            model.scale_, model.target_scale_ = (
                scale[lead, :-1],
                float(scale[lead, -1]) if scale[lead, -1] < np.inf else 1.0,
            )
            model.n_features_in_, model.converged_ = len(model.scale_), True
            model._solve(correlation[lead, :-1, :-1], correlation[lead, :-1, -1], rows[lead, 0])
            yield model

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self._solve(X.T @ X / len(X), y @ X / len(X), len(X))

    def _solve(self, correlation: np.ndarray, with_target: np.ndarray, rows: int) -> None:
        # The floor shares a weight evenly among collinear inputs, as the pseudo-inverse does.
        penalty = max(self.alpha / rows, SINGULAR) * np.eye(len(correlation))
        self.weights_ = np.linalg.solve(correlation + penalty, with_target)


class Linear(LeastSquares):
    """Ordinary least squares. The normality test reads a sample of the residuals."""

    def describe(self, names: list[str]) -> dict[str, Any]:
        varying = np.isfinite(self.scale_)
        factors = {name: factor for name, factor, kept in zip(names, self.vif_.tolist(), varying, strict=True) if kept}
        return super().describe(names) | {"vif": factors, "ks_p": ks_p(self.residuals_)}

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        super()._fit(X, y)
        kept = sample_rows(len(X), RESIDUALS_KEPT, seed=0)
        self.residuals_ = (y[kept] - self._predict(X[kept])) * self.target_scale_

    def _solve(self, correlation: np.ndarray, with_target: np.ndarray, rows: int) -> None:
        super()._solve(correlation, with_target, rows)
        self.vif_ = vif(correlation)  # as cheap as the solution, and much smaller to keep than the matrix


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
        rank = int((np.linalg.eigvalsh(X.T @ X / len(X)) > SINGULAR).sum()) if (y @ X).any() else 0
        self.components_, self.weights_ = min(self.components, rank), np.zeros(X.shape[1])
        if self.components_:
            self.weights_ = PLSRegression(self.components_, scale=False).fit(X, y).coef_[0]


class _SharedInputs:
    """The inputs that all leads have in common, standardised over all rows."""

    def __init__(self, raw: np.ndarray) -> None:
        self.raw = check_array(raw, dtype=np.float64, ensure_min_features=0)
        self.centre, self.scale = standard_scale(self.raw)
        self.scaled = self.raw - self.centre
        self.scaled /= self.scale
        self.gram = self.scaled.T @ self.scaled

    def moments(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the `known` rows, read from those or from the others, whichever are fewer."""
        count = known.sum()
        if 2 * count > len(known):
            others = self.scaled[~known]
            total, gram = -others.sum(axis=0), self.gram - others.T @ others
        else:
            rows = self.scaled[known]
            total, gram = rows.sum(axis=0), rows.T @ rows
        return total / count, gram / count - np.outer(total, total) / count**2
