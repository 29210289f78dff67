"""Radial-kernel support vector regression by libsvm's algorithm, on vectors of rows and with no kernel cache.

With few inputs, a row of the kernel is computed sooner than it is fetched from memory.
"""

from typing import Any

import numpy as np

from ozonelab.models.native.simd import advance, inlined, kernel, load, pointer, splat, store, where
from ozonelab.models.startup import before_first_fit

_LANES = 16
_MOST_ITERATIONS = 300_000
_MOST_WORK = 10**11
"""An iteration reads every input of every row, and the rest of it costs as much as ten more inputs."""
_BLOCKED = 1e15


@inlined
def _similarity(columns: Any, inputs: int, rows: int, row: int, start: int) -> Any:
    """exp(−distance²) − 1 between one row and a vector of them: a short series at a 32nd of it, doubled five times."""
    distance = splat(np.float32(0))
    for position in range(inputs):
        column = advance(columns, position * rows)
        difference = load(column, start) - column[row]
        distance = distance + difference * difference
    z = where(distance > 20, splat(np.float32(20)), distance) * (-1 / 32)
    value = ((((z * (1 / 120) + 1 / 24) * z + 1 / 6) * z + 1 / 2) * z + 1) * z
    for _ in range(5):
        value = value * (value + 2)
    return value


@inlined
def _best(values: Any, starts: Any, lanes: Any) -> tuple[float, int]:
    """The largest of the lanes' best values, and its row."""
    store(lanes, 0, values)
    store(lanes, _LANES, starts)
    best = 0
    for lane in range(1, _LANES):
        best = where(lanes[lane] > lanes[best], lane, best)
    return lanes[best], int(lanes[_LANES + best]) + best


@inlined
def _set_weight(weights: Any, up: Any, down: Any, row: int, weight: float, C: float, epsilon: float) -> None:
    """A row's residual plus `up` is what raising its weight gains, and plus `down` what lowering it loses."""
    weights[row] = weight
    up[row] = -_BLOCKED if weight >= C else -epsilon if weight >= 0 else epsilon
    down[row] = _BLOCKED if weight <= -C else epsilon if weight <= 0 else -epsilon


@kernel()
def _solve(
    X: Any, work: Any, weights: Any, C: float, epsilon: float, tolerance: float, iterations: int
) -> tuple[float, bool]:
    """Fill `weights`, and return the bias and whether it converged. `X` is inputs × rows, padded to whole vectors."""
    (inputs, rows), columns = X.shape, pointer(X)
    residuals, up, down = pointer(work[0]), pointer(work[1]), pointer(work[2])
    first_row, lanes = pointer(work[3]), pointer(work[4])
    for row in range(len(weights)):
        _set_weight(weights, up, down, row, 0.0, C, epsilon)
    zero, lowest = splat(np.float32(0)), splat(np.float32(-_BLOCKED))
    lowered, step, bias = 0, 0.0, 0.0
    for _ in range(iterations):
        # Apply the last step, and find the weight that gains most from rising.
        best, place = lowest, zero
        for start in range(0, rows, _LANES):
            change = load(first_row, start) - _similarity(columns, inputs, rows, lowered, start)
            residual = load(residuals, start) - change * step
            store(residuals, start, residual)
            gain = residual + load(up, start)
            best, place = where(gain > best, gain, best), where(gain > best, splat(np.float32(start)), place)
        top, raised = _best(best, place, lanes)

        # Its partner is the one with which the objective falls most.
        best, place, widest = lowest, zero, lowest
        for start in range(0, rows, _LANES):
            similarity = _similarity(columns, inputs, rows, raised, start)
            store(first_row, start, similarity)
            gap = splat(top) - load(residuals, start) - load(down, start)
            widest = where(gap > widest, gap, widest)
            gain = where(gap > 0, gap * gap / (splat(np.float32(1e-7)) - similarity), lowest)
            best, place = where(gain > best, gain, best), where(gain > best, splat(np.float32(start)), place)
        violation, lowered = _best(widest, place, lanes)[0], _best(best, place, lanes)[1]
        bias = top - violation / 2
        if violation < tolerance:
            return bias, True

        ceiling, floor = C if weights[raised] >= 0 else 0.0, -C if weights[lowered] <= 0 else 0.0
        rise, fall = ceiling - weights[raised], weights[lowered] - floor
        step = min((top - residuals[lowered] - down[lowered]) / (2e-7 - 2 * first_row[lowered]), rise, fall)
        _set_weight(weights, up, down, raised, ceiling if step == rise else weights[raised] + step, C, epsilon)
        _set_weight(weights, up, down, lowered, floor if step == fall else weights[lowered] - step, C, epsilon)
    return bias, False


def solve(
    X: np.ndarray, y: np.ndarray, C: float, gamma: float, epsilon: float, tolerance: float
) -> tuple[np.ndarray, float, bool]:
    """The rows' weights, the bias, and whether the search converged."""
    rows, inputs = X.shape
    padded = (rows // _LANES + 2) * _LANES
    columns, work = np.zeros((inputs, padded), np.float32), np.zeros((5, padded), np.float32)
    columns[:, :rows] = X.T * np.sqrt(gamma)
    work[0, :rows], work[1], work[2] = y, -_BLOCKED, _BLOCKED
    weights, iterations = np.empty(rows), min(_MOST_ITERATIONS, _MOST_WORK // (rows * (inputs + 10)))
    bias, converged = _solve(columns, work, weights, float(C), float(epsilon), tolerance, iterations)
    return weights, bias, converged


@before_first_fit
def _load_kernel() -> None:
    solve(np.eye(2), np.arange(2.0), C=1.0, gamma=1.0, epsilon=0.1, tolerance=0.1)
