"""The classical models beside plain scikit-learn: CPU seconds to fit and predict on one thread, and test error."""

import time
import warnings

import numpy as np
from sklearn import ensemble, linear_model, svm
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPRegressor

from ozonelab.models.tabular.boosted_trees import AdaBoost, GradientBoosting
from ozonelab.models.tabular.boosting import LightGBM
from ozonelab.models.tabular.gaussian_process import GaussianProcess
from ozonelab.models.tabular.linear import PLS, Linear, Ridge
from ozonelab.models.tabular.networks import FeedForward
from ozonelab.models.tabular.scaled import Scaled, one_thread
from ozonelab.models.tabular.svr import SVR

TEST_ROWS = 2000


def simulate(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated inputs and a curved target, standardised so that both sides solve the same problem."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + TEST_ROWS, columns))
    X[:, 3:] += X[:, :3] @ rng.normal(size=(3, columns - 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 0] * X[:, 2] + rng.normal(0, 0.5, len(X))
    return (X - X[:rows].mean(axis=0)) / X[:rows].std(axis=0), (y - y[:rows].mean()) / y[:rows].std()


def measure(model: Scaled, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    with one_thread(), warnings.catch_warnings(action="ignore"):
        model.fit(X[:100], y[:100])  # imports are not part of a fit
        start = time.process_time()
        predicted = model.fit(X[:-TEST_ROWS], y[:-TEST_ROWS]).predict(X[-TEST_ROWS:])
        return time.process_time() - start, root_mean_squared_error(y[-TEST_ROWS:], predicted)


def exact(kernel: kernels.Kernel) -> GaussianProcessRegressor:
    return GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)


def main(size: float = 1.0) -> None:
    cases = [
        ("Gaussian process, length 3", 8000, 9, GaussianProcess(length=3), exact(kernels.RBF(3))),
        ("Gaussian process, length 1", 8000, 9, GaussianProcess(length=1), exact(kernels.RBF(1))),
        ("Gaussian process, dot product", 4000, 9, GaussianProcess("dot"), exact(kernels.DotProduct())),
        ("Linear", 30_000, 300, Linear(), linear_model.LinearRegression()),
        ("Ridge", 30_000, 300, Ridge(), linear_model.Ridge()),
        ("PLS, 10 components", 30_000, 300, PLS(10), PLSRegression(10)),
        ("SVR, linear", 8000, 9, SVR("linear"), svm.SVR(kernel="linear")),
        ("SVR, cubic", 8000, 9, SVR("poly", coef0=1), svm.SVR(kernel="poly", coef0=1)),
        ("SVR, RBF", 8000, 9, SVR(), svm.SVR()),
        ("FeedForward (10, 5)", 2500, 9, FeedForward(), MLPRegressor(hidden_layer_sizes=(10, 5), random_state=0)),
        ("Gradient boosting", 8000, 9, GradientBoosting(), ensemble.GradientBoostingRegressor(random_state=0)),
        ("AdaBoost", 8000, 9, AdaBoost(), ensemble.AdaBoostRegressor(random_state=0)),
        ("LightGBM (theirs: histogram)", 8000, 9, LightGBM(), ensemble.HistGradientBoostingRegressor(random_state=0)),
    ]
    print("| Model | Rows × inputs | Seconds | scikit-learn | Speed-up | RMSE | scikit-learn | Difference |")
    print("|---|---|---|---|---|---|---|---|")
    for name, full_rows, columns, ours, theirs in cases:
        rows = int(full_rows * size)
        X, y = simulate(rows, columns)
        (seconds, error), (their_seconds, their_error) = measure(ours, X, y), measure(theirs, X, y)
        print(
            f"| {name} | {rows:,} × {columns} | {seconds:.3f} | {their_seconds:.3f} | {their_seconds / seconds:.1f}× "
            f"| {error:.4f} | {their_error:.4f} | {error / their_error - 1:+.1%} |"
        )


if __name__ == "__main__":
    main()
