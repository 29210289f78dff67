"""Amazon's Chronos-2 and Chronos-Bolt, as they are: nothing is learned from the training period."""

from abc import abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from ozonelab.errors import SpecError
from ozonelab.models.forecast import Forecast
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.parameters import check_estimator
from ozonelab.models.pretrained.weights import fetch, require_library
from ozonelab.samples.panel import take
from ozonelab.samples.samples import Samples

_ORIGINS_AT_ONCE = 32
_SERIES_AT_ONCE = 128


@lru_cache(maxsize=2)
def _pipeline(weights: str, revision: str, kind: str) -> Any:
    """Loaded once in each process, and no part of a stored model."""
    require_library()
    import chronos
    from transformers.utils import logging

    logging.disable_progress_bar()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pipeline = chronos.BaseChronosPipeline.from_pretrained(
        fetch(weights, revision), device_map=device, dtype=torch.float32
    )
    if not isinstance(pipeline, getattr(chronos, kind)):
        raise SpecError(f"{weights} holds weights for {type(pipeline).__name__}, and this model needs {kind}.")
    return pipeline


class _Chronos(Forecaster):
    """It reads the last `context` steps, with their gaps. The point forecast is the median."""

    kind: str

    def __init__(self, weights: str, revision: str = "", context: int = 720) -> None:
        self.weights, self.revision, self.context = weights, revision, context

    @classmethod
    def load_weights(cls, weights: str, revision: str) -> Any:
        return _pipeline(weights, revision, cls.kind)

    def fit(self, samples: Samples) -> Self:
        check_estimator(self)
        return self

    def predict(self, samples: Samples) -> Forecast:
        pipeline = self.load_weights(self.weights, self.revision)
        steps = samples.leads + samples.delay  # counted from the newest known ozone
        values = np.empty((len(pipeline.quantiles), *samples.shape), np.float32)
        for start in range(0, len(samples.origins), _ORIGINS_AT_ONCE):
            batch = slice(start, start + _ORIGINS_AT_ONCE)
            origins = samples.origins[batch]
            ozone = self._ozone(samples, origins)
            for station in range(len(ozone)):
                quantiles = self._quantiles(pipeline, samples, origins, ozone, station, int(steps[-1]))
                values[:, station, batch] = quantiles.cpu().numpy()[..., steps - 1].swapaxes(0, 1)
        by_level = dict(zip(map(float, pipeline.quantiles), np.sort(values, axis=0), strict=True))
        return Forecast(by_level[0.5], by_level)

    def describe(self) -> dict[str, Any]:
        name = Path(self.weights).name
        return {"pretrained": f"{name} (revision {self.revision[:12]}) may have seen public data, this data included."}

    @abstractmethod
    def _quantiles(
        self, pipeline: Any, samples: Samples, origins: np.ndarray, ozone: np.ndarray, station: int, length: int
    ) -> torch.Tensor:
        """Origins × levels × the next `length` steps, at one station."""

    def _rows(self, origins: np.ndarray) -> np.ndarray:
        return origins[:, None] + np.arange(1 - self.context, 1)

    def _ozone(self, samples: Samples, origins: np.ndarray) -> np.ndarray:
        """Stations × origins × context. Where a station measured nothing all that time, its filled values stand in."""
        measured, filled = take(samples.measured, self._rows(origins)), take(samples.ozone, self._rows(origins))
        return np.where(np.isnan(measured).all(axis=2, keepdims=True), filled, measured).astype(np.float32)


class ChronosBolt(_Chronos):
    """It reads one station's ozone alone."""

    kind = "ChronosBoltPipeline"

    def _quantiles(
        self, pipeline: Any, samples: Samples, origins: np.ndarray, ozone: np.ndarray, station: int, length: int
    ) -> torch.Tensor:
        return pipeline.predict(torch.from_numpy(ozone[station]), prediction_length=length)


class Chronos2(_Chronos):
    """It also reads the feature set's inputs, those known ahead, and the ozone of the `neighbours` stations that were
    most like this one over the context. Each of those series costs as much time as ozone's own."""

    kind = "Chronos2Pipeline"

    def __init__(self, weights: str, revision: str = "", context: int = 720, neighbours: int = 3) -> None:
        super().__init__(weights, revision, context)
        self.neighbours = neighbours

    def _quantiles(
        self, pipeline: Any, samples: Samples, origins: np.ndarray, ozone: np.ndarray, station: int, length: int
    ) -> torch.Tensor:
        own = samples.station(station)
        inputs = take(own.known[0, 1 : 1 + own.input_count], self._rows(origins)).astype(np.float32)
        leads = np.arange(1 - self.context, length + 1) - samples.delay
        ahead = np.moveaxis(own.issued_ahead(origins[:, None], leads)[0], 2, 1).astype(np.float32)
        tasks = []
        for origin in range(len(origins)):
            others = [*inputs[:, origin], *_most_alike(ozone[:, origin], station, self.neighbours)]
            past = {f"past_{number}": series for number, series in enumerate(others)}
            past |= {f"ahead_{number}": series[: self.context] for number, series in enumerate(ahead[origin])}
            future = {f"ahead_{number}": series[self.context :] for number, series in enumerate(ahead[origin])}
            tasks.append({"target": ozone[station, origin], "past_covariates": past, "future_covariates": future})
        return torch.cat(pipeline.predict(tasks, prediction_length=length, batch_size=_SERIES_AT_ONCE))


def _most_alike(ozone: np.ndarray, station: int, count: int) -> np.ndarray:
    """Of stations × steps, the other stations' series that correlate best with this one's."""
    departures = np.nan_to_num(ozone - np.nanmean(ozone, axis=1, keepdims=True))
    likeness = departures @ departures[station] / np.linalg.norm(departures, axis=1).clip(1e-9)
    order = np.argsort(-likeness, kind="stable")
    return ozone[order[order != station][:count]]
