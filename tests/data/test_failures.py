"""Failed ozone analysers are set aside, and real episodes and plumes are not."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ozonelab
from ozonelab.data.observations import Observations
from ozonelab.data.quality import check
from ozonelab.spec.quality import Quality

WINTER, SUMMER = [12, 17, 25], [95, 110, 130]


def network(ozone, neighbours=(), unit="ug/m3", step="1h", **own):
    """Station A, and a neighbour near each of these levels. Values are given in µg/m³."""
    times = pd.date_range("2024", periods=len(ozone), freq=step)
    frames = [pd.DataFrame({"station": "A", "time": times, "o3": np.array(ozone, float), **own})]
    for number, level in enumerate(neighbours):
        frames.append(pd.DataFrame({"station": f"B{number}", "time": times, "o3": level + np.arange(len(times)) % 5}))
    table = pd.concat(frames, ignore_index=True)
    return Observations(
        table.assign(o3=table["o3"] / (1.996 if unit == "ppb" else 1)), step=pd.Timedelta(step), unit=unit
    )


def lost(values):
    return np.flatnonzero(values.isna()).tolist()


@pytest.mark.parametrize("unit", ["ug/m3", "ppb"])
@pytest.mark.parametrize(
    ("ozone", "neighbours", "not_scored", "not_read", "reasons"),
    [
        ([14, 15, 160, 14], WINTER, [2], [2], {"jump"}),
        ([14, 15, 190, 170, 185, 20], WINTER, [2, 3, 4], [2, 3, 4], {"jump"}),
        ([14, 15, 500, 16], [], [2], [2], {"jump"}),
        ([20, 60, 178, 179, 178, 177, 178, 60], [], [2, 3, 4, 5, 6], [5, 6], {"flat at a high level"}),
        ([150, 190, *[214] * 7, 200], SUMMER, [2, 3, 4, 5, 6, 7, 8], [7, 8], {"flat at a high level"}),
        ([200, 300, 500, 500, 500, 500, 300], [], [2, 3, 4, 5], [4, 5], {"saturated"}),
    ],
)
def test_a_failure_is_never_scored_and_is_read_until_it_can_be_told(
    ozone, neighbours, not_scored, not_read, reasons, unit
):
    checked = check(network(ozone, neighbours, unit), Quality())
    assert (lost(checked.observed), lost(checked.inputs["o3"])) == (not_scored, not_read)
    assert set(checked.periods["reason"]) == reasons
    assert checked.counts["count"].sum() == len(not_scored)


@pytest.mark.parametrize(
    ("ozone", "neighbours"),
    [
        pytest.param([20, 45, 110, 220, 340, 420, 421, 380, 150, 30], [], id="an episode at a lone station"),
        pytest.param([70, 85, 330, 410, 160, 90], [], id="a plume at a lone station"),
        pytest.param([70, 85, 330, 120, 90], SUMMER, id="a plume at one station"),
        pytest.param([180, 165, 161, 162, 160, 162, 140], WINTER, id="a hill above the night's inversion"),
        pytest.param([14, 15, 160, 140], [3], id="one neighbour, which may be the one that failed"),
    ],
)
def test_real_ozone_stays(ozone, neighbours):
    assert check(network(ozone, neighbours), Quality()).periods.empty


def test_daily_values_may_jump():
    assert check(network([14, 15, 300, 14], WINTER, step="1D"), Quality()).periods.empty


def test_the_sites_own_no_is_evidence_once_it_has_arrived():
    ozone = [14, 15, 170, 160, 20]
    assert check(network(ozone, no=5.0), Quality()).periods.empty
    assert lost(check(network(ozone, no=220.0), Quality()).inputs["o3"]) == [2, 3]
    late = check(network(ozone, no=220.0), Quality(), no_is_late=True)
    assert (lost(late.inputs["o3"]), lost(late.observed)) == ([], [2, 3])


@pytest.mark.parametrize("step", ["1h", "30min"])
@pytest.mark.parametrize("seed", range(5))
def test_later_readings_never_change_earlier_inputs(seed, step):
    random = np.random.default_rng(seed)
    levels = random.choice([5, 20, 30, 70, 178, 179, 500, np.nan], 1000)
    ozone = np.repeat(levels, random.integers(1, 12, 1000))[:1200]
    times = pd.date_range("2024", periods=300, freq=step)
    table = pd.DataFrame({"station": np.repeat([*"ABCD"], 300), "time": np.tile(times, 4), "o3": ozone})
    table["no"] = random.choice([3.0, 200.0], 1200, p=[0.9, 0.1])
    whole = check(Observations(table, step=pd.Timedelta(step), unit="ug/m3"), Quality()).inputs
    assert whole["o3"].count() < table["o3"].count()
    for cut in random.choice(times, 4):
        early = check(Observations(table[table["time"] <= cut], step=pd.Timedelta(step), unit="ug/m3"), Quality())
        pd.testing.assert_frame_equal(early.inputs, whole[whole["time"] <= cut])


def test_settings_that_were_stored_before_these_checks_go_on_without_them():
    old = Quality()
    del old.__dict__["failures"]
    assert check(network([14, 15, 500, 16]), pickle.loads(pickle.dumps(old))).periods.empty
    assert pickle.loads(pickle.dumps(Quality())).failures


@pytest.mark.slow
def test_beijings_winter_faults_go_and_its_episodes_stay(real_data):
    observations = ozonelab.read_data(real_data / "beijing")
    table, gone = observations.table, check(observations, Quality()).observed.isna()
    median = table.groupby("time")["o3"].transform("median")
    assert gone[(table["time"] >= "2016-11") & (table["o3"] - median > 120) & (median < 40)].mean() >= 0.8
    assert gone[(table["time"] >= "2016-03") & (table["o3"] > 200) & (median > 120)].mean() <= 1 / 500


@pytest.mark.slow
def test_mexico_citys_episode_is_kept(real_data):
    observations = ozonelab.read_data(real_data / "mexico" / "2016O3.xls.gz")
    day = observations.table[observations.table["time"].dt.normalize() == "2016-03-14"]["o3"]
    assert day.max() > 200
    assert check(observations, Quality()).observed[day.index].equals(day)
