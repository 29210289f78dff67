"""A table is a function from a View to a DataFrame with readable headers. If empty, it does not apply."""

import pandas as pd

from ozonelab.evaluation.air_quality import OUTCOMES
from ozonelab.evaluation.launch import CELL
from ozonelab.evaluation.profiles import TOP
from ozonelab.evaluation.significance import LEVEL
from ozonelab.report.view import View, decimals, number

NAMES = {"station": "Station", "model": "Model", "feature_set": "Inputs"}
BY_DAY = {"forecast_day": "Forecast day", "label": "Model"}
VERDICTS = {"tied": "tied with best", "likely worse": "tied, likely worse", "better": "better on test", "untested": ""}


def _headed(table: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    """These columns under these headers, but for those with no values. Readers count forecast days from 1."""
    table = table.reindex(columns=list(headers)).rename(columns=headers)
    if "Forecast day" in table:
        table["Forecast day"] += 1
    return table.loc[:, (table.notna() & table.ne("")).any()]


def _scores(view: View) -> dict[str, str]:
    validation = {f"val_{view.launch.metric}": view.titled(f"Validation {view.metric}")}
    return validation | {name: view.titled(name.upper()) for name in (view.launch.metric, "rmse", "mae")}


def leaderboard(view: View) -> pd.DataFrame:
    board, metric = view.board.copy(), view.launch.metric
    board[["skill", "skill_low", "skill_high"]] *= 100
    for name in (metric, "skill"):
        places = decimals(board[name].abs().quantile(0.75))
        ends = board[[f"{name}_low", f"{name}_high"]].dropna()
        texts = [f"[{number(low, places)}, {number(high, places)}]" for low, high in ends.to_numpy()]
        board[f"{name}_interval"] = pd.Series(texts, ends.index, dtype=object)
    board["verdict"] = board["verdict"].replace(VERDICTS)
    scores = list(_scores(view).items())
    headers = {"rank": "Rank", "model": "Model", "feature_set": "Inputs", "verdict": "Verdict", **dict(scores[:2])}
    headers |= {f"{metric}_interval": "95% interval", **dict(scores[2:]), "r2": "R²", "skill": "Skill (%)"}
    headers |= {"skill_interval": "95% interval of skill", "fit_seconds": "Fit (s)", "baselines": "Against"}
    return _headed(board, headers | ({"stations": "Stations"} if board["stations"].nunique() > 1 else {}))


def against_best(view: View) -> pd.DataFrame:
    board, losses = view.board, view.comparison.losses
    pairs = [(label, best) for best in board.index[board["best"]] for label in board.index[~board["best"]]]
    table = losses.test(pairs).set_index("first")[["difference"]]
    tests = {"Diebold–Mariano p": ("dm", "day")}
    for name, test in (("Wilcoxon", "wilcoxon"), ("Paired t", "t")):
        tests |= {f"{name} by {by} p": (test, by) for by in ("day", "month")}
    for header, (test, by) in tests.items():
        table[header] = losses.test(pairs, test, by)["p_holm"].to_numpy()
    headers = {"first": "Model", "difference": view.titled(f"{view.metric} above the best's")}
    return _headed(table.reset_index(), headers | dict(zip(tests, tests, strict=True)))


def interval_quality(view: View) -> pd.DataFrame:
    board = view.comparison.leaderboard.dropna(subset="coverage")
    headers = {"label": "Model", "coverage": "Measurements inside (%)", "width": view.titled("Mean width")}
    return _headed(board.assign(coverage=100 * board["coverage"]), headers)


def residual_tests(view: View) -> pd.DataFrame:
    table = view.comparison.diagnostics
    if table.empty:
        return table
    tests = {"breusch_pagan_p": "Breusch–Pagan", "robust_p": "Robust Breusch–Pagan", "ljung_box_p": "Ljung–Box"}
    summary, headers = pd.DataFrame(index=pd.Index(view.comparison.featured, name="label")), {"label": "Model"}
    for column, name in tests.items():
        p = table.dropna(subset=column).groupby("label")[column]
        summary[column] = p.median()
        summary[name] = p.apply(lambda values: f"{(values < LEVEL).sum()} of {len(values)}")
        headers |= {column: f"{name}, median p", name: f"{name}, stations failing"}
    return _headed(summary.dropna(how="all").reset_index(), headers)


def exceedances(view: View) -> pd.DataFrame:
    headers = {"measure": "Measure", "limit": view.titled("Limit"), **BY_DAY}
    headers |= {name: name.replace("_", " ").capitalize() for name in OUTCOMES[:3]}
    headers |= {"pod": "Probability of detection", "success_ratio": "Success ratio", "frequency_bias": "Frequency bias"}
    headers |= {"threat_score": "Threat score", "gilbert_skill": "Gilbert skill", "accuracy": "Accuracy"}
    table = view.comparison.exceedances
    if len(table):
        table = table.sort_values(["measure", "limit", "forecast_day"], kind="stable")
    return _headed(table, headers)


def daily(view: View) -> pd.DataFrame:
    table, fairmode = view.comparison.daily, view.comparison.fairmode
    if len(table) and len(fairmode):
        table = table.merge(fairmode.replace({"passes": {True: "met", False: "not met"}}), how="left")
    headers = BY_DAY | {"days": "Station-days", "rmse": view.titled("RMSE"), "bias": view.titled("Bias")}
    headers |= {"stations": "Stations with enough data", "passing": "Stations with MQI ≤ 1"}
    return _headed(table, headers | {"mqi90": "MQI, 90th percentile", "passes": "FAIRMODE objective"})


def peaks(view: View) -> pd.DataFrame:
    table, limit = view.comparison.peaks, view.comparison.peak_limit
    if table.empty:
        return table
    table = table.assign(rows=table["rows"].where(table["rows"] == TOP, f"above {view.amount(limit or 0)}"))
    headers = {"rows": "Measurements", "label": "Model", "peaks": "Count", "bias": view.titled("Bias")}
    return _headed(table, headers | {name: name for name in table if name.endswith("%")})


def fits(view: View) -> pd.DataFrame:
    columns = {
        "method": lambda text: {"Method": text},
        "selected": lambda inputs: {"Selected inputs": ", ".join(inputs)},
        "weights": lambda parts: {"Weights": ", ".join(f"{part} {share:.2f}" for part, share in parts.items())},
        "vif": lambda vif: {"Largest VIF": pd.Series(vif, dtype=float).max()},
        "ks_p": lambda p: {"Normality (Lilliefors) p": p},
        "pca": lambda pca: {"KMO": pca.get("kmo"), "Bartlett p": pca.get("bartlett_p")},
        "equation": lambda text: {"Equation": text},
    }
    cells: dict[tuple[str, str], dict] = {}
    for key, describe in columns.items():
        for label, station, value in view.details(key):
            cells.setdefault((label, station), {"Model": label, "Station": station}).update(describe(value))
    table = pd.DataFrame(cells.values()).dropna(axis=1, how="all")
    return table[sorted(table, key=lambda header: header == "Equation")]


def inputs(view: View) -> pd.DataFrame:
    used = [(view.board.at[label, "feature_set"], ", ".join(names), at) for label, at, names in view.details("inputs")]
    table = pd.DataFrame(used, columns=["Feature set", "Measured inputs", "Stations"])
    return table.groupby(list(table)[:2], sort=False, as_index=False)["Stations"].agg(lambda at: ", ".join(at.unique()))


def set_aside(view: View) -> pd.DataFrame:
    table, headers = view.launch.set_aside, NAMES | {"variable": "Variable", "reason": "Reason", "count": "Values"}
    return pd.DataFrame() if table is None else _headed(table, headers)


def problems(view: View) -> pd.DataFrame:
    results = view.launch.results
    return _headed(results[results["status"] != "ok"], NAMES | {"status": "Status", "reason": "Reason"})


def cells(view: View) -> pd.DataFrame:
    table = view.comparison.leaderboard[CELL[1:]].merge(view.comparison.cells).sort_values("station", kind="stable")
    headers = NAMES | {"n": "Rows"} | _scores(view) | {"rmse_std": view.titled("SD of RMSE over repeats")}
    headers |= {"bias": view.titled("Bias"), "nmb": "NMB", "nmge": "NMGE", "fac2": "FAC2", "r2": "R²", "r": "r"}
    headers |= {"ia": "IA", "ia_refined": "Refined IA", "pep": "Peak error (%)", "j2": "J²", "params": "Settings"}
    return _headed(table.replace({"params": {"{}": ""}}), headers)
