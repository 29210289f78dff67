"""Boosted trees for all stations and leads at once."""

import math
from typing import Any, Self

import lightgbm
import numpy as np

from ozonelab.models import threads
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.pooled.context import Context, FeatureTable, training_origins
from ozonelab.samples.samples import Samples

_PAIRS_AT_ONCE = 20_000


def boosting_settings(seed: int) -> dict[str, Any]:
    """Quick and repeatable trees, whose random splits keep them from learning single spells of weather."""
    return {
        "extra_trees": True,
        "max_bin": 31,
        "bin_construct_sample_cnt": 20_000,
        "seed": seed,
        "num_threads": threads.count(),
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }


class PooledLightGBM(Forecaster):
    """One model with the lead as an input, fitted on at most `max_rows` random triples of station, origin and lead."""

    chemistry_shares_ = np.empty(0)

    def __init__(
        self, trees: int = 150, leaves: int = 63, learning_rate: float = 0.2, max_rows: int = 200_000, seed: int = 0
    ) -> None:
        self.trees = trees
        self.leaves = leaves
        self.learning_rate = learning_rate
        self.max_rows = max_rows
        self.seed = seed

    def fit(self, samples: Samples) -> Self:
        self.context_ = Context().fit(samples)
        leads = min(
            max(self.max_rows // (len(samples.known) * len(training_origins(samples))), 2), len(samples.leads), 24
        )
        table, departure = self.context_.examples(samples, self.max_rows // leads, leads, self.seed)
        row, lead = np.nonzero(~np.isnan(departure))
        settings = boosting_settings(self.seed) | {
            "objective": "huber",  # nearly the absolute error, and far quicker
            "alpha": 0.3,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": int(np.clip(len(row) // 50, 1, 100)),
            "feature_fraction": 0.2,
        }
        chemistry = table.of_kind("chemistry")[row, lead].astype(float)
        products = chemistry.T @ chemistry / len(row) + 0.01 * np.eye(chemistry.shape[1])
        self.chemistry_shares_ = np.linalg.solve(products, chemistry.T @ departure[row, lead] / len(row))
        features, start = self._pairs(table, row, lead)
        self.model_ = lightgbm.train(settings, lightgbm.Dataset(features, departure[row, lead] - start), self.trees)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        def departure(table: FeatureTable) -> np.ndarray:
            forecast = np.empty(table.profile.size)
            for batch in np.array_split(np.arange(forecast.size), math.ceil(forecast.size / _PAIRS_AT_ONCE)):
                features, start = self._pairs(table, *np.divmod(batch, len(samples.leads)))
                forecast[batch] = start + self.model_.predict(features, num_threads=threads.count())
            return forecast.reshape(table.profile.shape)

        return self.context_.forecast(samples, departure)

    def _pairs(self, table: FeatureTable, row: np.ndarray, lead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and a first guess from the carried departure and the chemistry forecasts.

        Trees correct that guess, because they draw straight lines badly and cannot follow one past what they saw.
        """
        # Beside forecasts, the other instruments' past only lets the trees recall a short archive's days.
        at_origin = table.of_kind("recent") if table.widths["issued"] else table.at_origin
        features = np.hstack([table.station[row, None], at_origin[row], table.at_leads[row, lead]], dtype="f4")
        carried, chemistry = table.of_kind("carried")[row, lead, 0], table.of_kind("chemistry")[row, lead]
        return features, carried + chemistry @ self.chemistry_shares_
