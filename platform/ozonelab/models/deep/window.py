"""Networks that read a window of one station's past and forecast every lead at once."""

import inspect
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from ozonelab.errors import NotApplicable, SpecError
from ozonelab.models.deep.blocks import FAMILIES, Sizes, WithLeadInputs
from ozonelab.models.deep.inputs import Inputs, Scale
from ozonelab.models.deep.training import Batch, predict, restore, seeded, train, trains_in_bfloat16
from ozonelab.models.forecaster import Forecaster
from ozonelab.models.parameters import check_estimator
from ozonelab.samples.samples import Samples

_HELD_OUT_SHARE = 0.1
_BLOCKS = 12
_FEWEST_HELD_OUT = 10
_FORECASTS_AT_ONCE = 64  # few enough for the widest layers to stay in the cache


@dataclass(kw_only=True, eq=False, repr=False)
class _Network(Forecaster):
    epochs: int = 20
    batch_size: int = 512
    learning_rate: float = 1e-3
    one_cycle: bool = False
    """Raise the learning rate briefly, then lower it to zero. Short fits gain the most."""
    patience: int | None = None
    """Stop after this many epochs without a better validation loss. The best epoch is kept in any case."""
    max_rows: int | None = None
    """Train on a new draw of this many origins each epoch."""
    prune_above: Sequence[float] | None = None
    """By epoch, the validation loss above which the fit is given up."""
    seed: int = 0

    _bfloat16: ClassVar[bool] = False

    @abstractmethod
    def _body(self, window: int, inputs: int, leads: int) -> nn.Module: ...

    def fit(self, samples: Samples) -> Self:
        check_estimator(self)
        ozone = samples.targets()[0]
        usable = np.flatnonzero(~np.isnan(ozone).all(axis=1))
        if not len(usable):
            raise NotApplicable("no valid ozone in the training period")
        self.inputs_, self.ozone_ = Inputs().fit(samples), Scale.of(ozone[~np.isnan(ozone)])
        read = self.inputs_.reader(
            samples, torch.bfloat16 if self._bfloat16 and trains_in_bfloat16() else torch.float32
        )
        targets = self.ozone_.apply(ozone)
        training, validation = (usable[part] for part in hold_out(samples.origins[usable], len(samples.leads)))
        if self.max_rows:
            validation = np.random.default_rng(0).permutation(validation)[: max(self.max_rows // 4, _FEWEST_HELD_OUT)]
        self.fit_ = train(
            self._module(samples),
            lambda positions: Batch(read(positions), targets.index_select(0, torch.from_numpy(positions))),
            training,
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            one_cycle=self.one_cycle,
            max_rows=self.max_rows,
            validation=validation,
            patience=self.patience,
            prune_above=self.prune_above,
            bfloat16=self._bfloat16,
            seed=self.seed,
        )
        return self

    def predict(self, samples: Samples) -> np.ndarray:
        module = restore(self._module(samples), self.fit_.weights)
        with seeded(self.seed):
            output = predict(module, self.inputs_.reader(samples), np.arange(len(samples.origins)), _FORECASTS_AT_ONCE)
        return self.ozone_.undo(output)[None]

    def describe(self) -> dict[str, Any]:
        return self.fit_.describe()

    def _module(self, samples: Samples) -> nn.Module:
        columns = self.inputs_.by_lead.mean.size
        with seeded(self.seed):
            body = self._body(self.inputs_.window, self.inputs_.past.mean.size, len(samples.leads))
            return WithLeadInputs(body, columns) if columns else body


@dataclass(kw_only=True, eq=False, repr=False)
class WindowNetwork(_Network):
    """One of the families in `blocks`. The defaults are the published CNN24-LSTM."""

    family: str = "cnn_lstm"
    kernel: int = 24
    stride: int | str = "kernel"
    filters: int = 100
    units: int = 32
    """Of the LSTM, or of the MLP's hidden layer."""
    dropout: float = 0.2

    _bfloat16: ClassVar[bool] = True

    def _body(self, window: int, inputs: int, leads: int) -> nn.Module:
        kernel, stride = int(self.kernel), int(self.kernel if self.stride == "kernel" else self.stride)
        sizes = Sizes(window, inputs, leads, kernel, stride, int(self.filters), int(self.units), self.dropout)
        return nn.Sequential(*FAMILIES[self.family](sizes))


@dataclass(kw_only=True, eq=False, repr=False)
class OwnNetwork(_Network):
    """A user's torch module, which maps batch × window × inputs to batch × leads.

    Its class is called with `arguments`, and with those of `window`, `inputs` and `leads` that its signature names.
    """

    module: type[nn.Module]
    arguments: dict[str, Any] | None = None

    def _body(self, window: int, inputs: int, leads: int) -> nn.Module:
        signature = inspect.signature(self.module)
        sizes = {"window": window, "inputs": inputs, "leads": leads}
        sizes = {name: size for name, size in sizes.items() if name in signature.parameters}
        try:
            bound = signature.bind(**sizes, **(self.arguments or {}))
        except TypeError as error:
            raise SpecError(f"cannot build {self.module.__name__}{signature}: {error}.") from error
        return self.module(*bound.args, **bound.kwargs)


def hold_out(origins: np.ndarray, leads: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions in the ascending `origins` to train on, and to choose the best epoch by. They share no target.

    The second are a tenth of all, in blocks spread over the period, so that they cover every season and the newest
    data still trains. Too few origins all train.
    """
    count = len(origins)
    share = round(count * _HELD_OUT_SHARE)
    if share < _FEWEST_HELD_OUT:
        return np.arange(count), np.arange(0)
    # Each block costs training the origins on either side of it, so blocks are long beside the horizon.
    blocks = int(np.clip(share // (4 * leads), 1, _BLOCKS))
    held = np.abs(np.arange(count) * blocks / count % 1 - 0.5) <= _HELD_OUT_SHARE / 2
    near = np.searchsorted(origins[held], origins + leads) > np.searchsorted(origins[held], origins - leads, "right")
    if near.mean() > 0.5:
        return np.arange(count), np.arange(0)
    return np.flatnonzero(~near), np.flatnonzero(held)
