"""Forecasts as the daily values that the public is warned by."""

import numpy as np
import pandas as pd

from ozonelab.data.resample import resample
from ozonelab.spec.task import DAY, Task
from ozonelab.standards.daily import mda8_of_days, with_own_morning
from ozonelab.standards.limits import Standard

_HOUR = pd.Timedelta(hours=1)
_HOURS_FOR_A_MAXIMUM = 0.75
COLUMNS = ["station", "origin", "day", "maximum", "maximum_upper", "mda8", "mda8_upper", "exceedance"]


def outlook(
    forecast: pd.DataFrame, measured: pd.Series, task: Task, step: pd.Timedelta, standard: Standard | None
) -> pd.DataFrame:
    """A row per day after the origin's, for one station and origin. `measured` is its hourly ozone, by time."""
    origin = forecast["origin"].iloc[0]
    values = forecast[["station", "time", "predicted", "upper"]]
    if step >= DAY:
        name = "mda8" if task.target == "mda8" else "maximum" if task.daily else None
        if name is None:
            return pd.DataFrame(columns=COLUMNS)
        days = pd.DataFrame({"day": values["time"], name: values["predicted"], f"{name}_upper": values["upper"]})
    else:
        hourly = (resample(values, step, _HOUR) if step < _HOUR else values).set_index("time")
        calendar = pd.date_range(origin.normalize(), forecast["time"].max().normalize())
        hours = pd.date_range(calendar[0], periods=24 * (len(calendar) + 1), freq="h")
        # A day's first 8-hour means begin the evening before, which may have been measured already.
        known = measured[measured.index + _HOUR <= origin + step].reindex(hours)
        series = np.array([hourly[name].reindex(hours).fillna(known) for name in ("predicted", "upper")])
        by_day, following = series[:, :-24].reshape(2, -1, 24), series[:, 24:].reshape(2, -1, 24)
        band = by_day[:, :, slice(*task.hours)]
        maxima = np.where((~np.isnan(band)).mean(axis=2) >= _HOURS_FOR_A_MAXIMUM, np.fmax.reduce(band, axis=2), np.nan)
        eight_hour = mda8_of_days(by_day, with_own_morning(by_day, following), standard.rule if standard else "eu")
        daily = np.vstack([maxima, eight_hour])
        days = pd.DataFrame(dict(zip(COLUMNS[2:7], [calendar, *daily], strict=True)))[1:].dropna(
            subset=["maximum", "mda8"], how="all"
        )
    days = days.assign(station=forecast["station"].iloc[0], origin=origin, day=days["day"].dt.date).reindex(
        columns=COLUMNS
    )
    if standard:
        days[["mda8", "mda8_upper"]] = standard.truncated(days[["mda8", "mda8_upper"]].to_numpy())
        hourly_limit = min(standard.limits_1h, default=np.inf)
        likely, possible = (
            (days[f"mda8{bound}"] > standard.limit_8h) | (days[f"maximum{bound}"] > hourly_limit)
            for bound in ("", "_upper")
        )
        judged = days["mda8"].notna() | bool(standard.limits_1h)
        days["exceedance"] = np.select([likely, possible, judged], ["likely", "possible", "unlikely"], "not judged")
    return days
