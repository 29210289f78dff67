import pandas as pd
import pytest
from evaluation.launches import PAIRS, made_up, with_days

import ozonelab
from ozonelab.cli.main import main
from ozonelab.data import predictions
from ozonelab.errors import OzonelabError
from ozonelab.evaluation.by_station import given_rows
from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions

pytestmark = pytest.mark.filterwarnings("error")


def test_external_forecasts_in_any_order_score_as_the_launch_did():
    launch = made_up(leads=range(1, 49))
    table = pd.concat(map(launch.predictions, "ab")).sample(frac=1, random_state=0)
    ours = compare(launch)
    for columns in ([], ["origin"], ["lead"]):
        theirs = compare(launch_from_predictions(table.drop(columns=columns), "x", "ug/m3", launch.standard))
        for name, keys in (("leaderboard", ["label"]), ("fairmode", ["label", "days_ahead"])):
            found, expected = (getattr(side, name).set_index(keys).sort_index() for side in (theirs, ours))
            shared = found.columns.intersection(["rmse", "rmse_low", "coverage", "mqi90"])
            pd.testing.assert_frame_equal(found[shared], expected[shared])


def test_external_models_are_compared_on_common_rows():
    table = made_up(pairs={pair: 1 for pair in PAIRS if pair[1] == "lags"}).predictions("a")
    late = table["time"] >= "2021-05-20"
    launch = launch_from_predictions(table[late | (table["model"] == "ridge")])
    assert list(launch.results["n"]) == [table["observed"][late].count() / 2] * 2
    assert "common" in launch.caveats[0]
    assert launch.results["skill"].isna().all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time": ["2020-01-01"] * 2}, "several forecasts"),
        ({"time": ["2020-01-01"] * 2, "model": ["a", "b"]}, "disagree"),
        ({"time": ["2020-01-01", None]}, "time is empty in 1"),
        ({"time": ["1/2/20", "2/2/20"]}, "must hold times"),
        ({"model": ["a", "b"]}, "nothing can be scored"),
        ({"observed": [None, None]}, "nothing can be scored"),
        ({"predicted": ["1", "high"]}, "must hold numbers"),
        ({"lead": [1, -1]}, "negative lead"),
    ],
)
def test_external_mistakes_are_named(columns, message):
    table = {"time": ["2020-01-01", "2020-01-02"], "observed": [1, 2], "predicted": [1, 2]}
    with pytest.raises(OzonelabError, match=message):
        launch_from_predictions(pd.DataFrame(table | columns))


def test_external_units():
    table = pd.DataFrame({"time": ["2020-01-01"], "observed": 0.05, "predicted": 0.06})
    launch = launch_from_predictions(table, unit="ppm")
    assert (launch.unit, launch.results["mae"].item()) == ("ppb", pytest.approx(10))
    assert launch_from_predictions(table, unit="µg/m³").unit == "ug/m3"
    with pytest.raises(OzonelabError, match="unknown unit"):
        launch_from_predictions(table, unit="knots")


def two_models(station="Dongsi"):
    table = made_up(["a"], {("Analog", "x"): 1, ("Kalman", "x"): 2}).predictions("a").astype({"model": str})
    return table.assign(station=table["model"].map({"Analog": "Dongsi", "Kalman": station}))


def test_names_that_differ_in_case_are_one():
    table = two_models("dongsi")
    table.loc[5, "model"] = "ANALOG"
    pd.testing.assert_frame_equal(launch_from_predictions(table).results, launch_from_predictions(two_models()).results)


def test_models_without_a_common_station_are_refused():
    with pytest.raises(OzonelabError, match="Analog is at Dongsi; Kalman is at Dong-si"):
        launch_from_predictions(two_models("Dong-si"))


def test_a_mistyped_name_does_not_cut_the_others_down():
    table = two_models()
    table.loc[5, "model"] = "Anlog"
    results = launch_from_predictions(table).results.set_index("model")
    assert results.at["Kalman", "n"] >= table["observed"].count() / 2 - 1
    assert "mistyped" in results.at["Anlog", "reason"]


def test_a_daily_table_gives_the_results_its_scores():
    launch = with_days(made_up())
    table = pd.concat(map(launch.predictions, "ab"))
    results = launch_from_predictions(table, "x", "ug/m3", "eu", metric="brier", daily=launch.daily).results
    columns = ["station", "model", "feature_set", "crps", "brier", "threat_score", "mda8_rmse"]
    ours, theirs = (one[columns].sort_values(columns, ignore_index=True) for one in (launch.results, results))
    pd.testing.assert_frame_equal(ours, theirs)


def test_score_applies_its_settings():
    scored = ozonelab.score(two_models(), settings={"standard": "china", "metric": "mae", "unit": "ug/m3"})
    assert scored.comparison.standard.limit_8h == 160
    assert scored.finding[1].startswith("Its MAE")


@pytest.mark.parametrize(
    ("unit", "options", "message"),
    [
        ("ppb", {"settings": {"horizon": 3}}, "cannot apply the setting horizon"),
        ("ppb", {"settings": {"metric": "brier"}}, "cannot rank by brier"),
        ("ppb", {"settings": {"standard": "us"}, "standard": "eu"}, "given twice"),
        ("ppb", {"unit": "ug/m3"}, "in ppb, not ug/m3"),
        ("ppb", {"settings": {"data.unit": "ppm"}}, "in ppb, not ppm"),
        (["ppb", "ug/m3"] * 960, {}, "partly in ppb"),
    ],
)
def test_score_refuses_what_it_would_ignore_or_relabel(unit, options, message):
    with pytest.raises(OzonelabError, match=message):
        ozonelab.score(two_models().assign(unit=unit), **options)


def test_the_terminal_shows_the_finding(tmp_path, home, capsys):
    path = tmp_path / "forecasts.csv"
    made_up(["a"]).predictions("a").assign(unit="ug/m3").to_csv(path, index=False)
    assert not main(["score", str(path), "--set", "standard=china"])
    printed = capsys.readouterr().out
    assert "the China limit (MDA8 above 160" in printed
    assert "below that of persistence" in printed
    assert main(["score", str(path), "--unit", "ppb"])
    assert "in ug/m3, not ppb" in capsys.readouterr().err


def test_a_file_that_is_read_in_parts_scores_as_its_table_does(tmp_path, monkeypatch):
    table = pd.concat(map(made_up(days=10).predictions, "ab")).sample(frac=1, random_state=0, ignore_index=True)
    table.loc[:99, "station"] = table["station"][:100].str.upper()
    table = table.drop(columns="crps").assign(unit="ppb", simulated=True)
    table.to_parquet(tmp_path / "forecasts.parquet")
    whole = ozonelab.score(table)
    monkeypatch.setattr(predictions, "_PART_ROWS", 500)
    monkeypatch.setattr(given_rows, "_BYTES_IN_MEMORY", 1000)
    assert len(list(predictions.read_predictions_file(tmp_path / "forecasts.parquet"))) == 5
    in_parts = ozonelab.score(tmp_path / "forecasts.parquet")
    pd.testing.assert_frame_equal(in_parts.results, whole.results)
    assert (in_parts.finding, in_parts.launch.unit, in_parts.launch.simulated) == (whole.finding, "ppb", True)
    assert set(whole.results["station"]) == {"a", "b"}
