"""Checks on what users supply: functions that read the future, and columns that are made from future ozone."""

import numpy as np
import pandas as pd

from ozonelab.data.variables import VARIABLES
from ozonelab.errors import DataError, SpecError
from ozonelab.samples.columns import Columns, column_of
from ozonelab.samples.derived.inputs import Derived
from ozonelab.samples.panel import Panel, take
from ozonelab.samples.timing import delay, is_origin
from ozonelab.spec.task import Task
from ozonelab.standards.daily import RULES, mda8

_CUTS = 6
_MOST_ROWS, _ROWS_PER_TERM = 5000, 3
_HALF_DAYS = 16
_UNEXPLAINED = 0.005
"""Of a column's variance. No instrument follows ozone this closely: a column that does was computed from it."""
_FUTURE_GAIN = 10
"""Future ozone must shrink what past ozone leaves unexplained so many times."""


def check_function(derived: Derived, panel: Panel, station: int) -> None:
    """A function reads the future if its values change when later rows are withheld."""
    whole = derived.values(panel, station, len(panel))
    measured = np.flatnonzero(~np.isnan(whole))
    # Filling a gap from the value after it shows only where the data ends inside that gap.
    gaps = [np.flatnonzero(np.isnan(panel.values[name][station])) for name in derived.reads if name in panel.values]
    random = np.random.default_rng(0)
    for rows in (measured, *(np.intersect1d(rows, measured) for rows in gaps)):
        for last in random.choice(rows, min(_CUTS, len(rows)), replace=False):
            so_far = derived.values(panel, station, last + 1)
            differs = ~np.isclose(so_far, whole[: last + 1], rtol=1e-7, atol=1e-9, equal_nan=True)
            if differs.any():
                changed, end = panel.clock.times(np.array([differs.argmax(), last])).tolist()
                raise SpecError(
                    f"the derived input {derived.name} reads the future: its value at {changed:%Y-%m-%d %H:%M} changes "
                    f"when the rows after {end:%Y-%m-%d %H:%M} are withheld. Use no centred window, backward fill, "
                    "interpolation or statistic of the whole series."
                )


def supplied_columns(columns: Columns) -> list[tuple[str, bool]]:
    """The user's own columns among those that are read, each with whether it is read ahead."""
    read = [(name, False) for name in columns.past]
    read += [(name, True) for name in columns.ahead if name not in columns.issued]
    return [(name, ahead) for name, ahead in read if column_of(name) not in VARIABLES]


def check_column(name: str, ahead: bool, panel: Panel, station: int, task: Task) -> None:
    """Refuse a column that is all but exactly a function of ozone which its origin is still to forecast."""
    ozone = pd.Series(panel.values["o3"][station]).interpolate(limit_direction="both").to_numpy()
    origins = np.flatnonzero(is_origin(task, panel.clock, np.arange(len(panel))))
    rows = origins + task.leads[-1] if ahead else origins - delay(task, panel.clock, name)
    values = take(panel.values[name], rows)[station]
    kept = np.flatnonzero(~np.isnan(values))
    kept = kept[np.unique(np.linspace(0, len(kept) - 1, min(len(kept), _MOST_ROWS)).astype(int))]
    if not len(kept):
        return
    first_target = origins[kept] + task.leads[0]
    terms, last_rows = _ozone_around(ozone, rows[kept], panel.clock.per_day)
    is_past = (last_rows < first_target[:, None]).all(axis=0)
    if len(kept) < _ROWS_PER_TERM * terms.shape[1] or not (variance := values[kept].var()):
        return
    with_future, without = _unexplained(values[kept], terms), _unexplained(values[kept], terms[:, is_past])
    if with_future < _UNEXPLAINED * variance and without > _FUTURE_GAIN * with_future + 1e-5 * variance:
        raise DataError(
            f"the column {name} gives away the ozone that is to be forecast: at {panel.stations[station]} it can be "
            "computed from later ozone, as a centred mean or a day's maximum can. Leave it out, or say with "
            "task.delay how late it is known."
        )


def _ozone_around(ozone: np.ndarray, rows: np.ndarray, per_day: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows × terms from which most summaries of ozone can be added up, and the last row that each term reads."""
    near, half_day = max(per_day, 3), max(per_day // 2, 1)
    last_rows = [rows[:, None] + np.arange(-near, near + 1)]
    terms = [ozone.take(last_rows[0], mode="clip")]

    totals = np.concatenate([[0], ozone.cumsum()])
    for start in (-near - _HALF_DAYS * half_day, near + 1):
        edges = rows[:, None] + start + half_day * np.arange(_HALF_DAYS + 1)
        terms.append(np.diff(totals.take(edges, mode="clip")) / half_day)
        last_rows.append(edges[:, 1:] - 1)

    if per_day > 1:
        by_day = np.pad(ozone, (0, -len(ozone) % per_day), mode="edge").reshape(-1, per_day)
        summaries = [by_day.max(axis=1), by_day.mean(axis=1)]
        if per_day == 24:
            summaries += [mda8(by_day.ravel(), name) for name, rule in RULES.items() if not rule.hours_after]
        days = rows[:, None] // per_day + np.array([-1, 0, 1])
        terms += [summary.take(days, mode="clip") for summary in summaries]
        last_rows += [(days + 1) * per_day - 1] * len(summaries)
    return np.hstack(terms), np.hstack(last_rows)


def _unexplained(values: np.ndarray, terms: np.ndarray) -> float:
    """The variance that a linear fit leaves, without the worst fifth of the rows, where gaps and spikes lie."""
    design = np.column_stack([terms, np.ones(len(values))])
    kept = np.ones(len(values), bool)
    for _ in range(3):
        squares = (values - design @ np.linalg.lstsq(design[kept], values[kept])[0]) ** 2
        kept = squares <= np.quantile(squares, 0.8)
    return float(squares[kept].sum() / max(kept.sum() - design.shape[1], 1))
