"""Which model wins, where, at what cost, and whether the win is real."""

from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.by_station.measurements import box
from ozonelab.evaluation.launch import BASELINE
from ozonelab.evaluation.significance import LEVEL
from ozonelab.report.figure import DIVERGING, Figure, Figures, axis, boxes, figure, guide, heatmap, height_for, rows
from ozonelab.report.view import View
from ozonelab.report.words import p_value

MOST_ROWS, MOST_TESTED = 20, 12


def _leading(view: View, labels: pd.Index, most: int = MOST_ROWS) -> pd.Index:
    """The first of these labels, and the featured ones wherever they stand."""
    return labels[(np.arange(len(labels)) < most) | labels.isin(view.comparison.featured)]


def intervals(view: View) -> Figures:
    board, figures = view.board.loc[_leading(view, view.ranked.index)], {}
    titles = {view.launch.metric: view.score_title(view.launch.metric, "Test "), "skill": "Skill (%)"}
    for name, title in titles.items():
        values = board[[name, f"{name}_low", f"{name}_high"]].dropna(subset=name) * (100 if name == "skill" else 1)
        traces = []
        for label, (value, low, high) in values.iterrows():
            bar = {"array": [high - value], "arrayminus": [value - low], "color": view.colour(label), "width": 0}
            traces.append(view.trace(label, x=[value], y=[label], error_x=bar, mode="markers", marker={"size": 9}))
        if traces:
            shapes = [guide(x=0)] if name == "skill" else [guide(x=value) for value in values[name][board["best"]]]
            layout = {"height": height_for(len(values)), "showlegend": False, "shapes": shapes}
            figures[title] = figure(traces, axis(title), rows(values.index, showgrid=True), **layout)
    return figures


def over_stations(view: View) -> Figures:
    """In a large network, how the stations' scores are distributed."""
    cells, metric = view.comparison.cells, view.launch.metric
    if not view.is_large or cells.empty:
        return {}
    labels, figures = _leading(view, view.ranked.index), {}
    titles = {"skill": "Skill (%)", metric: view.score_title(metric, "Test "), "bias": view.titled("Bias"), "r2": "R²"}
    for name, title in titles.items():
        scores = cells.pivot(index="station", columns="label", values=name).astype(float)
        scores *= 100 if name == "skill" else 1
        varied = [label for label in labels if scores[label].nunique() > 1]
        if traces := [boxes({label: box(scores[label].to_numpy())}, view.colour(label)) for label in varied]:
            shapes = [guide(x=0)] if name in ("skill", "bias") else []
            layout = {"height": height_for(len(varied)), "showlegend": False, "shapes": shapes}
            figures[title] = figure(traces, axis(title), rows(varied), **layout)
    return figures


def by_station(view: View) -> Figures:
    cells = view.comparison.cells
    shown = view.shown(sorted(cells["station"].unique()))
    if len(shown) < 2:
        return {}

    def table(score: str) -> pd.DataFrame:
        scores = cells.pivot(index="label", columns="station", values=score).astype(float)
        return scores.reindex(index=view.ranked.index, columns=list(shown)).rename(columns=shown)

    def chart(scores: pd.DataFrame, title: str, **trace: Any) -> Figure:
        # Selected stations have long names, which read better down the side.
        return heatmap(scores.T if view.is_large else scores, title, **trace)

    errors = table(view.launch.metric)
    behind = 100 * (errors / errors.min().where(errors.min() > 0) - 1)
    title = view.score_title(view.launch.metric)
    figures = {
        f"{view.metric} above the station's lowest": chart(behind, "% above the lowest", **_capped(behind)),
        title: chart(errors, title, **_capped(errors)),
        "R²": chart(table("r2"), "R²", zmin=0, zmax=1),
    }
    if view.board["skill"].notna().any():
        skill = 100 * table("skill")
        reach = max(skill.max().max(), 5)
        figures["Skill"] = chart(skill, "Skill (%)", colorscale=DIVERGING, zmin=-reach, zmax=reach)
    return figures


def by_feature_set(view: View) -> Figures:
    board = view.board[view.board["feature_set"] != BASELINE]
    if board["feature_set"].nunique() < 2:
        return {}
    errors = board.pivot(index="model", columns="feature_set", values=view.launch.metric)
    errors = errors.loc[board["model"].unique(), board["feature_set"].unique()]
    return {"": heatmap(errors, view.score_title(view.launch.metric), "Feature set", **_capped(errors))}


