"""Every pair of model family, task option and awkward network, through `run`, `promote` and `forecast`.

Each case ends in plausible forecasts, a skip with a reason or a clear error, and a replay equals the sweep.
"""

import itertools
import random
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from networks import awkward, with_archive, without_issues
from toolkit import small_params

import ozonelab
from ozonelab.data.sources.demo import simulate
from ozonelab.models.registry import find

OWN = f"{Path(__file__).with_name('own_forecaster.py')}:HalfWay"
DERIVED = {
    "ox": "o3 + no2",
    "warming": {"function": f"{Path(__file__).with_name('own_inputs.py')}:warming", "reads": ["temperature"]},
}
FEW_TREES = {"params": {"trees": 3}}
# A launch costs more than a tiny model, so each case runs several families.
FAMILIES = {
    "linear": {"linear": {}, "arima": {}, "window_mlp": {"params": {"epochs": 3, "max_rows": 300}}},
    "trees": {"bagged_reptree": {"params": {"iterations": 2}}, "far": {}, "lightgbm": FEW_TREES | {"pooled": True}},
    "kernel": {"gp_matern": {"params": {"inducing": 30}}, "hourly_rf": FEW_TREES, "own": {"model": OWN}},
    "blend": {
        "blend": {"params": small_params(find("blend")) | {"pooled_mlp__steps": 20}},
        "ridge": {"strategy": "recursive"},
    },
}
FACTORS = {
    "models": list(FAMILIES),
    "network": ["dead", "late", "short", "constant", "summer_only", "calibrated", "quarter_hourly"],
    "leads": ["now", "one", "many"],
    "target": ["o3", "daily_max", "mda8"],
    "scope": ["always", "hours", "months"],
    "origin": ["any", "morning", "midnight"],
    "delay": ["prompt", "delayed"],
    "refits": ["once", "sliding"],
    "ahead": ["nothing", "measured", "archive", "holes"],
}
KEY = ["station", "origin", "time"]


def pairs_in(case):
    return set(itertools.combinations(case.items(), 2))


def pairwise_cases(seed=0):
    """Greedily, the random cases that hold the most pairs of levels which no earlier case has."""
    draw = random.Random(seed)
    pool = [{factor: draw.choice(levels) for factor, levels in FACTORS.items()} for _ in range(3000)]
    pool = [(case, pairs_in(case)) for case in pool if case["target"] == "o3" or case["origin"] == "any"]
    missing, cases = set().union(*(pairs for _, pairs in pool)), []
    while missing:
        case, pairs = max(pool, key=lambda candidate: len(candidate[1] & missing))
        cases.append(case)
        missing -= pairs
    return cases


def forecasts_nothing(case):
    """From midnight, a lead of 0 or 1 never reaches the band of hours."""
    return case["scope"] == "hours" and case["origin"] == "midnight" and case["leads"] != "many"


CASES = pairwise_cases()
WITH_FAMILY = {
    name: [case for case in CASES if case["models"] == name and not forecasts_nothing(case)] for name in FAMILIES
}
QUICK = [
    WITH_FAMILY["trees"][0],
    WITH_FAMILY["blend"][0],
    next(case for case in WITH_FAMILY["linear"] if case["leads"] == "many"),
]


@cache
def plain_network(first_day):
    """Two stations, up to the end of the second July."""
    demo = simulate(stations=2, years=2)
    year = demo.table["time"].min().year + 1
    kept = demo.table["time"].between(pd.Timestamp(year, 1, 1) + pd.Timedelta(days=first_day), f"{year}-07-31 23:00")
    table = demo.table.loc[kept, ["station", "time", "o3", "temperature", "wind_direction", "no2"]]
    return replace(demo, table=table.reset_index(drop=True))


def write_data(case, folder):
    network = plain_network(-120 if case["network"] == "summer_only" else 90)
    if case["ahead"] in ("archive", "holes"):
        network = with_archive(network)
        issues = network.forecasts["issued"].unique()
        if case["ahead"] == "holes":
            network = without_issues(network, [*issues[:30], *issues[-16:-11], *issues[::7]])
        archive = network.forecasts.rename(columns={"model_o3": "model_o3 (ug/m3)"})
        archive.to_parquet(folder / "forecasts.parquet", index=False)
    table = awkward(network, case["network"]).table
    table.rename(columns={"o3": "o3 (ug/m3)"}).to_parquet(folder / "measurements.parquet", index=False)
    return table


