"""How the models were tuned, and what they learned."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.evaluation.by_station.selection import MOST_SHOWN
from ozonelab.evaluation.launch import CELL
from ozonelab.report.figure import (
    CORRELATION,
    INK,
    MOST_CHOICES,
    Figure,
    Figures,
    axis,
    figure,
    guide,
    heatmap,
    height_for,
    names,
    rows,
)
from ozonelab.report.view import View

SURFACES = [("iterations", "bag_size"), ("kernel", "stride")]
FEW_VALUES, MOST_POINTS, MOST_BARS = 12, 500, 20
EXCESS = "Validation error above the cell's best (%)"


def _searches(view: View) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Per tuned model: the settings that varied, and how far each trial fell behind its cell's best, in per cent."""
    if view.launch.trials.empty:
        return
    trials = view.launch.trials.astype({"value": float}).reset_index(drop=True)
    trials = trials[np.isfinite(trials["value"])]
    values = trials.groupby(CELL, observed=True)["value"]
    excess = (100 * (trials["value"] / values.transform("min") - 1))[values.transform("size") > 1]
    excess = excess[np.isfinite(excess)]
    for model in view.board["model"].unique():
        own = trials.loc[excess.index, "params"][trials["model"] == model]
        settings = pd.DataFrame([{name: _scalar(value) for name, value in params.items()} for params in own], own.index)
        if len((settings := settings.loc[:, settings.nunique() > 1]).columns):
            yield model, settings, excess[own.index]


def _scalar(value: Any) -> float | str:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else str(value)


def _levels(values: pd.Series, most: int) -> pd.Series:
    """A setting's values as ordered categories, in `most` bins if they are many numbers."""
    if not pd.api.types.is_numeric_dtype(values):
        return values.map(str, na_action="ignore").astype("category")
    if values.nunique() > FEW_VALUES:
        bins = values.groupby(pd.qcut(values, most, labels=False, duplicates="drop"))
        middles = bins.transform("median").map(lambda value: float(f"{value:.3g}"))
        return middles.astype("category").cat.rename_categories("about {:g}".format)
    return values.astype("category").cat.rename_categories("{:.12g}".format)


def surfaces(view: View) -> Figures:
    figures = {}
    for model, settings, excess in _searches(view):
        grids = [name for name in settings if settings[name].nunique() <= FEW_VALUES]
        pair = next((pair for pair in SURFACES if set(pair) <= set(settings)), grids[:2])
        if len(pair) == 2:
            table = excess.groupby([_levels(settings[name], 5) for name in pair[::-1]], observed=True).mean().unstack()
            x, y = (name.replace("_", " ") for name in pair)
            figures[f"{model}: {x} × {y}"] = heatmap(table, "% above the best", x, y)
    return figures


def by_setting(view: View) -> Figures:
    figures = {}
    for model, settings, excess in _searches(view):
        for name in settings:
            values = settings[name].dropna()
            values = values.sample(min(len(values), MOST_POINTS), random_state=0)
            if not pd.api.types.is_numeric_dtype(values):
                values, x = values.astype(str), names(name, categoryorder="category ascending")
            else:
                x = axis(name, type="log" if 0 < 50 * values.min() < values.max() else "linear")
            marker = {"color": view.styles[model]["colour"], "opacity": 0.55, "size": 7}
            trace = {"x": values, "y": excess[values.index], "mode": "markers", "marker": marker}
            figures[f"{model}: {name}"] = figure([trace], x, axis(EXCESS))
    return dict(list(figures.items())[:MOST_CHOICES])


def _bars(values: pd.Series, title: str, colour: str) -> Figure:
    values = values.sort_values(ascending=False, key=abs, kind="stable").head(MOST_BARS)
    trace = {"type": "bar", "orientation": "h", "x": values, "y": values.index, "marker": {"color": colour}}
    return figure([trace], axis(title), rows(values.index), height=height_for(len(values)))


def setting_importance(view: View) -> Figures:
    figures = {}
    for model, settings, excess in _searches(view):
        if len(settings.columns) > 1 and excess.nunique() > 1:
            shares = pd.Series(
                {name: _explained(excess.rank(), _levels(values, 4)) for name, values in settings.items()}
            )
            if shares.max() > 0:
                title = "Variance of the trials' ranks explained (%)"
                figures[model] = _bars(shares, title, view.styles[model]["colour"])
    return figures


