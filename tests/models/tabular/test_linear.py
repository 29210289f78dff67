import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import linear_model
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.diagnostic import lilliefors
from statsmodels.stats.outliers_influence import variance_inflation_factor

from ozonelab.models.tabular.linear import PLS, Lasso, Linear, Ridge

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)) @ (np.eye(6) + rng.normal(0, 0.3, (6, 6))) * [1, 10, 100, 0.1, 5, 2] + 50
    return X, X @ [3, -0.5, 0.02, 20, 0, 0] + rng.normal(size=300)


def test_linear_matches_statsmodels(data):
    X, y = data
    design = sm.add_constant(X)
    model, expected = Linear().fit(X, y), sm.OLS(y, design).fit()
    np.testing.assert_allclose([model.intercept_, *model.coef_], expected.params, rtol=1e-6)
    facts = model.describe(list("abcdef"))
    assert list(facts["vif"].values()) == pytest.approx([variance_inflation_factor(design, i) for i in range(1, 7)])
    assert facts["ks_p"] == pytest.approx(lilliefors(expected.resid)[1], rel=1e-4)


def test_equation_is_in_the_inputs_own_units(data):
    X = np.column_stack([data[0][:, :2], np.ones(300)])
    facts = Linear().fit(X, 7 + 2 * X[:, 0] - 0.5 * X[:, 1]).describe(["no2", "humidity", "stuck"])
    assert facts["equation"] == "7 + 2 × no2 - 0.5 × humidity"
    assert list(facts["vif"]) == ["no2", "humidity"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Ridge(30), linear_model.Ridge(30)),
        (Lasso(0.3), linear_model.Lasso(0.3)),
        *[(PLS(count), PLSRegression(count)) for count in (1, 2, 4, 6)],
    ],
)
def test_matches_scikit_learn(data, ours, theirs):
    expected = make_pipeline(StandardScaler(), theirs).fit(*data).predict(data[0])
    np.testing.assert_allclose(ours.fit(*data).predict(data[0]), expected, rtol=1e-6)


def test_pls_stops_at_the_rank(data):
    X, y = np.tile(data[0][:, :3], 3), data[1]
    model = PLS(8).fit(X, y)
    assert model.describe(list("abcdefghi"))["method"] == "3 components"
    np.testing.assert_allclose(model.predict(X), Linear().fit(X, y).predict(X))


@pytest.mark.parametrize("model", [Linear(), Ridge(5)])
@pytest.mark.parametrize("own_columns", [0, 2])
def test_fit_leads_equals_separate_fits(data, model, own_columns):
    rng = np.random.default_rng(1)
    targets = data[1][:, None] + rng.normal(size=(300, 11))
    targets[rng.random(targets.shape) < np.linspace(0, 0.8, 11)] = np.nan
    # A constant, a copy, and an input that varies only where one lead has no target.
    shared = np.column_stack([data[0], np.full(300, 0.3), data[0][:, 0], np.isnan(targets[:, 2])])
    own = rng.normal(20, 3, (11, 300, own_columns))
    for lead, fitted in enumerate(model.fit_leads(shared, own.mT.__getitem__, targets)):
        X, known = np.hstack([shared, own[lead]]), ~np.isnan(targets[:, lead])
        alone = clone(model).fit(X[known], targets[known, lead])
        np.testing.assert_allclose(fitted.predict(X), alone.predict(X), rtol=1e-8)
        np.testing.assert_allclose(fitted.coef_, alone.coef_, atol=1e-3)
    assert lead == 10
