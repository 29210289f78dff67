"""A network after reading and quality checks, kept by station so that nobody has to hold all of it."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ozonelab.data.observations import Description, Observations
from ozonelab.data.quality import COUNT_COLUMNS, check
from ozonelab.spec.quality import Quality

OBSERVED, REPORTED = "@observed", "@reported"
"""The columns of the ozone that is scored, and of ozone as the files hold it."""


class StationData(NamedTuple):
    table: pd.DataFrame
    """`time`, the variables after those checks that need no later value, `OBSERVED` and `REPORTED`. A variable that
    the station lacks may be absent."""
    forecasts: pd.DataFrame | None
    """`issued`, `time` and variables."""


@dataclass(frozen=True)
class StationEntry:
    """What is known of a station without opening its data."""

    first: pd.Timestamp
    last: pd.Timestamp
    rows: int
    ozone_span: tuple[pd.Timestamp, pd.Timestamp] | None
    """The first and the last time at which it reports ozone."""
    fingerprint: str
    """Of its measurements and forecasts as read."""


@dataclass(frozen=True, kw_only=True)
class StationStore(Description):
    variables: list[str]
    forecast_variables: list[str]
    index: dict[str, StationEntry]
    periods: pd.DataFrame
    """Each stretch of readings that the quality checks set aside."""
    folder: Path | None = None
    """Where it is kept between commands. What is derived from it may be kept there too."""
    held: dict[str, StationData]

    @classmethod
    def of(cls, observations: Observations, quality: Quality, no_is_late: bool = False) -> "StationStore":
        checked, archive = check(observations, quality, no_is_late), observations.forecasts
        table = checked.inputs.assign(**{OBSERVED: checked.observed, REPORTED: observations.table["o3"]})
        issued = {} if archive is None else archive.groupby("station", observed=True).indices
        held, index = {}, {}
        for name, rows in table.groupby("station", observed=True).indices.items():
            own = slice(rows[0], rows[-1] + 1)  # a view, as the table is sorted
            forecasts = archive.iloc[issued[name]] if archive is not None and name in issued else None
            held[str(name)] = StationData(table.iloc[own], forecasts)
            index[str(name)] = _entry(observations.table.iloc[own], forecasts)
        return cls(
            **{field.name: getattr(observations, field.name) for field in fields(Description)},
            variables=[name for name in observations.table if name not in ("station", "time")],
            forecast_variables=[] if archive is None else list(archive.columns.drop(["station", "time", "issued"])),
            index=index,
            periods=checked.periods,
            held=held,
        )

    @property
    def counts(self) -> pd.DataFrame:
        """`station`, `variable`, `reason` and `count` of what the quality checks set aside."""
        return self.periods.groupby(COUNT_COLUMNS[:3], as_index=False)[["count"]].sum()

    def station(self, name: str, variables: Collection[str] | None = None) -> StationData:
        """With at least these variables and ozone, or else with all."""
        return self.held[name]

    def subset(self, names: Iterable[str]) -> "StationStore":
        """These stations with their data, and as little else as a task needs."""
        held = {name: self.held[name] for name in names}
        return replace(
            self,
            **{name: [] for name in ("warnings", "columns", "set_aside", "files")},  # type: ignore[arg-type]
            stations=None,
            index={name: self.index[name] for name in held},
            periods=self.periods.iloc[:0],
            folder=None,
            held=held,
        )


def _entry(table: pd.DataFrame, forecasts: pd.DataFrame | None) -> StationEntry:
    # Columns that only other stations have are not this station's data.
    parts = [table] if forecasts is None else [table, forecasts]
    hashes = [pd.util.hash_pandas_object(part.dropna(axis=1, how="all"), index=False) for part in parts]
    fingerprint = hashlib.sha256(pd.concat(hashes).to_numpy().tobytes()).hexdigest()[:8]
    times = table["time"]
    measured = times[table["o3"].notna()]
    span = (measured.iloc[0], measured.iloc[-1]) if len(measured) else None
    return StationEntry(times.iloc[0], times.iloc[-1], len(table), span, fingerprint)
