"""An experiment's promoted cells as one model, and its manifest. The fits and calibrations lie beside that."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, with_config

from ozonelab.data.observations import Description
from ozonelab.models.definition import Model
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.operations.storage.class_names import current_path, stable_name
from ozonelab.pipeline.daily import DailyCalibration
from ozonelab.spec.data import DataSettings
from ozonelab.spec.values import spell

MANIFEST = "champion.json"
CHAMPION = "champion"
"""Stands for each station's own model, where they are taken together."""


@dataclass(frozen=True)
class Place:
    latitude: float
    longitude: float


@with_config(ser_json_inf_nan="constants")  # a station without validation data has intervals of NaN
@dataclass(frozen=True)
class Champion:
    reading: DataSettings
    """How the experiment's files are read."""
    standard: float | str
    metric: str
    coverage: float
    data_until: str
    """The last time with ozone in the data that it was promoted on."""
    models: dict[str, FittedModel] = field(default_factory=dict)
    """By the name of the file that holds the fit. Each station has one."""
    baselines: dict[str, FittedModel] = field(default_factory=dict)
    """Likewise. They are issued beside the models, so that those can be verified."""
    network: dict[str, DailyCalibration] = field(default_factory=dict)
    """The calibration of the highest station: under `CHAMPION`, and under each baseline's name."""
    source: str = ""
    """The files that it was promoted on, for people to read."""
    known_stations: tuple[str, ...] = ()
    """All in those files. A pooled model serves any other that turns up."""
    warn_above: float | None = None
    utc_offset: timedelta | None = None
    end_stamped: tuple[str, ...] = ()
    places: dict[str, Place] = field(default_factory=dict)

    @cached_property
    def model_at(self) -> dict[str, FittedModel]:
        return {station: fitted for fitted in self.models.values() for station in fitted.serves}

    @cached_property
    def stations(self) -> list[str]:
        return sorted(self.model_at)

    @property
    def any_model(self) -> FittedModel:
        """For what all of them share: ozone's unit, the target and the step."""
        return next(iter(self.models.values()))

    @property
    def unit(self) -> str | None:
        return self.any_model.units.get("o3")

    @property
    def product(self) -> str:
        """What is forecast. All stations of a version have the same."""
        fitted = self.any_model
        what = f"{fitted.task.target} every {spell(fitted.step)} in {self.unit or 'no stated unit'}"
        return f"{what}, for the standard {self.standard}"

    @property
    def trained_until(self) -> str:
        return max(fitted.trained_until for fitted in self.models.values())

    @property
    def model_names(self) -> str:
        return ", ".join(sorted({fitted.model for fitted in self.models.values()}))

    @property
    def feature_sets(self) -> str:
        return ", ".join(sorted({fitted.feature_set for fitted in self.models.values()}))

    @cached_property
    def scores(self) -> dict[str, float]:
        """The means over its stations of their scores in the launch."""
        values: dict[str, list[float]] = {}
        for station, fitted in self.model_at.items():
            for name, value in fitted.serves[station].scores.items():
                values.setdefault(name, []).append(value)
        return {name: sum(each) / len(each) for name, each in values.items()}

    def clock_of(self, observations: Description) -> timedelta | None:
        """How far the stations' time is ahead of UTC, if the training data or this data shows it."""
        return observations.utc_offset if self.utc_offset is None else self.utc_offset

    def only(self, stations: Collection[str]) -> "Champion":
        wanted = set(stations)

        def narrowed(models: dict[str, FittedModel]) -> dict[str, FittedModel]:
            return {
                file: replace(fitted, serves=serves)
                for file, fitted in models.items()
                if (serves := {name: served for name, served in fitted.serves.items() if name in wanted})
            }

        return replace(self, models=narrowed(self.models), baselines=narrowed(self.baselines))

    def save(self, folder: Path) -> None:
        stored = _with_class_names(self, stable_name)
        (folder / MANIFEST).write_bytes(_ADAPTER.dump_json(stored, exclude={"reading": _unset(self.reading)}))

    @staticmethod
    def from_json(manifest: bytes) -> "Champion":
        return _with_class_names(_ADAPTER.validate_json(manifest), current_path)

    @staticmethod
    def read(folder: Path) -> "Champion":
        return Champion.from_json((folder / MANIFEST).read_bytes())


_ADAPTER = TypeAdapter(Champion)


def _unset(reading: DataSettings) -> dict:
    """What the user left out must stay left out, so that each file's own format decides it."""
    files = {name: set(type(layout).model_fields) - layout.model_fields_set for name, layout in reading.files.items()}
    return dict.fromkeys(["source", "start", "end"], True) | {"files": files}


def _with_class_names(champion: Champion, rename: Callable[[str], str]) -> Champion:
    def renamed(model: Model) -> Model:
        parts = {name: renamed(part) for name, part in model.parts.items()}
        return replace(model, path=rename(model.path), inner=model.inner and renamed(model.inner), parts=parts)

    def each(models: dict[str, FittedModel]) -> dict[str, FittedModel]:
        return {
            file: replace(fitted, recipe=replace(fitted.recipe, model=renamed(fitted.recipe.model)))
            for file, fitted in models.items()
        }

    return replace(champion, models=each(champion.models), baselines=each(champion.baselines))
