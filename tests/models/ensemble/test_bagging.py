import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from ozonelab.errors import OzonelabError
from ozonelab.models.ensemble.bagging import Bagged
from ozonelab.models.tabular.trees import RTree

X, y = make_friedman1(100, noise=1, random_state=0)


def test_scikit_learns_conventions():
    check_estimator(Bagged(Ridge(), 3), on_skip=None)


def test_as_good_as_scikit_learns_bagging():
    X_test, y_test = make_friedman1(1000, random_state=1)
    ours = Bagged(DecisionTreeRegressor(), 200, 0.7).fit(X, y)
    theirs = BaggingRegressor(DecisionTreeRegressor(), 200, max_samples=0.7, random_state=0).fit(X, y)
    assert rmse(y_test, ours.predict(X_test)) == pytest.approx(rmse(y_test, theirs.predict(X_test)), rel=0.03)


@pytest.mark.parametrize(("bag_size", "rows"), [(1, 100), (1.0, 100), (0.29, 29), (0.295, 29), (0.001, 1)])
def test_bag_size_is_always_a_share(bag_size, rows):
    assert Bagged(KNeighborsRegressor(1), 1, bag_size).fit(X, y).members_[0].n_samples_fit_ == rows


def test_nested_members_are_reseeded_and_stages_are_separate_fits():
    member = make_pipeline(GaussianRandomProjection(4), RTree())
    model = Bagged(member, 6).fit(X, y)
    assert len({fitted[0].random_state for fitted in model.members_} | {m[1].seed for m in model.members_}) == 12
    expected = [Bagged(member, count).fit(X, y).predict(X) for count in (6, 2)]
    np.testing.assert_array_equal(model.predict_staged(X, [6, 2]), expected)
    np.testing.assert_allclose(model.predict(X), np.mean([fitted.predict(X) for fitted in model.members_], axis=0))


@pytest.mark.parametrize("counts", [[], [0], [4], [1.5]])
def test_impossible_stages_are_refused(counts):
    with pytest.raises(OzonelabError, match="iterations"):
        Bagged(Ridge(), 3).fit(X, y).predict_staged(X, counts)
