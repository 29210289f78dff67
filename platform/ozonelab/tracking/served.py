"""What `mlflow.pyfunc.load_model` and `mlflow models serve` load. Registered models name this module."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from ozonelab.data.load import load
from ozonelab.errors import OzonelabError
from ozonelab.operations.champion import LoadedChampion
from ozonelab.operations.origins import parse_origins
from ozonelab.spec.data import DataSettings

_IN_SERVER = "__pyfunc_model_path__"


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self._loaded = LoadedChampion(folder)

    def predict(self, observations: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Takes the observations table, and gives the predictions table with a `note` on any doubt about it."""
        champion, params = self._loaded.champion, params or {}
        only_station = champion.stations[0] if len(champion.stations) == 1 else None
        try:
            reading = DataSettings.model_validate(
                {"unit": params.get("unit") or champion.unit, "station_name": only_station}
            )
            read = load([pd.DataFrame(observations)], reading, partial=True)
            origins = parse_origins([text for text in params.get("origin", "").split(",") if text])
            table, notes = self._loaded.forecast(replace(read, unit=read.unit or champion.unit), origins)
        except (OzonelabError, ValueError) as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        if _IN_SERVER in os.environ:  # it would answer NaN, which is not JSON
            table = table.astype(dict.fromkeys(["observed", "lower", "upper"], "Float64"))
        return table.assign(note=" ".join([*read.warnings, *notes]))


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(Path(path))
