import html
import re

import numpy as np
import pandas as pd
import pytest
from evaluation.launches import PAIRS, made_up, with_everything

from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.report import formats
from ozonelab.report.page import render

pytestmark = pytest.mark.filterwarnings("error")


def words(launch):
    """The page's text, without its scripts and tags."""
    body = re.sub(r"<(script|style).*?</\1>", "", render(launch, compare(launch)), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def failed(stations):
    launch = made_up()
    launch.results.loc[launch.results["station"].isin(stations), ["status", "reason"]] = "failed", "out of memory"
    return launch


def external(rows, unit="ppb", **columns):
    table = made_up().predictions("a").query("model == 'ridge'")[["time", "observed", "predicted"]]
    return launch_from_predictions(table.head(rows).assign(**columns), "x", unit)


def diverged():
    launch = made_up()
    sound = launch.predictions

    def predictions(station):
        table = sound(station)
        return table.assign(predicted=table["predicted"].where(table["model"] != "forest", np.inf))

    launch.predictions = predictions
    return launch


def summer_days(times):
    return (times.hour >= 7) & (times.hour < 18) & (np.random.default_rng(0).random(len(times)) < 0.16)


SHAPES = {
    "Only baselines were scored": lambda: made_up(pairs={pair: 1 for pair in PAIRS if pair[1] == "baseline"}),
    "No model beats the baseline": lambda: made_up(pairs={("yesterday", "baseline"): 1, ("ridge", "x"): 2}),
    "Only ridge was scored": lambda: made_up(["a"], {("ridge", "x"): 1}),
    "--set data.unit=ppb": lambda: made_up(unit=None),
    "custom limit (MDA8 above 110)": lambda: made_up(unit=None, standard=110),
    "RMSE for daily maximum ozone": lambda: made_up(step="1D", leads=[1], target="daily_max"),
    "covers only 7 days": lambda: made_up(days=7, step="15min", leads=[0]),
    "Daily scores are left out": lambda: made_up(leads=[0], keep=summer_days),
    "Of 4 rivals, 2 did significantly worse": diverged,
    "WHO standard has no 1-hour limit": lambda: made_up(step="1D", leads=[1], target="daily_max", standard="who"),
    "5 failed": lambda: failed(["a"]),
    "Nothing could be scored": lambda: failed(["a", "b"]),
    "FAIRMODE forecast objective on": lambda: external(900),
    "Over 1 day": lambda: external(1),
    "is 0 ppb": lambda: external(900, observed=5.0, predicted=5.0),
}


@pytest.mark.parametrize("expected", SHAPES)
def test_every_shape_of_launch_gets_a_report(expected):
    text = words(SHAPES[expected]())
    assert expected in text
    assert not re.search(r"\b(nan|inf|None|NaT)\b", text)


def test_the_finding_is_made_from_the_numbers():
    launch = made_up(days=90, simulated=True, caveats=["Rows were shuffled."])
    text, ridge = words(launch), launch.results.query("model == 'ridge'")
    for expected in (
        "The best model on validation is ridge (lags).",
        f"its RMSE for ozone is {ridge['rmse'].mean():.1f} µg/m³",
        f"{ridge['skill'].mean():.1%} below that of the fair baseline (persistence) at the average station",
        "which is unlikely to be chance",
        "forest (lags) cannot be told apart from ridge (lags)",
        "Of 4 rivals, 3 did significantly worse. For less work, take forest (lags)",
        "The data is simulated",
        "Rows were shuffled.",
    ):
        assert expected in text


def test_the_same_launch_gives_the_same_page():
    launch = with_everything(made_up())
    assert len({render(launch, compare(launch)) for _ in range(2)}) == 1


def test_exports_keep_text_as_text():
    table = pd.DataFrame(
        {"Name": ["=1+1", "<b>a|b_", r"[50%] \input{x}"], "Bias": [-1.234567, np.nan, 20], "t p": 1e-5}
    )
    files = formats.exports(table, formats.shown(table))
    assert files["csv"].replace('"', "").splitlines()[1].startswith("'=1+1,-1.234567")
    assert files["md"].splitlines()[3] == r"| \<b\>a\|b\_ |  | \<0.001 |"
    assert r"{[}50\%{]} \textbackslash{}input\{x\} & 20.0 & \textless{}0.001 \\" in files["tex"]
