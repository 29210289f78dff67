"""Samples as named columns, for tabular models."""

import numpy as np

from ozonelab.samples.clock import Clock
from ozonelab.samples.samples import Samples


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
    cycles = {"year": (np.arange(366) / 365.25, clock.day_of_year(rows))}
    if clock.per_day > 1:
        cycles["day"] = np.arange(clock.per_day) / clock.per_day, rows % clock.per_day
    columns = {
        f"{name}_{wave.__name__}": wave(2 * np.pi * phases)[position]
        for name, (phases, position) in cycles.items()
        for wave in (np.sin, np.cos)
    }
    weekday = clock.weekday(rows)
    return columns | {"saturday": (weekday == 5) * 1.0, "sunday": (weekday == 6) * 1.0}
