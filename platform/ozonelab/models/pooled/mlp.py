"""Small networks that share their weights between all stations."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from ozonelab.models.deep.training import Batch, restore, seeded, train, trains_in_bfloat16
from ozonelab.models.pooled.features import DepartureModel, examples
from ozonelab.models.pooled.forecaster import PooledHourly
from ozonelab.models.pooled.network import NetworkPast
from ozonelab.models.pooled.table import FeatureTable
from ozonelab.samples.samples import Samples

_ROWS, _LEADS, _BATCH = 160_000, 8, 256
_HEAD_UNITS, _DETAIL_UNITS, _DETAIL_HOURS, _DETAIL_NOISE = 48, 96, 7, 0.25
_STATION_PACE = 5
"""A station's own offsets start at zero, and would hardly move in so short a training."""
_NOISE = {"recent": 0.25, "slow": 3.5, "inputs": 1, "same_hour": 0.7, "ahead": 0.5, "chemistry": 0.3}
"""By kind of feature; the others get none. Slow ones get the most, because a network could tell the date by them and
recall its ozone."""


class _Network(nn.Module):
    """A trunk sums up an origin once. A small head reads that beside each lead's own features, and gives the departure
    as a constant plus a share of each value that is carried forward.

    The next hours hang on details that only mislead about the day after. So a second trunk learns with little noise and
    no dropout, and what it says fades with the lead.
    """

    def __init__(self, stations: int, at_origin: int, at_lead: int, carried: int, units: int) -> None:
        super().__init__()
        self.station_trunk = nn.Parameter(torch.zeros(stations, units))
        self.station_head = nn.Parameter(torch.zeros(stations, _HEAD_UNITS))
        self.trunk, self.summary = nn.Linear(at_origin, units), nn.Linear(units, _HEAD_UNITS)
        self.details = nn.Sequential(
            nn.Linear(at_origin, _DETAIL_UNITS), nn.SiLU(), nn.Linear(_DETAIL_UNITS, _HEAD_UNITS)
        )
        self.lead, self.hidden = nn.Linear(at_lead, _HEAD_UNITS, bias=False), nn.Linear(_HEAD_UNITS, _HEAD_UNITS)
        self.shares = nn.Linear(_HEAD_UNITS, carried)
        self.shares.weight.data *= 0.3
        nn.init.zeros_(self.shares.bias)

    def forward(
        self,
        station: Tensor,
        fading: Tensor,
        at_origin: Tensor,
        at_leads: Tensor,
        carried: Tensor,
        noise: Tensor | float = 0.0,
        kept: Tensor | float = 1.0,
    ) -> Tensor:
        precision = at_origin.dtype
        trunk = silu(self.trunk(at_origin + noise) + self.station_trunk[station].to(precision)) * kept
        summary = self.summary(trunk) + _STATION_PACE * self.station_head[station].to(precision)
        details = self.details(at_origin + _DETAIL_NOISE * noise)
        joined = self.lead(at_leads).add_(summary[:, None]).addcmul_(details[:, None], fading.to(precision))
        return (self.shares(self.hidden(joined.relu_()).relu_()) * carried).sum(-1)


