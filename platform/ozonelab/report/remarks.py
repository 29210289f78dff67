"""Findings that matter less than the first screen's, each at the head of its own section."""

import pandas as pd

from ozonelab.evaluation.gaps import Verdict
from ozonelab.evaluation.launch import BASELINE
from ozonelab.evaluation.leaderboard import ranking_column
from ozonelab.evaluation.profiles import TOP
from ozonelab.report.view import View
from ozonelab.report.words import listed
from ozonelab.standards.limits import UnitNeeded, standard


def cheaper(view: View) -> str:
    """The quickest of the tied pairs. It must be close on validation too, as a short test ties nearly everything."""
    board, best = view.ranked, view.best
    ranked_by = ranking_column(view.launch.results, view.launch.metric)
    usable = (board["feature_set"] != BASELINE) | (board["model"] == best["baseline"])
    close = usable & (board["verdict"] == Verdict.TIED) & (board[ranked_by] <= 1.05 * best[ranked_by])
    seconds = board["fit_seconds"][close & (board["stations"] == best["stations"])]
    if not seconds.min() < best["fit_seconds"] / 2 or best["fit_seconds"] < 0.1:
        return ""
    return (
        f"For less work, take {seconds.idxmin()}: it fits in {max(seconds.min(), 0.01):.2f} s against "
        f"{best['fit_seconds']:.2f} s, with a test {view.metric} of "
        f"{view.score(board.at[seconds.idxmin(), view.launch.metric])}."
    )


def weak_stations(view: View) -> str:
    cells, metric, best = view.comparison.cells, view.launch.metric, view.best
    own = cells[cells["label"] == best.name].set_index("station").reindex(columns=[metric, "skill"]).astype(float)
    if own[metric].count() < 2:
        return ""
    text = f"The error of {best.name} is largest at {own[metric].idxmax()} ({view.score(own[metric].max())})"
    if best["feature_set"] != BASELINE and len(losing := own.index[own["skill"] < 0]):
        where = listed(list(losing))
        if view.is_large:
            where = f"{len(losing):,} of {own['skill'].count():,} stations, most of all at {own['skill'].idxmin()}"
        text += f", and it loses to {best['baseline']} at {where}"
    return f"{text}."


def selection(view: View) -> str:
    if not view.is_large:
        return ""
    return (
        f"The scores and tests cover all {len(view.comparison.losses.stations):,} stations. Where the page goes "
        f"station by station it shows {len(view.comparison.selected)}: those with the best, typical and worst results "
        f"for {view.leader.name}, and any others with the most exceedances."
    )


def sampled_models(view: View) -> str:
    if view.launch.described is None:
        return ""
    return f"Tuning and fitted models are shown for an evenly spread sample of {len(view.launch.described)} stations."


def sampled_explanations(view: View) -> str:
    return view.launch.explanation_note


def shortened_tables(view: View) -> str:
    if not view.is_large:
        return ""
    return (
        "Only the selected stations' cells are listed here. `ozonelab results NAME --csv` gives every station's, as "
        "--csv does for `score` and `verify`."
    )


def missing_scores(view: View) -> str:
    """Why air-quality scores are left out, if they are."""
    try:
        limits = standard(view.launch.standard, view.launch.unit)
    except UnitNeeded as error:
        return f"Exceedances and the FAIRMODE objective are left out: {error}"
    if view.launch.target == "daily_max" and not limits.limits_1h:
        return f"Exceedances are left out: the {limits.name} standard has no 1-hour limit. Try `--set standard=eu`."
    if view.comparison.exceedances.empty:
        return "Daily scores are left out: they need forecasts of MDA8, or for most hours of a day from one origin."
    return ""


def _own_rows(table: pd.DataFrame, view: View) -> pd.DataFrame:
    return table[table["label"] == view.best.name] if len(table) else table


def peaks(view: View) -> str:
    own = _own_rows(view.comparison.peaks, view)
    if own.empty or not (bias := own["bias"][own["rows"] == TOP].sum()):
        return ""
    side = "low" if bias < 0 else "high"
    return f"On the highest 5% of measurements {view.best.name} is {view.amount(abs(bias))} too {side} on average."


def fairmode(view: View) -> str:
    table, own = view.comparison.fairmode, _own_rows(view.comparison.fairmode, view)
    if own.empty:
        return ""
    row = own.sort_values("days_ahead", key=lambda days: days != 1, kind="stable").iloc[0]
    when = f" {view.ahead(row['days_ahead'])}" if view.several_days else ""
    text = (
        f"{view.best.name} {'meets' if row['passes'] else 'does not meet'} the FAIRMODE forecast objective{when} "
        f"(MQI {row['mqi90']:.2f}; 1 or less passes)."
    )
    passing = table["label"][table["passes"] & (table["days_ahead"] == row["days_ahead"])]
    baselines = view.board.index[(view.board["feature_set"] == BASELINE) & ~view.board["best"]]
    if also := [label for label in baselines if label in set(passing)]:
        text += f" It is met by {listed(also)} too, so it is a low bar here, and it says nothing about warnings."
    return text
