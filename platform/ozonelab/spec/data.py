"""The `data:` section of an experiment file."""

import os
import re
import zoneinfo
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ozonelab.errors import unknown
from ozonelab.spec.section import Section
from ozonelab.spec.values import Day


def _listed(given: Any) -> Any:
    items = given if isinstance(given, list | tuple) else [given]
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]


def _folded(given: Any) -> Any:
    return re.sub("[µμ]", "u", given.strip().lower()).replace("³", "3") if isinstance(given, str) else given


FILE_NAME = "file name"
"""In place of a variable, says that the name of each file or sheet gives it."""

Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Layout(Section):
    """How to read a file. What is left out comes from the file's own format."""

    time: Names = ()
    """The column of time stamps, or its parts in order: `[date, hour]` or `[year, month, day, hour]`."""
    station: str | None = None
    """The column of station names. Without one, the station is the file's name."""
    station_name: str | None = None
    """The station of files that name none, as when one station has a file per year."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For each variable, what the file calls it: `{o3: Ozon, temperature: T2m}`."""
    units: dict[str, str] = Field(default_factory=dict)
    """The units of variables, in place of what the file states: `{o3: ppm, temperature: degF}`."""
    unit: Annotated[Literal["ug/m3", "ppb", "ppm"] | None, BeforeValidator(_folded)] = None
    """Ozone's unit in files that state none."""
    timezone: str | None = None
    """The network's time zone, such as `Europe/Berlin`. Times are converted to its standard time."""
    clock: Annotated[Literal["local", "standard", "utc"] | None, BeforeValidator(_folded)] = None
    """What stamps without an offset show: `local` time with daylight saving (the default), `standard` time or `utc`."""
    stamp: Annotated[Literal["start", "end"] | None, BeforeValidator(_folded)] = None
    """Whether a stamp marks the `start` or the `end` of its averaging interval."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February (`true`) or in January (`false`)."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for files in which 1,234 could be read both ways."""
    encoding: str | None = None
    """The encoding of text files, such as `cp1250`, if the detected one garbles names."""
    variable_column: str | None = None
    """In a long table, the column that says which variable a row holds."""
    value_column: str | None = None
    """In a long table, the column of values."""
    variable: str | None = None
    """The variable of a table whose values all are of one, such as `o3`, or `file name` if that gives it."""
    hour_columns: Names = ()
    """In a table with a row per day, the columns of its first and its last hour: `[H01, H24]`."""
    unit_column: str | None = None
    """The column that gives each row's unit."""
    flag_column: str | None = None
    """The column that says whether a row is valid."""
    invalid_flags: Names = ()
    """The flags that mark a value as invalid."""
    valid_flags: Names = ()
    """The only flags that mark a value as valid, in a column of flags or after the number."""
    missing: Names = ()
    """More codes for a missing value, such as `9999`."""
    stations_across: str | None = None
    """For a table with one column per station, the variable that it holds, such as `o3`, or `file name`."""
    issued: str | None = None
    """In a file of forecasts, the column that says when each was issued."""

    def with_(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @field_validator("hour_columns")
    @classmethod
    def _check_hours(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) not in (0, 2, 24):
            raise ValueError("name the columns of the first and the last hour, or all 24")
        return names

    @field_validator("columns")
    @classmethod
    def _check_variables(cls, columns: dict[str, str]) -> dict[str, str]:
        for role in {"station", "time", "issued"} & set(map(_folded, columns)):
            raise ValueError(f"{role} is no variable. Name its column with data.{role}")
        return columns

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, name: str | None) -> str | None:
        try:
            zoneinfo.ZoneInfo("UTC" if name is None else name)
        except (KeyError, ValueError, OSError):
            raise ValueError(unknown("time zone", name, zoneinfo.available_timezones())) from None
        return name


class DataSettings(Layout):
    """Which measurements to read, and how."""

    source: Names = ("demo",)
    """Files, folders, globs or names of data sets."""
    start: Day | None = None
    """The first day to use."""
    end: Day | None = None
    """The last day to use, itself included."""
    files: dict[str, Layout] = Field(default_factory=dict)
    """Settings for some files only, by a pattern of their names: `{"weather*.csv": {clock: utc}}`."""

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start ({self.start}) is after end ({self.end}).")
        return self
