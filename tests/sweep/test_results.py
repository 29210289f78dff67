from toolkit import plan_of, small_network

from ozonelab.evaluation.launch import Status
from ozonelab.evaluation.leaderboard import leaderboard
from ozonelab.sweep.results import results_table, with_methods
from ozonelab.tracking.records import CellRun

ERRORS = {"climatology": 30, "persistence": 10, "yesterday": 20, "recent_mean": 25, "ridge": 15, "linear": 1}


def results():
    """`linear` has no rows to be scored on."""
    sets = {"now": {"inputs": ["weather", "pollutants"], "ablate": ["weather"]}, "lags": {"ozone_lags": 2}}
    plan = plan_of(small_network(stations=1), models=["ridge", "linear"], feature_sets=sets, test="20d")
    runs = {}
    for cell in plan.cells:
        metrics = {"n": 0 if cell.model == "linear" else 9} | dict.fromkeys(["rmse", "val_rmse"], ERRORS[cell.model])
        runs[cell.key, cell.stations[0]] = CellRun("id", cell.stations[0], Status.OK, metrics=metrics)
    return results_table(plan, runs)


def test_each_feature_set_gets_its_fair_baseline_and_no_rows_means_no_result():
    table = results()
    ridge = table[table["model"] == "ridge"].set_index("feature_set")
    assert ridge["baseline"].to_dict() == {
        "now": "climatology",
        "now-without-weather": "climatology",
        "lags": "persistence",
    }
    assert (ridge.at["now", "skill"], ridge.at["lags", "skill"]) == (0.5, -0.5)
    assert ridge.loc["now-without-weather", ["ablation_of", "without"]].tolist() == ["now", "weather"]
    linear = table[table["model"] == "linear"]
    assert set(linear["status"]) == {"skipped"}
    assert linear[["rmse", "val_rmse", "skill"]].isna().all(axis=None)
    assert "linear" not in set(leaderboard(table)["model"])


def test_the_results_say_which_strategy_ran():
    table = results()
    table = with_methods(table, {(table["station"][0], "ridge", "lags"): {"strategy": "recursive"}})
    assert table.dropna(subset="strategy")[["feature_set", "strategy"]].to_numpy().tolist() == [["lags", "recursive"]]
