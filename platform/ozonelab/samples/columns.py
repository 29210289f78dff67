"""From the names in a feature set to the variables that a station has."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ozonelab.data.variables import GROUPS, VARIABLES, is_chemistry_forecast
from ozonelab.errors import NotApplicable, SpecError, unknown
from ozonelab.samples.derived.formula import columns_in
from ozonelab.samples.derived.inputs import Derived, OwnFunction
from ozonelab.samples.panel import Panel
from ozonelab.spec.task import DerivedInput, FeatureSet

FORECASTS = "forecasts"
"""In `known_ahead`, the group of all columns of the forecast archives."""
PEAK = "peak:"
"""Before the name of a chemistry forecast, its value of a daily target. The plain name is its daily mean."""
_LEAST_FORECAST_DAYS = 10
_WIND_PARTS = ("wind_direction_sin", "wind_direction_cos")


def members(entry: str, forecasts: Iterable[str] = ()) -> list[str]:
    """The columns that a name, a group or `a|b` stands for. `forecasts` are the columns of the archives."""
    groups = {**GROUPS, FORECASTS: tuple(forecasts)}
    names = [name.strip() for name in entry.removesuffix("?").split("|")]
    return [member for name in names for member in groups.get(name, (name,))]


def variables(columns: Iterable[str]) -> list[str]:
    """Models see the wind's direction as a sine and a cosine."""
    return [part for name in columns for part in (_WIND_PARTS if name == "wind_direction" else (name,))]


def column_of(variable: str) -> str:
    return "wind_direction" if variable in _WIND_PARTS else variable.removeprefix(PEAK)


def chemistry_forecasts(variables: Collection[str]) -> list[str]:
    """Of the variables that come from an archive, those that forecast the task's target."""
    return [name for name in variables if is_chemistry_forecast(name) and PEAK + name not in variables]


def columns_read(derived: DerivedInput) -> tuple[str, ...]:
    return columns_in(derived.formula) if derived.formula else derived.reads


def named_columns(features: FeatureSet, columns: Collection[str], forecasts: Collection[str] = ()) -> list[str]:
    """The data's columns that a feature set may read. One that is named by itself must exist."""
    if any("o3" in members(entry) for entry in (*features.inputs, *features.known_ahead)):
        raise SpecError("o3 is what is forecast, so it cannot be an input. Give its past with ozone_lags.")
    if any(FORECASTS in members(entry, [FORECASTS]) for entry in (*features.inputs, *features.rolling)):
        raise SpecError(f"'{FORECASTS}' stands for the columns of forecast archives, so it belongs in known_ahead.")
    entries = [entry for entry in (*features.inputs, *features.rolling) if entry not in features.derived]
    entries += features.known_ahead
    for name, derived in features.derived.items():
        if name in (*columns, *VARIABLES, *GROUPS, FORECASTS):
            raise SpecError(f"the derived input {name} has the name of a column or a group. Give it another.")
        if absent := [column for column in columns_read(derived) if column not in columns]:
            raise SpecError(f"the derived input {name}: " + unknown("column", absent[0], columns))
        entries += columns_read(derived)
    for entry in entries:
        # A member of `a|b` may be absent, but a name that we do not know either is a typing mistake.
        for name in members(entry):
            if name not in columns and (name == entry or (name not in VARIABLES and not entry.endswith("?"))):
                raise SpecError(unknown("column", name, [*columns, *GROUPS, FORECASTS]))
    return [name for entry in entries for name in members(entry, forecasts) if name in columns]


@dataclass(frozen=True)
class Columns:
    """A feature set, as it applies to one panel."""

    inputs: tuple[str, ...] = ()
    rolling: tuple[tuple[str, int], ...] = ()
    ahead: tuple[str, ...] = ()
    issued: tuple[str, ...] = ()
    """Those of `ahead` that come from an archive. Their measurements never stand in for them."""
    derived: tuple[Derived, ...] = ()
    """How those of `inputs` are computed that are no column of the data."""

    @classmethod
    def of(
        cls, features: FeatureSet, panel: Panel, training_rows: int, functions: Mapping[str, OwnFunction] = {}
    ) -> "Columns":
        """A station has those variables that were measured before the test period, or forecast for some days then.

        `functions` holds the code of each function that a derived input names.
        """
        measured = {name for name, values in panel.values.items() if not np.isnan(values[:, :training_rows]).all()}
        forecast = {
            name
            for name, archives in panel.issued.items()
            if any(archive.days_before(training_rows, panel.clock) >= _LEAST_FORECAST_DAYS for archive in archives)
        }

        def past(entry: str) -> list[str]:
            return _present(entry, variables(members(entry)), {*measured, *features.derived})

        def ahead(entry: str) -> list[str]:
            names = variables(members(entry, panel.issued))
            names += [PEAK + name for name in names if PEAK + name in panel.issued]
            # Beside real forecasts, a group's other members would be the measured future.
            return _present(entry, names, forecast if panel.issued.keys() & names else measured)

        derived = tuple(
            Derived(name, columns_read(one), one.formula or "", functions[one.function] if one.function else None)
            for name, one in features.derived.items()
        )
        needed = [variable for one in derived for variable in variables(one.reads)]
        if lacking := [name for name in needed if name not in measured]:
            raise NotApplicable(f"the training period lacks {column_of(lacking[0])}")
        inputs = dict.fromkeys(name for entry in (*features.inputs, *features.derived) for name in past(entry))
        rolling = [(name, size) for entry, sizes in features.rolling.items() for name in past(entry) for size in sizes]
        known_ahead = dict.fromkeys(name for entry in features.known_ahead for name in ahead(entry))
        issued = [name for name in known_ahead if name in panel.issued]
        return cls(tuple(inputs), tuple(rolling), tuple(known_ahead), tuple(issued), derived)

    @property
    def prepared(self) -> tuple[str, ...]:
        """The series that models are given, or given statistics of, ozone first."""
        return tuple(dict.fromkeys(["o3", *self.inputs, *(name for name, _ in self.rolling)]))

    @property
    def past(self) -> tuple[str, ...]:
        """The measured variables whose past is read, ozone first."""
        reads = {derived.name: variables(derived.reads) for derived in self.derived}
        return tuple(dict.fromkeys(variable for name in self.prepared for variable in reads.get(name, [name])))


def _present(entry: str, names: list[str], available: Collection[str]) -> list[str]:
    found = [name for name in names if name in available]
    if not found and not entry.endswith("?"):
        raise NotApplicable(f"the training period lacks {entry.replace('|', ' and ')}")
    return found
