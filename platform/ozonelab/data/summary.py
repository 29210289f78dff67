"""A summary of observations: their stations, coverage and columns, and what was set aside."""

from dataclasses import dataclass

import pandas as pd

from ozonelab.data.joining.clock import spell_offset
from ozonelab.data.observations import Observations, spell_step
from ozonelab.data.quality import COUNT_COLUMNS, check
from ozonelab.spec.quality import Quality


@dataclass(frozen=True)
class Summary:
    facts: dict[str, str]
    """Format, unit, step, period and size, then the source and licence of a named data set."""
    stations: pd.DataFrame
    """`station`, `first`, `last`, and the count, mean and maximum of ozone as read, and any coordinates."""
    coverage: pd.DataFrame
    """`station`, then for each variable the percentage of the station's period that has a value."""
    columns: pd.DataFrame
    """`column`, `read_as`."""
    set_aside: pd.DataFrame
    """`station`, `variable`, `reason`, `count`: while reading, and by the quality checks."""
    warnings: list[str]
    periods: pd.DataFrame
    """What the quality checks set aside, stretch by stretch: `station`, `variable`, `reason`, `first`, `last`,
    `count` and the `highest` reading."""


def summarise(observations: Observations, quality: Quality) -> Summary:
    table = observations.table
    groups = table.groupby("station")
    stations = groups.agg(
        first=("time", "min"),
        last=("time", "max"),
        o3_count=("o3", "count"),
        o3_mean=("o3", "mean"),
        o3_max=("o3", "max"),
    )
    steps = (stations["last"] - stations["first"]) / observations.step + 1
    coverage = 100 * groups.count().drop(columns="time").div(steps, axis=0)
    facts = {
        "Format": ", ".join(observations.formats),
        "Unit": observations.unit or "not stated (set data.unit)",
        "Step": spell_step(observations.step),
        "Period": f"{stations['first'].min():%Y-%m-%d %H:%M} to {stations['last'].max():%Y-%m-%d %H:%M}",
        "Stations": str((stations["o3_count"] > 0).sum()),
        "Ozone": f"{table['o3'].count():,} values, mean {table['o3'].mean():.2f} {observations.unit or ''}".strip(),
    }
    if without_ozone := (stations["o3_count"] == 0).sum():
        facts["Stations"] += f", and {without_ozone} without ozone"
    if observations.utc_offset is not None:
        facts["Period"] += f", {spell_offset(int(observations.utc_offset.total_seconds()))}"
    if observations.stations is not None:
        stations = stations.join(observations.stations.set_index("station")[["latitude", "longitude"]])
    if observations.forecasts is not None:
        issued = observations.forecasts["issued"]
        facts["Forecasts"] = (
            f"{issued.nunique():,} issues from {issued.min():%Y-%m-%d} to {issued.max():%Y-%m-%d} "
            f"of {', '.join(observations.forecasts.columns[3:])}"
        )
    if observations.credits:
        facts["Source"] = " ".join(observations.credits)
    checked = check(observations, quality)
    rows = [*observations.set_aside, *checked.counts.itertuples(index=False, name=None)]
    return Summary(
        facts,
        stations.round({"o3_mean": 2, "o3_max": 2}).reset_index(),
        coverage.round(1).reset_index(),
        pd.DataFrame(observations.columns, columns=["column", "read_as"]),
        pd.DataFrame(sorted(rows), columns=COUNT_COLUMNS),
        observations.warnings,
        checked.periods,
    )
