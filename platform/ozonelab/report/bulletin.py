"""The bulletin: one small page for the public, which needs no network and no JavaScript."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from ozonelab.data.observations import Description
from ozonelab.evaluation.launch import NETWORK
from ozonelab.operations.champion import Champion, Place
from ozonelab.operations.issues import IssueLabel
from ozonelab.operations.network_forecast import NetworkForecast
from ozonelab.operations.outlook import Exceedance, chance_text, most_pressing
from ozonelab.operations.publishing import Published
from ozonelab.report.bulletin_drawings import Curve, curve, station_map
from ozonelab.report.formats import template
from ozonelab.standards.limits import Standard

_GREY = "#e4e6e9"
_MOST_IN_DETAIL, _DETAILED_OF_MANY = 60, 24
"""Past the first number of stations, only the second have a curve, and the others a row in a table."""
_MOST_ALERT_LINES = 12
_UNITS = {"ug/m3": "µg/m³"}


@dataclass(frozen=True)
class Day:
    """One station's day, in words."""

    level: float
    value: str
    range: str
    maximum: str
    category: str
    colour: str
    ink: str
    chance: str
    warning: bool


@dataclass(frozen=True)
class Station:
    name: str
    days: list[Day | None]
    curve: Curve | None
    """None for the stations that a large network's page only lists."""
    problems: list[str]


def render(
    name: str,
    label: IssueLabel,
    champion: Champion,
    made: NetworkForecast,
    tables: Published,
    observations: Description,
    store_problems: Sequence[str] = (),
    is_replay: bool = False,
) -> str:
    limits, dates = tables.standard, sorted(tables.daily["day"].unique())
    by_mda8 = tables.daily["mda8"].notna().any()
    rows = {(row["station"], row["day"]): row for row in tables.daily.to_dict("records")}

    def days_of(station: str) -> list[Day | None]:
        return [_day(rows[station, date], limits, by_mda8) if (station, date) in rows else None for date in dates]

    measured, hours = tables.measured.groupby("station"), tables.predictions.groupby("station", observed=True)
    highest = tables.predictions[["predicted", "upper"]].max().max()
    detailed = names = list(map(str, hours.groups))
    if is_large := len(names) > _MOST_IN_DETAIL:
        detailed = most_pressing(tables.daily, tables.predictions)[:_DETAILED_OF_MANY]

    def curve_of(station: str) -> Curve:
        return curve(measured.get_group(station), hours.get_group(station), champion.any_model.step, highest)

    stations = [
        Station(
            station,
            days_of(station),
            curve_of(station) if station in detailed else None,
            list(dict.fromkeys(made.problems.get(station, []))),
        )
        for station in names
    ]
    stations.sort(key=lambda station: re.sub(r"\d+", lambda number: number[0].zfill(12), station.name.casefold()))
    places = champion.places | _places(observations)
    utc_offset = champion.clock_of(observations)
    issued = label.issued_on_clock(utc_offset)
    today = label.origin.date() if is_replay else issued.date()
    return template("bulletin.html").render(
        name=name,
        label=label,
        issued=f"{issued:%Y-%m-%d %H:%M}" + _zone(utc_offset),
        models=champion.model_names,
        is_replay=is_replay,
        is_over=not is_replay and tables.predictions["time"].max().date() < today,
        dates=[(_relative((date.date() - today).days), f"{date:%a} {date.day} {date:%b}") for date in dates],
        network=days_of(NETWORK) if len(stations) > 1 else stations[0].days,
        stations=stations,
        detailed=[station for station in stations if station.curve],
        is_large=is_large,
        by_level=[_by_level(stations, position) if is_large else [] for position in range(len(dates))],
        left_out=made.left_out,
        missing=made.what_was_missing(_MOST_ALERT_LINES),
        is_degraded=bool(made.problems or made.left_out or store_problems),
        store_failed=bool(store_problems),
        map=station_map({one.name: places[one.name] for one in stations if one.name in places}),
        limits=limits,
        limit=_limit(limits, by_mda8),
        legend=[(one.name, one.colour, _ink(one.colour)) for one in limits.index.categories]
        if limits and limits.index
        else [],
        measure="highest 8-hour mean" if by_mda8 else "highest hour",
        unit=_UNITS.get(tables.unit or "", tables.unit or ""),
        coverage=f"{champion.coverage:.0%}",
        grey=_GREY,
    )


def _day(row: dict, limits: Standard | None, by_mda8: bool) -> Day:
    names = ("mda8", "lower", "upper") if by_mda8 else ("maximum", "maximum_lower", "maximum_upper")
    value, lower, upper = (limits.truncated(row[name]) if limits and by_mda8 else row[name] for name in names)
    chance = row["probability" if by_mda8 else "maximum_probability"]
    colours = {one.name: one.colour for one in limits.index.categories} if limits and limits.index else {}
    unjudged = row["exceedance"] == Exceedance.NOT_JUDGED and (row["degraded"] or not row["category"])
    category = "Not judged" if unjudged or (limits and not row["category"]) else row["category"]
    colour = colours.get(category, _GREY)
    return Day(
        level=0 if pd.isna(value) else float(value),
        value="" if pd.isna(value) else f"{value:.0f}",
        range="" if pd.isna(upper) else f"{lower:.0f}\N{EN DASH}{upper:.0f}",
        maximum=f"{row['maximum']:.0f}" if by_mda8 and pd.notna(row["maximum"]) else "",
        category=category,
        colour=colour,
        ink=_ink(colour),
        chance="" if pd.isna(chance) or unjudged else chance_text(chance),
        warning=row["warning"] is True,
    )


def _by_level(stations: list[Station], position: int) -> list[Station]:
    """From the lowest to the highest on one of the days."""
    return sorted(stations, key=lambda station: day.level if (day := station.days[position]) else 0)


def _ink(colour: str) -> str:
    """Black or white, whichever has the higher contrast on this colour."""
    red, green, blue = ((channel / 255) ** 2.2 for channel in bytes.fromhex(colour[1:]))
    return "#000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 else "#fff"


def _limit(limits: Standard | None, by_mda8: bool) -> str:
    values = [] if not limits else [limits.limit_8h] if by_mda8 else list(limits.limits_1h)
    return f"{values[0]:.0f}" if values else ""


def _places(observations: Description) -> dict[str, Place]:
    rows = [] if observations.stations is None else observations.stations.to_dict("records")
    return {row["station"]: Place(row["latitude"], row["longitude"]) for row in rows}


def _relative(days: int) -> str:
    return {0: "Today", 1: "Tomorrow"}.get(days, "")


def _zone(utc_offset: timedelta | None) -> str:
    return "" if utc_offset is None else f" (UTC{utc_offset / timedelta(hours=1):+g})"
