import numpy as np
import pandas as pd
import pytest
import xarray
from evaluation.launches import made_up, with_days
from scores.categorical import BinaryContingencyManager
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

from ozonelab.evaluation import air_quality, profiles
from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.standards.daily import mda8
from ozonelab.standards.limits import standard


def looped_mda8(hourly, rule):
    starts, needed = (range(-7, 17), 18) if rule == "eu" else (range(7, 24), 13)
    for midnight in range(0, len(hourly), 24):
        windows = [hourly[max(midnight + start, 0) : midnight + start + 8] for start in starts]
        means = [np.nanmean(window) for window in windows if np.isfinite(window).sum() >= 6]
        yield max(means) if len(means) >= needed else np.nan


def test_warnings_are_judged_by_the_daily_table():
    launch = with_days(made_up(days=40))
    found = compare(launch)
    for network, ahead in (False, 1), (False, 2), (True, 1):
        days = launch.daily[(launch.daily["station"] == "all") == network].query("days_ahead == @ahead").dropna()
        ours, theirs = (days[days["model"] == name] for name in ("ridge", "persistence"))
        happened = ours["observed"].to_numpy() > 120
        table = BinaryContingencyManager(*(xarray.DataArray(np.array(x, int)) for x in (ours["warning"], happened)))
        names = {"accuracy": "accuracy", "success_ratio": "success_ratio", "pod": "probability_of_detection"}
        names |= {
            "frequency_bias": "frequency_bias",
            "threat_score": "threat_score",
            "gilbert_skill": "gilberts_skill_score",
        }
        expected = {name: float(getattr(table, method)()) for name, method in names.items()}
        expected["brier"] = brier_score_loss(happened, ours["probability"])
        expected["brier_skill_baseline"] = 1 - expected["brier"] / brier_score_loss(happened, theirs["probability"])
        scores = found.exceedances.set_index([*air_quality.EVENT, "label"]).sort_index()
        assert scores.loc[(network, "mda8", 120, ahead, "ridge (lags)"), list(expected)].to_dict() == pytest.approx(
            expected
        )

    ours = launch.daily.query("station != 'all' and days_ahead == 1 and model == 'ridge'").dropna()
    frequency, probability = calibration_curve(ours["observed"] > 120, ours["probability"], n_bins=5)
    points = found.reliability.query("~network and measure == 'mda8' and days_ahead == 1 and label == 'ridge (lags)'")
    assert pytest.approx(np.array([frequency, probability])) == points[["frequency", "probability"]].to_numpy().T


def test_brier_skill_is_against_the_months_rate_before_the_test():
    launch = with_days(made_up(["a"]), days=30)
    time = pd.date_range("2020-06-01", "2021-06-30 23:00", freq="h")
    high = (time.year == 2021) | ((time.day <= 6) & (time.hour > 8) & (time.hour < 17))
    launch.observations = lambda _: pd.DataFrame({"time": time, "o3": np.where(high, 125, 20)})
    days = launch.daily.query("station == 'a' and days_ahead == 1 and model == 'ridge'").dropna()
    happened = days["observed"] > 120
    expected = 1 - ((days["probability"] - happened) ** 2).mean() / ((6 / 30 - happened) ** 2).mean()
    scores = compare(launch).exceedances.query("~network and measure == 'mda8' and days_ahead == 1")
    assert scores.set_index("label").at["ridge (lags)", "brier_skill"] == pytest.approx(expected)


def test_the_warnings_rival_is_the_fair_baseline_that_warns_best():
    launch = with_days(made_up())
    days = launch.daily
    perfect = days["model"] == "climatology"
    days.loc[perfect, "warning"] = days.loc[perfect, "observed"] > 120
    gap, ours = (
        compare(launch).warnings,
        days.query("station != 'all' and days_ahead == 1 and model == 'ridge'").dropna(),
    )
    assert (gap.baseline.label, gap.baseline.threat_score, gap.days_ahead) == ("climatology", 1, 1)
    assert gap.model.hits == (ours["warning"] & (ours["observed"] > 120)).sum()
    assert gap.model.false_alarms == (ours["warning"] & (ours["observed"] <= 120)).sum()
    assert gap.low < gap.model.threat_score - 1 < gap.high < 0


def test_a_value_at_the_limit_is_no_exceedance_even_in_single_precision():
    at_limit = np.float32(standard("eu", "ppb").limit_8h)
    table = pd.DataFrame({"time": pd.date_range("2020", periods=240, freq="h"), "observed": at_limit})
    counts = compare(launch_from_predictions(table.assign(predicted=at_limit), "x", "ppb", "eu")).exceedances
    assert counts[["hits", "misses", "false_alarms"]].sum(axis=None) == 0 < counts["correct_negatives"].min()


def test_coverage_by_season_and_level():
    launch = with_days(made_up(["a"], days=60))
    counts = compare(launch).coverage.query("label == 'ridge (lags)'").set_index(["measure", "group"])
    rows = launch.predictions("a").query("model == 'ridge'").dropna()
    days = launch.daily.query("station == 'a' and model == 'ridge'").dropna()
    for key, part in {
        ("steps", "MAM"): rows[rows["time"].dt.month == 5],
        ("steps", "highest fifth"): rows[rows["predicted"] > rows["predicted"].quantile(0.8)],
        ("mda8", "SON"): days[days["day"].dt.month == 9],
    }.items():
        inside = part["observed"].between(part["lower"], part["upper"])
        assert counts.loc[key, ["rows", "inside"]].tolist() == [len(part), inside.sum()]


