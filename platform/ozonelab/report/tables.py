"""A table is a function from a View to a DataFrame with readable headers. If empty, it does not apply."""

from typing import Any

import pandas as pd

from ozonelab.errors import some
from ozonelab.evaluation import comparison
from ozonelab.evaluation.air_quality import OUTCOMES
from ozonelab.evaluation.by_station.selection import MOST_SHOWN
from ozonelab.evaluation.gaps import Verdict
from ozonelab.evaluation.launch import PAIR, Status
from ozonelab.evaluation.losses import LOSSES
from ozonelab.evaluation.profiles import TOP
from ozonelab.evaluation.significance import LEVEL
from ozonelab.report.view import MEASURE_NAMES, View
from ozonelab.report.words import decimals, number

MOST_ROWS = 200  # of a table that would grow with a large network
NAMES = {"station": "Station", "model": "Model", "feature_set": "Inputs"}
VERDICTS = {Verdict.TIED: "tied with best", Verdict.BETTER: "better on test", Verdict.UNTESTED: ""}
OTHER_TESTS = {
    "Wilcoxon by day p": ("wilcoxon", "day"),
    "Wilcoxon by month p": ("wilcoxon", "month"),
    "Paired t by day p": ("t", "day"),
    "Paired t by month p": ("t", "month"),
}
RESIDUAL_TESTS = {"breusch_pagan_p": "Breusch–Pagan", "robust_p": "Robust Breusch–Pagan", "ljung_box_p": "Ljung–Box"}
DEFAULT_TEST, NORMALITY, SPHERICITY = "Diebold–Mariano p", "Normality (Lilliefors) p", "Bartlett p"
RESIDUAL_P_VALUES = [f"{name}, median p" for name in RESIDUAL_TESTS.values()]


