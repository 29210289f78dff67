"""Quality checks station by station."""

import numpy as np
import pandas as pd
import pytest

from ozonelab.data.observations import Observations
from ozonelab.data.quality import check
from ozonelab.data.store import OBSERVED, REPORTED, StationStore
from ozonelab.spec.quality import Quality

HOUR = pd.Timedelta(hours=1)


@pytest.mark.parametrize("seed", range(4))
def test_stations_checked_one_by_one_equal_the_network_checked_at_once(seed):
    random, parts = np.random.default_rng(seed), []
    for name in "abcde":
        levels = random.choice([5, 20, 30, 70, 130, 190, 450, 2000, np.nan], 120, p=np.array([4, 4, 4, *[1] * 6]) / 18)
        ozone = np.repeat(levels, random.integers(1, 8, 120))
        time = pd.Timestamp("2024") + (random.integers(50) + np.arange(len(ozone))) * HOUR
        no = random.choice([1.0, 150, -900], len(ozone))
        parts.append(
            pd.DataFrame({"station": name, "time": time, "o3": ozone, "no": no}).sample(frac=0.9, random_state=0)
        )
    table = pd.concat(parts).sort_values(["station", "time"], ignore_index=True)
    observations, quality = Observations(table, step=HOUR, unit="ug/m3"), Quality(stuck_hours=8)
    whole, store = check(observations, quality, seed % 2), StationStore.of(observations, quality, seed % 2)
    assert whole.periods["reason"].nunique() == 5
    pd.testing.assert_frame_equal(store.periods, whole.periods)
    expected = whole.inputs.drop(columns="station").assign(**{OBSERVED: whole.observed, REPORTED: table["o3"]})
    found = pd.concat([store.station(name).table for name in store.index], ignore_index=True)
    pd.testing.assert_frame_equal(found, expected)


def test_only_the_variables_asked_for_are_read_and_a_direction_brings_its_speed():
    values = dict.fromkeys(["o3", "rain", "wind_speed", "wind_direction"], 1.0)
    table = pd.DataFrame({"station": "a", "time": pd.date_range("2024", periods=2, freq="h"), **values})
    store = StationStore.of(Observations(table, step=HOUR, unit=None), Quality())
    columns = store.station("a", ["wind_direction"]).table.columns
    assert list(columns) == ["time", "o3", "wind_speed", "wind_direction", OBSERVED, REPORTED]
