"""Steps that reduce the inputs, cheap enough to be fitted in every fold."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.preprocessing import minmax_scale
from sklearn.utils.validation import check_is_fitted, validate_data

from ozonelab.models import threads
from ozonelab.models.definition import FOREST
from ozonelab.models.parameters import one_of, require
from ozonelab.models.tabular.components import Components, PrincipalComponents, Varimax
from ozonelab.models.tabular.scaled import by_name, sample_rows, standard_scale
from ozonelab.own_sources import load

SAMPLE_ROWS = 5000
RELIEF_PROBES = 500
RELIEF_NEIGHBOURS = 10


class Selector(SelectorMixin, BaseEstimator):
    """Keeps, in their own order, at most `keep` inputs that score best on a seeded sample of the rows."""

    def __init__(self, keep: int = 6, seed: int = 0) -> None:
        self.keep = keep
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        rows = sample_rows(len(inputs), SAMPLE_ROWS, self.seed)
        table = np.column_stack([inputs[rows], target[rows]])
        centre, scale = standard_scale(table)
        table = (table - centre) / scale
        with threads.limit_pools():
            self.scores_ = self._scores(table[:, :-1], table[:, -1])
            self.chosen_ = self._choose(table[:, :-1])
        return self

    def describe(self, names: list[str]) -> dict[str, Any]:
        return {"selected": [names[column] for column in self.chosen_], "importances": by_name(names, self.scores_)}

    def _scores(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _choose(self, X: np.ndarray) -> list[int]:
        """The best first. A constant input comes last, whatever its score."""
        return np.lexsort([-self.scores_, ~X.any(axis=0)])[: self.keep].tolist()

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.chosen_)


class ForestSelector(Selector):
    """Ranks by a random forest's importances."""

    def _scores(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        forest = load(FOREST)  # by name, so that the trees' code is in the key of this method alone
        return forest(trees=100, max_depth=7, seed=self.seed).fit(X, y).feature_importances_


class CFSSelector(Selector):
    """Hall's correlation-based selection, searched forwards: inputs that follow the target but not each other."""

    def _scores(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(y @ X) / len(X)

    def _choose(self, X: np.ndarray) -> list[int]:
        overlap = np.abs(X.T @ X) / len(X)
        chosen: list[int] = []
        merits = []
        for _ in range(min(self.keep, X.shape[1])):
            redundancy = overlap[np.ix_(chosen, chosen)].sum() + 2 * overlap[chosen].sum(axis=0) + 1
            merit = (self.scores_[chosen].sum() + self.scores_) / np.sqrt(redundancy)
            merit[chosen] = -1
            chosen.append(int(merit.argmax()))
            merits.append(round(merit.max(), 12))  # a copy of an input must not win by rounding error
        return chosen[: np.argmax(merits) + 1]


class ReliefSelector(Selector):
    """RReliefF (Robnik-Šikonja and Kononenko): an input counts if neighbours that differ in it differ in the target."""

    def _scores(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        X, y = minmax_scale(X), minmax_scale(y)
        probes = sample_rows(len(X), RELIEF_PROBES, self.seed)
        distances = cdist(X[probes], X, "cityblock")
        distances[np.arange(len(probes)), probes] = np.inf
        count = min(RELIEF_NEIGHBOURS, len(X) - 1)
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        input_gaps = np.abs(X[nearest] - X[probes, None]).reshape(-1, X.shape[1])
        differs = np.abs(y[nearest] - y[probes, None]).ravel()
        return (differs / (differs.sum() or 1) - (1 - differs) / ((1 - differs).sum() or 1)) @ input_gaps


def make_reducer(method: str, keep: int = 6, min_loading: float = 0.0, seed: int = 0) -> Selector | Components:
    """A transformer with `describe(names)`. `varimax` chooses its own size, and it alone reads `min_loading`."""
    reducers: dict[str, Selector | Components] = {
        "forest": ForestSelector(keep, seed),
        "cfs": CFSSelector(keep, seed),
        "relieff": ReliefSelector(keep, seed),
        "pca": PrincipalComponents(keep),
        "varimax": Varimax(min_loading),
    }
    require("selection method", method, one_of(*reducers))
    return reducers[method]
