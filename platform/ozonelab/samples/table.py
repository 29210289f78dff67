"""Samples as named columns, for tabular models."""

from functools import lru_cache

import numpy as np

from ozonelab.samples.clock import Clock
from ozonelab.samples.samples import Samples

_DAYS_AT_ONCE = 4096


def past_columns(samples: Samples, origins: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """What all leads share, at the first station: the table and its names. Ozone's lags come last."""
    features, plain = samples.features, 1 + samples.input_count
    wanted = [(variable, lag) for variable in range(1, plain) for lag in range(features.input_lags)]
    wanted += [(variable, 0) for variable in range(plain, len(samples.variables))]
    wanted += [(0, lag) for lag in range(features.ozone_lags)]
    table = np.empty((len(wanted), len(origins)))
    for column, (variable, lag) in zip(table, wanted, strict=True):
        samples.known[0, variable].take(origins - lag, mode="clip", out=column)
    names = [
        samples.variables[variable] + (f"_lag{lag + 1}" if lag or not variable else "") for variable, lag in wanted
    ]
    return table.T, names


def lead_columns(samples: Samples, origins: np.ndarray, leads: np.ndarray) -> dict[str, np.ndarray]:
    """What depends on the target's time, at the first station."""
    columns = dict(
        zip((f"{name}_ahead" for name in samples.ahead_variables), samples.ahead(origins, leads)[0].T, strict=True)
    )
    newest = samples.same_hour_rows(origins, leads)
    for day in range(samples.features.same_hour):
        columns[f"o3_same_hour{day + 1}"] = samples.ozone[0].take(newest - day * samples.clock.per_day, mode="clip")
    return columns | (calendar(samples.clock, origins + leads) if samples.features.calendar else {})


def calendar(clock: Clock, rows: np.ndarray) -> dict[str, np.ndarray]:
    days = rows // clock.per_day
    table = _days(clock, _DAYS_AT_ONCE * (int(days.max()) // _DAYS_AT_ONCE + 1))
    columns = {name: table[name][days] for name in ("year_sin", "year_cos")}
    if clock.per_day > 1:
        phases, step = 2 * np.pi * (np.arange(clock.per_day) / clock.per_day), rows - days * clock.per_day
        columns |= {"day_sin": np.sin(phases)[step], "day_cos": np.cos(phases)[step]}
    return columns | {name: table[name][days] for name in ("saturday", "sunday")}


@lru_cache(maxsize=8)
def _days(clock: Clock, count: int) -> dict[str, np.ndarray]:
    """Kept, because every lead of every refit asks for the same days."""
    rows = np.arange(count) * clock.per_day
    phases, weekday = 2 * np.pi * (clock.day_of_year(rows) / 365.25), clock.weekday(rows)
    return {
        "year_sin": np.sin(phases),
        "year_cos": np.cos(phases),
        "saturday": (weekday == 5) * 1.0,
        "sunday": (weekday == 6) * 1.0,
    }
