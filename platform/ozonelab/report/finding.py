"""The answer in a few plain lines, made from the numbers."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ozonelab.evaluation.comparison import Comparison
from ozonelab.evaluation.gaps import Verdict
from ozonelab.evaluation.launch import BASELINE, LaunchResults
from ozonelab.evaluation.losses import LOSSES
from ozonelab.pipeline.warnings import FEWEST_EXCEEDANCES
from ozonelab.report.view import View
from ozonelab.report.words import counted, listed, number, p_value
from ozonelab.samples.columns import FORECASTS

SHORT_TEST_DAYS = 30
SURENESS = {
    Verdict.WORSE: "is unlikely to be chance",
    Verdict.BETTER: "is unlikely to be chance",
    Verdict.LIKELY_WORSE: "is likely real, though the test cannot confirm it",
    Verdict.LIKELY_BETTER: "is likely real, though the test cannot confirm it",
    Verdict.TIED: "may be chance",
}


def headlines(launch: LaunchResults, comparison: Comparison) -> list[str]:
    """Who won, by how much against which baseline, how sure that is, and how well it warns."""
    view = View(launch, comparison)
    if not len(comparison.losses.days):
        return ["Nothing could be scored.", "No model made a forecast for a time at which ozone was measured."]
    lines = [_winner(view), _score(view), _sureness(view), _rivals(view), *_warnings(view), _archives(view)]
    return [line for line in [*lines, _pretrained(view)] if line]


def scope(view: View) -> str:
    """What the scores are about."""
    days = view.comparison.losses.days
    if not len(days):
        return ""
    stations = counted(len(view.comparison.losses.stations), "station")
    period = counted(len(days), "test day" if view.validated else "day")
    return f"Scores are for {view.target} at {stations}, on {period} from {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}."


def limitations(view: View) -> list[str]:
    """What a reader must know before trusting the finding."""
    notes = ["The data is simulated: these numbers say nothing about real air."] if view.launch.simulated else []
    if 0 < (days := len(view.comparison.losses.days)) < SHORT_TEST_DAYS:
        notes.append(
            f"The test covers only {counted(days, 'day')}. Even a large gap between two models may not be significant, "
            "so a tie is weak evidence that they are equally good."
        )
    statuses = view.launch.results["status"].value_counts().drop("ok", errors="ignore")
    if counts := ", ".join(f"{count:,} {status}" for status, count in statuses.items() if count):
        notes.append(f"Of {counted(len(view.launch.results), 'cell')}: {counts}. The method section gives the reasons.")
    return notes + view.launch.caveats


def _winner(view: View) -> str:
    best, where = view.best, "on validation" if view.validated else "on the rows given"
    if view.launch.champion == (best["model"], best["feature_set"]):
        return f"The model in use is {best.name}."
    if len(view.board) == 1:
        return f"Only {best.name} was scored."
    if best["feature_set"] != BASELINE:
        return f"The best model {where} is {best.name}."
    if (view.board["feature_set"] == BASELINE).all():
        return f"Only baselines were scored. The best {where} is {best.name}."
    return f"No model beats the baseline {best.name} {where}."


def _score(view: View) -> str:
    model, metric = view.leader, view.launch.metric
    score = f"{'test ' if view.validated else ''}{view.metric}"
    subject = f"Its {score}" if model["best"] else f"The {score} of the leading model, {model.name},"
    text = f"{subject} is {view.score(model[metric])}"
    if model["feature_set"] == BASELINE or np.isnan(model["skill"]):
        return f"{text}."
    side = "below" if model["skill"] >= 0 else "above"
    averaged = model["stations"] > 1 and not LOSSES[metric].pools_skill
    where = " at the average station" if averaged else ""
    return f"{text}:{where} {abs(model['skill']):.1%} {side} that of {model['baseline']}, the hardest fair baseline."


def _sureness(view: View) -> str:
    """The leaderboard's own verdict, so that the two cannot disagree."""
    model, best = view.leader, view.best
    if model["feature_set"] == BASELINE or model["baseline"] not in view.board.index:
        return ""
    other, rival = (view.board.loc[model["baseline"]], model["baseline"]) if model["best"] else (model, best.name)
    subject = "That gap" if rival == model["baseline"] else f"Its gap to {rival}"
    if other["verdict"] not in SURENESS:
        return f"{subject} cannot be tested: they share too few days."
    return f"{subject} {SURENESS[other['verdict']]} ({p_value(other['p'], 'p')})."


