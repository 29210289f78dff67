"""Trains sixteen one-layer networks at once, one in each lane of a vector.

Parameters are `[unit, input, lane]`. The last input is a constant 1, and one more column holds each unit's weight
in the output. One more unit holds, in that column, the output's bias. The units are tanh: the sigmoid, rescaled.
"""

from typing import Any

import numpy as np

from ozonelab.models.native.simd import advance, inlined, kernel, load, pointer, splat, sqrt, store, where
from ozonelab.models.startup import before_first_fit

LANES = 16
BATCH = 32
RATE = 0.02
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's two decay rates


@inlined
def _tanh(z: Any) -> Any:
    """A Padé approximant, within 1e-4."""
    z = where(z > 4.97, splat(np.float32(4.97)), where(z > -4.97, z, -4.97))
    square = z * z
    above = ((square + 378) * square + 17325) * square + 135135
    return z * above / (((square * 28 + 3150) * square + 62370) * square + 135135)


@inlined
def _forward(x: Any, rows: int, parameters: Any, units: int, inputs: int, hidden: Any, output: Any) -> None:
    """Fill `hidden[unit, row]` and `output[row]` for a batch."""
    for row in range(rows):
        total = load(parameters, (units * (inputs + 1) + inputs) * LANES)
        for unit in range(units):
            weights, z = advance(parameters, unit * (inputs + 1) * LANES), splat(np.float32(0))
            for i in range(inputs):
                z = z + load(weights, i * LANES) * x[row * inputs + i]
            activation = _tanh(z)
            store(hidden, (unit * BATCH + row) * LANES, activation)
            total = total + activation * load(weights, inputs * LANES)
        store(output, row * LANES, total)


@inlined
def _adam(parameters: Any, moments: Any, index: int, gradient: Any, rate: float) -> None:
    first = load(moments, 2 * index * LANES) * MOMENTUM + gradient * (1 - MOMENTUM)
    # The small constants keep both moments away from denormal numbers, which are slow.
    second = load(moments, (2 * index + 1) * LANES) * MEMORY + gradient * gradient * (1 - MEMORY) + 1e-12
    store(moments, 2 * index * LANES, first + 1e-20)
    store(moments, (2 * index + 1) * LANES, second)
    store(parameters, index * LANES, load(parameters, index * LANES) - first * rate / sqrt(second))


@kernel()
def _train(
    X: Any, y: Any, counts: Any, steps: int, parameters: Any, moments: Any, activations: Any, outputs: Any
) -> None:
    """Adam on batches of consecutive rows, at a rate that falls to 0. `counts[row, lane]` weighs the squared errors."""
    (row_count, inputs), units = X.shape, len(parameters) - 1
    weights, state, hidden, errors = pointer(parameters), pointer(moments), pointer(activations), pointer(outputs)
    batches = (row_count + BATCH - 1) // BATCH
    for step in range(steps):
        start = step % batches * row_count // batches
        rows = (step % batches + 1) * row_count // batches - start
        x, rate = advance(pointer(X), start * inputs), RATE * (1 - step / steps)
        _forward(x, rows, weights, units, inputs, hidden, errors)
        gradient = splat(np.float32(0))
        for row in range(rows):
            error = (load(errors, row * LANES) - y[start + row]) * load(pointer(counts), (start + row) * LANES)
            store(errors, row * LANES, error)
            gradient = gradient + error
        _adam(weights, state, units * (inputs + 1) + inputs, gradient, rate)
        for unit in range(units):
            first, deltas = unit * (inputs + 1), advance(hidden, unit * BATCH * LANES)
            outgoing, gradient = load(weights, (first + inputs) * LANES), splat(np.float32(0))
            for row in range(rows):
                activation, error = load(deltas, row * LANES), load(errors, row * LANES)
                gradient = gradient + error * activation
                store(deltas, row * LANES, (error - error * activation * activation) * outgoing)
            _adam(weights, state, first + inputs, gradient, rate)
            for i in range(inputs):
                gradient = splat(np.float32(0))
                for row in range(rows):
                    gradient = gradient + load(deltas, row * LANES) * x[row * inputs + i]
                _adam(weights, state, first + i, gradient, rate)


@kernel()
def _evaluate(X: Any, parameters: Any, activations: Any, outputs: Any) -> None:
    """Fill `outputs[row, lane]`."""
    (row_count, inputs), units = X.shape, len(parameters) - 1
    for start in range(0, row_count, BATCH):
        x, output = advance(pointer(X), start * inputs), advance(pointer(outputs), start * LANES)
        _forward(x, min(BATCH, row_count - start), pointer(parameters), units, inputs, pointer(activations), output)


def train(X: np.ndarray, y: np.ndarray, counts: np.ndarray, steps: int, parameters: np.ndarray) -> None:
    """Train a group of `LANES` networks in place. All arrays are float32, and the last column of `X` is 1."""
    moments, outputs = np.zeros(2 * parameters.size, np.float32), np.empty((BATCH, LANES), np.float32)
    _train(X, y, counts, int(steps), parameters, moments, _activations(parameters), outputs)


def evaluate(X: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Rows × the group's networks."""
    outputs = np.empty((len(X), LANES), np.float32)
    _evaluate(X, parameters, _activations(parameters), outputs)
    return outputs


def _activations(parameters: np.ndarray) -> np.ndarray:
    return np.empty((len(parameters) - 1, BATCH, LANES), np.float32)


@before_first_fit
def _load_kernels() -> None:
    X, parameters = np.ones((1, 2), np.float32), np.zeros((2, 3, LANES), np.float32)
    train(X, np.ones(1, np.float32), np.ones((1, LANES), np.float32), 1, parameters)
    evaluate(X, parameters)
