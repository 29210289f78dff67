"""Boosted trees for all stations and leads at once."""

from typing import Any

import lightgbm
import numpy as np

from ozonelab.models import threads
from ozonelab.models.pooled.context import training_origins
from ozonelab.models.pooled.features import DepartureModel, examples
from ozonelab.models.pooled.forecaster import PooledHourly
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.models.pooled.table import FeatureTable
from ozonelab.samples.samples import Samples

_PAIRS_AT_ONCE = 2048
_CHEMISTRY_PENALTY = 0.01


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


class PooledLightGBM(PooledHourly):
    """One model with the lead as an input, fitted on at most `max_rows` random triples of station, origin and lead.

    With forecasts among the inputs, a second model reads them, and the first serves where none was out.
    """

    with_forecasts_: lightgbm.Booster | None = None

    def __init__(
        self, trees: int = 150, leaves: int = 63, learning_rate: float = 0.2, max_rows: int = 200_000, seed: int = 0
    ) -> None:
        self.trees = trees
        self.leaves = leaves
        self.learning_rate = learning_rate
        self.max_rows = max_rows
        self.seed = seed

    def _learn(self, network: NetworkPast) -> None:
        samples = network.samples
        scales = self.context_.ahead_scales
        reads_forecasts = bool(scales and scales.names)
        pairs = self.max_rows // 2 if reads_forecasts else self.max_rows
        leads = min(max(pairs // (samples.shape[0] * len(training_origins(samples))), 2), len(samples.leads), 24)
        table, departure = examples(network, pairs // leads, leads, self.seed, hidden_share=0)
        row, lead = np.nonzero(~np.isnan(departure))
        target = departure[row, lead]
        inputs = [_from_the_past(table, row, lead)]
        if reads_forecasts:
            chemistry = table.of_kind("chemistry")[row, lead].astype(float)
            products = chemistry.T @ chemistry / len(row) + _CHEMISTRY_PENALTY * np.eye(chemistry.shape[1])
            self.chemistry_shares_ = np.linalg.solve(products, chemistry.T @ target / len(row))
            inputs.append(self._from_forecasts(table, row, lead))
        del table  # to leave its memory to LightGBM
        self.model_ = self._boost(*inputs.pop(0), target)
        self.with_forecasts_ = self._boost(*inputs.pop(), target) if reads_forecasts else None

    def departure_model(self, samples: Samples) -> DepartureModel:
        def departure(table: FeatureTable) -> np.ndarray:
            forecast, issued = np.empty(table.profile.shape), table.of_kind("issued")[..., :1].any(axis=2)
            choices = [(~issued, self.model_, _from_the_past), (issued, self.with_forecasts_, self._from_forecasts)]
            for served, model, inputs in choices:
                if model is not None and served.any():
                    row, lead = np.nonzero(served)
                    features, guess = inputs(table, row, lead)
                    forecast[row, lead] = guess + model.predict(features, num_threads=threads.count())
            return forecast

        return departure

    def _boost(self, features: np.ndarray, guess: np.ndarray, target: np.ndarray) -> lightgbm.Booster:
        """Trees correct a first guess, because they draw straight lines badly and follow none past what they saw."""
        settings = boosting_settings(self.seed) | {
            "objective": "huber",  # nearly the absolute error, and far quicker
            "alpha": 0.3,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": int(np.clip(len(target) // 50, 1, 100)),
            "feature_fraction": 0.2,
        }
        return lightgbm.train(settings, lightgbm.Dataset(features, target - guess), self.trees)

    def _from_forecasts(self, table: FeatureTable, row: np.ndarray, lead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and a first guess from the carried departure and the chemistry forecasts."""
        # The other instruments' past would only let the trees recall a short archive's days.
        features = _joined(table, table.of_kind("recent"), [table.at_leads], row, lead)
        chemistry = table.of_kind("chemistry")[row, lead] @ self.chemistry_shares_
        return features, table.of_kind("carried")[row, lead, 0] + chemistry


def _from_the_past(table: FeatureTable, row: np.ndarray, lead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features without those of forecasts, and the carried departure as a first guess."""
    if table.widths["issued"]:
        at_leads = [table.of_kind(kind) for kind in ("same_hour", "timing", "carried")]
    else:
        at_leads = [table.at_leads]
    return _joined(table, table.at_origin, at_leads, row, lead), table.of_kind("carried")[row, lead, 0]


def _joined(
    table: FeatureTable, at_origin: np.ndarray, at_leads: list[np.ndarray], row: np.ndarray, lead: np.ndarray
) -> np.ndarray:
    """The station and these features for each pair of row and lead. It goes in blocks, to hold no copy."""
    features = np.empty((len(row), 1 + sum(one.shape[-1] for one in (at_origin, *at_leads))), "f4")
    for start in range(0, len(row), _PAIRS_AT_ONCE):
        block = slice(start, start + _PAIRS_AT_ONCE)
        parts = [table.station[row[block], None], at_origin[row[block]]]
        np.concatenate([*parts, *(one[row[block], lead[block]] for one in at_leads)], axis=1, out=features[block])
    return features
