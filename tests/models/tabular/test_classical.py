"""What every classical regressor promises."""

import json

import numpy as np
import pytest
import skops.io
from sklearn.base import clone

from ozonelab.errors import SpecError
from ozonelab.models.tabular.boosted_trees import AdaBoost, GradientBoosting
from ozonelab.models.tabular.boosting import HistBoosting, LightGBM
from ozonelab.models.tabular.gaussian_process import GaussianProcess
from ozonelab.models.tabular.linear import PLS, Lasso, Linear, Ridge
from ozonelab.models.tabular.networks import FeedForward
from ozonelab.models.tabular.rbf import RBFNetwork
from ozonelab.models.tabular.svr import SVR

pytestmark = pytest.mark.filterwarnings("error")

BOOSTING = [GradientBoosting(trees=30), AdaBoost(trees=15), HistBoosting(trees=30), LightGBM(trees=30)]
MODELS = [
    *(Linear(), Ridge(), Lasso(), PLS(10)),
    *(GaussianProcess(), GaussianProcess("dot"), GaussianProcess("matern", optimise=True)),
    *(SVR(), SVR("linear"), SVR("poly", coef0=1), SVR("sigmoid", gamma=0.02)),
    *(FeedForward(), FeedForward(4, "tanh"), RBFNetwork(), *BOOSTING),
]
NAMES = ["temperature", "pressure", "noise", "constant", "fahrenheit"]


def raw_data(rows, seed=0):
    z = np.random.default_rng(seed).normal(size=(rows, 4))
    temperature = 20 + 8 * z[:, 0]
    X = np.column_stack([temperature, 1e5 + 500 * z[:, 1], z[:, 2] / 1000, np.full(rows, 0.1), 32 + 1.8 * temperature])
    return X, 80 + 30 * z[:, 0] - 10 * z[:, 1] + 3 * z[:, 3]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_learns_from_raw_data_repeats_itself_and_survives_saving(model):
    (X, y), (later, truth) = raw_data(150), raw_data(100, seed=1)
    fitted = clone(model).fit(X, y)
    predicted = fitted.predict(later)
    assert fitted.score(later, truth) > 0.8
    np.testing.assert_array_equal(clone(model).fit(X, y).predict(later), predicted)
    np.testing.assert_allclose(fitted.predict(later[7:8]), predicted[7:8], rtol=1e-9)

    saved = skops.io.dumps(fitted)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    np.testing.assert_allclose(loaded.predict(later), predicted, rtol=1e-12)
    assert json.loads(json.dumps(loaded.describe(NAMES), allow_nan=False))["converged"] is True

    later[:, NAMES.index("constant")] = 500
    np.testing.assert_allclose(fitted.predict(later), predicted, rtol=1e-9)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_degenerate_data(model):
    X, y = raw_data(30)
    assert clone(model).fit(X[:, :1], y).score(X[:, :1], y) > 0.5
    assert np.isfinite(clone(model).fit(np.random.default_rng(0).normal(size=(30, 60)), y).predict(np.eye(60))).all()
    for inputs, target in [(X, np.full(30, 40.1)), (np.ones((30, 5)), y)]:
        fitted = clone(model).fit(inputs, target)
        assert np.abs(fitted.predict(inputs) - target.mean()).max() <= target.std() + 1e-9
        json.dumps(fitted.describe(NAMES), allow_nan=False)


@pytest.mark.parametrize("model", BOOSTING, ids=repr)
def test_importances_rank_the_inputs(model):
    X, y = raw_data(300)
    shares = clone(model).fit(X[:, :4], y).describe(NAMES[:4])["importances"]
    assert shares["temperature"] > shares["pressure"] > shares["noise"] >= shares["constant"] == 0
    assert sum(shares.values()) == pytest.approx(1)


def test_lightgbm_weighs_rows_and_finds_the_median_under_l1():
    X, y = np.zeros((100, 1)), np.repeat([10.0, 110.0], [75, 25])
    assert LightGBM().fit(X, y, sample_weight=np.where(y > 10, 3, 1)).predict(X[:1]) == pytest.approx(60)
    assert LightGBM(loss="l1").fit(X, y).predict(X[:1]) == pytest.approx(10)


@pytest.mark.parametrize("rows", [600, 6000])
def test_network_learns_a_curve(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 1000, 6))
    signal = np.abs(X[:, 0]) * 2 + np.tanh(2 * X[:, 1])
    network = FeedForward().fit(X[:rows], signal[:rows] + rng.normal(0, 0.7, rows))
    assert network.score(X[rows:], signal[rows:]) > 0.9


def test_network_with_a_bottleneck_does_not_die():
    X, y = raw_data(200)
    assert all(FeedForward((10, 5, 2), seed=seed).fit(X, y).score(X, y) > 0.8 for seed in range(12))


def test_rbf_network_matches_a_naive_greedy_search():
    X, y = raw_data(60)
    unit = (X[:, :3] - X[:, :3].min(axis=0)) / np.ptp(X[:, :3], axis=0)
    phi = np.exp(-np.log(2) * ((unit[:, None] - unit) ** 2).sum(axis=2) / 0.4**2)

    def refit(columns):
        design = np.column_stack([np.ones(60), phi[:, columns]])
        penalised = np.vstack([design, 0.1 * np.eye(len(columns) + 1)[1:]])
        weights, error, *_ = np.linalg.lstsq(penalised, np.append(y, np.zeros(len(columns))))
        return error[0], design @ weights

    chosen = []
    for _ in range(6):
        chosen.append(min(set(range(60)) - set(chosen), key=lambda column: refit([*chosen, column])[0]))
    np.testing.assert_allclose(RBFNetwork(0.4, 6).fit(X[:, :3], y).predict(X[:, :3]), refit(chosen)[1])


@pytest.mark.parametrize("spread", [0.1, 0.9, 5])
def test_rbf_network_stays_near_the_data_far_from_its_centres(spread):
    X, y = raw_data(300)
    far = X.mean(axis=0) + 50 * X.std(axis=0) * np.random.default_rng(0).normal(size=(200, 5))
    assert np.abs(RBFNetwork(spread, 60).fit(X, y).predict(far) - y.mean()).max() < np.ptp(y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVR("rfb"), "rbf"),
        (GaussianProcess("mattern"), "matern"),
        (GaussianProcess("matern", nu=2), "1.5"),
        (FeedForward(activation="tan"), "tanh"),
        (LightGBM(loss="hubert"), "huber"),
    ],
)
def test_a_wrong_setting_names_the_right_one(model, message):
    with pytest.raises(SpecError, match=message):
        model.fit(*raw_data(30))
