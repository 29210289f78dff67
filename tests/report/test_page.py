import html
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evaluation.launches import AWKWARD, ONLY_WHEN_LARGE, PAIRS, made_up, with_days, with_everything

from ozonelab.cli import history, printed_results
from ozonelab.errors import OzonelabError
from ozonelab.evaluation.comparison import compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.evaluation.leaderboard import with_skill
from ozonelab.report import formats
from ozonelab.report.contents import SECTIONS
from ozonelab.report.finding import headlines
from ozonelab.report.page import render
from ozonelab.report.reader import Report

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


def days_without(*columns, **fields):
    launch = with_days(made_up())
    return replace(launch, daily=launch.daily.assign(**dict.fromkeys(columns, np.nan)), **fields)


def summer_days(times):
    return (times.hour >= 7) & (times.hour < 18) & (np.random.default_rng(0).random(len(times)) < 0.16)


SHAPES = {
    "Only baselines were scored": lambda: made_up(pairs={pair: 1 for pair in PAIRS if pair[1] == "baseline"}),
    "No model beats the baseline": lambda: made_up(pairs={("yesterday", "baseline"): 1, ("ridge", "x"): 2}),
    "Only ridge was scored": lambda: made_up(["a"], {("ridge", "x"): 1}),
    "--set data.unit=ppb": lambda: made_up(unit=None),
    "custom limit (MDA8 above 110)": lambda: made_up(unit=None, standard=110),
    "for daily maximum ozone": lambda: made_up(step="1D", leads=[1], target="daily_max"),
    "covers only 7 days": lambda: made_up(days=7, step="15min", leads=[0]),
    "Daily scores are left out": lambda: made_up(leads=[0], keep=summer_days),
    "Too few days are shared to test forest": diverged,
    "WHO standard has no 1-hour limit": lambda: made_up(step="1D", leads=[1], target="daily_max", standard="who"),
    "5 failed": lambda: failed(["a"]),
    "Nothing could be scored": lambda: failed(["a", "b"]),
    "the FAIRMODE forecast objective (MQI": lambda: external(900),
    "on 1 day": lambda: external(1),
    "Its test Brier score is 0.": lambda: with_days(made_up(), "brier"),
    "Without the forecast archives, the RMSE of forest": lambda: with_everything(
        made_up(pairs=PAIRS | {("ridge", "lags"): 3})
    ),
    "Exceedances and the FAIRMODE objective are left out": lambda: days_without("probability", "warning", unit=None),
    "(1-hour maximum above 180": lambda: days_without("observed", "mda8", "probability", target="daily_max"),
    "they need forecasts of MDA8": lambda: days_without("observed", "observed_maximum"),
    "ridge may have seen public data": lambda: made_up(details={("a", "ridge", "lags"): {"pretrained": "x"}}),
    "is 0 ppb": lambda: external(900, observed=5.0, predicted=5.0),
}


@pytest.mark.parametrize("expected", SHAPES)
def test_every_shape_of_launch_gets_a_report(expected):
    text = words(SHAPES[expected]())
    assert expected in text
    assert not re.search(r"\b(nan|inf|None|NaT)\b", text)


def test_the_finding_is_a_few_short_lines_made_from_the_numbers():
    launch = with_days(made_up(days=90, simulated=True, caveats=["Rows were shuffled."]))
    launch.results["warn_by_default"] = True
    lines, ridge = headlines(launch, compare(launch)), launch.results.query("model == 'ridge'")
    days = launch.daily.query("station != 'all' and days_ahead == 1").dropna()
    hits = (days["warning"] & (days["observed"] > 120)).groupby(days["model"]).sum()
    alarms = (days["warning"] & (days["observed"] <= 120)).groupby(days["model"]).sum()
    assert lines[:4] == [
        "The best model on validation is ridge (lags).",
        f"Its test RMSE is {ridge['rmse'].mean():.1f} µg/m³: at the average station {ridge['skill'].mean():.1%} "
        "below that of persistence, the hardest fair baseline.",
        "That gap is unlikely to be chance (p < 0.001).",
        "The test cannot tell forest (lags) from ridge (lags).",
    ]
    assert f"ridge (lags) caught {hits['ridge']} with {alarms['ridge']} false alarms; persistence" in lines[4]
    assert lines[4].endswith(f"caught {hits['persistence']} with {alarms['persistence']}.")
    assert "95% interval" in lines[5]
    assert "default probability of 30%" in lines[6]
    text = words(launch)
    assert all(part in text for part in [*lines, "take forest (lags)", "The data is simulated", "Rows were shuffled."])


