"""The answer in a few plain sentences, made from the numbers."""

import numpy as np
import pandas as pd

from ozonelab.evaluation.daily import MDA8
from ozonelab.evaluation.launch import BASELINE
from ozonelab.evaluation.leaderboard import ranking_column
from ozonelab.evaluation.profiles import TOP
from ozonelab.report.view import View, counted, number
from ozonelab.standards.limits import UnitNeeded, standard

SHORT_TEST_DAYS = 30


def finding(view: View) -> list[str]:
    """A headline, then a paragraph each on the score, the rivals, the weak spots and the warnings."""
    if not len(view.comparison.losses.days):
        return ["Nothing could be scored.", "No model made a forecast for a time at which ozone was measured."]
    best = view.board[view.board["best"]].iloc[0]
    paragraphs = (
        [_headline(view, best)],
        [_score(view, best), _skill(view, best)],
        [_ties(view, best), _cheaper(view, best), _overtaken(view, best)],
        [_weak_stations(view, best), _peaks(view, best)],
        [_exceedances(view, best), _fairmode(view, best)],
    )
    return [text for sentences in paragraphs if (text := " ".join(filter(None, sentences)))]


def limitations(view: View) -> list[str]:
    """What a reader must know before trusting the finding."""
    notes = ["The data is simulated: these numbers say nothing about real air."] * view.launch.simulated
    notes += view.launch.caveats
    if 0 < (days := len(view.comparison.losses.days)) < SHORT_TEST_DAYS:
        notes.append(
            f"The test covers only {counted(days, 'day')}. Even a large gap between two models may not be significant, "
            "so a tie is weak evidence that they are equally good."
        )
    statuses = view.launch.results["status"].value_counts().drop("ok", errors="ignore")
    if listed := ", ".join(f"{count:,} {status}" for status, count in statuses.items() if count):
        notes.append(f"Of {counted(len(view.launch.results), 'cell')}: {listed}. The method section gives the reasons.")
    return notes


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


def _listed(names: pd.Index | list[str], most: int = 3) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _headline(view: View, best: pd.Series) -> str:
    where = "on validation" if view.validated else "on the rows given"
    if len(view.board) == 1:
        return f"Only {best.name} was scored."
    if best["feature_set"] != BASELINE:
        return f"The best model {where} is {best.name}."
    if (view.board["feature_set"] == BASELINE).all():
        return f"Only baselines were scored. The best {where} is {best.name}."
    return f"No model beats the baseline {best.name} {where}."


def _score(view: View, best: pd.Series) -> str:
    metric, days = view.launch.metric, view.comparison.losses.days
    low, high = best[f"{metric}_low"], best[f"{metric}_high"]
    interval = f" (95% interval {number(low)} to {number(high)})" if np.isfinite(low) else ""
    return (
        f"Over {counted(len(days), 'test day' if view.validated else 'day')} between {days[0]:%Y-%m-%d} and "
        f"{days[-1]:%Y-%m-%d}, at {counted(best['stations'], 'station')}, its {view.metric} for {view.target} is "
        f"{view.amount(best[metric])}{interval}."
    )


def _skill(view: View, best: pd.Series) -> str:
    models = view.board[view.board["feature_set"] != BASELINE].dropna(subset="skill")
    if models.empty:
        return ""
    model = models.iloc[0]
    subject = "That" if model.name == best.name else f"The error of the leading model, {model.name},"
    side = "below" if model["skill"] >= 0 else "above"
    fair = " or ".join(str(model["baselines"]).rsplit(", ", 1))
    text = f"{subject} is {abs(100 * model['skill']):.1f}% {side} that of the fair baseline ({fair})"
    text += " at the average station" * int(model["stations"] > 1)
    low, high = 100 * model["skill_low"], 100 * model["skill_high"]
    if np.isnan(low):
        return f"{text}."
    verdict = "which is unlikely to be chance" if low > 0 or high < 0 else "which may be chance"
    return f"{text}, {verdict}: the 95% interval of its skill is {low:z.1f}% to {high:z.1f}%."


