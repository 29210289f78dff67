"""Quicker ways to the same numbers, which a regressor offers by deriving from these classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike


class FitsLeadsTogether(ABC):
    """A linear model, with `coef_` and `intercept_`, whose fits for many leads share most of their work."""

    @abstractmethod
    def fit_leads(self, shared: np.ndarray, own: Callable[[slice], np.ndarray], targets: np.ndarray) -> list[Self]:
        """One model per column of `targets`, on the rows where it is not NaN. Its inputs are the `shared` ones and its
        `own`, which gives leads × inputs × rows."""

    @classmethod
    @abstractmethod
    def lead_equations(
        cls, variants: Sequence[Any], shared: np.ndarray, own: Callable[[slice], np.ndarray], targets: np.ndarray
    ) -> np.ndarray:
        """What `fit_leads` finds for each of these settings: variants × leads × the intercept and the coefficients."""


class PredictsWhileFitting(ABC):
    """An ensemble that is quicker when it knows its queries, as it then keeps no members."""

    @abstractmethod
    def fit_predict(
        self, X: ArrayLike, y: ArrayLike, X_query: ArrayLike, iterations: Sequence[int] | None = None
    ) -> np.ndarray:
        """The numbers of `fit` and then `predict`, or of `predict_staged` if `iterations` are given."""
