"""When the leading models fail."""

import pandas as pd

from ozonelab.evaluation.launch import BASELINE
from ozonelab.evaluation.leaderboard import knowledge
from ozonelab.evaluation.profiles import hourly_metric
from ozonelab.report.figure import MONTHS, WEEKDAYS, Figures, axis, figure, guide, names
from ozonelab.report.view import View
from ozonelab.samples.columns import FORECASTS


def _shown(view: View) -> list[str]:
    """The featured pairs, with the chemistry forecast and its usual corrections to show the way from raw to ours."""
    chemistry = knowledge(view.comparison.cells).query("reads_chemistry").index
    return list(dict.fromkeys([*view.comparison.featured, *(name for name, kind in chemistry if kind == BASELINE)]))


def _curves(view: View, table: pd.DataFrame, x: dict, y: str = "", **layout: object) -> Figures:
    y = y or view.score_title(hourly_metric(view.launch.metric))
    table = table.reindex(columns=_shown(view)).dropna(axis=1, how="all")
    if len(table.dropna(how="all")) < 2:
        return {}
    mode = "lines+markers" if len(table) <= 24 else "lines"
    traces = [view.trace(label, x=table.index, y=values, mode=mode) for label, values in table.items()]
    return {"": figure(traces[::-1], x, axis(y), showlegend=True, **layout)}


def _profile(view: View, by: str) -> pd.DataFrame:
    profiles = view.comparison.profiles
    return profiles.loc[by] if by in profiles.index.get_level_values(0) else pd.DataFrame()


def by_lead(view: View) -> Figures:
    table = _profile(view, "lead").rename(lambda lead: view.span(lead)[0])
    figures = _curves(view, table, axis(f"Lead ({view.span(1)[1]})"))
    ablations = view.comparison.ablations
    if figures and len(ablations):
        # The leading model both with and without the forecast archives.
        own = ablations[
            (ablations["without"] == FORECASTS) & ablations[["label", "reduced"]].eq(view.leader.name).any(axis=1)
        ]
        for label in set(own[["label", "reduced"]].stack()) - set(_shown(view)):
            trace = view.trace(label, x=table.index, y=table[label], mode="lines")
            trace["line"]["dash"] = "dot"
            figures[""]["data"].insert(0, trace)
    return figures


def by_hour(view: View) -> Figures:
    return _curves(view, _profile(view, "hour"), axis("Hour of the day", dtick=3))


def by_weekday(view: View) -> Figures:
    table = _profile(view, "day_of_week").rename(lambda day: WEEKDAYS[int(day)])
    return _curves(view, table, names("Day of the week"))


def by_month(view: View) -> Figures:
    table = _profile(view, "month").rename(lambda month: MONTHS[int(month) - 1])
    return _curves(view, table, names("Month"))


def error_autocorrelation(view: View) -> Figures:
    table = view.comparison.autocorrelation.iloc[1:].rename(lambda lag: view.span(lag)[0])
    return _curves(view, table, axis(f"Lag ({view.span(1)[1]})"), "Autocorrelation", shapes=[guide(y=0)])
