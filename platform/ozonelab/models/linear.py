"""Linear regression: plain, ridge, lasso and partial least squares."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils import check_array

from ozonelab.models.diagnostics import SINGULAR, ks_p, vif
from ozonelab.models.scaled import Scaled, by_name, one_thread, sample_rows, standard_scale

LEADS_PER_PASS = 8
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


class LeastSquares(Affine):
    """Solves the normal equations, which lets the models of many leads share most of their work."""

    alpha = 0.0

    def fit_leads(self, shared: np.ndarray, own: Callable[[int], np.ndarray], targets: np.ndarray) -> list[Self]:
        """One model per column of `targets`, on `hstack([shared, own(column)])` and the rows where it is not NaN."""
        with one_thread():
            inputs = _SharedInputs(shared)
            models = []
            for first in range(0, targets.shape[1], LEADS_PER_PASS):
                columns = range(targets.shape[1])[first : first + LEADS_PER_PASS]
                leads = [_Lead(own(column), targets[:, column]) for column in columns]
                # One product for several leads reads the large matrix once.
                products = np.split(np.vstack([lead.scaled for lead in leads]) @ inputs.scaled, len(leads))
                models += [copy(self)._fit_lead(inputs, *pair) for pair in zip(leads, products, strict=True)]
        return models

    def _fit_lead(self, inputs: "_SharedInputs", lead: "_Lead", product: np.ndarray) -> Self:
        mean, covariance = inputs.moments(lead.known)
        deviation = np.sqrt(covariance.diagonal().clip(0))
        if (deviation[np.isfinite(inputs.scale)] < 0.01).any():  # the subtraction has lost too many digits
            return self.fit(np.hstack([inputs.raw[lead.known], lead.raw[:, :-1]]), lead.raw[:, -1])
        deviation[deviation == 0] = 1
        rows = len(lead.raw)
        between = product / deviation / rows
        correlation = np.block(
            [[covariance / np.outer(deviation, deviation), between.T], [between, lead.scaled @ lead.scaled.T / rows]]
        )
        self.centre_ = np.append(inputs.centre + mean * np.nan_to_num(inputs.scale, posinf=0), lead.centre[:-1])
        self.scale_ = np.append(inputs.scale * deviation, lead.scale[:-1])
        self.target_centre_, self.target_scale_ = float(lead.centre[-1]), float(lead.raw[:, -1].std()) or 1.0
        self.n_features_in_, self.converged_ = len(self.scale_), True
        self._solve(correlation[:-1, :-1], correlation[:-1, -1], rows)
        return self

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

    def _fit_lead(self, inputs: "_SharedInputs", lead: "_Lead", product: np.ndarray) -> Self:
        super()._fit_lead(inputs, lead, product)
        kept = sample_rows(len(lead.raw), RESIDUALS_KEPT, seed=0)
        shared, own = np.split(self.coef_, [inputs.raw.shape[1]])
        fitted = inputs.raw[np.flatnonzero(lead.known)[kept]] @ shared + lead.raw[kept, :-1] @ own + self.intercept_
        self.residuals_ = lead.raw[kept, -1] - fitted
        return self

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
        # For one target, PLS is conjugate gradients on the normal equations, stopped early.
        gram, gradient = X.T @ X / len(X), y @ X / len(X)
        directions = np.empty((0, X.shape[1]))  # orthonormal under `gram`
        self.weights_ = np.zeros(X.shape[1])
        while len(directions) < min(self.components, X.shape[1]) and np.linalg.norm(gradient) > SINGULAR:
            direction = gradient - (directions @ (gram @ gradient)) @ directions
            direction /= np.sqrt(direction @ gram @ direction)
            step = (direction @ gradient) * direction
            self.weights_, gradient = self.weights_ + step, gradient - gram @ step
            directions = np.vstack([directions, direction])
        self.components_ = len(directions)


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


class _Lead:
    """One lead's own inputs and, last, its target. `scaled` has a row for each, with zeros where there is no target."""

    def __init__(self, own: np.ndarray, target: np.ndarray) -> None:
        self.known = ~np.isnan(target)
        columns = np.asarray_chkfinite(np.vstack([own.T, target]).compress(self.known, axis=1), np.float64)
        self.raw = columns.T
        self.centre, self.scale = standard_scale(self.raw)
        self.scaled = np.zeros((len(columns), len(target)))
        self.scaled[:, self.known] = (columns - self.centre[:, None]) / self.scale[:, None]
