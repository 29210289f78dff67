"""A small forecasting office: three stations, a weather forecast each morning, and an experiment that reads it."""

import json

import numpy as np
import pandas as pd

from ozonelab.data.sources.demo import simulate
from ozonelab.tracking.archive import Archive
from ozonelab.tracking.store import Store

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
EXPERIMENT = {
    "data": {"unit": "ug/m3"},
    "task": {"horizon": 40, "origin_hour": 7},
    "split": {"test": "15d", "validation": "25d"},
    "feature_sets": {"all": {"inputs": ["temperature"], "ozone_lags": 24, "known_ahead": ["temperature"]}},
    "models": ["ridge"],
    "tuning": {"sampler": "none"},
    "standard": "who",
    "explain": "none",
}


class Office:
    def __init__(self, folder, days_after=0, gaps=True):
        table = simulate(stations=3, years=1).table[["station", "time", "o3", "temperature"]]
        self.launch_day = pd.Timestamp(table["time"].min().year, 7, 15)
        inside = table["time"].between(self.launch_day - 110 * DAY, self.launch_day + (days_after + 3) * DAY)
        self.measured = pd.DataFrame(table[inside].astype({"station": str}).to_dict("list"))
        if not gaps:
            by_station = self.measured.set_index("time").groupby("station")[["o3", "temperature"]]
            self.measured = by_station.apply(lambda rows: rows.asfreq("h").interpolate()).reset_index()
        self.stations = list(self.measured["station"].unique())
        self.file = folder / "office.yaml"
        self.file.write_text(json.dumps(EXPERIMENT))

        rng, issues = np.random.default_rng(0), []
        for days_before in range(3):
            rows = self.measured.drop(columns="o3")
            rows = rows.assign(issued=rows["time"].dt.normalize() - days_before * DAY + 5 * HOUR)
            issues.append(rows[rows["time"] > rows["issued"]])
        self.weather = pd.concat(issues, ignore_index=True).dropna()
        self.weather["temperature"] += rng.normal(size=len(self.weather))

    def morning(self, day):
        """The origin of that day after the launch."""
        return self.launch_day + day * DAY + 7 * HOUR

    def data(self, day, measured=None, weather=None):
        """What has arrived by that morning."""
        measured = self.measured if measured is None else measured
        weather = self.weather if weather is None else weather
        return [measured[measured["time"] <= self.morning(day)], weather[weather["issued"] <= self.morning(day)]]

    def files(self, day, folder):
        folder.mkdir(exist_ok=True)
        for name, table in zip(("measured", "weather"), self.data(day), strict=True):
            table.to_parquet(folder / f"{name}.parquet")
        return folder


def archived(name="office"):
    archive = Archive(Store(), name)
    return {run_id: archive.store.read(run_id, "predictions.parquet") for run_id in archive.labels()}