def _capped(table: pd.DataFrame) -> dict[str, float]:
    """A colour range that one wild model cannot flatten."""
    values = table.stack().dropna()
    low, high = values.quantile([0.25, 0.75])
    return {"zmin": values.min(), "zmax": min(values.max(), high + 1.5 * (high - low))}


def cost(view: View) -> Figures:
    board = view.ranked.dropna(subset=["fit_seconds", view.launch.metric])
    if len(board) < 2:
        return {}
    traces = [
        view.trace(
            pairs.index[0],
            name=model,
            x=(pairs["fit_seconds"] + pairs["predict_seconds"].fillna(0)).clip(lower=1e-3),
            y=pairs[view.launch.metric],
            text=pairs.index,
            mode="markers",
            hoverinfo="text+x+y",
            marker={"size": 10},
        )
        for model, pairs in board.groupby("model", sort=False)
    ]
    powers = np.log10(np.concatenate([trace["x"] for trace in traces]))
    reach = [np.floor(powers.min()) - 0.1, np.ceil(powers.max()) + 0.1]
    x = axis("Time to fit and predict at one station (seconds)", type="log", dtick=1, tickformat="~g", range=reach)
    legend = {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"}
    height = max(380, 70 + 20 * len(traces))
    errors = board[view.launch.metric]
    scale = "log" if errors.max() > 10 * errors.min() > 0 else "linear"
    y = axis(view.score_title(view.launch.metric, "Test "), type=scale)
    return {"": figure(traces, x, y, legend=legend, height=height) | {"minWidth": 520}}


def pairwise(view: View) -> Figures:
    tests, labels = view.comparison.pairwise.dropna(), _leading(view, view.ranked.index, MOST_TESTED)
    if tests.empty:
        return {}
    mirrored = tests.assign(first=tests["second"], second=tests["first"], difference=-tests["difference"])
    both = pd.concat([tests, mirrored])
    p, difference = (
        both.pivot(index="first", columns="second", values=name).reindex(index=labels, columns=labels)
        for name in ("p_holm", "difference")
    )
    outcome = (-np.sign(difference) * (p < LEVEL)).where(p.notna())
    colours = ["#f6b66a", "#eef0f2", "#8ebfdf"]
    scale = [[(step + end) / 3, colour] for step, colour in enumerate(colours) for end in (0, 1)]
    trace = {"colorscale": scale, "zmin": -1.5, "zmax": 1.5, "text": p.map(p_value).to_numpy()}
    trace |= {"hovertemplate": "%{y} against %{x}<br>p: %{text}<extra></extra>"}
    trace |= {"texttemplate": "%{text}", "customdata": p.to_numpy()}
    matrix = heatmap(outcome, "", **trace)
    matrix["data"][0]["colorbar"] |= {"tickvals": [-1, 0, 1], "ticktext": ["row worse", "no clear gap", "row better"]}
    matrix["layout"]["height"] += 60
    return {"": matrix | {"minWidth": matrix["minWidth"] + 40}}


def mean_ranks(view: View) -> Figures:
    ranking = view.comparison.ranking
    if np.isnan(ranking.p):
        return {}
    ranks = ranking.mean_ranks.sort_values(kind="stable")
    ranks = ranks[_leading(view, ranks.index)]
    traces = [
        view.trace(label, x=[rank], y=[label], mode="markers", marker={"size": 9}) for label, rank in ranks.items()
    ]
    reach = min(ranks.iloc[0] + ranking.critical_difference, len(ranking.mean_ranks))
    zone = {"type": "rect", "x0": ranks.iloc[0], "x1": reach, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
    zone |= {"fillcolor": "#e3eef7", "line": {"width": 0}}
    layout = {"height": height_for(len(ranks)), "showlegend": False, "shapes": [zone]}
    note = (
        f"Friedman's test over {ranking.stations} stations gives a p-value of {p_value(ranking.p)}. "
        f"Nemenyi's critical difference is {ranking.critical_difference:.2f} ranks."
    )
    x = axis("Mean rank on the test")
    return {"": figure(traces, x, rows(ranks.index, showgrid=True), **layout) | {"note": note}}
