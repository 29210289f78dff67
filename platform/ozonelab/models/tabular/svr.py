"""Support vector regression, with a bound on the work of every fit."""

import math
from typing import Any

import numpy as np
from scipy import linalg, optimize, special
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.preprocessing import PolynomialFeatures

from ozonelab.models.native.smo import solve
from ozonelab.models.tabular.scaled import Scaled, sample_rows

# An iteration of libsvm costs time in proportion to the rows, so its cap is this divided by them.
LIBSVM_WORK = {"rbf": 1.5e9, "poly": 1.5e8, "sigmoid": 1.5e8}
MOST_ROWS = 40_000
MOST_SMO_INPUTS = 60
"""With more, libsvm's cache of the kernel beats computing it anew."""
QUERY_ROWS = 128
ITERATIONS_PER_ROW = 50
MOST_MONOMIALS = 700
PRIMAL_ITERATIONS = 1000
SMOOTHING = 0.01


def _tolerance(rows: int) -> float:
    """The last digits take most of a large fit's time, and move its error by under 1%."""
    return 1e-3 if rows <= 5000 else 0.05


class SVR(Scaled):
    """scikit-learn's SVR on standardised inputs and target. `gamma` defaults to one over the number of inputs.

    A linear kernel, or a polynomial one with few terms, is solved for its weights, which is far quicker than libsvm.
    The fit reads a seeded sample of at most `max_rows` rows: by default all for the linear kernel, else 40,000.
    """

    def __init__(
        self,
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        epsilon: float = 0.1,
        max_rows: int | None = None,
        seed: int = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.epsilon = epsilon
        self.max_rows = max_rows
        self.seed = seed

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"method": self.method_}

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        linear = self.kernel == "linear"
        self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
        few_terms = math.comb(X.shape[1] + self.degree, self.degree) <= MOST_MONOMIALS
        if linear or (self.kernel == "poly" and self.coef0 >= 0 and few_terms):
            self.solver_ = "primal"
        else:
            self.solver_ = "SMO" if self.kernel == "rbf" and X.shape[1] <= MOST_SMO_INPUTS else "libsvm"
        self.method_ = self.solver_
        most = self.max_rows or (len(X) if linear else MOST_ROWS)
        if len(X) > most:
            self.method_ += f", a sample of {most} of {len(X)} rows"
            rows = sample_rows(len(X), most, self.seed)
            X, y = X[rows], y[rows]
        if self.solver_ == "primal":
            self._fit_primal(self._features(X), y)
        elif self.solver_ == "SMO":
            weights, self.bias_, self.converged_ = solve(X, y, self.C, self.gamma_, self.epsilon, _tolerance(len(X)))
            self.support_, self.weights_ = X[weights != 0], weights[weights != 0]
        else:
            super()._fit(X, y)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        if self.solver_ == "primal":
            return self._features(X) @ self.weights_ + self.bias_
        if self.solver_ == "libsvm":
            return super()._predict(X)
        parts = np.split(X, range(QUERY_ROWS, len(X), QUERY_ROWS))
        kernels = (np.exp(-self.gamma_ * cdist(part, self.support_, "sqeuclidean")) for part in parts)
        return np.concatenate([(kernel * self.weights_).sum(axis=1) for kernel in kernels]) + self.bias_

    def _estimator(self, rows: int) -> svm.SVR:
        return svm.SVR(
            kernel=self.kernel,
            C=self.C,
            gamma=self.gamma_,
            degree=self.degree,
            coef0=self.coef0,
            epsilon=self.epsilon,
            tol=_tolerance(rows),
            max_iter=int(min(LIBSVM_WORK[self.kernel] / rows, ITERATIONS_PER_ROW * max(rows, 200))),
        )

    def _features(self, X: np.ndarray) -> np.ndarray:
        """Rows whose dot products are the kernel, less a constant that the bias absorbs."""
        if self.kernel == "linear":
            return X
        monomials = PolynomialFeatures((1 if self.coef0 else self.degree, self.degree), include_bias=False).fit(X)
        order = monomials.powers_.sum(axis=1)
        ways = special.perm(self.degree, order) / special.factorial(monomials.powers_).prod(axis=1)
        return monomials.transform(X) * np.sqrt(ways * self.gamma_**order * self.coef0 ** (self.degree - order))

    def _fit_primal(self, features: np.ndarray, y: np.ndarray) -> None:
        """L-BFGS on the loss with its corners rounded, in coordinates where the features are uncorrelated."""
        rows, centre = len(y), features.mean(axis=0)
        features -= centre
        penalty = 1 / (self.C * rows)
        variances, axes = linalg.eigh(features.T @ features / rows)
        whiten = axes / np.sqrt(variances.clip(1e-14 * variances[-1]) + penalty)

        def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = whiten @ point[1:]
            error = features @ weights + point[0] - y
            excess = (np.abs(error) - max(self.epsilon - SMOOTHING / 2, 0)).clip(0)
            slope = (excess / SMOOTHING).clip(max=1)
            loss = slope @ (excess - slope * SMOOTHING / 2) / rows + penalty * (weights @ weights) / 2
            pull = np.copysign(slope, error) / rows
            return loss, np.append(pull.sum(), (pull @ features + penalty * weights) @ whiten)

        options = {"maxiter": PRIMAL_ITERATIONS, "ftol": 1e-7}
        best = optimize.minimize(cost, np.zeros(len(centre) + 1), jac=True, method="L-BFGS-B", options=options)
        self.weights_ = whiten @ best.x[1:]
        self.bias_, self.converged_ = float(best.x[0] - centre @ self.weights_), bool(best.success)
