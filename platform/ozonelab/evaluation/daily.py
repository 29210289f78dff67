"""One station's daily table as arrays. Forecasts that come without one get it from their hourly values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.evaluation.forecasts import DAY, HOUR, Columns, Forecasts
from ozonelab.evaluation.probability import BOUNDS, OBSERVED, PROBABILITIES
from ozonelab.standards.daily import RULES, SHARE_NEEDED, Measure, daily_maximum, mda8
from ozonelab.standards.limits import Standard, exceeds

MEASURES = {measure: (OBSERVED[measure], measure.value) for measure in Measure}  # measured and forecast
_NUMBERS = ["warning", *(name for one in Measure for name in (*MEASURES[one], *BOUNDS[one], *PROBABILITIES[one]))]


@dataclass
class ForecastDays:
    """Each column of the daily table as labels × days ahead × days, with NaN where there is no row.

    `days` has no gaps, and a `warning` is 1 or 0.
    """

    labels: list[str]
    ahead: list[int]
    days: np.ndarray
    has_row: np.ndarray
    origin: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, by_label: Mapping[str, Columns]) -> "ForecastDays | None":
        """None without any rows."""
        cells = {label: cell for label, cell in by_label.items() if len(cell["day"])}
        if not cells:
            return None

        def joined(name: str, kind: str) -> np.ndarray:
            return np.concatenate([np.asarray(cell[name], dtype=kind) for cell in cells.values()])

        day = joined("day", "datetime64[s]").astype("datetime64[D]")
        days = np.arange(day.min(), day.max() + DAY)
        ahead, position = np.unique(joined("days_ahead", "int"), return_inverse=True)
        label = np.repeat(np.arange(len(cells)), [len(cell["day"]) for cell in cells.values()])
        rows = label, position, (day - days[0]).astype(int)

        def grid(values: object, missing: object) -> np.ndarray:
            filled = np.full((len(cells), len(ahead), len(days)), missing)
            filled[rows] = values
            return filled

        given = [name for name in _NUMBERS if all(name in cell for cell in cells.values())]
        columns = {name: grid(joined(name, "float") if name in given else np.nan, np.nan) for name in _NUMBERS}
        origin = grid(joined("origin", "datetime64[s]"), np.datetime64("NaT", "s"))
        return cls(list(cells), ahead.tolist(), days, grid(True, False), origin, columns)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @property
    def months(self) -> np.ndarray:
        return month_of(self.days)


def month_of(times: np.ndarray) -> np.ndarray:
    """From 1 to 12."""
    return times.astype("datetime64[M]").astype(int) % 12 + 1


def hourly_means(times: np.ndarray, values: np.ndarray, step: np.timedelta64, days: pd.DatetimeIndex) -> np.ndarray:
    """Values as days × hours. Shorter steps become means, which need 75% of their values. A daily step has one slot."""
    slot, slots = (DAY, 1) if step >= DAY else (HOUR, 24)
    known = ~np.isnan(values)
    position = (times[known] - days[0].to_datetime64()) // slot
    count = np.bincount(position, minlength=len(days) * slots)
    total = np.bincount(position, values[known], len(days) * slots)
    return (total / np.where(count >= SHARE_NEEDED * (slot / step), count, np.nan)).reshape(-1, slots)


def from_hours(forecasts: Forecasts, target: str, rule: str, standard: Standard | None) -> ForecastDays | None:
    """A model warns when its MDA8 exceeds the limit."""
    times = forecasts.moments[0]
    days = pd.date_range(times[0].normalize(), times[-1].normalize())
    once = forecasts.once
    measured = hourly_means(forecasts.time[once], forecasts.observed[once], forecasts.step, days)
    hourly = measured.shape[1] > 1
    nothing = np.full(len(days), np.nan)
    if hourly:
        observed = standard.mda8(measured.ravel()) if standard else mda8(measured.ravel(), rule)
        observed_maximum = daily_maximum(measured.ravel())
    else:
        observed = measured[:, 0] if target == "mda8" else nothing
        observed_maximum = measured[:, 0] if target == "daily_max" else nothing

    tables: list[dict[str, np.ndarray]] = []
    for before, today, following in _forecast_days(forecasts, days):
        if hourly:
            eight_hour, maximum = _mda8(today, following, rule), daily_maximum(today)[..., 0]
        else:
            eight_hour, maximum = (np.where(target == name, today[..., 0], np.nan) for name in ("mda8", "daily_max"))
        origin = days.to_numpy() - before
        ahead = np.nan_to_num((days.to_numpy() - origin.astype("datetime64[D]")) / DAY)
        table = {"day": days.to_numpy(), "origin": origin, "days_ahead": ahead, "maximum": maximum}
        table |= {"observed": observed, "observed_maximum": observed_maximum, "mda8": eight_hour}
        if standard:
            table |= {"observed": standard.truncated(observed), "mda8": standard.truncated(eight_hour)}
            table["warning"] = exceeds(table["mda8"], standard.limit_8h)
        tables.append({name: np.broadcast_to(values, maximum.shape) for name, values in table.items()})
    if not tables:
        return None
    columns = {name: np.hstack([table[name] for table in tables]) for name in tables[0]}
    return ForecastDays.of(
        {label: {name: rows[pair] for name, rows in columns.items()} for pair, label in enumerate(forecasts.labels)}
    )


def _forecast_days(
    forecasts: Forecasts, days: pd.DatetimeIndex
) -> Iterator[tuple[np.timedelta64, np.ndarray, np.ndarray]]:
    """For each day ahead: how long before that day the origin is, the day's values, and the next day's.

    Only the origin nearest to midnight counts. Values are labels × days × hours, and both come from the same origin.
    """

    def values(rows: np.ndarray) -> np.ndarray:
        return np.stack([hourly_means(forecasts.time[rows], own[rows], forecasts.step, days) for own in predicted])

    def a_day_later(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values[:, 1:], np.full_like(values[:, :1], np.nan)], axis=1)

    predicted = forecasts.predicted
    if not (forecasts.lead > 0).any():
        today = values(np.arange(len(forecasts.time)))
        yield np.timedelta64("NaT", "s"), today, a_day_later(today)
        return
    issued = forecasts.origin + forecasts.step
    clock = issued - issued.astype("datetime64[D]")
    chosen = min(pd.unique(clock), key=lambda time: (min(time, DAY - time), time))
    after_issue = (forecasts.time.astype("datetime64[D]") - issued.astype("datetime64[D]")).astype(int)
    usable = (clock == chosen) & (after_issue >= 0)
    for day in np.unique(after_issue[usable]):
        today, following = (values(np.flatnonzero(usable & (after_issue == number))) for number in (day, day + 1))
        yield day * DAY - chosen + forecasts.step, today, a_day_later(following)


def _mda8(today: np.ndarray, following: np.ndarray, rule: str) -> np.ndarray:
    """By label and day. The evening before comes from the previous origin."""
    if not RULES[rule].hours_after:
        return mda8(today.reshape(len(today), -1), rule)
    # Past its last lead a forecast repeats its own morning: the next origin's would be a look ahead.
    morning = np.where(np.isnan(following), today, following)
    return mda8(np.concatenate([today, morning], axis=2), rule)[..., 0]
