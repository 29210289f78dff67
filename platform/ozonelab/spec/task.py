"""What is forecast, from what, and how the data is split."""

import re
import unicodedata
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ozonelab.spec.section import Section
from ozonelab.spec.values import Duration, Listed, Lowered, Names, Period, duration, lowered

DAY = timedelta(days=1)
Steps = Annotated[int, Field(ge=0, le=2000)]
_TYPESET = str.maketrans("×÷−–", "*/--")


class _Stored(Section):
    """A section that travels in promoted models."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Keys that are newer than the stored model get their defaults."""
        defaults = {
            name: field.get_default(call_default_factory=True) for name, field in type(self).model_fields.items()
        }
        super().__setstate__(state | {"__dict__": defaults | state["__dict__"]})


class Task(_Stored):
    """At an origin, from what is known then, predict ozone at some leads."""

    target: Annotated[Literal["o3", "daily_max", "mda8"], Lowered] = "o3"
    """`o3` is each step's value, `daily_max` the day's highest hour within `hours`, `mda8` its 8-hour maximum."""
    mda8_rule: Annotated[Literal["eu", "us", "china"], Lowered] | None = None
    """Whose rule `target: mda8` follows. Without it, that of the experiment's `standard`."""
    step: Duration | None = None
    """Finer data is averaged to this step. Without it, data is used as measured. Daily targets step by a day."""
    horizon: Steps = 0
    """Forecast leads 1 to this many steps. 0 estimates ozone now from the other instruments."""
    months: Annotated[tuple[Annotated[int, Field(ge=1, le=12)], ...], Listed] = tuple(range(1, 13))
    """The season whose ozone is forecast and scored."""
    hours: Annotated[tuple[Annotated[int, Field(ge=0, le=23)], Annotated[int, Field(ge=1, le=24)]], Listed] = (0, 24)
    """The band of hours that is forecast and scored. It excludes its end."""
    latest_season: bool = False
    """Use only the latest whole run of `months`."""
    origin_hour: int | None = Field(default=None, ge=0, le=23)
    """Issue one forecast a day, when this hour's measurements are in. Without it, every step is an origin."""
    delay: Duration | dict[Annotated[str, Lowered], Duration] = Field(default_factory=dict)
    """How late measurements arrive: one duration, or one per column or group, such as `{o3: 1h, pollutants: 3h}`."""

    @field_validator("delay", mode="wrap")
    @classmethod
    def _by_column(cls, given: Any, _: Any) -> Any:
        """Checked here, so that a mistake in a mapping is not blamed on the whole. No delay is written as 0."""
        spans = {
            lowered(name): duration(span)
            for name, span in (given if isinstance(given, dict) else {"": given}).items()
            if not re.fullmatch(r"0\s*[a-z]*", str(span))
        }
        return spans.get("", spans)

    @property
    def daily(self) -> bool:
        return self.target != "o3"

    @property
    def scope_text(self) -> str:
        """For messages: the months and hours, where they are narrowed."""
        months = f" in task.months {list(self.months)}" if len(set(self.months)) < 12 else ""
        hours = f" in task.hours {list(self.hours)}" if self.hours != (0, 24) else ""
        return months + hours

    @property
    def leads(self) -> range:
        return range(1, self.horizon + 1) if self.horizon else range(1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.hours[0] >= self.hours[1]:
            raise ValueError("hours must run from an earlier hour to a later one, such as [7, 18]")
        if not self.months:
            raise ValueError("months is empty")
        if self.step and DAY % self.step:
            raise ValueError("step must divide a day")
        if self.daily and (self.step or self.origin_hour is not None):
            raise ValueError("a daily target takes neither step nor origin_hour: its origin is the end of each day")
        return self


class Split(Section):
    """Which rows train, which validate and which test."""

    method: Annotated[Literal["time", "blocked", "shuffled"], Lowered] = "time"
    """`time` trains only on the past. `blocked` validates on blocks inside it. `shuffled` draws validation rows
    at random, and test rows too if `test` is a share."""
    test: Period = timedelta(days=365)
    """The end of the data that is held out: a share, a duration or the first date."""
    validation: Period | None = None
    """The end of the training period that is used for tuning and intervals. Without it, every season that the data
    allows: its last year, or all after its first 90 days. With several blocked or shuffled folds, all of it is used."""
    folds: int | None = Field(default=None, ge=1, le=100)
    """Validation folds. With `time` the origin rolls: each fold trains on all that precedes it. Without it one, or up
    to three where `validation` is left out too and training is short."""
    refit_every: Duration | None = None
    """Refit this often during the test period. Without it, models are fitted once."""
    window: Duration | None = None
    """Train on only this much of the most recent past. Without it, the window grows."""
    held_out: Annotated[
        tuple[str, ...], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
    ] = ()
    """Stations that pooled models are scored at, but never train on."""

    @property
    def shuffles_test(self) -> bool:
        return self.method == "shuffled" and isinstance(self.test, float)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.method == "shuffled" and not isinstance(self.validation, float | None):
            raise ValueError("a shuffled split takes a share for validation, such as 0.2")
        if self.method == "shuffled" and (self.refit_every or self.window):
            raise ValueError("a shuffled split has no time order, so it takes neither refit_every nor window")
        return self


class Selection(Section):
    """Choose or combine inputs inside each fold. It applies to tabular models."""

    method: Annotated[Literal["forest", "cfs", "relieff", "pca", "varimax"], Lowered]
    """Forest importance, correlation-based selection, ReliefF, principal components, or rotated ones."""
    keep: int = Field(default=6, ge=1)
    """How many inputs or components to keep. `cfs` and `varimax` decide that themselves."""
    min_loading: float = Field(default=0.0, ge=0, lt=1)
    """`varimax` drops loadings that are smaller than this."""
    include_ozone: bool = False
    """Subject ozone's lags to the selection too. Otherwise they are always kept."""


class DerivedInput(Section):
    """An input that is computed from other columns. A formula may be given in its place."""

    formula: str | None = Field(default=None, min_length=1, max_length=300)
    """Arithmetic on columns, such as `o3 + no2` or `no2 / max(nox, 1)`."""
    function: str | None = None
    """`file.py:name` beside the experiment file, or an import path. It takes one station's DataFrame, indexed by
    time, and returns a value for each row."""
    reads: Names = ()
    """The columns that `function` is given."""

    @field_validator("formula")
    @classmethod
    def _plain(cls, formula: str | None) -> str | None:
        return formula and " ".join(unicodedata.normalize("NFKC", formula).translate(_TYPESET).lower().split())

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.formula) == bool(self.function) or bool(self.function) != bool(self.reads):
            raise ValueError("give either a formula, or a function with the columns that it reads")
        return self

    @property
    def reads_ozone(self) -> bool:
        return "o3" in (self.reads or re.findall(r"\w+", self.formula or ""))


