"""The daily table's rows for the whole network: the distribution of its highest station."""

import numpy as np
import pandas as pd

from ozonelab.evaluation.launch import NETWORK
from ozonelab.pipeline.daily import BOUNDS, OBSERVED, PROBABILITIES, DailyCalibration, Goal
from ozonelab.standards.daily import Measure

_DAY = ["origin", "day", "days_ahead"]
_FORECASTS = [name for measure in Measure for name in (measure.value, *BOUNDS[measure], *PROBABILITIES[measure])]


def fit_network(days: pd.DataFrame, goal: Goal, training_only: bool = True) -> DailyCalibration:
    """From the stored daily tables of one cell per station: what was known before the test, or else all."""
    if training_only and len(tested := _common_test(days)):
        first = tested.loc[tested["origin"].idxmin()]
        known = days["day"].to_numpy().astype("datetime64[D]").astype(int) <= first["known_day"]
        days = days[known & (days["origin"] < first["origin"])]
    return DailyCalibration.fit([_estimates(days)], goal)[0]


def network_rows(days: pd.DataFrame, calibration: DailyCalibration, goal: Goal) -> pd.DataFrame:
    """From the daily table of one cell per station, with the earlier origins that the calibration learns from."""
    if days["station"].nunique() == 1:
        return days.assign(station=NETWORK)
    stations = days.groupby(_DAY)
    network = calibration.table(_estimates(days), goal)
    # The highest station cannot be forecast lower, or less likely to exceed, than any one of them.
    network[_FORECASTS] = np.fmax(network[_FORECASTS].to_numpy(), stations[_FORECASTS].max().to_numpy())
    network = calibration.judged(network, goal)
    somewhere = stations["warning"].max().reset_index(drop=True)
    return network.assign(warning=network["warning"] | somewhere.fillna(network["warning"]))


def with_network(days: pd.DataFrame, goal: Goal) -> pd.DataFrame:
    """The test rows of a launch's stored daily tables, with the network's rows for each model and feature set."""
    tables = []
    for _, rows in days.groupby(["model", "feature_set"], observed=True, sort=False):
        tables.append(rows[rows["tested"]])
        if len(tested := _common_test(rows)):
            tables.append(network_rows(tested, fit_network(rows, goal), goal))
    return pd.concat(tables, ignore_index=True) if tables else days


def _common_test(days: pd.DataFrame) -> pd.DataFrame:
    """The test rows from when most stations are tested. One that closed early is no network by itself."""
    tested = days[days["tested"]]
    starts = sorted(tested.groupby("station", observed=True)["origin"].min())
    return tested[tested["origin"] >= starts[len(starts) // 2]].reset_index(drop=True) if starts else tested


def _estimates(days: pd.DataFrame) -> pd.DataFrame:
    """The highest of the stations' medians is the estimate, which the calibration then raises as far as it should."""
    stations = days.groupby(_DAY)
    outcomes = [name for one in Measure for name in (OBSERVED[one], f"measured_{one}", f"reached_{one}")]
    table = stations[[*outcomes, *map(str, Measure)]].max().rename(columns={one: f"estimate_{one}" for one in Measure})
    names = {name: "+".join(sorted(set(days[name]))) for name in ("model", "feature_set")}
    return table.assign(
        station=NETWORK, **names, known_day=stations["known_day"].min(), teaches=stations["teaches"].all(), unaided=0.0
    ).reset_index()