def test_the_finding_and_the_leaderboard_give_one_answer():
    seen = set()
    for size in np.linspace(1, 1.6, 7):
        launch = made_up(["a"], {("persistence", "baseline"): size + 0.001, ("ridge", "x"): 1}, days=20)
        comparison = compare(launch)
        ridge, baseline = (row for _, row in comparison.leaderboard.iterrows())
        seen.add(baseline["verdict"])
        assert ("may be chance" in headlines(launch, comparison)[2]) == baseline["tied"]
        assert comparison.pairwise["p_holm"].item() == baseline["p"]
        assert not baseline["tied"] or ridge["skill_low"] <= 0 <= ridge["skill_high"]
    assert {"tied", "worse"} <= seen


def test_baselines_that_know_more_stand_apart(capsys):
    launch = made_up(pairs=PAIRS | {("persistence", "baseline"): 0.5})
    launch.results = with_skill(launch.results.assign(reads_ozone=launch.results["model"] == "persistence"), "rmse")
    report = Report(render(launch, compare(launch)))
    board = report.table("All models")
    assert board.loc[0, ["Rank", "Model", "Verdict", "Against"]].tolist() == [1, "ridge (lags)", "best", "climatology"]
    assert "persistence" not in [*board["Model"], *report.table("Pairwise tests").index]
    assert list(report.table("Baselines that know more than the models")["Model"]) == ["persistence"]

    launch.results.attrs = {"metric": "rmse", "caveats": []}
    printed_results.leaderboard(compare(launch).leaderboard, launch.results)
    ranking, apart = capsys.readouterr().out.split("Not ranked")
    assert "persistence" in apart and "persistence" not in ranking


def test_fairmode_is_not_claimed_without_the_baselines_that_meet_it_too():
    assert "It is met by persistence and climatology too" in words(made_up())


def test_counts_over_fewer_stations_stand_apart():
    launch = made_up()
    launch.results.loc[(launch.results["model"] == "ridge") & (launch.results["station"] == "a"), "status"] = "failed"
    whole = launch.predictions
    launch.predictions = lambda station: whole(station).query("model != 'ridge' or station != 'a'")
    report = Report(render(launch, compare(launch)))
    for title in "Exceedances", "Peak errors", "Daily maximum 8-hour mean (MDA8)":
        models = report.table(title)["Model"]
        partial = models == "ridge (lags) · 1 of 2 stations"
        assert partial.iloc[-1] and partial.is_monotonic_increasing and "ridge (lags)" not in set(models)


def test_the_error_by_lead_goes_from_the_raw_forecast_to_ours():
    launch = with_everything(made_up(pairs=PAIRS | {("raw_forecast", "baseline"): 3}))
    curves = Report(render(launch, compare(launch))).table("Error by lead")
    assert {"raw_forecast", "ridge (lags)"} <= set(curves["series"])


def test_every_chart_and_table_can_be_had_in_python():
    launch = with_everything(made_up(["010", "=1+1"], PAIRS | {("raw_forecast", "baseline"): 3}))
    launch.results.loc[3, "status"] = "not converged"
    comparison = compare(launch)
    report = Report(render(launch, comparison))
    titles = {item.title for items in SECTIONS.values() for item in items}
    assert {*report.charts, *report.tables} == titles - ONLY_WHEN_LARGE
    for title, views in report.charts.items():
        for view in views[:2] or [None]:
            assert report.figure(title, view).data
            assert len(report.table(title, view))
    assert set(report.table("every cell")["Station"]) == {"010", "=1+1"}
    assert list(report.table("All models")["RMSE (µg/m³)"]) == pytest.approx(list(comparison.leaderboard["rmse"][:-1]))
    with pytest.raises(OzonelabError, match="The nearest is 'Error by lead'"):
        report.figure("error by leads")


def test_the_same_launch_gives_the_same_page():
    launch = with_everything(made_up())
    assert len({render(launch, compare(launch)) for _ in range(2)}) == 1


