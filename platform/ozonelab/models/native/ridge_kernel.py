"""Ridge regressions of many leads, from sums of squares that rows can join and leave. A vector holds eight leads.

LAPACK is several times slower on matrices this small, and a year of daily refits solves nine thousand of them.
"""

import math
from typing import Any

import numpy as np

from ozonelab.models.native.simd import advance, inlined, kernel, load, pointer, splat, store, where

LANES = 8
_ROWS_AT_ONCE = 32
_SPARE = 3
"""`_dots` takes four rows at a time, so its matrix and its output have so many more."""


@inlined
def _dots(matrix: Any, stride: int, first: int, end: int, vector: Any, length: int, out: Any) -> None:
    """`out[row] = matrix[row, :length] @ vector`, from the row `first` to `end`."""
    step = stride * LANES
    for row in range(first, end, 4):
        start = advance(matrix, row * step)
        a = b = c = d = splat(0.0)
        for at in range(0, length * LANES, LANES):
            factor = load(vector, at)
            a = a + load(start, at) * factor
            b = b + load(start, at + step) * factor
            c = c + load(start, at + 2 * step) * factor
            d = d + load(start, at + 3 * step) * factor
        store(out, row * LANES, a)
        store(out, (row + 1) * LANES, b)
        store(out, (row + 2) * LANES, c)
        store(out, (row + 3) * LANES, d)


@kernel()
def _add(shared: Any, own: Any, counted: Any, sign: float, state: Any) -> None:
    sums, shift, squares, work, spare = state
    size, leads, table, out = sums.shape[1], own.shape[2], pointer(work), pointer(spare)
    first_own = 1 + shared.shape[1]
    for group in range(len(sums)):
        for start in range(0, len(own), _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, len(own) - start)
            for place in range(count):
                row = start + place
                counts = load(pointer(counted), row * leads + group * LANES) > 0.0
                for column in range(size):
                    if column >= first_own:
                        value = load(pointer(own), (row * own.shape[1] + column - first_own) * leads + group * LANES)
                    else:
                        value = splat(shared[row, column - 1] if column else 1.0)
                    value = value - load(pointer(shift), column * leads + group * LANES)
                    store(table, (column * count + place) * LANES, where(counts, value, 0.0))
            for column in range(size):
                _dots(table, count, column, size, advance(table, column * count * LANES), count, out)
                total = advance(pointer(sums), (group * size + column) * size * LANES)
                for at in range(column * LANES, size * LANES, LANES):
                    store(total, at, load(total, at) + load(out, at) * sign)
                at = column * leads + group * LANES
                store(pointer(squares), at, load(pointer(squares), at) + load(out, column * LANES))


@kernel()
def _solve(alpha: float, floor: float, state: Any, weights: Any) -> None:
    """By the factors L D L' of the sums. `factors` holds L D, whose last row belongs to the target."""
    sums, shift, squares, work, spare = state
    size, leads = sums.shape[1], weights.shape[1]
    factors, out = pointer(work), pointer(spare)
    scaled, inverse = advance(out, spare.shape[1]), advance(out, 2 * spare.shape[1])
    for group in range(len(sums)):
        total = advance(pointer(sums), group * size * size * LANES)
        rows = where(load(total, 0) > 0.5, load(total, 0), 1.0)
        penalty = splat(alpha) / rows
        penalty = where(penalty > floor, penalty, floor)
        for column in range(size - 1):
            for at in range(0, column * LANES, LANES):
                store(scaled, at, load(factors, column * size * LANES + at) * load(inverse, at))
            _dots(factors, size, column, size, scaled, column, out)
            for row in range(column, size):
                value = load(total, (column * size + row) * LANES) - load(out, row * LANES)
                store(factors, (row * size + column) * LANES, value)
            diagonal = (column * size + column) * LANES
            pivot = rows
            if column:
                mean = load(total, column * LANES) / rows
                variation = load(total, diagonal) - mean * mean * rows
                at = column * leads + group * LANES
                centre = mean + load(pointer(shift), at)
                rounding = centre * centre * rows * 1e-20 + load(pointer(squares), at) * 1e-13
                pivot = where(variation > rounding, load(factors, diagonal) + variation * penalty, 0.0)
            store(inverse, column * LANES, where(pivot > 0.0, splat(1.0) / pivot, 0.0))  # 0 drops a constant input

        target = advance(factors, (size - 1) * size * LANES)
        intercept = load(pointer(shift), (size - 1) * leads + group * LANES)
        for column in range(size - 2, -1, -1):
            weight = load(target, column * LANES) * load(inverse, column * LANES)
            for at in range(0, column * LANES, LANES):
                store(target, at, load(target, at) - load(factors, column * size * LANES + at) * weight)
            at = column * leads + group * LANES
            intercept = intercept - weight * load(pointer(shift), at)
            store(pointer(weights), at, weight if column else weight + intercept)


class LeadSums:
    """For each lead, the sums of products of a constant, the inputs and the target.

    `shared` inputs are rows × inputs. A lead's `own`, with its target last, are rows × inputs × leads. The number of
    leads is a multiple of `LANES`.
    """

    def __init__(self, shift: np.ndarray) -> None:
        """`shift` is a typical row for each lead, as columns × leads. Taking it off keeps the sums precise."""
        size, leads = len(shift) + 1, shift.shape[1]
        self._shift = np.ascontiguousarray(np.vstack([np.zeros(leads), shift]))
        self._sums = _aligned_zeros(leads // LANES, size, size, LANES)
        # All squares that ever joined or left the sums say how much rounding those may hold.
        squares = np.zeros((size, leads))
        work = _aligned_zeros(size + _SPARE, max(size, _ROWS_AT_ONCE), LANES)
        self._state = self._sums, self._shift, squares, work, _aligned_zeros(3, (size + _SPARE) * LANES)

    @property
    def rows(self) -> np.ndarray:
        """How many each lead has."""
        return self._sums[:, 0, 0].flatten()

    def add(self, shared: np.ndarray, own: np.ndarray, counted: np.ndarray, sign: float = 1.0) -> None:
        """`counted` is rows × leads. A `sign` of -1 takes the rows out again."""
        arrays = (np.ascontiguousarray(array, float) for array in (shared, own, counted))
        _add(*arrays, sign, self._state)

    def solve(self, alpha: float, floor: float) -> np.ndarray:
        """The intercept and the coefficients × leads. The penalty is on standardised inputs, and at least `floor`
        for each row."""
        weights = np.empty_like(self._shift[1:])
        _solve(float(alpha), floor, self._state, weights)
        return weights


def _aligned_zeros(*shape: int) -> np.ndarray:
    """A vector that straddles two cache lines takes twice as long to read."""
    count = math.prod(shape)
    padded = np.zeros(count + LANES)
    start = -padded.ctypes.data // padded.itemsize % LANES
    return padded[start : start + count].reshape(shape)