def _as_formula(given: Any) -> Any:
    return given if isinstance(given, dict | DerivedInput) else {"formula": given}


class FeatureSet(_Stored):
    """What a model is given."""

    inputs: Names = ()
    """Columns and groups (`weather`, `pollutants`). `no|no2` is a group too. A final `?` makes one optional."""
    input_lags: Steps = Field(default=1, ge=1)
    """How many of each input's newest known values to use."""
    ozone_lags: Steps = 0
    """How many of ozone's newest known values to use."""
    same_hour: int = Field(default=0, ge=0, le=60)
    """Ozone at the target's clock time on this many of the newest known days."""
    rolling: dict[Annotated[str, Lowered], Annotated[tuple[Annotated[Steps, Field(ge=2)], ...], Listed]] = Field(
        default_factory=dict
    )
    """The mean and maximum over so many steps, by column or group, such as `{nox: [8], o3: [24, 168]}`."""
    derived: dict[
        Annotated[str, Lowered, Field(pattern=r"^[a-z]\w{0,49}$")],
        Annotated[DerivedInput, BeforeValidator(_as_formula, json_schema_input_type=DerivedInput | str)],
    ] = Field(default_factory=dict)
    """Further inputs by name, such as `{ox: o3 + no2}`. Each is known once the latest of its columns is."""
    calendar: bool = False
    """The target's time of day, time of year and day of the week."""
    known_ahead: Names = ()
    """Columns and groups that are read at the target's time, such as a weather forecast. `forecasts` is the group of
    all columns of the forecast archives."""
    yearly_cycle: bool = False
    """Model the departure from each hour's smoothed yearly cycle, and add the cycle back."""
    select: Selection | None = None
    """Feature selection."""
    ablate: bool | Names = False
    """Also run the set without each of its groups in turn, or without those named, such as `[weather, forecasts]`."""

    @property
    def reads_ozone(self) -> bool:
        rolls_ozone = any("o3" in re.findall(r"\w+", entry) for entry in self.rolling)
        derives_ozone = any(derived.reads_ozone for derived in self.derived.values())
        return bool(self.ozone_lags or self.same_hour or rolls_ozone or derives_ozone)


class Preprocessing(_Stored):
    """How gaps and outliers are handled. All of it is fitted on training rows."""

    fill: Annotated[Literal["carry", "mean", "median", "profile", "regression", "neighbours"], Lowered] = "carry"
    """Fills gaps in inputs. What `carry` (up to 6 hours), `regression` and `neighbours` leave gets the `profile`: the
    training mean by month and hour."""
    outliers: Annotated[Literal["keep", "drop", "replace"], Lowered] = "keep"
    """Drop training rows with a value far outside its quartiles, or replace the value by the median."""
    outlier_factor: float = Field(default=1.5, gt=0)
    """How many interquartile ranges outside the quartiles an outlier lies."""
    bound_inputs: bool = True
    """Hold each input but ozone within its training range, widened by a quarter on each side."""