def _explained(values: pd.Series, levels: pd.Series) -> float:
    """The share of variance between levels, less what their number alone would explain."""
    groups = values.groupby(levels.cat.codes)
    within = ((values - groups.transform("mean")) ** 2).sum() / max(len(values) - groups.ngroups, 1)
    return 100 * max(1 - within / values.var(), 0) if len(values) > groups.ngroups else np.nan


def _by_cell(view: View, key: str) -> Iterator[tuple[str, str, Any]]:
    """A few cells' details, every pair's first station before any second one."""
    found, seen = [], defaultdict[str, int](int)
    for label, station, value in view.details(key):
        seen[label] += 1
        found.append((seen[label], f"{label} at {station}", label, value))
    return (entry[1:] for entry in sorted(found, key=lambda entry: entry[0])[:MOST_CHOICES])


def loss_curves(view: View) -> Figures:
    figures = {}
    for name, label, curves in _by_cell(view, "loss_curve"):
        traces = [
            {"y": losses, "x0": 1, "name": part, "line": {"color": view.colour(label), "dash": dash}}
            for part, dash in (("train", "dot"), ("validation", "solid"))
            if len(losses := curves.get(part, []))
        ]
        if traces:
            figures[name] = figure(
                traces,
                axis("Epoch", dtick=1 + len(traces[0]["y"]) // 10),
                axis("Loss, on the model's own scale"),
                showlegend=True,
            )
    return figures


def input_importance(view: View) -> Figures:
    stations = defaultdict(list)
    for label, _, importances in view.details("importances"):
        stations[label].append(importances)
    figures = {}
    for label, importances in list(stations.items())[:MOST_CHOICES]:
        table = pd.DataFrame(importances)
        shares = 100 * table.div(table.abs().sum(axis=1), axis=0).fillna(0).mean()
        figures[label] = _bars(shares, "Share of importance, mean over stations (%)", view.colour(label))
    return figures


def permutation_importance(view: View) -> Figures:
    figures = {}
    for label, own in view.explanations.items():
        title = view.score_title(next(iter(own.values())).metric, "Growth of ")
        for kind, growths in (
            ("inputs", [one.inputs for one in own.values()]),
            ("groups", [one.groups for one in own.values()]),
        ):
            if len(means := pd.DataFrame(growths).mean().dropna()):
                figures[f"{label}: {kind}"] = _bars(means, title, view.colour(label))
    return dict(list(figures.items())[:MOST_CHOICES])


def partial_dependence(view: View) -> Figures:
    figures = {}
    for label, own in view.explanations.items():
        for name in pd.DataFrame([one.inputs for one in own.values()]).mean().sort_values(ascending=False).index:
            curves = {station: one.dependence[name] for station, one in own.items() if name in one.dependence}
            curves = dict(list(curves.items())[:MOST_SHOWN])
            line = {"color": view.colour(label), "width": 2.5 if len(curves) == 1 else 1.2}
            traces = [
                {"x": curve.values, "y": curve.ozone, "name": at, "mode": "lines", "line": line}
                for at, curve in curves.items()
            ]
            if traces:
                y = axis(view.titled("Mean forecast"))
                figures[f"{label}: {name}"] = figure(traces, axis(name), y, showlegend=False)
    return dict(list(figures.items())[:MOST_CHOICES])


def scree(view: View) -> Figures:
    figures = {}
    for name, _, pca in _by_cell(view, "pca"):
        trace = {"y": pca["eigenvalues"], "x0": 1, "mode": "lines+markers", "line": {"color": INK}}
        figures[name] = figure(
            [trace], axis("Component", dtick=1 + len(pca["eigenvalues"]) // 15), axis("Eigenvalue"), shapes=[guide(y=1)]
        )
    return figures


def loadings(view: View) -> Figures:
    figures = {}
    for name, _, pca in _by_cell(view, "pca"):
        table = pd.DataFrame(pca["loadings"]).T.rename(columns=lambda number: number + 1).iloc[:40, :FEW_VALUES]
        figures[name] = heatmap(table, "Loading", "Component", **CORRELATION)
    return figures