class PooledMLP(PooledHourly):
    """The mean of several networks. A few years hold few spells of weather, which a network soon learns by heart, so
    each is trained briefly, with `noise` standard deviations added to its inputs.

    It gets `steps` batches: fewer on little data, and more with forecasts among the inputs, which leave more to learn.
    """

    def __init__(
        self,
        networks: int = 16,
        units: int = 256,
        steps: int = 800,
        learning_rate: float = 0.002,
        noise: float = 1.0,
        dropout: float = 0.5,
        seed: int = 0,
    ) -> None:
        self.networks = networks
        self.units = units
        self.steps = steps
        self.learning_rate = learning_rate
        self.noise = noise
        self.dropout = dropout
        self.seed = seed

    def _learn(self, network: NetworkPast) -> None:
        samples = network.samples
        random = np.random.default_rng(self.seed)
        table, departure = examples(network, _ROWS, _LEADS, self.seed)
        self.moments_ = [_moments(table.at_origin), _moments(table.at_leads)]
        issued = float(table.of_kind("issued")[..., 0].mean()) if table.widths["issued"] else 0
        inputs = self._inputs(table)
        self.sizes_ = [samples.shape[0], *(one.shape[-1] for one in inputs[2:])]
        batch = self._batches(inputs, departure, table.widths, random)
        steps = math.ceil(self.steps * math.sqrt(len(departure) / _ROWS) * (1 + issued))
        self.fits_ = [
            train(
                self._network(seed),
                batch,
                np.resize(random.permutation(len(departure)), steps * _BATCH),
                epochs=1,
                batch_size=_BATCH,
                learning_rate=self.learning_rate,
                seed=seed,
                one_cycle=True,
                weight_decay=0.5,
                bfloat16=True,
            )
            for seed in random.integers(2**31, size=self.networks).tolist()
        ]

    def departure_model(self, samples: Samples) -> DepartureModel:
        networks = [restore(self._network(0), fit.weights) for fit in self.fits_]

        def departure(table: FeatureTable) -> np.ndarray:
            inputs = self._inputs(replace(table, at_origin=table.at_origin.copy(), at_leads=table.at_leads.copy()))
            with torch.no_grad():
                return np.mean([network(*inputs).numpy() for network in networks], axis=0)

        return departure

    def describe(self) -> dict[str, Any]:
        return {"method": self.fits_[0].method}

    def _network(self, seed: int) -> _Network:
        stations, at_origin, at_lead, carried = self.sizes_
        with seeded(seed):
            return _Network(stations, at_origin, at_lead, carried, self.units)

    def _inputs(self, table: FeatureTable) -> list[Tensor]:
        """What a network takes. The table's features are standardised in place."""
        features = [torch.from_numpy(table.at_origin), torch.from_numpy(table.at_leads)]
        constant = np.ones((*table.hours.shape, 1), "f4")
        carried = torch.from_numpy(np.dstack([table.of_kind("carried"), table.of_kind("chemistry"), constant]))
        for block, (mean, spread) in zip(features, self.moments_, strict=True):
            block.sub_(torch.tensor(mean)).div_(torch.tensor(spread)).clamp_(-5, 5)
        fading = torch.from_numpy(np.exp(-table.hours / _DETAIL_HOURS))[..., None]
        return [torch.from_numpy(table.station), fading, *features, carried]

    def _batches(
        self, inputs: list[Tensor], departure: np.ndarray, widths: dict[str, int], random: np.random.Generator
    ) -> Callable[[np.ndarray], Batch]:
        precision = torch.bfloat16 if trains_in_bfloat16() else torch.float32
        station, fading, *features, carried = inputs
        tensors = [station, fading, *(one.to(precision) for one in features), carried, torch.from_numpy(departure)]
        # Slices of one pool of noise cost far less than new noise for each batch.
        pool = 16 * _BATCH
        spread = self.noise * np.repeat([_NOISE.get(kind, 0) for kind in widths], list(widths.values()))
        noise = torch.tensor(random.standard_normal((pool, len(spread))) * spread, dtype=precision)
        origin_noise, lead_noise = noise.split(self.sizes_[1:3], dim=1)
        kept = torch.tensor((random.random((pool, self.units)) >= self.dropout) / (1 - self.dropout), dtype=precision)

        def batch(rows: np.ndarray) -> Batch:
            *leading, at_leads, carried, targets = (one.index_select(0, torch.from_numpy(rows)) for one in tensors)
            start = random.integers(pool - len(rows))
            drawn = slice(start, start + len(rows))
            at_leads += lead_noise[drawn, None]
            return Batch((*leading, at_leads, carried, origin_noise[drawn], kept[drawn]), targets)

        return batch


def _moments(features: np.ndarray) -> np.ndarray:
    """Each feature's mean and spread, from enough rows."""
    some = features[:: math.ceil(len(features) / 10_000)].reshape(-1, features.shape[-1])
    return np.array([some.mean(axis=0, dtype=float), some.std(axis=0, dtype=float) + 0.01], "f4")
