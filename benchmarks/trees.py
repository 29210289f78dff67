"""The tree engine and the batched networks beside scikit-learn's `BaggingRegressor`: CPU time on one thread."""

import pickle
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import TINY, header, row
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import BaggingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from ozonelab.models.tabular.mlp import BaggedMLP
from ozonelab.models.tabular.trees import BaggedForest

BAG_SIZES = (0.6, 0.7, 0.8, 0.9, 1.0)
ITERATIONS = (10, 20, 30, 40, 50)  # a tenth of the study's, like the trees
GRID_TREES = 1 if TINY else 10


def data(rows: int, inputs: int, test_rows: int) -> tuple[np.ndarray, ...]:
    X, y = make_friedman1(rows + test_rows, inputs, noise=1, random_state=0)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def their_bagged_forest(iterations: int, bag_size: float, trees: int, inputs: int, seed: int = 0) -> BaggingRegressor:
    # Without max_samples, each tree would draw as many rows as the data has, not as its bag has.
    forest = RandomForestRegressor(trees, max_features=inputs.bit_length(), max_samples=1.0)
    return BaggingRegressor(forest, iterations, max_samples=bag_size, random_state=seed)


def their_stages(bag: BaggingRegressor, X: np.ndarray) -> list[np.ndarray]:
    """Every count from one fit, as ours."""
    members = np.array([member.predict(X) for member in bag.estimators_])
    return [members[:count].mean(axis=0) for count in ITERATIONS]


def measure(work: Callable[[], Any], observed: np.ndarray) -> tuple[float, float]:
    """CPU seconds, and the RMSE of all that the work predicts."""
    start = time.process_time()
    predicted = np.array(work())
    return time.process_time() - start, float(np.sqrt(np.mean((predicted - observed) ** 2)))


def show(name: str, shape: str, theirs: tuple[float, float], ours: tuple[float, float], size: str = "") -> None:
    times = f"{ours[0]:.3f}", f"{theirs[0]:.2f}", f"{theirs[0] / ours[0]:.1f}×"
    row(name, shape, *times, f"{ours[1] / theirs[1] - 1:+.1%}", size)


def compare(name: str, theirs: Any, ours: Any, rows: int, inputs: int) -> None:
    rows = 40 if TINY else rows
    X, y, X_test, y_test = data(rows, inputs, rows // 4)
    results = [measure(lambda: model.fit(X, y).predict(X_test), y_test) for model in (theirs, ours)]  # noqa: B023
    their_size, our_size = (len(pickle.dumps(model)) / 1e6 for model in (theirs, ours))
    sizes = f"1/{their_size / our_size:.0f}"
    show(name, f"{rows:,} × {inputs}", results[0], results[1], sizes)


def compare_grid() -> None:
    """A fold of the bagging study, with more test rows and a seed per bag size, so that the RMSE is steady."""
    X, y, X_test, y_test = data(765, 7, 400)
    sizes = list(enumerate(BAG_SIZES))
    bags = [their_bagged_forest(max(ITERATIONS), size, GRID_TREES, 7, seed) for seed, size in sizes]
    theirs = measure(lambda: [their_stages(bag.fit(X, y), X_test) for bag in bags], y_test)
    models = [BaggedForest(max(ITERATIONS), size, GRID_TREES, seed=seed) for seed, size in sizes]
    ours = measure(lambda: [model.fit_predict(X, y, X_test, ITERATIONS) for model in models], y_test)
    show(f"Grid of 5 bag sizes × 5 counts of {GRID_TREES}-tree forests", "765 × 7", theirs, ours)


def main() -> None:
    X, y, X_test, _ = data(50, 7, 5)
    for model in BaggedForest(1), BaggedMLP(1):  # compiles, once per installation
        model.fit(X, y).predict(X_test)
    header("Model", "Rows × inputs", "ozonelab, s", "Peer, s", "Speed-up", "RMSE", "Size")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rows, inputs, iterations, trees in [(40, 7, 2, 2)] if TINY else [(1000, 7, 100, 30), (40_000, 20, 50, 3)]:
            theirs, ours = their_bagged_forest(iterations, 1.0, trees, inputs), BaggedForest(iterations, 1.0, trees)
            compare(f"Bagged forest, {iterations} × {trees} trees", theirs, ours, rows, inputs)
        compare_grid()
        network = MLPRegressor(hidden_layer_sizes=4, activation="logistic", solver="lbfgs")
        bag = make_pipeline(StandardScaler(), BaggingRegressor(network, 48, random_state=0))
        compare(
            "Bagged MLP, 48 networks",
            TransformedTargetRegressor(bag, transformer=StandardScaler()),
            BaggedMLP(48),
            765,
            7,
        )


if __name__ == "__main__":
    main()
