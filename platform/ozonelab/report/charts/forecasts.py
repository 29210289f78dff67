"""Forecasts against measurements."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ozonelab.evaluation.by_station.measurements import box
from ozonelab.evaluation.profiles import Excerpt
from ozonelab.report.figure import (
    FAINT,
    GUIDE,
    INK,
    Figure,
    Figures,
    axis,
    band,
    boxes,
    figure,
    guide,
    height_for,
    rows,
)
from ozonelab.report.view import View

STEPS_SHOWN, POINTS = 336, 2000


def over_time(view: View) -> Figures:
    excerpts = view.comparison.excerpts
    return {name: _series(view, excerpts[station]) for station, name in view.shown(excerpts).items()}


def _series(view: View, series: Excerpt) -> Figure:
    label, step, start = series.label, view.launch.step, series.start
    x = {"x0": start.isoformat(), "dx": step.total_seconds() * 1000}
    steps, mode = len(series.observed), "markers" if series.scattered else "lines"
    traces = [
        x | {"y": series.observed, "name": "observed", "mode": mode, "line": {"color": INK, "width": 1.3}},
        view.trace(label, name=label, y=series.predicted, mode=mode, marker={"size": 5}, **x),
    ]
    traces[0]["marker"] = {"size": 5, "color": INK}
    if not np.isnan(series.lower).all():
        # Bars as wide as a step, as a filled area would run across the gaps.
        bars = {"type": "bar", "base": series.lower, "y": series.upper - series.lower, "hoverinfo": "skip"}
        look = {"color": view.colour(label), "line": {"width": 0}}
        edge = band(x, series.lower, series.upper, "prediction interval", view.colour(label), 0.2)
        gaps = np.isnan(series.lower).any()
        traces = (
            [x | bars | {"name": "prediction interval", "marker": look, "opacity": 0.25}] if gaps else edge
        ) + traces
    across = axis(type="date")
    if len(series.lead) > 2 * STEPS_SHOWN:
        peak = np.nan_to_num(series.observed, nan=-np.inf).argmax()
        first = start + step * int(np.clip(peak - STEPS_SHOWN // 2, 0, steps - STEPS_SHOWN))
        across["range"] = [first.isoformat(), (first + step * STEPS_SHOWN).isoformat()]
    counts = pd.Series(series.lead).value_counts()
    usual = counts.index[counts > counts.max() / 3]  # the test's first and last day have other leads
    (shortest, name), (longest, _) = view.span(usual.min()), view.span(usual.max())
    leads = f"{longest:g}" if shortest == longest else f"{shortest:g} to {longest:g}"
    note = f"Lead in {name}: {leads}." if longest > 0 else ""
    return figure(traces, across, axis(view.titled(view.target[0].upper() + view.target[1:])), bargap=0) | {
        "note": note
    }


def _samples(view: View) -> Iterator[tuple[str, pd.DataFrame]]:
    sample = view.comparison.sample
    for label in view.comparison.featured if len(sample) else []:
        if len(table := sample[(sample["label"] == label) & np.isfinite(sample["predicted"])]):
            yield label, table


def _against_ideal(traces: list[dict], values: pd.DataFrame, x: str, y: str) -> Figure:
    ends = [values.min().min(), values.max().max()]
    ideal = {"x": ends, "y": ends, "mode": "lines", "line": GUIDE, "name": "1:1", "hoverinfo": "skip", "meta": "guide"}
    return figure([*traces, ideal], axis(x), axis(y), height=430)


def scatter(view: View) -> Figures:
    figures = {}
    for label, table in _samples(view):
        shown = table.sample(min(POINTS, len(table)), random_state=0)[["observed", "predicted"]]
        marker = {"size": 4, "symbol": "circle", "opacity": 0.35 if len(shown) > 400 else 0.8}
        trace = view.trace(label, x=shown["observed"], y=shown["predicted"], mode="markers", marker=marker)
        figures[label] = _against_ideal([trace], shown, view.titled("Observed"), view.titled("Predicted"))
    return figures


def conditional_quantiles(view: View) -> Figures:
    figures = {}
    for label, table in _samples(view):
        if (bins := min(len(table) // 20, 25)) < 3:
            continue
        groups = table.groupby(pd.qcut(table["predicted"].rank(method="first"), bins, labels=False))
        ends = groups["observed"].quantile([0.1, 0.25, 0.5, 0.75, 0.9]).unstack()
        x, colour = {"x": groups["predicted"].median()}, view.colour(label)
        traces = [
            *band(x, ends[0.1], ends[0.9], "10 to 90%", colour, 0.15),
            *band(x, ends[0.25], ends[0.75], "25 to 75%", colour, 0.3),
            view.trace(label, name="median", y=ends[0.5], mode="lines", **x),
        ]
        figures[label] = _against_ideal(traces, ends, view.titled("Predicted"), view.titled("Observed"))
    return figures


def error_boxes(view: View) -> Figures:
    errors = {label: table["predicted"] - table["observed"] for label, table in _samples(view)}
    traces = [boxes({label: box(values.to_numpy())}, view.colour(label)) for label, values in errors.items()]
    layout = {"showlegend": False, "shapes": [guide(x=0)], "height": max(height_for(len(errors)), 430)}
    return {"": figure(traces, axis(view.titled("Predicted − observed")), rows(errors), **layout)} if errors else {}


def taylor(view: View) -> Figures:
    table = view.comparison.diagnostics
    if table.empty or (table := table.dropna(subset=["r", "spread"])).empty:
        return {}
    means = table.groupby("label")[["r", "spread"]].mean()
    reach, widest = max(1.25, 1.1 * means["spread"].max()), 90 if means["r"].min() >= 0 else 180
    circle = np.exp(1j * np.linspace(0, np.pi, 60))
    quiet = {"type": "scatterpolar", "mode": "lines", "showlegend": False, "hoverinfo": "skip", "meta": "guide"}
    traces = [
        quiet | {"r": np.abs(arc), "theta": np.degrees(np.angle(arc)), "line": GUIDE}
        for arc in (1 + radius * circle for radius in (0.25, 0.5, 0.75, 1))
    ]
    point = {"type": "scatterpolar", "mode": "markers", "cliponaxis": False}
    traces.append(point | {"r": [1], "theta": [0], "name": "observed", "marker": {"color": INK, "symbol": "x"}})
    for label in (label for label in view.comparison.featured[::-1] if label in means.index):
        r, spread = means.loc[label]
        place = {"r": [spread], "theta": [np.degrees(np.arccos(min(r, 1)))], "marker": {"size": 10}}
        traces.append(view.trace(label, text=[f"r = {r:.3f}"], hoverinfo="name+text", **point, **place))
    ticks = np.array([-0.9, -0.6, -0.3, 0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99])
    angles = {"tickvals": np.degrees(np.arccos(ticks)), "ticktext": [f"{tick:g}" for tick in ticks]}
    lines = {"gridcolor": "#e6e9ec", "linecolor": FAINT}
    radial = axis("Standard deviation, predicted over observed", range=[0, reach]) | lines
    polar = {"sector": [0, widest], "angularaxis": angles | lines, "radialaxis": radial}
    return {"": figure(traces, {}, {}, polar=polar, height=430, margin={"b": 60, "t": 30}, legend={"y": 1.08})}
