"""CNN24-LSTM in our training loop beside a plain torch loop: the same network, rows and batches, on one thread."""

import math
import time

import numpy as np
import torch
from harness import TINY, header, row
from samples_of import refit_samples
from torch import nn

from ozonelab.data.sources.demo import simulate
from ozonelab.models.deep.window import WindowNetwork, hold_out
from ozonelab.samples.samples import Samples

WINDOW, LEADS, BATCH = 240, 48, 512


class Plain(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.convolution = nn.Sequential(nn.Conv1d(inputs, 100, 24, stride=24), nn.Dropout(0.2))
        self.lstm, self.output = nn.LSTM(100, 32, batch_first=True), nn.Linear(32, LEADS)

    def forward(self, window: torch.Tensor) -> torch.Tensor:
        return self.output(self.lstm(self.convolution(window).transpose(1, 2))[1][0][0])


def demo_samples() -> Samples:
    features = {"inputs": ["weather", "nox"], "rolling": {"nox": [8]}, "ozone_lags": WINDOW}
    experiment = {"task": {"horizon": LEADS}, "feature_sets": {"window": features}}
    return refit_samples(simulate(stations=1, years=1) if TINY else simulate(stations=1), experiment, [0])[0][0]


def ours(samples: Samples, epochs: int) -> float:
    return min(WindowNetwork(epochs=epochs).fit(samples).describe()["loss_curve"]["validation"])


def plain(samples: Samples, epochs: int) -> float:
    """It is given the same scaling, fused optimiser and flushing of denormal numbers, and reads windows from a view."""
    known, ozone = samples.known[0], samples.targets()[0]
    scaled = (known - known.mean(axis=1, keepdims=True)) / np.ptp(known, axis=1, keepdims=True)
    series = torch.tensor(np.pad(scaled, ((0, 0), (WINDOW - 1, 0)), "edge"), dtype=torch.float32).contiguous()
    windows = series.unfold(1, WINDOW, 1).transpose(0, 1)
    targets = torch.tensor((ozone - np.nanmean(ozone)) / (np.nanmax(ozone) - np.nanmin(ozone)), dtype=torch.float32)
    training, validation = hold_out(samples.origins, LEADS)
    torch.manual_seed(0)
    module, order, best = Plain(len(known)), np.random.default_rng(0), math.inf
    torch.set_flush_denormal(True)
    optimiser = torch.optim.Adam(module.parameters(), lr=1e-3, fused=True)

    def loss(rows: np.ndarray) -> torch.Tensor:
        wanted = targets.index_select(0, torch.from_numpy(rows))
        measured = ~wanted.isnan()
        errors = (module(windows.index_select(0, torch.from_numpy(samples.origins[rows]))) - wanted.nan_to_num()).abs()
        return (errors * measured).sum() / measured.sum()

    for _ in range(epochs):
        module.train()
        for rows in np.array_split(order.permutation(training), math.ceil(len(training) / BATCH)):
            optimiser.zero_grad()
            loss(rows).backward()
            optimiser.step()
        module.eval()
        with torch.no_grad():
            best = min(best, loss(validation).item())
    return best


def main(epochs: int = 6, rounds: int = 2) -> None:
    torch.set_num_threads(1)
    samples, loops = demo_samples(), {"plain torch": plain, "ozonelab": ours}
    results = dict.fromkeys(loops, (math.inf, math.inf))
    # The quickest of several turns leaves out imports and a busy moment of the machine.
    for name, loop in [*loops.items()] * rounds:
        start = time.process_time()
        loss = loop(samples, epochs)
        results[name] = min(results[name], ((time.process_time() - start) / epochs, loss))
    header("CNN24-LSTM", "CPU seconds an epoch", "Speed-up", "Validation loss")
    for name, (seconds, loss) in results.items():
        row(name, f"{seconds:.2f}", f"{results['plain torch'][0] / seconds:.1f}×", f"{loss:.4f}")


if __name__ == "__main__":
    main(1, 1) if TINY else main()
