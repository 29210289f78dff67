"""The measurements themselves."""

from collections import Counter

import numpy as np
import pandas as pd

from ozonelab.evaluation.by_station.measurements import MOST_VARIABLES, Measurements, box
from ozonelab.evaluation.forecasts import DAY, HOUR
from ozonelab.report.figure import (
    CORRELATION,
    FAINT,
    INK,
    MONTHS,
    MOST_NUMBERED,
    Figure,
    Figures,
    axis,
    band,
    boxes,
    figure,
    guide,
    heatmap,
    height_for,
    names,
    rows,
)
from ozonelab.report.view import View

EVERY_STATION = "all stations"


def _variables(view: View) -> list[str]:
    """Ozone and the first others, in the order of the station that has most."""
    stations = sorted(view.comparison.measurements.values(), key=lambda own: -len(own.coverage))
    return list(dict.fromkeys(name for own in stations for name in own.coverage))[:MOST_VARIABLES]


def _sample(view: View, name: str) -> np.ndarray:
    """Random rows of all stations, which are the same for each variable."""
    stations = view.comparison.measurements.values()
    return np.concatenate([own.sample.get(name, own.sample["o3"] * np.nan) for own in stations])


def coverage(view: View) -> Figures:
    stations, variables = view.comparison.measurements, _variables(view)
    if not stations:
        return {}
    months = np.arange(
        min(own.months[0] for own in stations.values()), max(own.months[-1] for own in stations.values()) + 1
    )

    def shares(own: Measurements, name: str) -> np.ndarray:
        row = np.zeros(len(months))
        row[(own.months - months[0]).astype(int)] = own.coverage.get(name, 0)
        return row

    def chart(grid: dict[str, np.ndarray]) -> Figure:
        table = pd.DataFrame(np.round(list(grid.values())), list(grid), months.astype(str))
        made = heatmap(table, "Steps measured (%)", zmin=0, zmax=100)
        made["layout"]["xaxis"]["dtick"] = int(np.ceil(len(months) / 12))
        return made if len(months) <= MOST_NUMBERED else made | {"minWidth": 480}

    figures, shown = {}, view.shown(stations)
    if view.is_large:
        means = {name: np.mean([shares(own, name) for own in stations.values()], axis=0) for name in variables}
        figures[f"mean of {EVERY_STATION}"] = chart(means)
    for name in variables if shown else ():
        figures[name] = chart({title: shares(stations[station], name) for station, title in shown.items()})
    return figures


def distributions(view: View) -> Figures:
    stations, figures = view.comparison.measurements, {}
    for name in _variables(view):
        quantiles = {EVERY_STATION: box(_sample(view, name))} if view.is_large else {}
        shown = view.shown(station for station, own in stations.items() if name in own.quantiles)
        quantiles |= {title: stations[station].quantiles[name] for station, title in shown.items()}
        trace = boxes(quantiles, INK) | {"fillcolor": "#dfe6ec"}
        title = view.titled("Ozone") if name == "o3" else f"{name} (as read)"
        figures[name] = figure([trace], axis(title), rows(trace["y"]), height=height_for(len(trace["y"])))
    return figures


def _over_stations(view: View, curves: pd.DataFrame, x: dict, y: str, **layout: object) -> Figure:
    """The columns' mean, over a thin line for each or, in a large network, over bands that hold most of them."""
    shared = {"x": curves.index, "mode": "lines", "showlegend": False}
    if view.is_large:
        lowest, low, _, high, highest = np.transpose([box(row) for row in curves.to_numpy()])
        traces = band({"x": curves.index}, lowest, highest, "90% of stations", INK, 0.1)
        traces += band({"x": curves.index}, low, high, "half of them", INK, 0.2)
    else:
        thin = {"color": FAINT, "width": 1}
        traces = [shared | {"y": own, "name": name, "line": thin} for name, own in curves.items()]
    mean = {"y": curves.mean(axis=1), "name": "mean", "line": {"color": INK, "width": 2.5}}
    return figure([*traces, shared | mean], x, axis(y), height=320, **layout)


def daily_cycle(view: View) -> Figures:
    curves = pd.DataFrame({name: own.by_hour for name, own in view.comparison.measurements.items()}).dropna(how="all")
    x = axis("Hour of the day", dtick=3)
    return {"": _over_stations(view, curves, x, view.titled("Mean ozone"))} if len(curves) > 1 else {}


def monthly_cycle(view: View) -> Figures:
    means = {name: own.by_month for name, own in view.comparison.measurements.items()}
    curves = pd.DataFrame(means, MONTHS).dropna(how="all")
    return {"": _over_stations(view, curves, names("Month"), view.titled("Mean ozone"))} if len(curves) > 1 else {}


def correlations(view: View) -> Figures:
    if len(variables := _variables(view)) < 2:
        return {}
    matrix = pd.DataFrame({name: _sample(view, name) for name in variables}).corr()
    return {"": heatmap(matrix, "Pearson's r", **CORRELATION)}


def memory(view: View) -> Figures:
    """At the stations that have the commonest step."""
    stations = view.comparison.measurements
    if not stations:
        return {}
    ((step, _),) = Counter(own.step for own in stations.values()).most_common(1)
    stations = {name: own for name, own in stations.items() if own.step == step}
    charts = {
        "Autocorrelation": pd.DataFrame({name: own.autocorrelation for name, own in stations.items()}),
        "Partial autocorrelation": pd.DataFrame({name: own.partial_autocorrelation for name, own in stations.items()}),
    }
    unit, size = ("days", DAY) if step >= DAY else ("hours", HOUR)
    x = axis(f"Lag ({unit})")
    return {
        title: _over_stations(view, curves.set_axis(curves.index * (step / size))[1:], x, title, shapes=[guide(y=0)])
        for title, curves in charts.items()
        if curves.notna().any(axis=None)
    }
