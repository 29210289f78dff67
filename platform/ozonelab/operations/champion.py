"""An experiment's promoted cells as one model, and its folder: a JSON manifest and a file of fitted state per cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter, with_config

from ozonelab.data.observations import Observations
from ozonelab.data.predictions import labelled
from ozonelab.errors import DataError, unknown
from ozonelab.models.definition import Model
from ozonelab.operations.class_names import current_path, stable_name
from ozonelab.operations.fit_files import load_fit
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.spec.data import DataSettings

_MANIFEST = "champion.json"


@with_config(ser_json_inf_nan="constants")  # a station without validation data has intervals of NaN
@dataclass(frozen=True)
class Champion:
    reading: DataSettings
    """How the experiment's files are read."""
    standard: float | str
    members: dict[str, FittedModel] = field(default_factory=dict)
    """By the name of the file that holds the fit."""

    @property
    def stations(self) -> list[str]:
        return sorted(station for member in self.members.values() for station in member.serves)

    @property
    def unit(self) -> str | None:
        return next(iter(self.members.values())).units.get("o3")

    def without(self, stations: Sequence[str]) -> "Champion":
        kept = {
            file: replace(
                member, serves={name: served for name, served in member.serves.items() if name not in stations}
            )
            for file, member in self.members.items()
        }
        return replace(self, members={file: member for file, member in kept.items() if member.serves})

    def save(self, folder: Path) -> None:
        stored = _with_class_names(self, stable_name)
        (folder / _MANIFEST).write_bytes(
            _ADAPTER.dump_json(stored, indent=1, exclude={"reading": _unset(self.reading)})
        )


_ADAPTER = TypeAdapter(Champion)


def _unset(reading: DataSettings) -> dict:
    """What the user left out must stay left out, so that each file's own format decides it."""
    files = {name: set(type(layout).model_fields) - layout.model_fields_set for name, layout in reading.files.items()}
    return dict.fromkeys(["source", "start", "end"], True) | {"files": files}


def read_champion(folder: Path) -> Champion:
    return _with_class_names(_ADAPTER.validate_json((folder / _MANIFEST).read_bytes()), current_path)


def _with_class_names(champion: Champion, rename: Callable[[str], str]) -> Champion:
    def renamed(model: Model) -> Model:
        parts = {name: renamed(part) for name, part in model.parts.items()}
        return replace(model, path=rename(model.path), inner=model.inner and renamed(model.inner), parts=parts)

    members = {
        file: replace(fitted, recipe=replace(fitted.recipe, model=renamed(fitted.recipe.model)))
        for file, fitted in champion.members.items()
    }
    return replace(champion, members=members)


class LoadedChampion:
    def __init__(self, folder: Path) -> None:
        self.champion = read_champion(folder)
        self._fits = {file: load_fit(member.recipe, folder / file) for file, member in self.champion.members.items()}

    def forecast(
        self, observations: Observations, origins: Sequence[pd.Timestamp], stations: Sequence[str] = ()
    ) -> tuple[pd.DataFrame, list[str]]:
        """The predictions table in the champion's unit, and what the user should know about it."""
        champion, given = self.champion, list(observations.table["station"].unique())
        if observations.unit and not champion.unit:
            notes = [
                f"The model was trained on ozone in no stated unit, and this data is in {observations.unit}. "
                "Make sure that they agree."
            ]
        else:
            notes = []
        wanted = [station for station in stations or champion.stations if station in given]
        if not wanted:
            raise DataError(
                "the data holds none of the stations to forecast: "
                + unknown("station", given[0], stations or champion.stations)
                + " For a file that names no station, use --set data.station_name=NAME."
            )
        if strangers := [station for station in given if station not in champion.stations and not stations]:
            notes.append(f"No model was promoted for {', '.join(strangers)}.")
        if missing := [station for station in stations or champion.stations if station not in given]:
            notes.append(f"The data holds nothing of {', '.join(missing)}.")
        members = champion.without([station for station in champion.stations if station not in wanted]).members
        if simulated := observations.simulated or any(member.simulated for member in members.values()):
            notes.append("The data, or that which the model was trained on, is SIMULATED.")
        tables: list[pd.DataFrame] = []
        refusals: list[DataError] = []
        for file, member in members.items():
            made, refused = member.forecast(self._fits[file], observations, origins, notes)
            tables, refusals = tables + made, refusals + refused
        if not tables:
            raise refusals[0]
        notes += [f"One station is left out: {refusal}" for refusal in refusals]
        table = labelled(pd.concat(tables), champion.unit, simulated)
        table = table.astype(dict.fromkeys(["station", "model", "feature_set", "unit"], "str"))
        return table.sort_values(["station", "origin", "lead"], ignore_index=True), list(dict.fromkeys(notes))
