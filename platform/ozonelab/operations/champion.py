"""An experiment's promoted cells as one model, and its folder: a JSON manifest and a file of fitted state per cell."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cloudpickle
import pandas as pd
from pydantic import TypeAdapter, with_config

from ozonelab.data.observations import Observations
from ozonelab.data.predictions import labelled
from ozonelab.errors import DataError, TrackingError, unknown
from ozonelab.models.definition import Model
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.preparation import Preparation
from ozonelab.spec.data import DataSettings

_MANIFEST = "champion.json"
_TRUSTED = ("ozonelab.models.", "ozonelab.samples.", "sklearn.", "lightgbm.", "numpy.", "scipy.", "collections.")
_FITTED = ("cycle", "fillers", "ahead_means")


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
        (folder / _MANIFEST).write_bytes(_ADAPTER.dump_json(self, indent=1, exclude={"reading": _unset(self.reading)}))


_ADAPTER = TypeAdapter(Champion)


def _unset(reading: DataSettings) -> dict:
    """What the user left out must stay left out, so that each file's own format decides it."""
    files = {name: set(type(layout).model_fields) - layout.model_fields_set for name, layout in reading.files.items()}
    return dict.fromkeys(["source", "start", "end"], True) | {"files": files}


def read_champion(folder: Path) -> Champion:
    return _ADAPTER.validate_json((folder / _MANIFEST).read_bytes())


def runs_own_code(model: Model) -> bool:
    return any(one.sources or not one.path.startswith(_TRUSTED) for one in model.family())


def save_fit(pipeline: Pipeline, model: Model, path: Path) -> None:
    """skops rebuilds only types that we list, and runs no code. It cannot know a user's own classes."""
    import skops.io

    state = {"model": pipeline.model} | {name: getattr(pipeline.preparation, name) for name in _FITTED}
    path.write_bytes(
        cloudpickle.dumps(state) if runs_own_code(model) else skops.io.dumps(state, compression=8, compresslevel=1)
    )


def load_fit(recipe: Recipe, path: Path) -> Pipeline:
    if runs_own_code(recipe.model):
        recipe.model.load_all()
        state = pickle.loads(path.read_bytes())
    else:
        import skops.io

        types = skops.io.get_untrusted_types(file=path)
        if foreign := [name for name in types if not name.startswith(_TRUSTED)]:
            raise TrackingError(
                f"the registered model holds {foreign[0]}, which no ozonelab model does. It was not loaded."
            )
        state = skops.io.load(path, trusted=types)
    preparation = Preparation(recipe.task, recipe.features, recipe.columns, recipe.preprocessing)
    vars(preparation).update({name: state[name] for name in _FITTED})
    return Pipeline(preparation, state["model"])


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
