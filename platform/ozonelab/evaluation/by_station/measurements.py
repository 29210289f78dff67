"""One station's measurements, described in a few numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.evaluation.forecasts import DAY, HOUR
from ozonelab.evaluation.residuals import autocorrelation, on_clock, partial_autocorrelation

MOST_VARIABLES = 16
BOX = [0.05, 0.25, 0.5, 0.75, 0.95]
_BOX_ROWS, _SAMPLE_ROWS = 250_000, 50_000  # shared among the stations
_FEWEST_BOX_ROWS = 5000
_LONGEST_FILL = 6  # steps


@dataclass
class Measurements:
    """The dicts go by variable: ozone, and the first others that have values."""

    step: np.timedelta64
    """The commonest."""
    months: np.ndarray
    coverage: dict[str, np.ndarray]
    """The percentage of each month's steps that have a value."""
    quantiles: dict[str, np.ndarray]
    """At the levels BOX."""
    sample: dict[str, np.ndarray]
    """The same random rows of each."""
    by_hour: np.ndarray
    """Mean ozone, from midnight."""
    by_month: np.ndarray
    autocorrelation: np.ndarray
    partial_autocorrelation: np.ndarray


def describe(table: pd.DataFrame, stations: int) -> Measurements | None:
    """From a station's time, o3 and other variables. None unless it has two different times."""
    if not table["time"].is_monotonic_increasing:
        table = table.sort_values("time")
    times = table["time"].to_numpy()
    gaps = np.diff(times)
    distinct, counts = np.unique(gaps[gaps > np.timedelta64(0, "s")], return_counts=True)
    if not len(distinct):
        return None
    step, variables = distinct[counts.argmax()], _variables(table)
    months = np.arange(times[0].astype("datetime64[M]"), times[-1].astype("datetime64[M]") + 2)
    edges, steps = np.searchsorted(times, months.astype(times.dtype)), np.diff(months.astype("datetime64[D]")) / step
    ozone, month = variables["o3"], np.repeat(months[:-1].astype(int) % 12, np.diff(edges))
    rows = _random_rows(len(times), max(_BOX_ROWS // stations, _FEWEST_BOX_ROWS))
    series, lags = on_clock(times, ozone, step), int(np.clip(3 * DAY / step, 30, 300))
    return Measurements(
        step=step,
        months=months[:-1],
        coverage={name: _coverage(values, edges, steps) for name, values in variables.items()},
        quantiles={name: box(values[rows]) for name, values in variables.items()},
        sample={name: values[rows[: max(_SAMPLE_ROWS // stations, 1)]] for name, values in variables.items()},
        by_hour=_means((times - months[0].astype(times.dtype)) // HOUR % 24, ozone, 24),
        by_month=_means(month, ozone, 12),
        autocorrelation=autocorrelation(series, lags),
        # Correlations from different sets of pairs make the recursion unstable, so here gaps are filled.
        partial_autocorrelation=partial_autocorrelation(autocorrelation(_filled(series), lags)),
    )


def _variables(table: pd.DataFrame) -> dict[str, np.ndarray]:
    variables = {"o3": table["o3"].to_numpy(dtype=float)}
    for name, column in table.items():
        if len(variables) < MOST_VARIABLES and name not in ("station", "o3") and column.dtype.kind in "fiu":
            values = column.to_numpy(dtype=float)
            if not np.isnan(values).all():
                variables[str(name)] = values
    return variables


def _random_rows(count: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


def _coverage(values: np.ndarray, edges: np.ndarray, steps: np.ndarray) -> np.ndarray:
    missing = np.searchsorted(np.flatnonzero(np.isnan(values)), edges)
    return (100 * (np.diff(edges - missing) / steps)).clip(max=100).round().astype(np.uint8)


def box(values: np.ndarray) -> np.ndarray:
    """The quantiles at BOX of the values that are known."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return np.full(len(BOX), np.nan)
    return np.interp(np.multiply(BOX, len(ordered) - 1), np.arange(len(ordered)), ordered)


def _means(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    known = ~np.isnan(values)
    count = np.bincount(group[known], minlength=groups)
    return np.bincount(group[known], values[known], groups) / np.where(count > 0, count, np.nan)


def _filled(series: np.ndarray) -> np.ndarray:
    """A gap's first steps lie on the line across it, and the rest are the mean."""
    missing = np.isnan(series)
    known, gaps = np.flatnonzero(~missing), np.flatnonzero(missing)
    if not len(known):
        return series
    previous = np.searchsorted(known, gaps) - 1
    near = (previous >= 0) & (gaps - known[previous] <= _LONGEST_FILL)
    filled = series.copy()
    filled[gaps] = np.where(near, np.interp(gaps, known, series[known]), series[known].mean())
    return filled
