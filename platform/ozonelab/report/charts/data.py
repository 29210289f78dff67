"""The measurements themselves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ozonelab.evaluation.residuals import autocorrelation, on_clock, partial_autocorrelation
from ozonelab.report.figure import (
    CORRELATION,
    FAINT,
    INK,
    MONTHS,
    MOST_NUMBERED,
    Figure,
    Figures,
    axis,
    boxes,
    figure,
    guide,
    heatmap,
    height_for,
    names,
    rows,
)
from ozonelab.report.view import View

MOST_VARIABLES, MOST_ROWS = 16, 50_000
DAY = pd.Timedelta(days=1)


def _observations(view: View) -> pd.DataFrame:
    """Station, time, ozone and the first other variables that have values."""
    table = view.launch.observations
    if table is None or table.empty:
        return pd.DataFrame()
    variables = [name for name in table.select_dtypes("number") if name not in ("station", "o3")]
    variables = [name for name in variables if table[name].notna().any()]
    return table[["station", "time", "o3", *variables[: MOST_VARIABLES - 1]]]


def _stations(view: View) -> Iterator[tuple[str, pd.DataFrame, pd.Timedelta]]:
    """Each station's rows and its usual step."""
    table = _observations(view)
    for station, own in table.groupby("station", observed=True, sort=False) if len(table) else []:
        gaps = own["time"].sort_values().diff()
        if len(steps := gaps[gaps > pd.Timedelta(0)].mode()):
            yield str(station), own, steps.iloc[0]


def coverage(view: View) -> Figures:
    shares = {}
    for station, own, step in _stations(view):
        counts = own.iloc[:, 2:].groupby(own["time"].to_numpy().astype("datetime64[M]")).count()
        shares[station] = (100 * counts.div(counts.index.days_in_month * (DAY / step), axis=0)).clip(upper=100).round()
    if not shares:
        return {}
    table, figures = pd.concat(shares), {}
    months = pd.date_range(*table.index.get_level_values(1).to_series().agg(["min", "max"]), freq="MS")
    for name in table:
        grid = table[name].unstack().reindex(index=list(shares), columns=months).fillna(0)
        chart = heatmap(grid.set_axis(months.strftime("%Y-%m"), axis=1), "Steps measured (%)", zmin=0, zmax=100)
        chart["layout"]["xaxis"]["dtick"] = int(np.ceil(len(months) / 12))
        figures[name] = chart if len(months) <= MOST_NUMBERED else chart | {"minWidth": 480}
    return figures


def distributions(view: View) -> Figures:
    table, figures = _observations(view), {}
    shown = table.sample(min(len(table), 5 * MOST_ROWS), random_state=0)
    for name in table.columns[2:]:
        trace = boxes(shown[name].groupby(shown["station"], observed=True), INK) | {"fillcolor": "#dfe6ec"}
        stations = trace["y"]
        title = view.titled("Ozone") if name == "o3" else f"{name} (as read)"
        figures[name] = figure([trace], axis(title), rows(stations), height=height_for(len(stations)))
    return figures


def _over_stations(curves: pd.DataFrame, x: dict, y: str, **layout: object) -> Figure:
    """A thin line per column, and their mean."""
    shared = {"x": curves.index, "mode": "lines", "showlegend": False}
    traces = [shared | {"y": own, "name": name, "line": {"color": FAINT, "width": 1}} for name, own in curves.items()]
    mean = {"y": curves.mean(axis=1), "name": "mean", "line": {"color": INK, "width": 2.5}}
    return figure([*traces, shared | mean], x, axis(y), height=320, **layout)


def _cycle(view: View, by: str) -> pd.DataFrame:
    table = _observations(view)
    if table.empty:
        return table
    means = table["o3"].groupby([getattr(table["time"].dt, by), table["station"]], observed=True).mean()
    return means.unstack().rename(columns=str)


def daily_cycle(view: View) -> Figures:
    curves, x = _cycle(view, "hour"), axis("Hour of the day", dtick=3)
    return {"": _over_stations(curves, x, view.titled("Mean ozone"))} if len(curves) > 1 else {}


def monthly_cycle(view: View) -> Figures:
    curves = _cycle(view, "month").rename(lambda month: MONTHS[month - 1])
    return {"": _over_stations(curves, names("Month"), view.titled("Mean ozone"))} if len(curves) > 1 else {}


def correlations(view: View) -> Figures:
    table = _observations(view).iloc[:, 2:]
    if len(table.columns) < 2:
        return {}
    matrix = table.sample(min(len(table), MOST_ROWS), random_state=0).corr()
    return {"": heatmap(matrix, "Pearson's r", **CORRELATION)}


def memory(view: View) -> Figures:
    stations = list(_stations(view))
    if not stations:
        return {}
    step = pd.Series([step for _, _, step in stations]).mode().iloc[0]
    lags, (name, size) = int(np.clip(3 * DAY / step, 30, 300)), ("days", DAY) if step >= DAY else ("hours", DAY / 24)
    full, partial = {}, {}
    for station, own, _ in stations:
        series = pd.Series(on_clock(own["time"].to_numpy(), own["o3"].to_numpy(), step.to_numpy()))
        full[station] = autocorrelation(series.to_numpy(), lags)
        # Correlations from different sets of pairs make the recursion unstable, so here gaps are filled.
        filled = series.interpolate(limit=6).fillna(series.mean())
        partial[station] = partial_autocorrelation(autocorrelation(filled.to_numpy(), lags))
    lag = np.arange(lags + 1) * (step / size)
    charts = {"Autocorrelation": pd.DataFrame(full, lag), "Partial autocorrelation": pd.DataFrame(partial, lag)}
    return {
        title: _over_stations(curves.iloc[1:], axis(f"Lag ({name})"), title, shapes=[guide(y=0)])
        for title, curves in charts.items()
        if curves.notna().any(axis=None)
    }
