import numpy as np
import pytest
from sklearn import svm

from ozonelab.errors import SpecError
from ozonelab.models.tabular.svr import SVR


@pytest.mark.parametrize(
    ("rows", "inputs", "C", "gamma", "epsilon"),
    [(600, 2, 1, 0.5, 0.1), (333, 1, 30, 2, 0.3), (256, 7, 0.1, 0.05, 0.01), (15, 3, 5, 1, 0), (400, 4, 100, 0.1, 0.1)],
)
def test_forecasts_match_libsvm(rows, inputs, C, gamma, epsilon):
    random = np.random.default_rng(rows)
    X = random.standard_normal((rows, inputs)).round(1)  # rounding makes equal rows, as whole ppb do
    y = np.sin(2 * X[:, 0]) + X[:, -1] + 0.3 * random.standard_normal(rows)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    model = SVR("rbf", C, gamma, epsilon=epsilon).fit(10 * X + 3, y)
    expected = svm.SVR(C=C, gamma=gamma, epsilon=epsilon, tol=1e-6).fit(X, y).predict(0.9 * X)
    np.testing.assert_allclose(model.predict(9 * X + 3), expected, atol=0.01)
    assert model.converged_


def test_a_constant_target_is_forecast():
    X = np.arange(40.0).reshape(20, 2)
    np.testing.assert_allclose(SVR().fit(X, np.full(20, 7.0)).predict(X), 7)


def test_a_wrong_setting_is_named():
    with pytest.raises(SpecError, match="must be a number"):
        SVR(C=0).fit(np.eye(3), np.arange(3))
