import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.tree import DecisionTreeRegressor

from ozonelab.errors import SpecError
from ozonelab.models.tabular.boosted_trees import AdaBoost, GradientBoosting


@pytest.mark.parametrize(("seed", "depth", "rate"), [(0, 1, 0.5), (1, 3, 0.1), (2, 4, 0.3)])
def test_gradient_boosting_grows_the_trees_of_scikit_learn(seed, depth, rate):
    X, y = make_friedman1(500, 6, noise=1, random_state=seed)
    X = X.round(3)
    theirs = ensemble.GradientBoostingRegressor(n_estimators=25, max_depth=depth, learning_rate=rate).fit(X, y)
    ours = GradientBoosting(25, depth, rate).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.005)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            GradientBoosting(40, feature_share=0.4),
            ensemble.GradientBoostingRegressor(n_estimators=40, max_features=0.4),
        ),
        (AdaBoost(30), ensemble.AdaBoostRegressor(n_estimators=30)),
        (
            AdaBoost(15, 6, 0.3),
            ensemble.AdaBoostRegressor(DecisionTreeRegressor(max_depth=6), n_estimators=15, learning_rate=0.3),
        ),
    ],
    ids=["share of inputs", "adaboost", "deep adaboost"],
)
def test_random_variants_err_as_those_of_scikit_learn(ours, theirs):
    X, y = make_friedman1(1500, 6, noise=1, random_state=0)

    def error(model, name):
        fits = (model.set_params(**{name: seed}).fit(X[:500], y[:500]) for seed in range(8))
        return np.mean([rmse(y[500:], fit.predict(X[500:])) for fit in fits])

    assert error(ours, "seed") == pytest.approx(error(theirs, "random_state"), rel=0.02)


def test_adaboost_stops_at_a_perfect_tree():
    X, y = np.repeat([[0.0], [1.0]], 20, axis=0), np.repeat([10.0, 90.0], 20)
    model = AdaBoost().fit(X, y)
    assert len(model.trees_) == 1
    np.testing.assert_allclose(model.predict(X), y)


@pytest.mark.parametrize("setting", [{"trees": 0}, {"max_depth": 0}, {"learning_rate": 0}, {"feature_share": 1.5}])
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(SpecError, match=next(iter(setting))):
        GradientBoosting(**setting).fit(np.eye(3), np.arange(3))
