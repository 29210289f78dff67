import numpy as np
import pytest
from sklearn import svm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern, WhiteKernel
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.preprocessing import scale

from ozonelab.models.tabular.gaussian_process import GaussianProcess
from ozonelab.models.tabular.svr import SVR

pytestmark = pytest.mark.filterwarnings("error")


def standardised(rows, columns=3):
    """Training inputs and target, then later ones."""
    rng = np.random.default_rng(0)
    X = np.vstack([scale(rng.normal(size=(rows, columns))), rng.normal(size=(1000, columns))])
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.5 * X[:, 0] * X[:, 2] + rng.normal(0, 0.4, len(X))
    y = (y - y[:rows].mean()) / y[:rows].std()
    return X[:rows], y[:rows], X[rows:], y[rows:]


@pytest.mark.parametrize(
    ("settings", "kernel"),
    [
        ({"kernel": "rbf"}, RBF(1.3)),
        ({"kernel": "dot", "sigma0": 2}, DotProduct(2)),
        *[({"kernel": "matern", "nu": nu}, Matern(1.3, nu=nu)) for nu in (0.5, 1.5, 2.5)],
    ],
)
def test_exact_process_matches_scikit_learn(settings, kernel):
    X, y, later, _ = standardised(200)
    model = GaussianProcess(length=1.3, noise=0.2, **settings).fit(X, y)
    expected = GaussianProcessRegressor(kernel, alpha=0.2, optimizer=None).fit(X, y).predict(later)
    np.testing.assert_allclose(model.predict(later), expected, atol=1e-6)
    assert model.describe([])["method"] == "exact"


def test_optimised_process_matches_scikit_learn():
    X, y, later, _ = standardised(150)
    expected = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1)).fit(X, y).predict(later)
    np.testing.assert_allclose(GaussianProcess(length=1, optimise=True).fit(X, y).predict(later), expected, atol=0.01)


@pytest.mark.parametrize("length", [1, 3])
def test_sparse_process_is_close_to_the_exact_one(length):
    X, y, later, truth = standardised(2500, columns=6)
    model = GaussianProcess(length=length).fit(X, y)
    exact = GaussianProcessRegressor(RBF(length), alpha=0.1, optimizer=None).fit(X, y).predict(later)
    predicted = model.predict(later)
    assert model.describe([])["method"].startswith("sparse")
    assert rmse(truth, predicted) == pytest.approx(rmse(truth, exact), rel=0.02)
    assert rmse(exact, predicted) < 0.1
    np.testing.assert_allclose(model.predict(later[5:6]), predicted[5:6], atol=1e-8)


def test_sparse_process_takes_repeated_rows():
    X = np.arange(2400.0)[:, None] % 3
    model = GaussianProcess("matern", nu=0.5, noise=0).fit(X, X[:, 0] ** 2)
    np.testing.assert_allclose(model.predict(X[:3]), [0, 1, 4], atol=0.001)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "rbf", "gamma": 0.5},
        {"kernel": "sigmoid", "gamma": 0.02},
        {"kernel": "linear"},
        {"kernel": "linear", "C": 0.003, "epsilon": 0},
        {"kernel": "poly", "gamma": 0.3, "coef0": 0},
        {"kernel": "poly", "gamma": 0.05, "coef0": 2, "C": 0.1},
        {"kernel": "poly", "gamma": 0.3, "coef0": 1, "degree": 2},
    ],
)
def test_svr_matches_libsvm(settings):
    X, y, later, _ = standardised(500)
    assert rmse(svm.SVR(**settings).fit(X, y).predict(later), SVR(**settings).fit(X, y).predict(later)) < 0.01


def test_svr_reports_its_cap_and_its_sample():
    X, y, *_ = standardised(400)
    facts = SVR(C=1e6, gamma=0.5, max_rows=200).fit(X, y).describe([])
    assert facts == {"converged": False, "method": "SMO, a sample of 200 of 400 rows"}


def test_libsvm_takes_over_with_many_inputs_and_reports_its_cap():
    X, y, later, _ = standardised(200, columns=61)
    model = SVR().fit(X, y)
    assert model.describe([]) == {"converged": True, "method": "libsvm"}
    assert rmse(svm.SVR().fit(X, y).predict(later), model.predict(later)) < 0.01
    X, y, *_ = standardised(200)
    capped = SVR(C=1e6, gamma=0.5).fit(np.pad(X, ((0, 0), (0, 58))), y)
    assert capped.describe([]) == {"converged": False, "method": "libsvm"}