def _ties(view: View, best: pd.Series) -> str:
    others = view.board.drop(best.name)
    if others["p"].isna().all():
        return "There are too few days to test the differences." * (len(others) > 0)
    tied, doubtful, worse = (others.index[others["verdict"] == name] for name in ("tied", "likely worse", "worse"))
    sentences = [f"Statistically, {_listed(tied)} cannot be told apart from {best.name}."] if len(tied) else []
    if len(worse) == len(others):
        return "Every other entry did significantly worse."
    counts = [f"{len(worse)} did significantly worse"] * (len(worse) > 0)
    if len(doubtful):
        counts.append(f"{len(doubtful)} did worse in a single test, but not after correcting for the number of tests")
    if counts:
        sentences.append(f"Of {counted(len(others), 'rival')}, {'; '.join(counts)}.")
    return " ".join(sentences)


def _cheaper(view: View, best: pd.Series) -> str:
    """The quickest of the tied pairs. It must be close on validation too, as a short test ties nearly everything."""
    board, ranked_by = view.board, ranking_column(view.launch.results, view.launch.metric)
    usable = (board["feature_set"] != BASELINE) | (board["model"] == best["baseline"])
    close = usable & (board["verdict"] == "tied") & (board[ranked_by] <= 1.05 * best[ranked_by])
    seconds = board["fit_seconds"][close & (board["stations"] == best["stations"])]
    if not seconds.min() < best["fit_seconds"] / 2 or best["fit_seconds"] < 0.1:
        return ""
    return (
        f"For less work, take {seconds.idxmin()}: it fits in {max(seconds.min(), 0.01):.2f} s against "
        f"{best['fit_seconds']:.2f} s, with a test {view.metric} of "
        f"{view.amount(board.at[seconds.idxmin(), view.launch.metric])}."
    )


def _overtaken(view: View, best: pd.Series) -> str:
    ahead = view.board.index[view.board["rank"] < best["rank"]]
    better = view.board.index[view.board["verdict"] == "better"].difference(ahead, sort=False)
    sentences = []
    if len(ahead):
        sentences.append(f"With past ozone, which the models were not given, {_listed(ahead)} ranked higher.")
    if len(better):
        sentences.append(
            f"On the test days, which do not choose the winner, {_listed(better)} did significantly better."
        )
    return " ".join(sentences)


def _weak_stations(view: View, best: pd.Series) -> str:
    cells, metric = view.comparison.cells, view.launch.metric
    own = cells[cells["label"] == best.name].set_index("station").reindex(columns=[metric, "skill"]).astype(float)
    if own[metric].count() < 2:
        return ""
    text = f"The error of {best.name} is largest at {own[metric].idxmax()} ({view.amount(own[metric].max())})"
    if best["feature_set"] != BASELINE and len(losing := own.index[own["skill"] < 0]):
        text += f", and it loses to the baseline at {_listed(losing)}"
    return f"{text}."


def _own_row(table: pd.DataFrame, best: pd.Series, **where: str) -> pd.Series | None:
    """The best pair's first row with these values: that of the first forecast day."""
    for name, value in ({"label": best.name} | where).items():
        table = table[table[name] == value] if len(table) else table
    return table.iloc[0] if len(table) else None


def _peaks(view: View, best: pd.Series) -> str:
    row = _own_row(view.comparison.peaks, best, rows=TOP)
    if row is None or not row["bias"]:
        return ""
    side = "low" if row["bias"] < 0 else "high"
    return f"On the highest 5% of measurements {best.name} is {view.amount(abs(row['bias']))} too {side} on average."


def _exceedances(view: View, best: pd.Series) -> str:
    table, limits = view.comparison.exceedances, view.comparison.standard
    row = _own_row(table, best, measure=MDA8)
    row = _own_row(table, best) if row is None else row
    if row is None or limits is None:
        return ""
    limit = f"the {limits.name} limit ({row['measure']} above {view.amount(row['limit'])})"
    alarms = counted(row["false_alarms"], "false alarm")
    if not (happened := row["hits"] + row["misses"]):
        return f"No day broke {limit}, so the test cannot show whether it would warn; it gave {alarms}."
    day = f" on forecast day {row['forecast_day'] + 1}" * bool(table["forecast_day"].any())
    return (
        f"Of {counted(happened, 'station-day')} that broke {limit}, it caught {row['hits']:,} ({row['pod']:.0%}){day}, "
        f"with {alarms}."
    )


def _fairmode(view: View, best: pd.Series) -> str:
    row = _own_row(view.comparison.fairmode, best)
    if row is None:
        return ""
    verdict = "meets" if row["passes"] else "does not meet"
    return (
        f"It {verdict} the FAIRMODE forecast objective on forecast day {row['forecast_day'] + 1} "
        f"(MQI {row['mqi90']:.2f}; 1 or less passes)."
    )
