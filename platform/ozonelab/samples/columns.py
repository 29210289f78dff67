"""From the names in a feature set to the variables that a station has."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from ozonelab.data.variables import GROUPS, VARIABLES
from ozonelab.errors import NotApplicable, SpecError, unknown
from ozonelab.samples.panel import Panel
from ozonelab.spec.task import FeatureSet

_WIND_PARTS = ("wind_direction_sin", "wind_direction_cos")


def members(entry: str) -> list[str]:
    """The columns that a name, a group or `a|b` stands for."""
    names = [name.strip() for name in entry.removesuffix("?").split("|")]
    return [member for name in names for member in GROUPS.get(name, (name,))]


def variables(columns: Iterable[str]) -> list[str]:
    """Models see the wind's direction as a sine and a cosine."""
    return [part for name in columns for part in (_WIND_PARTS if name == "wind_direction" else (name,))]


def column_of(variable: str) -> str:
    return "wind_direction" if variable in _WIND_PARTS else variable


def named_columns(features: FeatureSet, columns: Collection[str]) -> list[str]:
    """The data's columns that a feature set may read. One that is named by itself must exist."""
    if any("o3" in members(entry) for entry in (*features.inputs, *features.known_ahead)):
        raise SpecError("o3 is what is forecast, so it cannot be an input. Give its past with ozone_lags.")
    entries = [*features.inputs, *features.rolling, *features.known_ahead]
    for entry in entries:
        # A member of `a|b` may be absent, but a name that we do not know either is a typing mistake.
        for name in members(entry):
            if name not in columns and (name == entry or (name not in VARIABLES and not entry.endswith("?"))):
                raise SpecError(unknown("column", name, [*columns, *GROUPS]))
    return [name for entry in entries for name in members(entry) if name in columns]


@dataclass(frozen=True)
class Columns:
    """A feature set, as it applies to one panel."""

    inputs: tuple[str, ...] = ()
    rolling: tuple[tuple[str, int], ...] = ()
    ahead: tuple[str, ...] = ()

    @classmethod
    def of(cls, features: FeatureSet, panel: Panel, training_rows: int) -> "Columns":
        """A station has those variables that it measured before the test period."""
        measured = {name for name, values in panel.values.items() if not np.isnan(values[:, :training_rows]).all()}
        forecast = {name for name, issues in panel.issued.items() if any(len(one.keys) for one in issues)}

        def present(entries: Iterable[str], available: set[str]) -> tuple[str, ...]:
            found: list[str] = []
            for entry in entries:
                here = [name for name in variables(members(entry)) if name in available]
                if not here and not entry.endswith("?"):
                    raise NotApplicable(f"the training period lacks {entry.replace('|', ' and ')}")
                found += here
            return tuple(dict.fromkeys(found))

        return cls(
            present(features.inputs, measured),
            tuple(
                (name, size)
                for entry, sizes in features.rolling.items()
                for name in present([entry], measured)
                for size in sizes
            ),
            present(features.known_ahead, measured | forecast),
        )

    @property
    def past(self) -> tuple[str, ...]:
        """The variables whose past is read, ozone first."""
        return tuple(dict.fromkeys(["o3", *self.inputs, *(name for name, _ in self.rolling)]))