def experiment_of(case):
    daily = case["target"] != "o3"
    task = {
        "target": case["target"],
        "horizon": {"now": 0, "one": 1, "many": 2 if daily else 26}[case["leads"]],
        "origin_hour": {"any": None, "morning": 7, "midnight": 23}[case["origin"]],
        "delay": {"o3": "2h", "no2": "5h"} if case["delay"] == "delayed" else {},
    }
    task |= {"always": {}, "hours": {"hours": [7, 19]}, "months": {"months": [4, 6, 7]}}[case["scope"]]
    known_ahead = {"nothing": [], "measured": ["temperature"]}.get(case["ahead"], ["forecasts"])
    features = {"inputs": ["weather", "no2"], "ozone_lags": 4, "same_hour": 1, "known_ahead": known_ahead}
    return {
        "name": "-".join(case.values()),
        "task": task,
        "split": {"test": "20d"} | ({"refit_every": "10d", "window": "60d"} if case["refits"] == "sliding" else {}),
        "feature_sets": {"all": features | {"derived": DERIVED}},
        "models": FAMILIES[case["models"]],
        "tuning": {"sampler": "none"},
        "standard": "us" if case["delay"] == "prompt" else "china",
        "explain": "none",
    }


def assert_plausible(predictions, highest):
    assert len(predictions)
    assert predictions["predicted"].between(0, 2 * highest).all()
    assert np.isfinite(predictions[["lower", "upper"]]).all(axis=None)
    assert (predictions["lower"] >= 0).all()
    assert (predictions["lower"] <= predictions["upper"]).all()


def assert_clear(error):
    assert len(str(error)) > 20
    assert not any(word in str(error) for word in ("Traceback", "index ", "shape", "NaN", "nan "))


def assert_same_rows(replayed, swept, key, columns):
    both = swept.astype({"station": str}).merge(replayed, "left", on=key, suffixes=("", "_replayed"), indicator=True)
    assert (both["_merge"] == "both").all()
    for column in columns:
        np.testing.assert_allclose(both[f"{column}_replayed"], both[column], rtol=1e-3, atol=0.01, err_msg=column)


def assert_replay_equals_sweep(name, model, folder, predictions, by_day):
    """From each station's first origin, and from one a few days later but before the first refit."""
    predictions = predictions[predictions["model"] == model]
    first = predictions.groupby("station", observed=True)["origin"].transform("min")
    early = predictions[predictions["origin"] < first + pd.Timedelta(days=6)]
    origins = early.groupby("station", observed=True)["origin"].agg(["min", "max"]).stack()
    asked = origins.drop_duplicates()
    replay = ozonelab.forecast(name, folder, origin=list(asked.dt.date if by_day else asked))

    def at_origins(table):
        return table.merge(origins.rename("origin").reset_index("station").drop_duplicates())

    assert_same_rows(replay.predictions, at_origins(predictions), KEY, ["predicted", "lower", "upper"])
    if len(replay.daily):
        daily = ozonelab.predictions(name, daily=True)
        days = at_origins(daily[daily["model"] == model])
        assert_same_rows(replay.daily, days, ["station", "origin", "day"], ["mda8", "maximum", "probability"])


def test_the_cases_hold_every_pair_of_levels_that_a_task_allows():
    levels = [(factor, level) for factor, choices in FACTORS.items() for level in choices]
    wanted = {(first, second) for first, second in itertools.combinations(levels, 2) if first[0] != second[0]}
    daily_at_an_hour = set(
        itertools.product(
            [("target", "daily_max"), ("target", "mda8")], [("origin", "morning"), ("origin", "midnight")]
        )
    )
    assert set().union(*map(pairs_in, CASES)) == wanted - daily_at_an_hour


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id="-".join(case.values()), marks=[] if case in QUICK else [pytest.mark.slow])
        for case in CASES
    ],
)
def test_a_combination(case, tmp_path, module_home, warm_ray):
    highest, experiment = write_data(case, tmp_path)["o3"].max(), experiment_of(case)
    name = experiment["name"]
    if forecasts_nothing(case):
        with pytest.raises(ozonelab.OzonelabError, match=r"task.origin_hour|task.horizon"):
            ozonelab.run(experiment, tmp_path)
        return

    planned = ozonelab.dry_run(experiment, tmp_path)
    results = ozonelab.run(experiment, tmp_path, quiet=True).results
    failed, skipped = (results[results["status"] == status] for status in ("failed", "skipped"))
    assert failed.empty, failed[["station", "model", "reason"]].to_string()
    for reason in skipped["reason"]:
        assert len(reason) > 10
    cell = ["station", "model", "feature_set"]
    assert {*map(tuple, planned.loc[planned["skipped"] != "", cell].to_numpy())} == {
        *map(tuple, skipped[cell].to_numpy())
    }, skipped[["station", "model", "reason"]].to_string()
    scored = results.drop(index=skipped.index)
    assert (scored["n"] > 0).all()
    assert (scored.groupby("station")["n"].nunique() == 1).all()

    predictions = ozonelab.predictions(name)
    assert_plausible(predictions, highest)

    # Promoting is the slow part, so a case's families take turns at it.
    models = list(experiment["models"])
    model = models[WITH_FAMILY[case["models"]].index(case) % len(models)]
    ozonelab.promote(name, models=[model], training_only=True)
    assert_replay_equals_sweep(name, model, tmp_path, predictions, by_day=case["target"] != "o3")
    try:
        assert_plausible(ozonelab.forecast(name, tmp_path).predictions, highest)
    except ozonelab.OzonelabError as error:
        assert_clear(error)
