import pandas as pd
import pytest

from ozonelab.evaluation.leaderboard import leaderboard, with_skill

pytestmark = pytest.mark.filterwarnings("error")
KNOWS = {"climatology": "", "persistence": "o", "yesterday": "o", "raw_forecast": "c", "kalman": "oc"}
MODELS = {"blind": "", "lagged": "o", "corrected": "c", "partial": "o", "whole": "oc"}


def results(test=None, **errors):
    """Validation errors at an easy and a hard station. The test errors are the same, unless `test` gives others."""
    rows = [
        {"station": station, "model": model, "feature_set": "baseline" if model in KNOWS else "x", "n": 10}
        | {"status": "ok" if value else "skipped", "val_rmse": value, "rmse": (test or {}).get(model, values)[at]}
        | {"reads_ozone": "o" in (KNOWS | MODELS)[model], "reads_chemistry": "c" in (KNOWS | MODELS)[model]}
        for model, values in errors.items()
        for at, (station, value) in enumerate(zip(("easy", "hard"), values, strict=True))
    ]
    return with_skill(pd.DataFrame(rows), "rmse")


@pytest.mark.parametrize(
    ("errors", "order"),
    [
        ({"yesterday": (10, 50), "partial": (8, None), "whole": (8, 40)}, ["whole", "partial", "yesterday"]),
        ({"yesterday": (10, 50), "partial": (30, None), "whole": (20, 100)}, ["yesterday", "whole", "partial"]),
        ({"partial": (9, None), "whole": (8, 40)}, ["whole", "partial"]),
    ],
)
def test_missing_the_hard_station_does_not_win(errors, order):
    assert list(leaderboard(results(**errors), "rmse")["model"]) == order


def test_the_baseline_is_the_hardest_on_the_test_rows_of_the_whole_launch():
    """Each of the others is best at one station, and climatology is the worst on validation."""
    errors = {"persistence": (10, 90), "yesterday": (90, 10), "climatology": (95, 95), "lagged": (20, 20)}
    table = results({"climatology": (25, 40)}, **errors).query("model == 'lagged'")
    assert list(table["baseline"]) == ["climatology"] * 2
    assert list(table["skill"]) == pytest.approx([1 - 20 / 25, 1 - 20 / 40])


def test_a_baseline_knows_no_more_than_its_model():
    errors = {"kalman": 10, "persistence": 20, "raw_forecast": 30, "climatology": 40} | dict.fromkeys(MODELS, 15)
    board = leaderboard(results(**{model: (error, error) for model, error in errors.items()})).set_index("model")
    assert list(board["baseline"][list(MODELS)]) == [
        "climatology",
        "persistence",
        "raw_forecast",
        "persistence",
        "kalman",
    ]
    assert board.index[board["best"]].item() == "kalman"


def test_a_baseline_that_knows_more_than_every_model_has_no_rank():
    errors = {"persistence": (2, 2), "yesterday": (50, 50), "climatology": (30, 30), "blind": (20, 20)}
    table = results(**errors)
    for stored in table, table.drop(columns=["reads_ozone", "reads_chemistry"]):  # the second is from release 0.1
        board = leaderboard(stored)
        assert list(board["model"]) == ["blind", "climatology", "persistence", "yesterday"]
        assert list(board["rank"].fillna(0)) == [1, 2, 0, 0]
        assert list(board["best"]) == [True, False, False, False]


def test_no_rows_means_no_rank_and_no_skill():
    table = results(yesterday=(10, 10), partial=(1, 1), whole=(8, 8))
    table = with_skill(table.assign(n=table["n"].mask(table["model"] == "partial", 0)), "rmse")
    assert list(leaderboard(table)["model"]) == ["whole", "yesterday"]
    assert table.loc[table["model"] == "partial", ["baseline", "skill"]].isna().all(axis=None)
    assert leaderboard(with_skill(table.assign(n=0), "rmse")).empty


def test_a_station_without_exceedances_does_not_swamp_the_brier_skill():
    table = results(climatology=(1e-6, 0.2), blind=(1e-3, 0.1)).rename(
        columns={"rmse": "brier", "val_rmse": "val_brier"}
    )
    assert leaderboard(with_skill(table, "brier"), "brier")["skill"][0] == pytest.approx(0.495, abs=1e-4)
