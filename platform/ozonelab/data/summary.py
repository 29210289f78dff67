"""A summary of observations: their stations, coverage and columns, and what was set aside."""

from dataclasses import dataclass

import pandas as pd

from ozonelab.data.joining.clock import spell_offset
from ozonelab.data.observations import spell_step
from ozonelab.data.quality import COUNT_COLUMNS
from ozonelab.data.store import StationStore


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


def summarise(store: StationStore) -> Summary:
    names, entries = pd.Index(list(store.index), name="station"), store.index.values()
    stations = pd.DataFrame(
        [(each.first, each.last, each.counts["o3"], each.ozone_mean, each.ozone_max) for each in entries],
        names,
        ["first", "last", "o3_count", "o3_mean", "o3_max"],
    ).astype({"o3_mean": float, "o3_max": float})
    steps = (stations["last"] - stations["first"]) / store.step + 1
    coverage = 100 * pd.DataFrame([each.counts for each in entries], names).div(steps, axis=0)
    count = stations["o3_count"].sum()
    mean = (stations["o3_mean"] * stations["o3_count"]).sum() / count
    facts = {
        "Format": ", ".join(store.formats),
        "Unit": store.unit or "not stated (set data.unit)",
        "Step": spell_step(store.step),
        "Period": f"{stations['first'].min():%Y-%m-%d %H:%M} to {stations['last'].max():%Y-%m-%d %H:%M}",
        "Stations": str((stations["o3_count"] > 0).sum()),
        "Ozone": f"{count:,} values, mean {mean:.2f} {store.unit or ''}".strip(),
    }
    if without_ozone := (stations["o3_count"] == 0).sum():
        facts["Stations"] += f", and {without_ozone} without ozone"
    if store.utc_offset is not None:
        facts["Period"] += f", {spell_offset(int(store.utc_offset.total_seconds()))}"
    if store.stations is not None:
        stations = stations.join(store.stations.set_index("station")[["latitude", "longitude"]])
    if store.archives:
        issued = store.issue_times()
        facts["Forecasts"] = (
            f"{len(issued):,} issues from {issued[0]:%Y-%m-%d} to {issued[-1]:%Y-%m-%d} "
            f"of {', '.join(store.forecast_variables)}"
        )
    if store.credits:
        facts["Source"] = " ".join(store.credits)
    rows = [*store.set_aside, *store.counts.itertuples(index=False, name=None)]
    return Summary(
        facts,
        stations.round({"o3_mean": 2, "o3_max": 2}).reset_index(),
        coverage.round(1).reset_index(),
        pd.DataFrame(store.columns, columns=["column", "read_as"]),
        pd.DataFrame(sorted(rows), columns=COUNT_COLUMNS),
        store.warnings,
        store.periods,
    )
