import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from ozonelab.errors import OzonelabError
from ozonelab.models.tabular.trees import BaggedForest, BaggedREPTree, BaggedRTree, Forest, REPTree, RTree

ENSEMBLES = [Forest(9), BaggedRTree(9, 0.6), BaggedREPTree(9, 0.8), BaggedForest(9, 0.7, trees=4)]
MODELS = [RTree(), REPTree(), *ENSEMBLES]


def friedman(rows, seed=0, inputs=7):
    return make_friedman1(rows, inputs, noise=1, random_state=seed)


def awkward(rows, seed):
    """Continuous, tied, binary and constant inputs."""
    X, y = friedman(rows, seed)
    X[:, 1], X[:, 2], X[:, 5], X[:, 6] = X[:, 1].round(1), X[:, 2].round(2), X[:, 5] > 0.9, 3
    return X, y


def naive_best_gain(X, y, min_leaf):
    """The largest drop in squared error that any split gives."""
    best, left = 0, np.arange(1, len(y))
    for column in X.T:
        order = np.argsort(column)
        sums = np.cumsum(y[order] - y.mean())[:-1]
        allowed = (np.diff(column[order]) > 0) & (left >= min_leaf) & (len(y) - left >= min_leaf)
        best = max(best, (sums**2 / left + sums**2 / (len(y) - left))[allowed].max(initial=0))
    return best


def nodes_of(tree, X):
    """Each node of the first tree: its input (None for a leaf), value, depth and rows."""
    bits = (X.shape[1] - 1).bit_length()
    waiting = [(0, 0, np.arange(len(X)))]
    while waiting:
        node, depth, rows = waiting.pop()
        child, column = divmod(int(tree.links_[node]), 2**bits)
        yield column if child else None, tree.values_[node], depth, rows
        if child:
            left = X[rows, column] <= tree.values_[node]
            waiting += [(child, depth + 1, rows[left]), (child + 1, depth + 1, rows[~left])]


def bag_of(model, rows):
    """The rows that a model's first member draws, with repeats, those for pruning last."""
    grower = clone(model).grower(*awkward(rows, 0))
    grower.grow(0, 1)
    return grower._scratch.bag[: grower.rules.bag_rows or rows]


@pytest.mark.parametrize(
    ("rows", "min_leaf", "max_depth"),
    [(3, 1, None), (40, 1, None), (700, 1, None), (700, 2, None), (700, 7, 5), (5000, 20, None)],
)
@pytest.mark.parametrize("bagged", [False, True])
def test_every_split_is_the_best_and_every_leaf_has_a_reason(rows, min_leaf, max_depth, bagged):
    X, y = awkward(rows, rows + min_leaf)
    model = BaggedRTree(1) if bagged else RTree()
    tree = model.set_params(min_leaf=min_leaf, max_depth=max_depth, inputs_per_split=99).fit(X, y)
    X, y = X[bag_of(model, rows)], y[bag_of(model, rows)]
    for column, value, depth, members in nodes_of(tree, X):
        own, best = y[members], naive_best_gain(X[members], y[members], min_leaf)
        stops = own.var() <= 1e-3 * y.var() or depth == max_depth or best == 0
        assert stops == (column is None)
        if stops:
            assert value == pytest.approx(own.mean(), abs=1e-8)
        else:
            x = X[members, column]
            left = x <= value
            assert value == pytest.approx((x[left].max() + x[~left].min()) / 2)
            assert min(left.sum(), (~left).sum()) >= min_leaf
            gain = len(own) * own.var() - left.sum() * own[left].var() - (~left).sum() * own[~left].var()
            assert gain == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_pruning_matches_a_recursive_one(seed):
    X, y = friedman(600, seed, inputs=5)
    X, query = X[:, 3:4], np.linspace(0, 1, 999)[:, None]  # one input, so that the seed decides no tie
    bag = bag_of(REPTree(seed=seed), 600)
    assert sorted(bag) == list(range(600))
    grow, held = bag[:400], bag[400:]
    full, x = RTree(min_leaf=2).fit(X[grow], y[grow]), X[:, 0]

    def prune(node, grow, held, at):
        error, child = ((y[held] - y[grow].mean()) ** 2).sum(), full.links_[node]
        if child:
            cut = full.values_[node]
            left = prune(child, grow[x[grow] <= cut], held[x[held] <= cut], at[at <= cut])
            right = prune(child + 1, grow[x[grow] > cut], held[x[held] > cut], at[at > cut])
            if left[0] + right[0] < error:
                return left[0] + right[0], left[1] + right[1]
        return error, [y[np.r_[grow, held]].mean()] * len(at)

    pruned = REPTree(seed=seed).fit(X, y)
    np.testing.assert_allclose(pruned.predict(query), prune(0, grow, held, query[:, 0])[1])
    assert 1 < len(pruned.links_) < len(full.links_) / 2


def test_inputs_are_drawn_evenly_and_by_wekas_rule():
    X, y = friedman(50, inputs=8)
    X[:, 0] = y
    for drawn, share in [(None, 4 / 8), (1, 1 / 8), (99, 1)]:
        stumps = BaggedRTree(4000, max_depth=1, inputs_per_split=drawn).fit(X, y)
        assert np.mean(stumps.links_[stumps.starts_] % 8 == 0) == pytest.approx(share, abs=0.025)


def test_a_bag_is_its_share_of_rows_drawn_with_replacement():
    bag = bag_of(BaggedRTree(1, bag_size=0.6), 5000)
    assert len(bag) == 3000
    assert len(set(bag)) / 5000 == pytest.approx(1 - np.exp(-0.6), abs=0.015)


