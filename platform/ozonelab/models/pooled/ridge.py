"""Ridge regressions for all stations at once, one for each part of the day."""

import numpy as np

from ozonelab.models.pooled.features import DepartureModel, examples
from ozonelab.models.pooled.forecaster import PooledHourly
from ozonelab.models.pooled.linear import TwoStepRidge
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.models.pooled.table import FeatureTable
from ozonelab.samples.samples import Samples

_PARTS_OF_THE_DAY = 8
_LEADS = 16
_FADING_HOURS = 18
"""What is known at the origin says less about each later hour."""


class PooledRidge(PooledHourly):
    """Fitted on at most `max_rows` random triples of station, origin and lead.

    It adds most to a blend where there are forecasts: a short archive is too little for the other parts to learn them.
    """

    def __init__(self, max_rows: int = 150_000, seed: int = 0) -> None:
        self.max_rows = max_rows
        self.seed = seed

    def _learn(self, network: NetworkPast) -> None:
        samples = network.samples
        leads = min(len(samples.leads), _LEADS)
        table, departure = examples(network, self.max_rows // leads, leads, self.seed, hidden_share=0)
        measured, part = ~np.isnan(departure), _part_of_the_day(samples, table)
        self.fits_ = {}
        for number in np.unique(part[measured]).tolist():
            row, lead = np.nonzero(measured & (part == number))
            weights = (table.scale[row, 0] / self.context_.spread[table.station[row]]) ** 2
            days = table.target[row, lead] // samples.clock.per_day
            self.fits_[str(number)] = TwoStepRidge(_kinds(table, row, lead), departure[row, lead], weights, days)

    def departure_model(self, samples: Samples) -> DepartureModel:
        def departure(table: FeatureTable) -> np.ndarray:
            # Hours that the task leaves out have no fit, and keep the profile.
            forecast, part = np.zeros(table.profile.shape), _part_of_the_day(samples, table)
            for number, fit in self.fits_.items():
                row, lead = np.nonzero(part == int(number))
                forecast[row, lead] = fit.predict(_kinds(table, row, lead))
            return forecast

        return departure


def _part_of_the_day(samples: Samples, table: FeatureTable) -> np.ndarray:
    per_day = samples.clock.per_day
    return table.target % per_day * _PARTS_OF_THE_DAY // per_day


def _kinds(table: FeatureTable, row: np.ndarray, lead: np.ndarray) -> dict[str, np.ndarray]:
    fading = np.exp(-table.hours[row, lead, None] / _FADING_HOURS)
    at_origin = {kind: table.of_kind(kind)[row] * fading for kind in ("recent", "inputs")}
    at_leads = ("same_hour", "ahead", "chemistry", "issued", "timing", "carried")
    return at_origin | {kind: table.of_kind(kind)[row, lead] for kind in at_leads}
