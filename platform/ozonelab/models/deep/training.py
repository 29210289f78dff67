"""The one training loop of every torch network."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ozonelab.errors import OzonelabError

WARM_UP_EPOCHS = 3
"""No fit is pruned before it has had this many epochs."""


class Batch(NamedTuple):
    """Tensors on the CPU. The module is called as `module(*inputs)`."""

    inputs: Sequence[Tensor]
    targets: Tensor
    """In the shape of the module's output, and NaN where nothing was measured."""
    weights: Tensor | None = None
    """They broadcast to the targets."""


@dataclass
class Fit:
    """A trained network without any torch object, so that it is saved as data and loads on any machine."""

    method: str
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    pruned: bool = False

    def describe(self) -> dict[str, Any]:
        curve = {"train": self.train_loss, "validation": self.validation_loss}
        return {"loss_curve": curve, "pruned": self.pruned, "method": self.method}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Torch's random numbers come from `seed` inside, and go on as before outside. Build modules in here."""
    # Torch also counts a GPU that it cannot use, as under an old driver.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    with torch.random.fork_rng(devices=gpus), _repeatable_and_quick():
        torch.manual_seed(seed)
        yield


def trains_in_bfloat16() -> bool:
    """Whether training runs on a CPU that computes it natively. Elsewhere it is slower than float32."""
    return not torch.cuda.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def train(
    module: nn.Module,
    batch: Callable[[np.ndarray], Batch],
    rows: np.ndarray,
    *,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    seed: int,
    one_cycle: bool = False,
    weight_decay: float = 0.0,
    max_rows: int | None = None,
    validation: np.ndarray | None = None,
    patience: int | None = None,
    prune_above: Sequence[float] | None = None,
    bfloat16: bool = False,
) -> Fit:
    """Minimise the mean absolute error with AdamW on `rows`, or on a new draw of `max_rows` of them each epoch.

    With `validation` rows the best epoch's weights are kept, and training stops after `patience` epochs without a
    better one, or when the best loss so far is above that epoch's bar in `prune_above`. `bfloat16` allows products in
    half the precision on a CPU that computes them natively.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    bfloat16 = bfloat16 and trains_in_bfloat16()
    fit = Fit(f"{device}, {'bfloat16' if bfloat16 else 'float32'}")
    optimiser = _AdamW(module.to(device), weight_decay)
    count, best = min(len(rows), max_rows or len(rows)), math.inf
    steps = math.ceil(count / batch_size)
    rates = learning_rate * (_one_cycle(epochs * steps) if one_cycle else np.ones(epochs * steps))
    order = np.random.default_rng(seed)

    def errors(part: np.ndarray) -> tuple[Tensor, Tensor]:
        inputs, targets, weights = batch(part)
        with torch.autocast("cpu", enabled=bfloat16):
            output = module(*(one.to(device) for one in inputs))
        return _absolute_errors(output.float(), targets.to(device), None if weights is None else weights.to(device))

    def learn(part: np.ndarray, rate: float) -> tuple[Tensor, Tensor]:
        total, weight = errors(part)
        (total / weight.clamp(min=1e-12)).backward()
        optimiser.step(rate)
        return total.detach(), weight

    with seeded(seed):
        for epoch, epoch_rates in enumerate(rates.reshape(epochs, steps).tolist()):
            module.train()
            parts = np.array_split(order.permutation(rows)[:count], steps)
            fit.train_loss.append(_mean([learn(*step) for step in zip(parts, epoch_rates, strict=True)]))
            module.eval()
            if validation is None or not len(validation):
                continue
            with torch.no_grad():
                fit.validation_loss.append(_mean([errors(part) for part in _parts(validation, batch_size)]))
            if fit.validation_loss[-1] < best:
                best, fit.weights = fit.validation_loss[-1], _weights(module)
            if prune_above and WARM_UP_EPOCHS <= epoch + 1 < epochs:
                fit.pruned = best > prune_above[min(epoch, len(prune_above) - 1)]
            if fit.pruned or (patience and best not in fit.validation_loss[-patience:]):
                break
    if not fit.weights and not math.isfinite(fit.train_loss[-1]):
        raise OzonelabError("the network's loss is not finite. Try a lower learning_rate.")
    fit.weights = fit.weights or _weights(module)
    restore(module.cpu(), fit.weights)
    return fit


def restore(module: nn.Module, weights: dict[str, np.ndarray]) -> nn.Module:
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return module.eval()


def predict(
    module: nn.Module, inputs: Callable[[np.ndarray], Sequence[Tensor]], rows: np.ndarray, batch_size: int = 512
) -> np.ndarray:
    """The module's output for `rows`, on the CPU and in float32."""
    with torch.no_grad():
        return np.concatenate([module.eval()(*inputs(part)).numpy() for part in _parts(rows, batch_size)])


def require_shape(output: Tensor, shape: torch.Size) -> Tensor:
    """Another shape might broadcast, and train a wrong model without any error."""
    if output.shape != shape:
        raise OzonelabError(f"the network must return shape {tuple(shape)}, not {tuple(output.shape)}.")
    return output


class _AdamW:
    """The state for torch's `adamw` function. Its class of that name imports its compiler, which costs each process
    over a second and 80 MB."""

    def __init__(self, module: nn.Module, weight_decay: float) -> None:
        self.weight_decay = weight_decay
        self.states = [
            (one, torch.zeros_like(one), torch.zeros_like(one), torch.zeros((), device=one.device))
            for one in module.parameters()
            if one.requires_grad
        ]

    def step(self, rate: float) -> None:
        """Also clears the gradients. A parameter that the batch did not reach stays as it is."""
        reached = [(state[0].grad, *state) for state in self.states if state[0].grad is not None]
        gradients, parameters, means, squares, counts = map(list, zip(*reached, strict=True))
        with torch.no_grad():
            adamw(
                parameters,
                gradients,
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
        for parameter in parameters:
            parameter.grad = None


@contextmanager
def _repeatable_and_quick() -> Iterator[None]:
    # Gradients that fade along a long sequence become denormal numbers, which are many times slower.
    torch.set_flush_denormal(True)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_flush_denormal(False)


def _absolute_errors(output: Tensor, targets: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
    """Their weighted sum over measured targets, and the sum of the weights."""
    require_shape(output, targets.shape)
    weights = (~targets.isnan()).float() * (1 if weights is None else weights)
    return ((output - targets.nan_to_num()).abs() * weights).sum(), weights.sum()


def _mean(sums: list[tuple[Tensor, Tensor]]) -> float:
    total, weight = (torch.stack(column).sum() for column in zip(*sums, strict=True))
    return float(total / weight.clamp(min=1e-12))


def _one_cycle(steps: int) -> np.ndarray:
    """A rise over the first tenth of the steps, then a cosine down to zero."""
    progress = (np.arange(steps) + 0.5) / steps
    return np.minimum(10 * progress, (1 + np.cos(np.pi * progress)) / 2)


def _parts(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))


def _weights(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}
