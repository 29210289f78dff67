"""The Kalman filter of an ARIMA process with unit noise. Its state is today's value and the next forecasts."""

import math
from typing import Any

import numpy as np

from ozonelab.models.native.simd import inlined, kernel
from ozonelab.models.startup import before_first_fit

_BURN_IN = 500
_UNKNOWN_LEVEL = 1e6
_SETTLED = 1e-12
_LARGE_PRODUCT = 1e100


@inlined
def _polynomial(free: Any, start: int, count: int, coefficients: Any) -> None:
    """Any real numbers stand for partial autocorrelations, and so for a polynomial with no root in the unit circle."""
    for lag in range(len(coefficients)):
        coefficients[lag] = 0.0
    for order in range(count):
        partial = free[start + order] / math.sqrt(1 + free[start + order] ** 2)
        for low in range((order + 1) // 2):
            first, second = coefficients[low], coefficients[order - 1 - low]
            coefficients[low], coefficients[order - 1 - low] = first - partial * second, second - partial * first
        coefficients[order] = partial


@inlined
def _spread(size: int, covariance: Any, ar: Any, response: Any) -> None:
    """The state's covariance one day later. Its spare last row takes the forecast that the state gains."""
    for column in range(size + 1):
        total = 0.0
        for lag in range(size):
            total += ar[size - 1 - lag] * (covariance[lag, column] if column < size else covariance[size, lag])
        covariance[size, column] = total
    for row in range(size):
        for column in range(row + 1):
            value = covariance[row + 1, column + 1] + response[row] * response[column]
            covariance[row, column] = covariance[column, row] = value


@inlined
def _start(free: Any, p: int, d: int, q: int, ar: Any, response: Any, covariance: Any) -> None:
    """Fill in the autoregression, differences included, the response to a shock, and the first day's covariance."""
    size = len(ar)
    _polynomial(free, 0, p, ar)
    for _ in range(d):
        for lag in range(size - 1, 0, -1):
            ar[lag] -= ar[lag - 1]
        ar[0] += 1
    _polynomial(free, p, q, response[1:])
    response[0] = 1.0
    for day in range(1, size):
        response[day] = -response[day]
        for lag in range(day):
            response[day] += ar[lag] * response[day - 1 - lag]
    for row in range(size):
        for column in range(size):
            covariance[row, column] = _UNKNOWN_LEVEL if d else 0.0
    for _ in range(_BURN_IN):
        before = covariance[0, 0] + covariance[size - 1, size - 1]
        _spread(size, covariance, ar, response)
        if covariance[0, 0] + covariance[size - 1, size - 1] - before < _SETTLED:
            break


@inlined
def _filter(size: int, mean: float, series: Any, counts: Any, work: Any, states: Any, errors: Any) -> None:
    ar, response, gain, covariance = work[0, :size], work[1, :size], work[2, :size], work[3:]
    certain_days, variance, precision = 0, 1.0, 1.0
    log_total, product, total = 0.0, 1.0, 0.0
    for day in range(len(series)):
        following = 0.0
        for lag in range(size):
            following += ar[size - 1 - lag] * states[day, lag]
        expected = states[day, 1] if size > 1 else following
        error = series[day] - mean - expected
        if math.isnan(error):
            certain_days, error = 0, 0.0
            _spread(size, covariance, ar, response)
        elif certain_days < 2:  # from then on the gain stays as it is, until there is a gap
            variance, left = max(covariance[0, 0], 1.0), 0.0
            precision = 1 / variance
            for row in range(size):
                gain[row] = covariance[row, 0] * precision
            for row in range(size):
                for column in range(size):
                    covariance[row, column] -= gain[row] * gain[column] * variance
                left += covariance[row, row]
            certain_days += left < _SETTLED
            _spread(size, covariance, ar, response)
        for lag in range(size - 1):
            states[day + 1, lag] = states[day, lag + 1] + gain[lag] * error
        states[day + 1, size - 1] = following + gain[size - 1] * error
        errors[day] = error * math.sqrt(precision * counts[day])
        total += counts[day]
        # One logarithm serves many days.
        if counts[day] == 1 and product < _LARGE_PRODUCT:
            product *= variance
        elif counts[day]:
            log_total, product = log_total + math.log(product) + counts[day] * math.log(variance), 1.0
    factor = math.exp((log_total + math.log(product)) / (2 * max(total, 1.0)))
    for day in range(len(series)):
        errors[day] *= factor


@kernel()
def _kalman(free: Any, p: int, d: int, q: int, series: Any, counts: Any, work: Any, states: Any, errors: Any) -> None:
    """Fill `states[day + 1]`, and `errors`, whose sum of squares falls as the likelihood, weighed by `counts`, rises.

    `free` holds p + q free numbers and then, without differences, the mean. `series` may have gaps. `work` has four
    more rows, and one more column, than the state has numbers. Its first row is left holding the autoregression.
    """
    size = work.shape[1] - 1
    _start(free, p, d, q, work[0, :size], work[1, :size], work[3:])
    mean = 0.0 if d else free[p + q]
    # With a constant size the compiler unrolls the loops, which for small states take longer than their arithmetic.
    if size == 2:
        _filter(np.int64(2), mean, series, counts, work, states, errors)
    elif size == 3:
        _filter(np.int64(3), mean, series, counts, work, states, errors)
    else:
        _filter(size, mean, series, counts, work, states, errors)


class KalmanFilter:
    """The filter of one series, which may have gaps. `counts` says how often each day counts in the likelihood.
    `free` holds p + q free numbers and then, without differences, the mean."""

    def __init__(self, orders: tuple[int, int, int], series: np.ndarray, counts: np.ndarray) -> None:
        p, d, q = map(int, orders)
        size = max(p + d, q + 1)
        self._work, self._states = np.zeros((size + 4, size + 1)), np.zeros((len(series) + 1, size))
        self._arguments = p, d, q, series, counts, self._work, self._states

    def errors(self, free: np.ndarray) -> np.ndarray:
        """Their sum of squares falls as the likelihood rises."""
        errors = np.empty(len(self._states) - 1)
        _kalman(free, *self._arguments, errors)
        return errors

    def states(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state before each day, and the weights that give a state's next number from those before it."""
        self.errors(free)
        return self._states, self._work[0, -2::-1]


@before_first_fit
def _load_kernel() -> None:
    KalmanFilter((1, 0, 0), np.zeros(2), np.ones(2)).errors(np.zeros(2))