def test_a_forest_is_as_good_as_scikit_learns_and_ranks_inputs_alike():
    (X, y), (X_test, y_test) = friedman(600), friedman(2000, 1)
    ours, theirs = Forest(2000).fit(X, y), RandomForestRegressor(300, max_features=3, random_state=0).fit(X, y)
    assert rmse(y_test, ours.predict(X_test)) == pytest.approx(rmse(y_test, theirs.predict(X_test)), rel=0.02)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.015)
    assert len(pickle.dumps(ours)) / 2000 < len(pickle.dumps(theirs)) / 300 / 5


@pytest.mark.parametrize("model", ENSEMBLES, ids=repr)
@pytest.mark.parametrize("queries", [1, 150])
def test_shortcuts_give_the_numbers_of_separate_fits(model, queries):
    (X, y), query = awkward(400, 0), awkward(queries, 1)[0]
    count, counts = "trees" if isinstance(model, Forest) else "iterations", [5, 1, 9, 5]
    expected = [clone(model).set_params(**{count: n}).fit(X, y).predict(query) for n in counts]
    np.testing.assert_array_equal(clone(model).fit(X, y).predict_staged(query, counts), expected)
    np.testing.assert_array_equal(model.fit_predict(X, y, query, counts), expected)
    np.testing.assert_array_equal(model.fit_predict(X, y, query), expected[2])
    assert vars(model) == model.get_params()


def test_a_member_may_span_two_calls_of_the_engine():
    X, y = friedman(20_000)
    model = BaggedForest(2, trees=17, max_depth=2)  # 27 trees a call
    np.testing.assert_array_equal(model.fit_predict(X, y, X[:9], [1, 2])[1], model.fit(X, y).predict(X[:9]))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_scikit_learns_conventions(model):
    check_estimator(
        model, expected_failed_checks={"check_fit_score_takes_y": "fit_predict needs queries"}, on_skip=None
    )


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_seeds_rows_and_saving(model):
    X, y = awkward(200, 0)
    fitted = clone(model).fit(X, y)
    loaded = skops.io.loads(skops.io.dumps(fitted), trusted=[type(model)])
    np.testing.assert_array_equal([loaded.predict(row[None])[0] for row in X[:20]], fitted.predict(X)[:20])
    assert (clone(model).set_params(seed=1).fit(X, y).predict(X + 0.01) != fitted.predict(X + 0.01)).any()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_degenerate_data(model):
    X, y = friedman(50)
    np.testing.assert_allclose(clone(model).fit(X, np.full(50, 0.1)).predict(X), 0.1)
    np.testing.assert_allclose(clone(model).fit(X[:1], y[:1]).predict(X), y[0])
    assert np.ptp(clone(model).fit(X * 0, y).predict(X)) == 0


@pytest.mark.parametrize("x", [[1, np.nextafter(1, 2), np.nextafter(np.nextafter(1, 2), 2)], [-1e308, 1e308, 1.5e308]])
def test_thresholds_part_extreme_neighbours(x):
    X = np.array(x)[:, None]
    np.testing.assert_allclose(RTree().fit(X, [1, 2, 3]).predict(X), [1, 2, 3])


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-60, 0), (2.0**60, 0), (1, 1e6)])
def test_the_targets_unit_does_not_matter(scale, shift):
    X, y = friedman(300)
    moved = Forest(5, min_leaf=9).fit(X, y * scale + shift).predict(X)
    np.testing.assert_allclose((moved - shift) / scale, Forest(5, min_leaf=9).fit(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize(
    "setting",
    [
        {"bag_size": 80},
        {"bag_size": 0},
        {"iterations": 0},
        {"trees": 2.5},
        {"max_depth": 0},
        {"min_leaf": 0},
        {"inputs_per_split": "sqrt"},
        {"seed": None},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(OzonelabError, match=next(iter(setting))):
        BaggedForest(**setting).fit(*friedman(20))


def test_queries_are_checked_like_inputs():
    X, y = friedman(20)
    for query, problem in [(X[:, :6], "features"), (X * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=problem):
            Forest().fit_predict(X, y, query)
    with pytest.raises(OzonelabError, match="from 1 to 3"):
        BaggedRTree(3).fit_predict(X, y, X, [4])


@pytest.mark.slow  # it compiles the kernels anew
def test_same_numbers_without_vector_units_or_a_writable_cache(tmp_path):
    script = (
        "from sklearn.datasets import make_friedman1; from ozonelab.models.tabular.trees import Forest;"
        "X, y = make_friedman1(900, random_state=0); print(Forest(9).fit_predict(X[9:], y[9:], X[:9]).tolist())"
    )
    (tmp_path / "file").touch()
    limits = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | limits, text=True)
    X, y = make_friedman1(900, random_state=0)
    assert printed.strip() == str(Forest(9).fit_predict(X[9:], y[9:], X[:9]).tolist())


def test_beijing_summer_matches_scikit_learns_score(real_data):
    table = pd.read_csv(next((real_data / "beijing").glob("*Aotizhongxin*")))
    table = table.query("year == 2016 and 6 <= month <= 8 and 7 <= hour <= 18")
    compass = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
    angle = table.wd.map({name: i * np.pi / 8 for i, name in enumerate(compass.split())})
    X = table[["TEMP", "PRES", "DEWP", "RAIN", "WSPM", "O3"]].assign(sin=np.sin(angle), cos=np.cos(angle)).dropna()
    y = X.pop("O3")
    predicted = cross_val_predict(BaggedForest(20, trees=20), X, y, cv=KFold(10, shuffle=True, random_state=0))
    assert r2_score(y, predicted) == pytest.approx(0.758, abs=0.02)