def _headed(table: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    """These columns under these headers, but for those with no values."""
    columns = {header: table[name].array for name, header in headers.items() if name in table}
    return pd.DataFrame({header: values for header, values in columns.items() if any(map(_is_given, values))})


def _is_given(value: Any) -> bool:
    return pd.notna(value) and value != ""


def _intervals(low: pd.Series, high: pd.Series) -> pd.Series:
    ends = pd.concat([low, high], axis=1).dropna()
    places = min(decimals(ends.abs().max(axis=1).quantile(0.75)), 3)
    texts = [f"[{number(first, places)}, {number(last, places)}]" for first, last in ends.to_numpy()]
    return pd.Series(texts, ends.index, dtype=object)


def _scores(view: View) -> dict[str, str]:
    """The test's and the validation's score of the launch's metric, then the usual errors."""
    metric = view.launch.metric
    headers = {metric: view.score_title(metric), f"val_{metric}": view.score_title(metric, "Validation ")}
    return headers | {name: view.score_title(name) for name in ("rmse", "mae")}


def _stations_header(table: pd.DataFrame) -> dict[str, str]:
    return {"stations": "Stations"} if len(table) and table["stations"].nunique() > 1 else {}


def leaderboard(view: View) -> pd.DataFrame:
    board, metric = view.ranked.reset_index(), view.launch.metric
    board["skill"] *= 100
    board["interval"] = _intervals(board[f"{metric}_low"], board[f"{metric}_high"])
    board["verdict"] = board["verdict"].map(lambda verdict: VERDICTS.get(verdict, verdict))
    first = {"rank": "Rank", "label": "Model", metric: "", "verdict": "Verdict", "interval": "95% interval"}
    last = {"r2": "R²", "skill": "Skill (%)", "baseline": "Against", "fit_seconds": "Fit (s)"}
    return _headed(board, first | _scores(view) | last | _stations_header(board))


def knowing_more(view: View) -> pd.DataFrame:
    board = view.board[view.board["knows_more"]].reset_index()
    return _headed(board, {"label": "Model"} | _scores(view) | {"r2": "R²"} | _stations_header(board))


def selected(view: View) -> pd.DataFrame:
    cells, metric = view.comparison.cells, view.launch.metric
    if not view.is_large or cells.empty:
        return pd.DataFrame()
    own = cells[cells["label"] == view.leader.name].reindex(columns=["station", metric, "skill"])
    table = view.comparison.selected.merge(own.assign(skill=100 * own["skill"].astype(float)), how="left")
    headers = {"station": "Station", "reason": "Shown as", "skill": "Skill (%)", metric: view.score_title(metric)}
    return _headed(table, headers | {"exceedances": "Days above the limit"})


def against_best(view: View) -> pd.DataFrame:
    losses, pairs = view.comparison.losses, comparison.against_best(view.comparison.leaderboard)
    table = losses.test(pairs).rename(columns={"p_holm": DEFAULT_TEST})
    for header, (test, by) in OTHER_TESTS.items():
        table[header] = losses.test(pairs, test, by)["p_holm"]
    headers = {"first": "Model", "difference": view.score_title(view.launch.metric, "Gap in ")}
    return _headed(table, headers | {name: name for name in (DEFAULT_TEST, *OTHER_TESTS)})


def ablations(view: View) -> pd.DataFrame:
    table, metric = view.comparison.ablations, view.launch.metric
    if table.empty:
        return table
    table = table.assign(
        interval=_intervals(table["low"], table["high"]), share=100 * (1 - table["second"] / table["first"])
    )
    headers = {"label": "Model", "without": "Group", "difference": view.score_title(metric, "Gain in ")}
    headers |= {"interval": "95% interval", "share": "Gain (%)", "p": DEFAULT_TEST}
    return _headed(table, headers | {"second": f"{view.metric} with it", "first": f"{view.metric} without it"})


def distributions(view: View) -> pd.DataFrame:
    board = view.board.dropna(subset="coverage").reset_index()
    shares = [name for name in ("coverage", "mda8_coverage", "warn_above") if name in board]
    board[shares] *= 100
    headers = {"label": "Model", "coverage": "Measurements inside (%)", "width": view.titled("Mean width")}
    headers |= {"crps": view.score_title("crps"), "mda8_coverage": "MDA8 inside (%)", "brier": LOSSES["brier"].title}
    return _headed(board, headers | {"warn_above": "Warns above (%)"} | _stations_header(board))


def residual_tests(view: View) -> pd.DataFrame:
    table = view.comparison.diagnostics
    if table.empty:
        return table
    summary, headers = pd.DataFrame(index=pd.Index(view.comparison.featured, name="label")), {"label": "Model"}
    for (column, name), header in zip(RESIDUAL_TESTS.items(), RESIDUAL_P_VALUES, strict=True):
        p = table.dropna(subset=column).groupby("label")[column]
        summary[column] = p.median()
        summary[name] = p.apply(lambda values: f"{(values < LEVEL).sum()} of {len(values)}")
        headers |= {column: header, name: f"{name}, stations failing"}
    return _headed(summary.dropna(how="all").reset_index(), headers)


def _in_groups(view: View, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Sorted by `keys`, then as on the leaderboard. Counts over fewer stations come last, and their label says so."""
    position = view.board.index.get_indexer(table["label"])
    table = table.assign(fewer=-view.board["stations"].to_numpy()[position], position=position)
    table = table.sort_values(["fewer", *keys, "position"])
    return table.assign(label=table["label"].map(view.name))


def _days_header(view: View) -> dict[str, str]:
    return {"days_ahead": "Days ahead"} if view.several_days else {}


def _exceedances(view: View, network: bool) -> pd.DataFrame:
    table = view.comparison.exceedances
    if table.empty:
        return table
    table = table[table["network"] == network]
    table = table.assign(later=table["measure"] != "mda8", measure=table["measure"].map(MEASURE_NAMES))
    headers = {"label": "Model", "measure": "Measure", "limit": view.titled("Limit")} | _days_header(view)
    headers |= {name: name.replace("_", " ").capitalize() for name in OUTCOMES[:3]}
    headers |= {"threat_score": "Threat score", "brier": "Brier score", "brier_skill": "Brier skill, usual rate"}
    headers |= {"brier_skill_baseline": "Brier skill, baseline", "pod": "Probability of detection"}
    headers |= {"success_ratio": "Success ratio", "frequency_bias": "Frequency bias"}
    headers |= {"gilbert_skill": "Gilbert skill", "accuracy": "Accuracy"}
    return _headed(_in_groups(view, table, ["later", "limit", "days_ahead"]), headers)


def exceedances(view: View) -> pd.DataFrame:
    return _exceedances(view, network=False)


def network_exceedances(view: View) -> pd.DataFrame:
    return _exceedances(view, network=True)


def daily(view: View) -> pd.DataFrame:
    table, fairmode = view.comparison.daily, view.comparison.fairmode
    if table.empty:
        return table
    table = table[~table["network"]]
    if len(fairmode):
        table = table.merge(fairmode.assign(passes=fairmode["passes"].map({True: "met", False: "not met"})), how="left")
    headers = {"label": "Model"} | _days_header(view) | {"rmse": view.titled("RMSE"), "bias": view.titled("Bias")}
    headers |= {"days": "Station-days", "judged": "Stations with enough data", "passing": "Stations with MQI ≤ 1"}
    headers |= {"mqi90": "MQI, 90th percentile", "passes": "FAIRMODE objective"}
    return _headed(_in_groups(view, table, ["days_ahead"]), headers)


def peaks(view: View) -> pd.DataFrame:
    table, limit = view.comparison.peaks, view.comparison.peak_limit
    if table.empty:
        return table
    table = table.assign(later=table["rows"] != TOP)
    table["rows"] = table["rows"].mask(table["later"], f"above {view.amount(limit or 0)}")
    headers = {"label": "Model", "rows": "Measurements", "peaks": "Count", "bias": view.titled("Bias")}
    return _headed(_in_groups(view, table, ["later"]), headers | {name: name for name in table if name.endswith("%")})


def fits(view: View) -> pd.DataFrame:
    columns = {
        "method": lambda text: {"Method": text},
        "strategy": lambda text: {"Strategy": text},
        "transform": lambda text: {"Transform": text},
        "pretrained": lambda text: {"Pretrained": text},
        "selected": lambda inputs: {"Selected inputs": ", ".join(inputs)},
        "weights": lambda parts: {"Weights": ", ".join(f"{part} {share:.2f}" for part, share in parts.items())},
        "vif": lambda vif: {"Largest VIF": pd.Series(vif, dtype=float).max()},
        "ks_p": lambda p: {NORMALITY: p},
        "pca": lambda pca: {"KMO": pca.get("kmo"), SPHERICITY: pca.get("bartlett_p")},
        "equation": lambda text: {"Equation": text},
    }
    cells: dict[tuple[str, str], dict] = {}
    stations = set(view.launch.described or view.comparison.cells["station"])
    for key, describe in columns.items():
        for label, station, value in view.details(key):
            if station in stations:
                cells.setdefault((label, station), {"Model": label, "Station": station}).update(describe(value))
    table = pd.DataFrame(cells.values()).dropna(axis=1, how="all")
    return table[sorted(table, key=lambda header: header == "Equation")]


def inputs(view: View) -> pd.DataFrame:
    used = [(view.board.at[label, "feature_set"], ", ".join(names), at) for label, at, names in view.details("inputs")]
    table = pd.DataFrame(used, columns=["Feature set", "Measured inputs", "Stations"])
    stations = table.groupby(list(table)[:2], sort=False, as_index=False)["Stations"]
    table = stations.agg(lambda names: some(list(names.unique()), most=3 if view.is_large else MOST_SHOWN))
    return table.head(MOST_ROWS)


def set_aside(view: View) -> pd.DataFrame:
    table, headers = view.launch.set_aside, {"variable": "Variable", "reason": "Reason", "count": "Values"}
    if table.empty or not view.is_large:
        return _headed(table, NAMES | headers)
    groups = table.sort_values("count", ascending=False, kind="stable").groupby(["variable", "reason"], as_index=False)
    totals = groups.agg(count=("count", "sum"), stations=("station", "nunique"), most=("station", "first"))
    return _headed(totals, headers | {"stations": "Stations", "most": "Most at"})


def set_aside_periods(view: View) -> pd.DataFrame:
    table = view.launch.set_aside_periods
    if table.empty:
        return pd.DataFrame()
    table = table[table["variable"] == "o3"].sort_values(["count", "highest"], ascending=False, kind="stable")
    table = table.head(MOST_ROWS) if view.is_large else table
    table = table.assign(**{name: table[name].dt.strftime("%Y-%m-%d %H:%M") for name in ("first", "last")})
    headers = {"station": "Station", "reason": "Reason", "first": "From", "last": "To", "count": "Values"}
    return _headed(table, headers | {"highest": view.titled("Highest")})


def problems(view: View) -> pd.DataFrame:
    table, headers = view.launch.results, NAMES | {"status": "Status", "reason": "Reason"}
    table = table[table["status"] != Status.OK]
    if not view.is_large:
        return _headed(table, headers)
    groups = table.groupby([*PAIR, "status", "reason"], sort=False, dropna=False, as_index=False)
    table = groups.agg(cells=("station", "size"), stations=("station", lambda names: some(list(names), most=3)))
    table = table.sort_values("cells", ascending=False, kind="stable").head(MOST_ROWS)
    return _headed(table, headers | {"cells": "Cells", "stations": "Stations"})


def cells(view: View) -> pd.DataFrame:
    table = view.comparison.leaderboard[PAIR].merge(view.comparison.cells).sort_values("station", kind="stable")
    table = table[table["station"].isin(view.shown(table["station"]))]
    headers = NAMES | {"n": "Rows"} | _scores(view) | {"rmse_std": view.titled("SD of RMSE over repeats")}
    headers |= {"bias": view.titled("Bias"), "nmb": "NMB", "nmge": "NMGE", "fac2": "FAC2", "r2": "R²", "r": "r"}
    headers |= {"ia": "IA", "ia_refined": "Refined IA", "pep": "Peak error (%)", "j2": "J²", "params": "Settings"}
    return _headed(table.replace({"params": {"{}": ""}}), headers)