def test_exports_keep_text_as_text():
    table = pd.DataFrame({"Name": ["=1+1", "<b>a|b_", r"[50%] \input{x}"], "Bias": [-1.234567, np.nan, 20], "t": 1e-5})
    files = formats.exports(table, formats.shown(table, p_values=["t"]))
    assert files["csv"].replace('"', "").splitlines()[1].startswith("'=1+1,-1.234567")
    assert files["md"].splitlines()[3] == r"| \<b\>a\|b\_ |  | \<0.001 |"
    assert r"{[}50\%{]} \textbackslash{}input\{x\} & 20.0 & $<$0.001 \\" in files["tex"]


def test_a_header_does_not_choose_the_number_format():
    assert formats.shown(pd.DataFrame({"Top p": [12.5, 0.0001]}))[1:] == [["12.50"], ["0.00"]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_latex_export_compiles_inside_an_articles_margins(tmp_path):
    stations = [*AWKWARD, "Αθήνα ≤ µ", "万柳", "Łódź-Widzew, ul. Czernika (background)", "Wąż_Москва", "W" * 40]
    pairs = PAIRS | {("raw_forecast", "baseline"): 3, ("sklearn_histogram_boosting", "weather_and_pollutants"): 1.2}
    launch = with_everything(made_up(stations, pairs, days=10))
    launch.results.loc[3, ["status", "reason"]] = "not converged", "σ² fell below 1e-9 in " + "/a/long/path" * 12
    launch.results["params"] = '{"alpha": 0.0123456789, "hidden_layer_sizes": [128, 64], "activation": "tanh"}'
    blocks = map(formats.unpacked, re.findall(r'class="packed">([^<]*)', render(launch, compare(launch))))
    tables = [block["tex"] for block in blocks if "tex" in block]
    assert len(tables) > 12
    body = "\n".join(tables)
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-1500:]
    assert not re.findall("Overfull.*", log)


def test_a_large_network_is_scored_whole_and_shown_by_a_selection():
    stations = [f"s{number:02}" for number in range(40)]
    pairs = {("persistence", "baseline"): 1.3, ("ridge", "lags"): 1}
    launch = with_days(made_up(stations, pairs, days=5, caveats=[f"Note {n}." for n in range(25)]), days=20)
    launch.set_aside = pd.DataFrame({"station": stations, "variable": "o3", "reason": "stuck", "count": range(40)})
    page = render(launch, compare(launch))
    report, ridge = Report(page), launch.results.query("model == 'ridge'").set_index("station")
    days = launch.daily.query("station != 'all' and model == 'ridge' and days_ahead == 1")

    selected, ranked = report.table("Selected stations"), list(ridge["skill"].sort_values(ascending=False).index)
    shown = selected.groupby("Shown as")["Station"].agg(list)
    assert (shown["best"], shown["typical"], shown["worst"]) == (ranked[:5], ranked[17:22], ranked[-5:])
    others = (days["observed"] > 120).groupby(days["station"]).sum().drop([*ranked[:5], *ranked[17:22], *ranked[-5:]])
    assert list(others[shown["most exceedances"]]) == list(others.nlargest(5))
    names = list(selected["Station"] + " (" + selected["Shown as"] + ")")
    assert report.charts["Observed and predicted"] == list(report.table("Station by station").index) == names
    assert set(report.table("Every cell")["Station"]) == set(selected["Station"])

    assert report.table("Scores across the network")["median"].item() == pytest.approx(
        100 * ridge["skill"].median(), rel=1e-4
    )
    hits = report.table("Exceedances").iloc[0]["Hits"]
    assert hits == (days["warning"] & (days["observed"] > 120)).sum()
    assert report.table("Values set aside by quality checks").to_numpy().tolist() == [["o3", "stuck", 780, 40, "s39"]]
    assert all(text in page for text in ("cover all 40 stations", "more</summary>", "Note 24."))
    assert all(len(report.table(title)) for title in report.charts)


def test_the_terminal_shortens_what_grows_with_the_network(capsys):
    stations = [("data", f"s{number}", "a", "b") for number in range(1000)]
    rows = [("file", "stations", "-", "s, " * 1000), *stations, ("code", "ridge", "1", "2")]
    shown = history._shortened(pd.DataFrame(rows, columns=["part", "name", "first", "second"]))
    assert list(shown["name"][-3:]) == ["s11", "and 988 more", "ridge"]
    assert shown["second"].str.len().max() < 110

    shown.attrs["caveats"] = [f"Note {number}." for number in range(300)]
    printed_results.caveats(shown)
    assert capsys.readouterr().err.splitlines()[9:] == ["Warning: Note 9.", "Warning: the report lists 290 more."]
