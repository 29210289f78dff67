import json

import numpy as np
import pytest
import skops.io
from factor_analyzer import Rotator, calculate_bartlett_sphericity, calculate_kmo
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale, scale

from ozonelab.errors import SpecError
from ozonelab.models.tabular.diagnostics import bartlett_p, kmo, ks_p, vif
from ozonelab.models.tabular.selection import make_reducer

NAMES = list("abcdefg")
METHODS = ["forest", "cfs", "relieff", "pca", "varimax"]


@pytest.fixture
def factors():
    """Three inputs follow one factor, three another, and one both."""
    rng = np.random.default_rng(0)
    pattern = np.array([[1, 0.9, 0.8, 0.1, 0, 0.2, 0.5], [0.1, 0, 0.2, 1, 0.8, -0.7, 0.5]])
    return (rng.normal(size=(400, 2)) @ pattern + rng.normal(0, 0.4, (400, 7))) * np.arange(1, 8) + 100


def test_kmo_and_bartlett_match_factor_analyzer(factors):
    assert kmo(np.corrcoef(factors.T)) == pytest.approx(calculate_kmo(factors)[1])
    weak = np.random.default_rng(0).normal(size=(40, 5))
    assert bartlett_p(np.corrcoef(weak.T), 40) == pytest.approx(calculate_bartlett_sphericity(weak)[1])


def test_vif_of_two_inputs():
    assert vif(np.array([[1, 0.8], [0.8, 1]])) == pytest.approx(1 / (1 - 0.8**2))


def test_ks_matches_a_simulation():
    samples = np.random.default_rng(0).normal(size=(3000, 50))
    distances = stats.ks_1samp(stats.zscore(samples, axis=1, ddof=1), stats.norm.cdf, axis=1, method="asymp").statistic
    for sample, distance in zip(samples[:5], distances, strict=False):
        assert ks_p(sample) == pytest.approx((distances >= distance).mean(), abs=0.03)
    assert ks_p(np.exp(2 * samples[0])) < 0.002


def test_undefined_statistics_are_none():
    assert kmo(np.ones((2, 2))) is kmo(np.eye(1)) is bartlett_p(np.eye(1), 9) is ks_p(np.zeros(9)) is None


def test_pca_matches_scikit_learn(factors):
    expected = scale(PCA(3).fit_transform(scale(factors)))
    np.testing.assert_allclose(np.abs(make_reducer("pca", 3).fit_transform(factors)), np.abs(expected), atol=1e-9)


def test_varimax_matches_factor_analyzer(factors):
    pca = PCA(2).fit(stats.zscore(factors, ddof=1))
    expected = Rotator(tol=1e-12).fit_transform(pca.components_.T * np.sqrt(pca.explained_variance_))
    step = make_reducer("varimax").fit(factors)
    facts = step.describe(NAMES)["pca"]
    loadings = np.array(list(facts["loadings"].values()))
    np.testing.assert_allclose(np.sort(np.abs(loadings)), np.sort(np.abs(expected)), atol=1e-4)
    assert facts["eigenvalues"][:2] == pytest.approx(pca.explained_variance_)
    # A loading is the correlation of an input with a score.
    np.testing.assert_allclose(np.corrcoef(factors.T, step.transform(factors).T)[:7, 7:], loadings, atol=1e-9)


def test_min_loading_leaves_out_weak_inputs(factors):
    step = make_reducer("varimax", min_loading=0.75).fit(factors)
    strong = np.where(np.abs(step.loadings_) >= 0.75, step.loadings_, 0)
    assert strong.any(axis=1).tolist() == [True] * 6 + [False]
    np.testing.assert_allclose(step.transform(factors), scale(factors) @ strong, atol=1e-9)
    assert make_reducer("varimax", min_loading=0.999).fit_transform(factors).std(axis=0).all()


def test_cfs_matches_a_naive_search(factors):
    y = factors[:, 0] + factors[:, 3] / 4 + np.random.default_rng(1).normal(size=400)
    r = np.abs(np.corrcoef(factors.T, y))

    def merit(subset):
        return sum(r[i, -1] for i in subset) / np.sqrt(sum(r[i, j] for i in subset for j in subset))

    path = []
    for _ in range(5):
        path.append(max(set(range(7)) - set(path), key=lambda column: merit([*path, column])))
    best = max((path[:size] for size in range(1, 6)), key=merit)
    assert make_reducer("cfs", 5).fit(factors, y).describe(NAMES)["selected"] == [NAMES[i] for i in best]


def test_relief_matches_the_published_algorithm(factors):
    X, y = minmax_scale(factors[:60, :6]), minmax_scale(factors[:60, 6])
    n_target, n_input, n_both = 0, 0, 0
    for row in range(60):
        for other in np.argsort(np.abs(X - X[row]).sum(axis=1))[1:11]:
            n_target += abs(y[row] - y[other]) / 10
            n_input += np.abs(X[row] - X[other]) / 10
            n_both += abs(y[row] - y[other]) * np.abs(X[row] - X[other]) / 10
    expected = n_both / n_target - (n_input - n_both) / (60 - n_target)
    np.testing.assert_allclose(make_reducer("relieff").fit(factors[:60, :6], factors[:60, 6]).scores_, expected)


@pytest.mark.parametrize("method", ["forest", "relieff"])
def test_finds_inputs_that_no_correlation_shows(method):
    X = np.random.default_rng(0).uniform(-1, 1, (6000, 7))
    step = make_reducer(method, keep=2).fit(X, X[:, 1] ** 2 + 2 * np.abs(X[:, 4]))
    assert step.describe(NAMES)["selected"] == ["e", "b"]
    assert step.get_feature_names_out(NAMES).tolist() == ["b", "e"]
    np.testing.assert_array_equal(step.transform(X), X[:, [1, 4]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [[0], [7], [0, 0, 7, 3]])
def test_takes_constant_and_repeated_inputs_and_survives_saving(factors, method, columns):
    X, names = np.column_stack([factors, np.full(400, 0.1)])[:, columns], NAMES[: len(columns)]
    saved = skops.io.dumps(make_reducer(method).fit(X, factors[:, 6]))
    step = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    reduced = step.transform(X)
    assert np.isfinite(reduced).all()
    assert reduced.shape[1] == len(step.get_feature_names_out(names)) > 0
    json.dumps(step.describe(names), allow_nan=False)


def test_unknown_method():
    with pytest.raises(SpecError, match="relieff"):
        make_reducer("relief")
