"""A daily table for forecasts that come without one, such as those made elsewhere, from their hourly values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ozonelab.evaluation.forecasts import DAY, HOUR, Forecasts
from ozonelab.standards.daily import RULES, SHARE_NEEDED, daily_maximum, mda8
from ozonelab.standards.limits import Standard, exceeds

MEASURES = {"mda8": ("observed", "mda8"), "maximum": ("observed_maximum", "maximum")}  # measured and forecast


def hourly_means(times: np.ndarray, values: np.ndarray, step: np.timedelta64, days: pd.DatetimeIndex) -> np.ndarray:
    """Values as days × hours. Shorter steps become means, which need 75% of their values. A daily step has one slot."""
    slot, slots = (DAY, 1) if step >= DAY else (HOUR, 24)
    known = ~np.isnan(values)
    position = (times[known] - days[0].to_datetime64()) // slot
    count = np.bincount(position, minlength=len(days) * slots)
    total = np.bincount(position, values[known], len(days) * slots)
    return (total / np.where(count >= SHARE_NEEDED * (slot / step), count, np.nan)).reshape(-1, slots)


def daily_table(forecasts: Forecasts, target: str, rule: str, standard: Standard | None) -> pd.DataFrame:
    """One station's rows by label, day and days ahead. A model warns when its MDA8 exceeds the limit."""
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

    tables = []
    for before, today, following in _forecast_days(forecasts, days):
        if hourly:
            eight_hour, maximum = _mda8(today, following, rule), daily_maximum(today)[..., 0]
        else:
            eight_hour, maximum = (np.where(target == name, today[..., 0], np.nan) for name in ("mda8", "daily_max"))
        shared = {"day": days, "origin": days - before, "observed": observed, "observed_maximum": observed_maximum}
        table = pd.DataFrame({name: np.tile(values, len(today)) for name, values in shared.items()})
        tables.append(
            table.assign(label=np.repeat(forecasts.labels, len(days)), mda8=eight_hour.ravel(), maximum=maximum.ravel())
        )
    if not tables:
        return pd.DataFrame()
    table = pd.concat(tables, ignore_index=True)
    table["days_ahead"] = (table["day"] - table["origin"].dt.normalize()).dt.days.fillna(0).astype(int)
    if standard:
        table["observed"], table["mda8"] = standard.truncated(table["observed"]), standard.truncated(table["mda8"])
        table["warning"] = pd.Series(exceeds(table["mda8"], standard.limit_8h), dtype="boolean")
    return table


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
