"""Samples as the scaled tensors that a network reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ozonelab.errors import NotApplicable
from ozonelab.samples.samples import Samples
from ozonelab.samples.table import lead_columns


@dataclass
class Scale:
    """Min-max scaling of each column, shifted so that its mean is zero: training then converges much sooner."""

    mean: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> Self:
        return cls(table.mean(axis=0), np.ptp(table, axis=0))

    def apply(self, table: np.ndarray) -> Tensor:
        # Nothing was learned about a column that never varied, so its later values must not count.
        scaled = (table - self.mean) / np.where(self.span > 0, self.span, np.inf)
        return torch.from_numpy(np.ascontiguousarray(scaled, np.float32))

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.span + self.mean


class Inputs:
    """A window of the past, and a table by lead when the feature set holds anything about the target's time."""

    def fit(self, samples: Samples) -> Self:
        features = samples.features
        self.window = max(features.ozone_lags, features.input_lags)
        self.channels = [
            position
            for position, name in enumerate(samples.variables)
            if features.reads_ozone or not (name == "o3" or name.startswith(("o3_mean_", "o3_max_")))
        ]
        self.past = Scale.of(self._series(samples)[samples.origins])
        leads = np.random.default_rng(0).choice(samples.leads, len(samples.origins))
        self.by_lead = Scale.of(_lead_table(samples, samples.origins, leads))
        if not self.channels and not self.by_lead.mean.size:
            raise NotApplicable("the feature set gives this model no input")
        return self

    def reader(self, samples: Samples, dtype: torch.dtype = torch.float32) -> Callable[[np.ndarray], list[Tensor]]:
        """Takes positions in `samples.origins`, and gives the network's arguments."""
        series = self.past.apply(self._series(samples)).to(dtype)
        padded = torch.cat([series[:1].expand(self.window - 1, -1), series])
        # With time as the outer axis each window is one stretch of memory, and all of them are one view.
        windows = padded.flatten().unfold(0, self.window * series.shape[1], series.shape[1])

        def read(positions: np.ndarray) -> list[Tensor]:
            origins, leads = samples.origins[positions], samples.leads
            window = windows.index_select(0, torch.from_numpy(origins)).unflatten(1, (self.window, -1))
            if not self.by_lead.mean.size:
                return [window]
            table = _lead_table(samples, np.repeat(origins, len(leads)), np.tile(leads, len(origins)))
            return [window, self.by_lead.apply(table).unflatten(0, (len(origins), len(leads)))]

        return read

    def _series(self, samples: Samples) -> np.ndarray:
        """Rows × channels. Layers need a channel, so a feature set without any past gets a blank one."""
        return samples.known[0, self.channels].T if self.channels else np.zeros((samples.known.shape[2], 1))


def _lead_table(samples: Samples, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
    return np.array([*lead_columns(samples, origins, leads).values()], float).reshape(-1, len(origins)).T
