"""Whether warnings, probabilities and intervals can be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ozonelab.evaluation.air_quality import EVENT, OUTCOMES
from ozonelab.evaluation.launch import BASELINE
from ozonelab.evaluation.profiles import LEVELS, SEASONS
from ozonelab.report.figure import FAINT, GUIDE, Figures, axis, figure, guide, names
from ozonelab.report.view import MEASURE_NAMES, View

DIAGONAL = {"type": "line", "x0": 0, "y0": 0, "x1": 100, "y1": 100, "line": GUIDE}
THREAT_SCORES = (0.2, 0.4, 0.6, 0.8)


def _events(view: View, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each limit and day ahead with its rows: stations before the network, and tomorrow's MDA8 first."""
    groups = dict(iter(table.groupby(EVENT))) if len(table) else {}
    for key in sorted(groups, key=lambda key: (key[0], key[1] != "mda8", key[2], key[3] != 1, key[3])):
        network, measure, limit, days_ahead = key
        parts = [view.event(measure, limit)]
        if view.several_days:
            parts.append(view.ahead(days_ahead))
        if network:
            parts.append("anywhere in the network")
        yield ", ".join(parts), groups[key]


def performance(view: View) -> Figures:
    """Roebber's diagram."""
    contours, labels = [], []
    for score in THREAT_SCORES:
        right = np.linspace(score, 1, 40)
        curve = {"x": 100 * right, "y": 100 / (1 + 1 / score - 1 / right), "line": {"color": FAINT, "width": 1}}
        contours.append(curve | {"mode": "lines", "hoverinfo": "skip", "showlegend": False, "meta": "guide"})
        labels.append({"x": 100, "y": 100 * score, "text": f"{score:g}", "showarrow": False, "xanchor": "left"})
    baselines = view.ranked.index[view.ranked["feature_set"] == BASELINE]
    shown, figures = list(dict.fromkeys([*view.comparison.featured, *baselines])), {}
    for name, scores in _events(view, view.comparison.exceedances):
        traces = [
            view.trace(
                label,
                x=[100 * row["success_ratio"]],
                y=[100 * row["pod"]],
                text=[", ".join(f"{row[outcome]:.0f} {outcome.replace('_', ' ')}" for outcome in OUTCOMES[:3])],
                mode="markers",
                marker={"size": 11},
                cliponaxis=False,
            )
            for label, row in scores.set_index("label")
            .reindex(shown)
            .dropna(subset=["pod", "success_ratio"])
            .iterrows()
        ]
        if traces:
            x, y = axis("Warnings that were right (%)", range=[0, 100]), axis("Exceedances caught (%)", range=[0, 100])
            layout = {"shapes": [DIAGONAL], "annotations": labels, "margin": {"r": 30}, "showlegend": True}
            figures[name] = figure([*contours, *traces[::-1]], x, y, height=450, **layout)
    return figures


def reliability(view: View) -> Figures:
    figures = {}
    for name, table in _events(view, view.comparison.reliability):
        if not table["frequency"].any():
            continue
        traces = [
            view.trace(
                label,
                x=100 * own["probability"],
                y=100 * own["frequency"],
                text=[f"{days:,} days" for days in own["days"]],
                mode="lines+markers",
                marker={"size": 4 + 3 * np.log10(own["days"])},
                cliponaxis=False,
            )
            for label in view.comparison.featured
            if len(own := table[table["label"] == label])
        ]
        x, y = axis("Forecast probability (%)", range=[0, 100]), axis("Days that exceeded (%)", range=[0, 100])
        figures[name] = figure(traces[::-1], x, y, shapes=[DIAGONAL], height=450, showlegend=True)
    return figures


def _coverage(view: View, by: str, order: list[str], title: str) -> Figures:
    table, figures = view.comparison.coverage, {}
    if table.empty:
        return {}
    meant = [guide(y=100 * view.launch.intervals)] if view.launch.intervals else []
    for measure, own in table[table["by"] == by].groupby("measure", sort=False):
        shares = own.assign(share=100 * own["inside"] / own["rows"]).pivot(index="group", columns="label")
        shares = shares.reindex([group for group in order if group in shares.index])
        traces = [
            view.trace(
                label,
                x=shares.index,
                y=shares["share", label],
                text=[f"{rows:,.0f} measurements" for rows in shares["rows", label].fillna(0)],
                mode="lines+markers",
            )
            for label in view.comparison.featured
            if ("share", label) in shares
        ]
        y = axis("Measurements inside (%)", range=[min(shares["share"].min(axis=None) - 3, 70), 101])
        name = MEASURE_NAMES.get(measure, "Hourly" if view.launch.step == pd.Timedelta(hours=1) else "Every step")
        figures[name] = figure(traces[::-1], names(title), y, shapes=meant, showlegend=True)
    return figures


def coverage_by_season(view: View) -> Figures:
    return _coverage(view, "season", SEASONS, "Months")


def coverage_by_level(view: View) -> Figures:
    return _coverage(view, "level", LEVELS, "Level of the forecast")
