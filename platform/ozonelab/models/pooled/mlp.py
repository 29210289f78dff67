"""Small networks that share their weights between all stations and leads."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import relu, silu

from ozonelab.models.deep.training import Batch, predict, restore, seeded, train
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.pooled.context import Context, Table
from ozonelab.samples.samples import Samples

_ROWS, _LEADS, _BATCH = 200_000, 8, 256
_PAIRS_AT_ONCE = 4096


class _Network(nn.Module):
    """A trunk sums up each origin once, and a small head reads that beside each lead's own features."""

    def __init__(self, stations: int, at_origin: int, at_lead: int, units: int, dropout: float) -> None:
        super().__init__()
        self.station = nn.Parameter(torch.zeros(stations, units))
        self.origin, self.dropout = nn.Linear(at_origin, units), nn.Dropout(dropout)
        self.summary, self.lead = nn.Linear(units, 64), nn.Linear(at_lead, 64, bias=False)
        self.head = nn.Sequential(nn.Linear(64, 64), nn.ReLU(inplace=True), nn.Linear(64, 1))

    def forward(self, station: Tensor, at_origin: Tensor, at_leads: Tensor) -> Tensor:
        summary = self.summary(self.dropout(silu(self.origin(at_origin) + self.station[station])))
        return self.head(relu(self.lead(at_leads) + summary[:, None]))[..., 0]


class PooledMLP(Forecaster):
    """The mean of several networks. A few years hold few spells of weather, so each is trained briefly, on noisy inputs."""

    def __init__(
        self,
        members: int = 8,
        units: int = 128,
        steps: int = 700,
        learning_rate: float = 0.002,
        noise: float = 0.7,
        dropout: float = 0.3,
        seed: int = 0,
    ) -> None:
        self.members = members
        self.units = units
        self.steps = steps
        self.learning_rate = learning_rate
        self.noise = noise
        self.dropout = dropout
        self.seed = seed

    def fit(self, samples: Samples) -> Self:
        random = np.random.default_rng(self.seed)
        self.context_ = Context().fit(samples)
        examples = self.context_.examples(samples, _ROWS, _LEADS, random)
        table = examples.table
        self.moments_ = [_moments(block) for block in _blocks(table)]
        station, at_origin, at_leads = self._inputs(table)
        self.sizes_ = [len(samples.known), at_origin.shape[-1], at_leads.shape[-1]]
        widths = [block.shape[-1] for block in _blocks(table)]
        spread = self.noise * np.repeat([0.3, 1, 0.7, 0], widths)
        noise = torch.tensor(random.standard_normal((16 * _BATCH, len(spread))) * spread, dtype=torch.float32)
        origin_noise, lead_noise = noise.split(self.sizes_[1:], dim=1)

        def batch(rows: np.ndarray) -> Batch:
            start, index = random.integers(len(noise) - len(rows)), torch.from_numpy(rows)
            drawn = slice(start, start + len(rows))
            inputs = (
                station[index],
                at_origin.index_select(0, index).add_(origin_noise[drawn]),
                at_leads.index_select(0, index).add_(lead_noise[drawn, None]),
            )
            return Batch(inputs, torch.from_numpy(examples.departure[rows]), torch.from_numpy(examples.weight[rows]))

        steps = min(self.steps, 10 * -(-len(station) // _BATCH))
        self.fits_ = []
        for seed in random.integers(2**31, size=self.members).tolist():
            fit = train(
                self._network(seed),
                batch,
                np.resize(random.permutation(len(station)), steps * _BATCH),
                epochs=1,
                batch_size=_BATCH,
                learning_rate=self.learning_rate,
                seed=seed,
                one_cycle=True,
                weight_decay=0.5,
                bfloat16=True,
            )
            self.fits_.append(fit)
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        networks = [restore(self._network(0), fit.weights) for fit in self.fits_]
        size = -(-_PAIRS_AT_ONCE // len(samples.leads))

        def departure(table: Table) -> np.ndarray:
            inputs, rows = self._inputs(table), np.arange(len(table.station))
            return np.mean(
                [
                    predict(one, lambda part: [x[part[0] : part[-1] + 1] for x in inputs], rows, size)
                    for one in networks
                ],
                axis=0,
            )

        return self.context_.forecast(samples, departure)

    def describe(self) -> dict[str, Any]:
        return {"method": self.fits_[0].method}

    def _network(self, seed: int) -> _Network:
        stations, at_origin, at_lead = self.sizes_
        with seeded(seed):
            return _Network(stations, at_origin, at_lead, self.units, self.dropout)

    def _inputs(self, table: Table) -> list[Tensor]:
        """The station, and the standardised features of the origin and of its leads."""
        past, inputs, at_leads, exact = (
            ((torch.from_numpy(block) - torch.tensor(mean)) / torch.tensor(spread)).clamp_(-5, 5)
            for block, (mean, spread) in zip(_blocks(table), self.moments_, strict=True)
        )
        return [torch.from_numpy(table.station), torch.cat([past, inputs], -1), torch.cat([at_leads, exact], -1)]


def _blocks(table: Table) -> list[np.ndarray]:
    return [table.past, table.inputs, table.at_leads, table.exact]


def _moments(block: np.ndarray) -> np.ndarray:
    rows = tuple(range(block.ndim - 1))
    return np.array([block.mean(rows, float), block.std(rows, float) + 0.01], "f4")
