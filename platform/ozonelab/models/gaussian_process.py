"""Gaussian process regression that serves any number of rows."""

from typing import Any

import numpy as np
from scipy import linalg, optimize
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from ozonelab.errors import SpecError
from ozonelab.models.scaled import Scaled, blocks, one_of, sample_rows

TUNING_ROWS = 500
TUNING_ITERATIONS = 40
JITTER = 1e-8


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """All pairs of rows, by one matrix product."""
    left = np.column_stack([a, (a**2).sum(axis=1), np.ones(len(a))])
    right = np.column_stack([-2 * b, np.ones(len(b)), (b**2).sum(axis=1)])
    squared = left @ right.T
    return np.maximum(squared, 0, out=squared)


class GaussianProcess(Scaled):
    """The posterior mean under a kernel of variance 1, on standardised inputs and target.

    `length` defaults to the root of the number of inputs, and `noise` is a variance. With `optimise`, both are where
    the search for the best marginal likelihood of a sample of rows starts.
    """

    def __init__(
        self,
        kernel: str = "rbf",
        length: float | None = None,
        nu: float = 1.5,
        sigma0: float = 1.0,
        noise: float = 0.1,
        optimise: bool = False,
        inducing: int = 512,
        seed: int = 0,
    ) -> None:
        self.kernel = kernel
        self.length = length
        self.nu = nu
        self.sigma0 = sigma0
        self.noise = noise
        self.optimise = optimise
        self.inducing = inducing
        self.seed = seed

    def describe(self, names: list[str]) -> dict[str, Any]:
        return super().describe(names) | {"method": self.method_}

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        if one_of("kernel", self.kernel, "rbf", "dot", "matern") == "matern" and self.nu not in (0.5, 1.5, 2.5):
            raise SpecError(f"nu must be 0.5, 1.5 or 2.5, not {self.nu}.")
        self.length_ = self.length or float(np.sqrt(X.shape[1]))
        self.noise_ = max(self.noise, JITTER)
        if self.optimise:
            rows = sample_rows(len(X), TUNING_ROWS, self.seed)
            self._maximise_likelihood(X[rows], y[rows])
        self.method_ = "exact"
        if self.kernel == "dot":
            features = self._features(X)
            self.weights_ = _solve(features.T @ features, self.noise_, y @ features)
        elif len(X) <= 3 * self.inducing:
            self.points_ = X
            self.weights_ = _solve(self._features(X), self.noise_, y)
        else:
            self._fit_sparse(X, y)

    def _fit_sparse(self, X: np.ndarray, y: np.ndarray) -> None:
        """Titsias' variational posterior, summed over blocks of rows."""
        self.points_ = X[sample_rows(len(X), self.inducing, self.seed)]
        self.method_ = f"sparse, {self.inducing} inducing points"
        root = linalg.cholesky(self._features(self.points_) + JITTER * np.eye(self.inducing))
        gram, projected = np.zeros_like(root), np.zeros(self.inducing)
        for rows in blocks(len(X)):
            features = linalg.solve_triangular(root, self._features(X[rows]).T, trans="T")
            gram += features @ features.T
            projected += features @ y[rows]
        self.weights_ = linalg.solve_triangular(root, _solve(gram, self.noise_, projected))

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._features(X) @ self.weights_

    def _features(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "dot":
            return np.column_stack([X, np.full(len(X), self.sigma0)])
        squared = squared_distances(X / self.length_, self.points_ / self.length_)
        if self.kernel == "rbf":
            return np.exp(-0.5 * squared)
        r = np.sqrt(2 * self.nu * squared)
        return np.exp(-r) * (1 if self.nu == 0.5 else 1 + r if self.nu == 1.5 else 1 + r + r**2 / 3)

    def _maximise_likelihood(self, X: np.ndarray, y: np.ndarray) -> None:
        shape = {
            "rbf": kernels.RBF(self.length_, (0.05, 1000)),
            "matern": kernels.Matern(self.length_, (0.05, 1000), self.nu),
            "dot": kernels.DotProduct(self.sigma0, "fixed"),
        }[self.kernel]
        start = kernels.ConstantKernel(1, (0.001, 100)) * shape + kernels.WhiteKernel(self.noise_, (1e-4, 10))
        process = GaussianProcessRegressor(start, optimizer=None).fit(X, y)

        def cost(theta: np.ndarray) -> tuple[float, np.ndarray]:
            likelihood, gradient = process.log_marginal_likelihood(theta, eval_gradient=True)
            return -likelihood, -gradient

        options = {"maxiter": TUNING_ITERATIONS, "ftol": 1e-5}
        best = optimize.minimize(cost, start.theta, jac=True, bounds=start.bounds, method="L-BFGS-B", options=options)
        variance, *length, noise = np.exp(best.x).tolist()
        # The posterior mean depends on the two variances only through their ratio.
        self.noise_, self.converged_ = noise / variance, bool(best.success)
        self.length_ = length[0] if length else self.length_


def _solve(matrix: np.ndarray, diagonal: float, right: np.ndarray) -> np.ndarray:
    """(matrix + diagonal × I)⁻¹ right. The matrix is overwritten."""
    matrix[np.diag_indices_from(matrix)] += diagonal
    return linalg.cho_solve(linalg.cho_factor(matrix.T, overwrite_a=True), right)
