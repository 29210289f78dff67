"""When the leading models fail."""

import pandas as pd

from ozonelab.evaluation.air_quality import OUTCOMES
from ozonelab.report.figure import MONTHS, WEEKDAYS, Figures, axis, figure, guide, names
from ozonelab.report.view import View


def _curves(view: View, table: pd.DataFrame, x: dict, y: str, **layout: object) -> Figures:
    table = table.reindex(columns=view.comparison.featured).dropna(axis=1, how="all")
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
    return _curves(view, table, axis(f"Lead ({view.span(1)[1]})"), view.titled(view.metric))


def by_hour(view: View) -> Figures:
    return _curves(view, _profile(view, "hour"), axis("Hour of the day", dtick=3), view.titled(view.metric))


def by_weekday(view: View) -> Figures:
    table = _profile(view, "day_of_week").rename(lambda day: WEEKDAYS[int(day)])
    return _curves(view, table, names("Day of the week"), view.titled(view.metric))


def by_month(view: View) -> Figures:
    table = _profile(view, "month").rename(lambda month: MONTHS[int(month) - 1])
    return _curves(view, table, names("Month"), view.titled(view.metric))


def error_autocorrelation(view: View) -> Figures:
    table = view.comparison.autocorrelation.iloc[1:].rename(lambda lag: view.span(lag)[0])
    return _curves(view, table, axis(f"Lag ({view.span(1)[1]})"), "Autocorrelation", shapes=[guide(y=0)])


def warnings(view: View) -> Figures:
    table, figures = view.comparison.exceedances, {}
    for (measure, limit, day), scores in table.groupby(["measure", "limit", "forecast_day"]) if len(table) else []:
        scores = scores.set_index("label").reindex(view.comparison.featured).dropna(subset="pod")
        traces = [
            view.trace(
                label,
                x=[100 * row["success_ratio"]],
                y=[100 * row["pod"]],
                text=[", ".join(f"{row[name]:.0f} {name.replace('_', ' ')}" for name in OUTCOMES[:3])],
                mode="markers",
                marker={"size": 11},
                cliponaxis=False,
            )
            for label, row in scores.dropna(subset="success_ratio").iterrows()
        ]
        if traces:
            unbiased = {"type": "line", "x0": 0, "y0": 0, "x1": 100, "y1": 100, "line": guide(x=0)["line"]}
            x, y = axis("Warnings that were right (%)", range=[0, 100]), axis("Exceedances caught (%)", range=[0, 100])
            name = f"{measure} above {view.amount(limit)}, forecast day {day + 1}"
            figures[name] = figure(traces[::-1], x, y, shapes=[unbiased], height=430, showlegend=True) | {
                "note": f"{name}."
            }
    return dict(sorted(figures.items(), key=lambda item: not item[0].startswith("MDA8")))
