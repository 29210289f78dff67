"""Quality checks, resampling, the demo network and its summary."""

import numpy as np
import pandas as pd
import pytest

from ozonelab.data.observations import Observations
from ozonelab.data.quality import check
from ozonelab.data.resample import resample
from ozonelab.data.sources.demo import simulate
from ozonelab.data.store import StationStore
from ozonelab.data.summary import summarise
from ozonelab.data.variables import GROUPS
from ozonelab.spec.quality import Quality

HOUR = pd.Timedelta(hours=1)


def series(unit="ug/m3", step=HOUR, station="A", **columns):
    table = pd.DataFrame(columns, dtype=float)
    table.insert(0, "time", pd.date_range("2024-01-01", periods=len(table), freq=step))
    table.insert(0, "station", station)
    return Observations(table, step=step, unit=unit)


def test_impossible_values_go_and_episodes_stay():
    values = [-200, -2, 480, 600, 1001]
    assert check(series(o3=values), Quality()).observed.dropna().tolist() == [-2, 480, 600]
    assert check(series("ppb", o3=values), Quality()).observed.dropna().tolist() == [-2, 480]
    assert check(series(o3=values), Quality(enabled=False)).observed.tolist() == values


def test_a_stuck_run_is_blanked_for_inputs_only_once_it_is_known():
    checked = check(series(o3=[50, *[60] * 30, 70]), Quality())
    assert np.flatnonzero(checked.inputs["o3"].isna()).tolist() == list(range(24, 31))
    assert checked.observed.dropna().tolist() == [50, 70]
    assert checked.counts.to_numpy().tolist() == [["A", "o3", "stuck", 30]]


def test_what_is_rightly_constant_stays():
    calm = series(o3=[2] * 120, rain=0, solar_radiation=0, wind_speed=0, humidity=100, so2=2)
    assert check(calm, Quality()).counts.empty
    assert check(series(station=["A"] * 15 + ["B"] * 15, o3=[60] * 30), Quality()).counts.empty


def test_a_dead_analyser_that_jitters_is_stuck():
    jitter = np.random.default_rng(0).uniform(5, 6, 200)
    assert check(series(o3=jitter), Quality()).observed.isna().all()


@pytest.mark.parametrize("seed", range(5))
def test_later_values_never_change_earlier_inputs(seed):
    random = np.random.default_rng(seed)
    values = np.repeat(random.choice([2, 30, 31, 2000, np.nan], 40), random.integers(1, 30, 40))
    quality, cut = Quality(stuck_hours=4), random.integers(50, len(values))
    whole, early = (check(series(o3=part, temperature=part), quality).inputs for part in (values, values[:cut]))
    pd.testing.assert_frame_equal(whole[:cut], early)


def test_resampling_needs_coverage_sums_rain_and_averages_wind_as_a_vector():
    gap = np.nan
    quarters = series(
        step=HOUR / 4,
        o3=[1, 2, 6, gap, 1, 2, gap, gap],
        rain=[1] * 8,
        wind_direction=[350, 10, 350, 10, 0, 0, 90, 90],
        wind_speed=[2, 2, 2, 2, 1, 1, 3**0.5, 3**0.5],
    )
    hours = resample(quarters.table, quarters.step, HOUR)
    np.testing.assert_allclose(hours[["o3", "rain", "wind_direction"]], [[3, 4, 0], [gap, 4, 60]])


def test_the_demo_is_seeded_and_behaves_like_air():
    demo = simulate()
    table = demo.table
    pd.testing.assert_frame_equal(table, simulate().table)
    assert len(table) == 3 * 3 * 8760
    assert set(table.columns[3:]) <= {*GROUPS["weather"], *GROUPS["pollutants"]}
    assert 12 <= table.groupby(table["time"].dt.hour)["o3"].mean().idxmax() <= 16
    assert 5 <= table.groupby(table["time"].dt.month)["o3"].mean().idxmax() <= 8
    assert table["o3"].corr(table["nox"]) < -0.3
    assert set(table.loc[table["o3"] > 180, "time"].dt.month) & {6, 7, 8}
    assert check(demo, Quality()).counts.empty


def test_the_summary_counts_absent_rows_as_gaps():
    observations = series(o3=[10, 20, 30, 5000])
    gappy = Observations(observations.table.drop(index=1), step=HOUR, unit="ug/m3")
    summary = summarise(StationStore.of(gappy, Quality()))
    assert summary.coverage["o3"].tolist() == [75]
    assert summary.set_aside.to_numpy().tolist() == [["A", "o3", "impossible", 1]]
    assert summary.facts["Step"] == "1 h"
