"""One station's forecasts as a forecasting office would issue them: once a day, scored per forecast day."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.evaluation.air_quality import DATA_NEEDED, contingency, forecast_mqi
from ozonelab.evaluation.forecasts import DAY, HOUR, Forecasts
from ozonelab.standards.daily import mda8_of_days, with_own_morning
from ozonelab.standards.limits import Standard
from ozonelab.standards.units import ozone_factor

MDA8, DAILY_MAX = "MDA8", "daily 1-hour maximum"


@dataclass
class Days:
    """Values by series (the measured one, then each pair's), by day and, unless the step is a day, by hour."""

    values: np.ndarray
    following: np.ndarray  # the next day, as far as it was known at the same origin
    target: str
    period: int  # the number of days that the test should cover

    def measure(self, name: str, rule: str = "eu") -> np.ndarray:
        """MDA8 or the 1-hour maximum by series and day, NaN where the forecasts do not give it."""
        hours = self.values.shape[2]
        if hours == 1:
            given = {"mda8": MDA8, "daily_max": DAILY_MAX}.get(self.target) == name
            return np.where(given, self.values[..., 0], np.nan)
        if name == DAILY_MAX:
            covered = (~np.isnan(self.values)).sum(axis=2) >= DATA_NEEDED * hours
            return np.where(covered, np.fmax.reduce(self.values, axis=2), np.nan)
        return mda8_of_days(self.values, self.following, rule)


def _daily_origin(forecasts: Forecasts) -> tuple[np.ndarray, np.ndarray]:
    """The rows from the origin nearest to midnight, and their forecast days, 0 being the first."""
    if not (forecasts.lead > 0).any():
        return np.arange(len(forecasts.time)), np.zeros(len(forecasts.time), dtype=int)
    issued = forecasts.origin + forecasts.step
    clock = issued - issued.astype("datetime64[D]")
    chosen = min(pd.unique(clock), key=lambda time: (min(time, DAY - time), time))
    forecast_day = (forecasts.time.astype("datetime64[D]") - issued.astype("datetime64[D]")).astype(int)
    rows = np.flatnonzero((clock == chosen) & (forecast_day >= 0))
    return rows, forecast_day[rows]


def forecast_days(forecasts: Forecasts, target: str) -> Iterator[tuple[int, Days]]:
    """Each forecast day's values. Shorter steps become hourly means, which need 75% of their values."""
    slot, slots = (DAY, 1) if forecasts.step >= DAY else (HOUR, 24)
    times = forecasts.moments[0]
    calendar = pd.date_range(times[0].normalize(), times[-1].normalize())
    position = (forecasts.time - calendar[0].to_datetime64()) // slot
    size = (len(calendar) + 1) * slots

    def means(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        known = rows[~np.isnan(values[rows])]
        count = np.bincount(position[known], minlength=size)
        total = np.bincount(position[known], values[known], size)
        return (total / np.where(count >= DATA_NEEDED * (slot / forecasts.step), count, np.nan)).reshape(-1, slots)

    observed = means(forecasts.observed, forecasts.once)
    rows, forecast_day = _daily_origin(forecasts)

    def series(day: int) -> np.ndarray:
        chosen = rows[forecast_day == day]
        return np.stack([observed, *(means(values, chosen) for values in forecasts.predicted)])

    period = int(calendar.month.isin(times.month.unique()).sum())
    for day in np.unique(forecast_day).tolist():
        values = series(day)
        following = (series(day + 1) if (forecasts.lead > 0).any() else values)[:, 1:].copy()
        following[1:] = with_own_morning(values[1:, :-1], following[1:])
        yield day, Days(values[:, :-1], following, target, period)


def daily_scores(
    forecasts: Forecasts, target: str, unit: str | None, standard: Standard | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A station's rows for the tables `daily` (errors of MDA8), `exceedances` and `fairmode`."""
    rule = standard.rule if standard else "eu"
    for day, days in forecast_days(forecasts, target):
        key = {"label": forecasts.labels, "forecast_day": day}
        eight_hour = eu_mda8 = days.measure(MDA8)
        if rule != "eu":
            eight_hour = days.measure(MDA8, rule)
        if standard:
            eight_hour = standard.truncated(eight_hour)
        error = eight_hour[1:] - eight_hour[0]
        sums = {"days": (~np.isnan(error)).sum(axis=1), "error": np.nansum(error, 1), "square": np.nansum(error**2, 1)}
        yield "daily", pd.DataFrame(key | sums)
        if standard:
            one_hour = days.measure(DAILY_MAX)
            limits = [(MDA8, eight_hour, standard.limit_8h), *((DAILY_MAX, one_hour, x) for x in standard.limits_1h)]
            for name, values, limit in limits:
                counts = contingency(values[0], values[1:], limit)
                yield "exceedances", pd.DataFrame(key | {"measure": name, "limit": limit} | counts)
        if unit and not (forecasts.lead == 0).all():  # an estimate of the present is no forecast
            in_ug = eu_mda8 * ozone_factor(unit, "ug/m3")
            yield "fairmode", pd.DataFrame(key | {"mqi": forecast_mqi(in_ug[0], in_ug[1:], day, days.period)})