def _rivals(view: View) -> str:
    best, others = view.best, view.ranked[~view.ranked["best"]]
    if others.empty:
        return ""
    if (others["verdict"] == Verdict.WORSE).all():
        return "Every other entry did significantly worse."
    # The line before has judged the leading model against its baseline.
    if view.leader["feature_set"] != BASELINE and pd.notna(view.leader["baseline"]):
        others = others.drop(view.leader["baseline"] if view.leader["best"] else view.leader.name, errors="ignore")

    def having(*verdicts: Verdict) -> list[str]:
        return list(others.index[others["verdict"].isin(verdicts)])

    sentences = []
    if tied := having(Verdict.TIED):
        sentences.append(f"The test cannot tell {listed(tied)} from {best.name}.")
    if better := having(Verdict.BETTER, Verdict.LIKELY_BETTER):
        sentences.append(f"On the test days, which do not choose the winner, {listed(better)} did better.")
    if not sentences and (doubtful := having(Verdict.LIKELY_WORSE)):
        sentences.append(f"The test cannot confirm the gap to {listed(doubtful)}, though it is likely real.")
    if not sentences and (untested := having(Verdict.UNTESTED)):
        sentences.append(f"Too few days are shared to test {listed(untested)} against {best.name}.")
    return " ".join(sentences)


def _warnings(view: View) -> Iterable[str]:
    gap = view.comparison.warnings
    if gap is None or view.comparison.standard is None:
        return
    ours, theirs = gap.model, gap.baseline
    limit = f"the {view.comparison.standard.name} limit ({view.event(gap.measure, gap.limit)})"
    alarms = counted(ours.false_alarms, "false alarm")
    if not (happened := ours.hits + ours.misses):
        yield f"No day broke {limit}, so the test cannot show whether {ours.label} would warn; it gave {alarms}."
        return
    when = f", {view.ahead(gap.days_ahead)}" if view.several_days else ""
    text = f"Of {counted(happened, 'station-day')} above {limit}{when}, {ours.label} caught {ours.hits:,} with {alarms}"
    if theirs is None:
        yield f"{text}."
    else:
        rival = f"{theirs.label}, the baseline that warns best,"
        yield f"{text}; {rival} caught {theirs.hits:,} with {theirs.false_alarms:,}."
        interval = f" (95% interval {gap.low:+z.3f} to {gap.high:+z.3f})" if np.isfinite(gap.low) else ""
        yield (
            f"Their threat scores are {ours.threat_score:.3f} and {theirs.threat_score:.3f}: "
            f"a gap of {ours.threat_score - theirs.threat_score:+z.3f}{interval}."
        )
    yield _default_threshold(view, ours.label)


def _default_threshold(view: View, label: str) -> str:
    cells = view.comparison.cells.reindex(columns=["label", "warn_above", "warn_by_default"])
    own = cells[cells["label"] == label]
    by_default = own[own["warn_by_default"].astype("boolean").fillna(False)]
    if by_default.empty:
        return ""
    where = "" if len(by_default) == len(own) else f" at {counted(len(by_default), 'station')}"
    return (
        f"It warns above the default probability of {by_default['warn_above'].iloc[0]:.0%}{where}, "
        f"as validation had fewer than {FEWEST_EXCEEDANCES} days above the limit."
    )


def _archives(view: View) -> str:
    """What the weather and chemistry forecasts are worth to the leading model."""
    table = view.comparison.ablations
    if table.empty:
        return ""
    table = table[(table["without"] == FORECASTS) & table["verdict"].ne(Verdict.UNTESTED)]
    own = table[table["label"].map(view.board["model"]) == view.leader["model"]]
    if own.empty:
        return ""
    row = own.iloc[0]
    return (
        f"Without the forecast archives, the {view.metric} of {view.leader['model']} is {view.score(row['first'])} "
        f"against {number(row['second'])} (95% interval of the gap {number(row['low'])} to {number(row['high'])})."
    )


def _pretrained(view: View) -> str:
    models = list(dict.fromkeys(view.board.at[label, "model"] for label, _, _ in view.details("pretrained")))
    if not models:
        return ""
    return f"In pretraining, {listed(models)} may have seen public data, perhaps even these test days."
