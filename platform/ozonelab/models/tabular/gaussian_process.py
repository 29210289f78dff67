"""Gaussian process regression that serves any number of rows."""

import warnings
from typing import Any

import numpy as np
from scipy import linalg, optimize
from sklearn.cluster import KMeans
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from ozonelab.models.tabular.scaled import Scaled, sample_rows

EXACT_ROWS = 2000
CLUSTER_ROWS = 400
NEIGHBOURS = 850
STRIP_ROWS = 100
TUNING_ROWS = 500
TUNING_ITERATIONS = 40
JITTER = 1e-6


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
        inducing: int = 128,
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
        self.length_ = self.length or float(np.sqrt(X.shape[1]))
        self.noise_ = max(self.noise, JITTER)
        if self.optimise:
            rows = sample_rows(len(X), TUNING_ROWS, self.seed)
            self._maximise_likelihood(X[rows], y[rows])
        self.method_ = "exact"
        if self.kernel == "dot":
            features = self._features(X)
            self.weights_ = linalg.cho_solve((_root(features.T @ features, self.noise_), True), y @ features)
        elif len(X) <= EXACT_ROWS:
            self.points_ = X
            self.weights_ = linalg.cho_solve((_root(self._upper_covariance(X), self.noise_), True), y)
        else:
            self._fit_sparse(X, y)

    def _fit_sparse(self, X: np.ndarray, y: np.ndarray) -> None:
        """The partially independent conditional of Snelson and Ghahramani (2007), with overlapping neighbourhoods.

        Inducing points carry the covariance between clusters of rows, and within a cluster it is exact. Inducing
        points alone cannot follow a short kernel in many dimensions.
        """
        clusters = KMeans(len(X) // CLUSTER_ROWS, init="random", n_init=1, max_iter=10, random_state=self.seed)
        with warnings.catch_warnings(action="ignore"):  # repeated rows can leave a cluster empty, which does no harm
            labels = clusters.fit_predict(X)
        self.rows_, self.centres_ = X, clusters.cluster_centers_
        self.points_ = X[sample_rows(len(X), self.inducing, self.seed)]
        self.method_ = f"sparse, {len(self.points_)} inducing points and {len(self.centres_)} exact neighbourhoods"
        whiten = linalg.lapack.dtrtri(_root(self._features(self.points_), JITTER), lower=True)[0].T

        def split(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """A root of the rows' covariance through the inducing points, and a root of the rest."""
            shared = self._features(X[rows]) @ whiten
            rest = self._upper_covariance(X[rows]).T
            linalg.blas.dsyrk(-1, shared.T, beta=1, c=rest, trans=True, lower=True, overwrite_c=True)
            return shared, _root(rest.T, self.noise_)

        gram = np.zeros((len(whiten) + 1, len(whiten) + 1))
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            for rows in np.array_split(members, len(members) // NEIGHBOURS + 1):
                shared, root = split(rows)
                part = linalg.solve_triangular(root, np.column_stack([shared, y[rows]]), lower=True, check_finite=False)
                gram += part.T @ part
        trend = linalg.cho_solve((_root(gram[:-1, :-1], 1), True), gram[-1, :-1])

        own = self.centres_[labels]
        past_own = (own * (2 * X - own)).sum(axis=1)
        neighbours, weights = [], []
        for centre in self.centres_:
            # How much farther each row is from this centre than from its own: members first, then those at the border.
            rows = np.argpartition(past_own - X @ (2 * centre) + centre @ centre, NEIGHBOURS)[:NEIGHBOURS].copy()
            shared, root = split(rows)
            local = linalg.cho_solve((root, True), y[rows] - shared @ trend, check_finite=False)
            neighbours.append(rows)
            weights.append(np.append(whiten @ (trend - local @ shared), local))
        self.neighbours_, self.weights_ = np.array(neighbours), np.array(weights)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        if self.method_ == "exact":
            return self._features(X) @ self.weights_
        labels = squared_distances(X, self.centres_).argmin(axis=1)
        predicted = np.empty(len(X))
        for label in np.unique(labels):
            points = np.vstack([self.points_, self.rows_[self.neighbours_[label]]])
            predicted[labels == label] = self._covariance(X[labels == label], points) @ self.weights_[label]
        return predicted

    def _features(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "dot":
            return np.column_stack([X, np.full(len(X), self.sigma0)])
        return self._covariance(X, self.points_)

    def _upper_covariance(self, X: np.ndarray) -> np.ndarray:
        """Only the upper triangle, which is all that `_root` reads, is sure to be filled in."""
        covariance = np.zeros((len(X), len(X)))
        for start in range(0, len(X), STRIP_ROWS):
            covariance[start : start + STRIP_ROWS, start:] = self._covariance(X[start : start + STRIP_ROWS], X[start:])
        return covariance

    def _covariance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        squared = squared_distances(a, b)
        if self.kernel == "rbf":
            squared *= -0.5 / self.length_**2
            return np.exp(squared, out=squared)
        r = np.sqrt(squared * (2 * self.nu / self.length_**2))
        if self.nu == 0.5:
            return np.exp(-r)
        return np.exp(-r) * (1 + r if self.nu == 1.5 else 1 + r + r**2 / 3)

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


def _root(matrix: np.ndarray, diagonal: float) -> np.ndarray:
    """The lower Cholesky factor of a symmetric matrix plus `diagonal` × I, from its upper triangle, in place."""
    matrix[np.diag_indices_from(matrix)] += diagonal
    return linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
