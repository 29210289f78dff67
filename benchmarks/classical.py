"""The classical models beside scikit-learn: CPU seconds to fit and predict on one thread, on seeded synthetic data.

Each model has peers, quickest first. The first whose test RMSE is within 1% of ours counts, or else the last.
"""

import time
import warnings
from typing import Any

import numpy as np
from harness import TINY, header, row
from sklearn import ensemble, linear_model, svm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from ozonelab import make_model
from ozonelab.models import threads

TEST_ROWS = 200 if TINY else 2000
SAME_ACCURACY = 1.01
Peers = dict[str, Any]


def simulate(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated inputs and a curved target, standardised so that both sides solve the same problem."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + TEST_ROWS, columns))
    X[:, 3:] += X[:, :3] @ rng.normal(size=(3, columns - 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 0] * X[:, 2] + rng.normal(0, 0.5, len(X))
    return (X - X[:rows].mean(axis=0)) / X[:rows].std(axis=0), (y - y[:rows].mean()) / y[:rows].std()


def measure(model: Any, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The quickest of the fits that half a second allows, and the test RMSE."""
    with threads.limit(1), warnings.catch_warnings(action="ignore"):
        model.fit(X[:100], y[:100])  # imports are not part of a fit
        times: list[float] = []
        while not times or (sum(times) < 0.5 and not TINY):
            start = time.process_time()
            predicted = model.fit(X[:-TEST_ROWS], y[:-TEST_ROWS]).predict(X[-TEST_ROWS:])
            times.append(time.process_time() - start)
    return min(times), root_mean_squared_error(y[-TEST_ROWS:], predicted)


def nystroem(gamma: float, sizes: list[int]) -> Peers:
    return {
        f"`Nystroem({size})` and `Ridge`": make_pipeline(
            Nystroem(gamma=gamma, n_components=size, random_state=0), linear_model.Ridge(0.1)
        )
        for size in sizes
    }


def gaussian_processes(length: float) -> Peers:
    exact = GaussianProcessRegressor(kernels.RBF(length), alpha=0.1, optimizer=None)
    return nystroem(0.5 / length**2, [50, 100, 200, 400, 800, 1600]) | {"`GaussianProcessRegressor`": exact}


def histogram_boosting(counts: list[int], leaves: int) -> Peers:
    return {
        f"Histogram boosting, {count} trees": ensemble.HistGradientBoostingRegressor(
            max_iter=count, max_leaf_nodes=leaves, early_stopping=False, random_state=0
        )
        for count in counts
    }


def linear_svr() -> svm.LinearSVR:
    return svm.LinearSVR(epsilon=0.1, random_state=0)


def cases() -> list[tuple[str, int, int, Any, Peers]]:
    cubic = {
        "`PolynomialFeatures` and `Ridge`": make_pipeline(PolynomialFeatures(3), linear_model.Ridge()),
        "`PolynomialFeatures` and `LinearSVR`": make_pipeline(PolynomialFeatures(3), StandardScaler(), linear_svr()),
        "`SVR`": svm.SVR(kernel="poly", coef0=1, tol=0.05),
    }
    radial = nystroem(1 / 9, [50, 100, 200, 400, 800]) | {"`SVR`": svm.SVR(tol=0.05)}
    network = MLPRegressor(hidden_layer_sizes=(10, 5), solver="lbfgs", alpha=3, max_iter=500, tol=2e-3, random_state=0)
    boosting = make_model("gradient_boosting", feature_share=1.0)
    adaboost = {"`AdaBoostRegressor`": ensemble.AdaBoostRegressor(random_state=0)}
    return [
        ("Gaussian process, length 3", 8000, 9, make_model("gp", length=3), gaussian_processes(3)),
        ("Gaussian process, length 1", 8000, 9, make_model("gp", length=1), gaussian_processes(1)),
        ("Gaussian process, dot product", 4000, 9, make_model("gp_dot"), {"`Ridge`": linear_model.Ridge(0.1)}),
        ("SVR, linear", 8000, 9, make_model("svr_linear"), {"`LinearSVR`": linear_svr()}),
        ("SVR, cubic", 8000, 9, make_model("svr_poly"), cubic),
        ("SVR, RBF", 8000, 9, make_model("svr_rbf"), radial),
        ("Network (10, 5)", 2500, 9, make_model("network"), {"`MLPRegressor`, the same L-BFGS settings": network}),
        ("Gradient boosting", 8000, 9, boosting, histogram_boosting([25, 50, 75, 100, 150], leaves=8)),
        ("AdaBoost", 8000, 9, make_model("adaboost", trees=50), adaboost),
        ("LightGBM", 8000, 9, make_model("lightgbm"), histogram_boosting([100], leaves=31)),
        ("Least squares", 30_000, 300, make_model("linear"), {"`Ridge(1e-8)`": linear_model.Ridge(1e-8)}),
        ("Ridge", 30_000, 300, make_model("ridge"), {"`Ridge`": linear_model.Ridge()}),
    ]


def main() -> None:
    header("Model", "Rows × inputs", "Peer", "ozonelab, s", "Peer, s", "Speed-up", "RMSE")
    for name, rows, columns, ours, peers in cases():
        X, y = simulate(150 if TINY else rows, columns)
        seconds, error = measure(ours, X, y)
        for peer in peers:
            their_seconds, their_error = measure(peers[peer], X, y)
            if their_error <= SAME_ACCURACY * error:
                break
        times = f"{seconds:.3f}", f"{their_seconds:.3f}", f"{their_seconds / seconds:.1f}×"
        row(name, f"{len(X) - TEST_ROWS:,} × {columns}", peer, *times, f"{error / their_error - 1:+.1%}")


if __name__ == "__main__":
    main()
