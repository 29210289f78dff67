import pickle

import pandas as pd
import pyarrow as pa
import pytest
from evaluation.launches import made_up, with_days

from ozonelab.api.station_files import StationFiles, read_stations
from ozonelab.evaluation.comparison import Comparer, compare
from ozonelab.evaluation.launch import CELL, PAIR
from ozonelab.pipeline.daily import COLUMNS, Goal
from ozonelab.standards.limits import standard


class Measured:
    def __init__(self, table):
        self.table = table

    def checked(self, stations):
        return self.table


def through_pickle(function, items):
    """As on a worker, which shares no object with the driver."""
    for item in items:
        function, item = pickle.loads(pickle.dumps((function, item)))
        yield pickle.loads(pickle.dumps(function(item)))


def as_files(table):
    return {pair: rows.to_parquet(index=False) for pair, rows in table.groupby(PAIR, observed=True)}


@pytest.mark.parametrize("spread", [map, through_pickle])
def test_stored_files_give_the_comparison_and_the_daily_table(spread):
    launch = with_days(made_up(pairs={("persistence", "baseline"): 2, ("ridge", "x"): 1}, days=10), days=40)
    days = launch.daily.query("station != 'all'").assign(alert_probability=0.0, category="", teaches=True)
    days = days.assign(measured_mda8=days["observed"], measured_maximum=days["observed_maximum"])
    days = days.assign(reached_mda8=0.0, reached_maximum=0.0, tested=days["origin"] >= "2021-06-20")
    days["known_day"] = (days["origin"] - pd.Timestamp(0)).dt.days
    files = (
        StationFiles(name, Measured(launch.observations(name)), as_files(launch.predictions(name)), as_files(own))
        for name, own in days.groupby("station")
    )
    comparer, written = Comparer(launch), []
    read_stations(files, comparer, Goal(standard=standard("eu", "ug/m3")), written.append, spread)

    launch.daily, keys = pa.concat_tables(written).to_pandas(), [*CELL, "origin", "day"]
    stations, network = (launch.daily.query(f"station {test} 'all'") for test in ("!=", "=="))
    tested = days.loc[days["tested"], COLUMNS].sort_values(keys, ignore_index=True)
    pd.testing.assert_frame_equal(stations.sort_values(keys, ignore_index=True), tested, check_dtype=False)
    highest = tested.groupby(keys[1:])["observed"].max()
    pd.testing.assert_series_equal(network.set_index(keys[1:])["observed"].sort_index(), highest)
    found, expected = comparer.comparison(), compare(launch)
    for name in ("leaderboard", "exceedances", "fairmode", "profiles", "coverage", "peaks"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name))
