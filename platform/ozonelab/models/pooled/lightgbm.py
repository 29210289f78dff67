"""Boosted trees for all stations and leads at once."""

from typing import Self

import numpy as np

from ozonelab.models.boosting import LightGBM
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.pooled.context import Context, Table
from ozonelab.samples.samples import Samples


class PooledLightGBM(Forecaster):
    """One model, with the lead as an input, fitted on at most `rows` random triples of station, origin and lead."""

    def __init__(
        self, trees: int = 200, leaves: int = 31, learning_rate: float = 0.06, rows: int = 300_000, seed: int = 0
    ) -> None:
        self.trees = trees
        self.leaves = leaves
        self.learning_rate = learning_rate
        self.rows = rows
        self.seed = seed

    def fit(self, samples: Samples) -> Self:
        self.context_ = Context().fit(samples)
        examples = self.context_.examples(samples, self.rows // 2, 2, np.random.default_rng(self.seed))
        row, lead = np.nonzero(~np.isnan(examples.departure))
        self.model_ = LightGBM(self.trees, self.leaves, self.learning_rate, 300, "l1", 0.2, bins=31, seed=self.seed)
        self.model_.fit(_pairs(examples.table, row, lead), examples.departure[row, lead], examples.weight[row, 0])
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        def departure(table: Table) -> np.ndarray:
            pairs = np.arange(table.profile.size)
            pieces = np.array_split(pairs, -(-len(pairs) // 20_000))
            forecasts = [self.model_.predict(_pairs(table, *np.divmod(piece, len(samples.leads)))) for piece in pieces]
            return np.concatenate(forecasts).reshape(table.profile.shape)

        return self.context_.forecast(samples, departure)


def _pairs(table: Table, row: np.ndarray, lead: np.ndarray) -> np.ndarray:
    return np.hstack([table.past[row], table.inputs[row], table.at_leads[row, lead], table.exact[row, lead]])
