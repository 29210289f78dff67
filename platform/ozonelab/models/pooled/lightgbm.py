"""Boosted trees for all stations and leads at once."""

import math
from typing import Self

import lightgbm
import numpy as np

from ozonelab.models.forecaster import Forecaster
from ozonelab.models.pooled.context import Context, Table
from ozonelab.samples.samples import Samples

_PAIRS_AT_ONCE = 20_000


class PooledLightGBM(Forecaster):
    """One model with the lead as an input, fitted on at most `max_rows` random triples of station, origin and lead."""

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
        leads = min(max(self.max_rows // math.prod(samples.shape[:2]), 2), len(samples.leads), 24)
        table, departure = self.context_.examples(samples, self.max_rows // leads, leads, self.seed)
        row, lead = np.nonzero(~np.isnan(departure))
        settings = {
            "objective": "huber",  # nearly the absolute error, and far quicker
            "alpha": 0.3,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": int(np.clip(len(row) // 50, 1, 100)),
            "feature_fraction": 0.2,
            "extra_trees": True,
            "max_bin": 31,
            "bin_construct_sample_cnt": 20_000,
            "seed": self.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        features, start = _pairs(table, row, lead)
        self.model_ = lightgbm.train(settings, lightgbm.Dataset(features, departure[row, lead] - start), self.trees)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        def departure(table: Table) -> np.ndarray:
            forecast = np.empty(table.profile.size)
            for piece in np.array_split(np.arange(forecast.size), math.ceil(forecast.size / _PAIRS_AT_ONCE)):
                features, start = _pairs(table, *np.divmod(piece, len(samples.leads)))
                forecast[piece] = start + self.model_.predict(features, num_threads=1)
            return forecast.reshape(table.profile.shape)

        return self.context_.forecast(samples, departure)


def _pairs(table: Table, row: np.ndarray, lead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features, and the carried departure. Trees start from that, because they draw straight lines badly."""
    at_leads = table.at_leads[row, lead]
    return np.hstack([table.station[row, None], table.at_origin[row], at_leads], dtype="f4"), at_leads[
        :, -table.widths["carried"]
    ]