def test_peak_bands():
    bands = profiles.peak_bands(np.array([180, *[200.0] * 5]), np.array([0, 201, 190, 189, 240, 100.0]), 180)
    assert list(bands.values()) == [5, -80, 1, 1, 1, 0, 1, 1]


def test_fairmode_check_values():
    assert air_quality.uncertainty([0, 120]) == pytest.approx([17.064, 21.6])
    assert air_quality.network_mqi([0.5, np.nan, 0.9, 1.3, 0.7, 0.6]) == pytest.approx(0.9 + 0.5 * 0.4)
    assert air_quality.network_mqi([1.0]) == 0.9
    table = pd.DataFrame({"time": pd.date_range("2020", periods=480, freq="h"), "observed": 120.0, "predicted": 130.8})
    assert compare(launch_from_predictions(table, unit="ug/m3")).fairmode["mqi90"].item() == pytest.approx(0.9 * 0.5)
    table.loc[100:250, "observed"] = np.nan
    assert compare(launch_from_predictions(table, unit="ug/m3")).fairmode.empty


def test_daily_scores_take_one_origin_a_day_and_go_by_forecast_day():
    launch = made_up(["a"], {("m", "x"): 1}, leads=range(1, 49), keep=lambda times: times.hour >= 0, unit="ppb")
    table, found = launch.predictions("a"), compare(launch)
    clock = pd.date_range("2021-05-01", periods=42 * 24, freq="h")
    observed = np.array(list(looped_mda8(table.groupby("time")["observed"].first().reindex(clock).to_numpy(), "eu")))
    for day in (0, 1):
        rows = table[(table["origin"].dt.hour == 23) & ((table["lead"] - 1) // 24 == day)]
        predicted = np.array(list(looped_mda8(rows.set_index("time")["predicted"].reindex(clock).to_numpy(), "eu")))
        counts = found.exceedances.query("measure == 'mda8' and days_ahead == @day + 1").iloc[0]
        assert counts["hits"] == ((observed > 120 / 1.996) & (predicted > 120 / 1.996)).sum() > 0
        assert found.daily["rmse"][day] == pytest.approx(np.sqrt(np.nanmean((predicted - observed) ** 2)))
        o, p, q = 1.996 * observed[1 + day :], 1.996 * predicted[1 + day :], 1.996 * observed[: -1 - day]
        known = np.isfinite(o + p + q)
        allowed = abs(o - q) + 0.18 * np.sqrt((1 - 0.79**2) * q**2 + 0.79**2 * 120**2)
        mqi = np.sqrt(np.mean((p - o)[known] ** 2) / np.mean(allowed[known] ** 2))
        assert found.fairmode["mqi90"][day] == pytest.approx(0.9 * mqi)


@pytest.mark.parametrize(("ppb", "hits"), [(70.9, 0), (71, 10)])
@pytest.mark.parametrize(("unit", "factor"), [("ppb", 1), ("ug/m3", 1.962)])
def test_the_us_rule_truncates_to_whole_ppb(ppb, hits, unit, factor):
    table = pd.DataFrame({"time": pd.date_range("2020", periods=240, freq="h"), "observed": ppb * factor})
    launch = launch_from_predictions(table.assign(predicted=table["observed"]), "x", unit, "us")
    assert compare(launch).exceedances["hits"].item() == hits


def test_a_us_day_does_not_borrow_from_the_next_origin():
    time = pd.date_range("2020", periods=240, freq="h")
    predicted = np.where((time.day == 5) & (time.hour < 7), 500, 10)
    table = pd.DataFrame({"time": time, "lead": time.hour + 1, "observed": 10, "predicted": predicted})
    table.loc[time.day == 5, "observed"] = np.nan
    table.loc[(time.day == 5) & (time.hour < 7), "observed"] = 10
    assert compare(launch_from_predictions(table, "x", "ppb", "us")).exceedances["false_alarms"].item() == 0


def test_quarter_hours_become_hourly_means_and_an_estimate_is_no_forecast():
    launch = made_up(["a"], {("m", "x"): 1}, days=8, step="15min", leads=[0])
    hours = launch.predictions("a").resample("h", on="time")[["observed", "predicted"]]
    observed, predicted = mda8(hours.mean().where(hours.count() >= 3).to_numpy().T)
    found = compare(launch)
    assert found.daily["bias"].item() == pytest.approx(np.nanmean(predicted - observed))
    assert found.fairmode.empty


@pytest.mark.parametrize(
    ("shape", "measures"),
    [
        ({"leads": [0], "keep": lambda times: (times.hour >= 7) & (times.hour < 18)}, set()),
        ({"leads": [1], "keep": lambda times: times.hour >= 0}, set()),
        ({"leads": [1], "step": "1D"}, set()),
        ({"leads": [1], "step": "1D", "target": "mda8"}, {"mda8"}),
        ({"leads": [1], "step": "1D", "target": "daily_max"}, {"maximum"}),
    ],
)
def test_daily_scores_only_where_the_task_gives_them(shape, measures):
    assert set(compare(made_up(["a"], **shape)).exceedances.get("measure", ())) == measures
