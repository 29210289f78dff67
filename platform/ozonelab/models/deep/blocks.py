"""Layers, and the families of networks built from them. Sequences are batch × steps × channels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ozonelab.models.deep.training import require_shape

_DENSE_UNITS = 100
_HEAD_UNITS = 16


class Dense(nn.Linear):
    """A linear layer that starts as Keras's does, since published settings were found with that."""

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)


class Convolution(nn.Module):
    """One matrix product over patches. The last patch ends at the newest step, so only old steps are left over."""

    def __init__(self, steps: int, channels: int, filters: int, kernel: int, stride: int) -> None:
        super().__init__()
        kernel = min(kernel, steps)
        patches, self.first = divmod(steps - kernel, stride)
        self.steps, self.size, self.hop = patches + 1, kernel * channels, stride * channels
        self.filters = Dense(self.size, filters)

    def forward(self, sequence: Tensor) -> Tensor:
        flat = sequence[:, self.first :].flatten(1)
        if self.hop == self.size:
            return self.filters(flat.unflatten(1, (self.steps, self.size)))
        return self.filters(flat.unfold(1, self.size, self.hop).contiguous())


class Dropout(nn.Module):
    """Draws one random byte for each value, so the rate is rounded to 256ths. With torch's own, which draws a whole
    number for each, a convolutional network takes over half as long again to train on a CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = min(round(rate * 256), 255)

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.dropped):
            return values
        words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64, device=values.device)
        random_bytes = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()]
        kept = random_bytes.view(values.shape).ge_(self.dropped)
        return values * kept.to(values.dtype).mul_(256 / (256 - self.dropped))


class PairMaximum(nn.Module):
    """Max-pooling by two. The oldest of an odd number of steps stands alone."""

    def forward(self, sequence: Tensor) -> Tensor:
        planes = sequence.unsqueeze(1).permute(0, 3, 1, 2)
        return nn.functional.max_pool2d(planes, (1, 2), padding=(0, sequence.shape[1] % 2))[:, :, 0].transpose(1, 2)


class Lstm(nn.LSTM):
    """Gives its output at every step, or only the last. It starts as Keras's does."""

    def __init__(self, channels: int, units: int, every_step: bool = False) -> None:
        super().__init__(channels, units, batch_first=True)
        self.every_step = every_step

    def reset_parameters(self) -> None:
        inputs, recurrent, *biases = self.parameters()
        nn.init.xavier_uniform_(inputs)
        nn.init.orthogonal_(recurrent)
        for bias in biases:
            nn.init.zeros_(bias)
        nn.init.ones_(biases[0].chunk(4)[1])  # the forget gate

    def forward(self, sequence: Tensor) -> Tensor:  # type: ignore[override]
        outputs, (last, _) = super().forward(sequence)
        return outputs if self.every_step else last[0]


class WithLeadInputs(nn.Module):
    """Corrects each lead's forecast from what is known of its target's time, such as a weather forecast."""

    def __init__(self, body: nn.Module, columns: int) -> None:
        super().__init__()
        self.body, self.direct = body, nn.Linear(columns, 1, bias=False)
        self.head = nn.Sequential(Dense(columns + 2, _HEAD_UNITS), nn.ReLU(), Dense(_HEAD_UNITS, 1))
        nn.init.zeros_(self.direct.weight)

    def forward(self, window: Tensor, columns: Tensor) -> Tensor:
        forecast = require_shape(self.body(window), columns.shape[:2]).float()
        lead = torch.arange(forecast.shape[1], device=forecast.device).expand_as(forecast) / forecast.shape[1]
        context = torch.cat([columns, forecast[..., None], lead[..., None] - 0.5], dim=2)
        return forecast + (self.direct(columns) + self.head(context))[..., 0]


@dataclass(frozen=True)
class Sizes:
    window: int
    inputs: int
    leads: int
    kernel: int
    stride: int
    filters: int
    units: int
    dropout: float

    def convolution(self, channels: int) -> Convolution:
        return Convolution(self.window, channels, self.filters, self.kernel, self.stride)

    def readout(self, steps: int) -> list[nn.Module]:
        return [nn.Flatten(), Dense(steps * self.filters, self.leads)]


def _mlp(sizes: Sizes) -> list[nn.Module]:
    output = Dense(sizes.units, sizes.leads)
    nn.init.zeros_(output.weight)  # or the first epochs go into unlearning a random sum of thousands of inputs
    return [nn.Flatten(), Dense(sizes.window * sizes.inputs, sizes.units), output]


def _cnn_pool(sizes: Sizes) -> list[nn.Module]:
    convolution = sizes.convolution(sizes.inputs)
    return [convolution, Dropout(sizes.dropout), PairMaximum(), *sizes.readout((convolution.steps + 1) // 2)]


def _lstm(sizes: Sizes) -> list[nn.Module]:
    dense = [Dense(sizes.units, _DENSE_UNITS), nn.ReLU(), Dense(_DENSE_UNITS, sizes.leads)]
    return [Lstm(sizes.inputs, sizes.units), Dropout(sizes.dropout), *dense]


def _cnn(sizes: Sizes) -> list[nn.Module]:
    convolution = sizes.convolution(sizes.inputs)
    return [convolution, Dropout(sizes.dropout), *sizes.readout(convolution.steps)]


def _lstm_cnn(sizes: Sizes) -> list[nn.Module]:
    lstm, convolution = Lstm(sizes.inputs, sizes.units, every_step=True), sizes.convolution(sizes.units)
    return [lstm, convolution, Dropout(sizes.dropout), *sizes.readout(convolution.steps)]


def _cnn_lstm(sizes: Sizes) -> list[nn.Module]:
    convolution = sizes.convolution(sizes.inputs)
    return [convolution, Dropout(sizes.dropout), Lstm(sizes.filters, sizes.units), Dense(sizes.units, sizes.leads)]


FAMILIES: dict[str, Callable[[Sizes], list[nn.Module]]] = {
    "mlp": _mlp,
    "cnn_pool": _cnn_pool,
    "lstm": _lstm,
    "cnn": _cnn,
    "lstm_cnn": _lstm_cnn,
    "cnn_lstm": _cnn_lstm,
}
