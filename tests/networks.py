"""Changes that make a small test network more like a real one."""

from dataclasses import replace

import numpy as np
import pandas as pd

HOUR = pd.Timedelta(hours=1)


def with_archive(observations):
    """An issue each day at 07:00 of the next 72 hours: the truth with noise, and a bias in `model_o3`."""
    random, tables = np.random.default_rng(0), []
    for station, rows in observations.table.groupby("station", observed=True):
        truth = rows.set_index("time")[["o3", "temperature"]].resample("h").mean().ffill().bfill()
        issues = pd.date_range(truth.index[0].normalize() + 7 * HOUR, truth.index[-1], freq="D")
        issued = issues.repeat(72)
        times = issued + np.tile(np.arange(72), len(issues)) * HOUR
        ahead = truth.reindex(times, method="nearest").to_numpy() + random.normal(0, [5, 1], (len(times), 2))
        columns = {"model_o3": 0.8 * ahead[:, 0].clip(0) + 35, "temperature": ahead[:, 1]}
        tables.append(pd.DataFrame({"station": station, "issued": issued, "time": times} | columns))
    return replace(observations, forecasts=pd.concat(tables, ignore_index=True))


def without_issues(observations, issues):
    return replace(observations, forecasts=observations.forecasts[~observations.forecasts["issued"].isin(issues)])


def awkward(observations, kind):
    """The network with its first station made awkward in one way, or with all of it at 15 minutes."""
    table = observations.table
    first, time = table["station"] == table["station"].iloc[0], table["time"]
    age = (time.max() - time).dt.days
    if kind == "quarter_hourly":
        quarters = [table.assign(time=time + quarter * HOUR / 4, o3=table["o3"] + quarter) for quarter in range(4)]
        table = pd.concat(quarters).sort_values(["station", "time"], ignore_index=True)
        return replace(observations, table=table, step=HOUR / 4)
    if kind == "constant":
        return replace(observations, table=table.assign(o3=table["o3"].mask(first, 40.0)))
    if kind == "calibrated":
        return replace(observations, table=table.assign(o3=table["o3"].mask(first & (time.dt.hour == 13))))
    absent = {
        "dead": age < 25,
        "late": age > 50,
        "short": age > 5,
        "summer_only": time.dt.month.isin([10, 11, 12, 1, 2, 3, 4]),
    }[kind]
    return replace(observations, table=table[~(first & absent)].reset_index(drop=True))
