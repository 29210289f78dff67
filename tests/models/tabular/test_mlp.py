import numpy as np
import pytest
import skops.io
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.utils.estimator_checks import check_estimator

from ozonelab.errors import OzonelabError
from ozonelab.models.tabular.mlp import MLP, BaggedMLP


def friedman(rows, seed=0):
    return make_friedman1(rows, 7, noise=1, random_state=seed)


def wekas_networks(X, y, X_test, networks, hidden):
    """500 epochs, row by row, at rate 0.3 and momentum 0.2, on data scaled to [-1, 1]. One prediction per network."""
    low, span, rng = X.min(axis=0), np.ptp(X, axis=0), np.random.default_rng(0)
    X, X_test = (np.c_[2 * (part - low) / span - 1, np.ones(len(part))] for part in (X, X_test))
    weights = [rng.uniform(-0.05, 0.05, (networks, *shape)) for shape in [(hidden, X.shape[1]), (hidden,), (1,)]]
    (inner, outer, bias), changes = weights, [0, 0, 0]
    for x, target in list(zip(X, 2 * (y - y.min()) / np.ptp(y) - 1, strict=True)) * 500:
        active = 1 / (1 + np.exp(-inner @ x))
        error = target - (active * outer).sum(axis=1, keepdims=True) - bias
        for i, step in enumerate([(error * outer * active * (1 - active))[..., None] * x, error * active, error]):
            changes[i] = 0.3 * step + 0.2 * changes[i]
            weights[i] += changes[i]
    outputs = (outer[..., None] / (1 + np.exp(-inner @ X_test.T))).sum(axis=1) + bias
    return (outputs + 1) / 2 * np.ptp(y) + y.min()


@pytest.mark.slow  # the reference takes 100,000 steps in Python
def test_fits_at_least_as_well_as_wekas_training():
    (X, y), (X_test, y_test) = friedman(200), friedman(1000, 1)
    theirs = np.mean([rmse(y_test, predicted) for predicted in wekas_networks(X, y, X_test, 8, hidden=4)])
    assert np.mean([rmse(y_test, MLP(seed=seed).fit(X, y).predict(X_test)) for seed in range(8)]) <= theirs


def test_one_unit_recovers_a_sigmoid_in_any_units():
    x = np.linspace(-3, 3, 1700)[:, None]
    y = 40 + 90 / (1 + np.exp(1 - 2 * x[:, 0]))
    assert rmse(y, MLP(hidden=1, networks=20).fit(1000 + x / 50, y).predict(1000 + x / 50)) < 0.1


def test_prediction_is_the_mean_of_the_stored_networks():
    X, y = friedman(100)
    model = MLP(networks=3).fit(X, y)
    weights = model.parameters_[0, ..., :3]
    assert weights.shape[0] - 1 == 4
    hidden = np.tanh(
        np.einsum("ri,uin->run", np.c_[(X - X.mean(axis=0)) / X.std(axis=0), np.ones(100)], weights[:-1, :-1])
    )
    outputs = (hidden * weights[:-1, -1]).sum(axis=1) + weights[-1, -1]
    np.testing.assert_allclose(model.predict(X), y.mean() + y.std() * outputs.mean(axis=1), atol=2e-3)


@pytest.mark.parametrize("bag_size", [0.25, 1])
def test_members_vary_like_means_of_their_bags(bag_size):
    X, y = np.zeros((200, 1)), np.random.default_rng(0).normal(size=200)
    counts = np.arange(1, 321)
    members = np.diff(BaggedMLP(320, bag_size).fit(X, y).predict_staged(X[:1], counts)[:, 0] * counts, prepend=0)
    assert members.std() == pytest.approx(y.std() / np.sqrt(200 * bag_size), rel=0.15)


def test_stages_are_separate_fits():
    X, y = friedman(150)
    expected = [BaggedMLP(count, 0.7, epochs=9).fit(X, y).predict(X) for count in (17, 1, 40, 16)]
    np.testing.assert_array_equal(BaggedMLP(40, 0.7, epochs=9).fit(X, y).predict_staged(X, [17, 1, 40, 16]), expected)


@pytest.mark.parametrize("model", [MLP(), BaggedMLP(3)], ids=repr)
def test_conventions_seeds_rows_and_saving(model):
    check_estimator(model, on_skip=None)
    X, y = friedman(100)
    fitted = clone(model).fit(X, y)
    loaded = skops.io.loads(skops.io.dumps(fitted), trusted=[type(model)])
    np.testing.assert_array_equal([loaded.predict(row[None])[0] for row in X], fitted.predict(X))
    assert (clone(model).set_params(seed=1).fit(X, y).predict(X) != fitted.predict(X)).any()


def test_constant_columns_and_wild_queries():
    X, y = friedman(100)
    X[:, 6] = 0.1
    model = MLP().fit(X, y)
    np.testing.assert_array_equal(model.predict(X + np.eye(7)[6] * 50), model.predict(X))
    assert np.isfinite(model.predict(X * 1e100)).all()
    np.testing.assert_allclose(MLP().fit(X, np.full(100, 0.1)).predict(X), 0.1)


@pytest.mark.parametrize("setting", [{"hidden": (10, 5)}, {"epochs": 0}, {"bag_size": 1.5}, {"iterations": 0}], ids=str)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(OzonelabError, match=next(iter(setting))):
        BaggedMLP(**setting).fit(*friedman(20))
