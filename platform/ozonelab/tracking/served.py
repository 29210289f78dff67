"""What `mlflow.pyfunc.load_model` and `mlflow models serve` load. Registered models name this module."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from ozonelab.data.load import load
from ozonelab.errors import OzonelabError
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.origins import parse_origins
from ozonelab.operations.panels import Feed
from ozonelab.operations.publishing import published
from ozonelab.spec.data import DataSettings
from ozonelab.standards.limits import rule_of


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self._loaded = LoadedChampion(folder, keep_models=True)

    def predict(self, observations: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Takes the observations table, and gives the predictions table with a `note` on what was amiss."""
        champion, params = self._loaded.champion, params or {}
        only_station = champion.stations[0] if len(champion.stations) == 1 else None
        try:
            reading = DataSettings.model_validate(
                {"unit": params.get("unit") or champion.unit, "station_name": only_station}
            )
            read = load(
                _measured_and_issued(pd.DataFrame(observations)),
                reading,
                partial=True,
                rule=rule_of(champion.standard),
                utc_offset=champion.utc_offset,
            )
            origins = parse_origins([text for text in params.get("origin", "").split(",") if text])
            feed = Feed.of(replace(read, unit=read.unit or champion.unit), champion.any_model)
            made = self._loaded.forecast(feed, origins)
        except (OzonelabError, ValueError) as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        table = published(made, champion.unit, champion.unit).predictions
        # A server would answer NaN, which is not JSON. This is the variable by which MLflow gives it the model.
        if "__pyfunc_model_path__" in os.environ:
            table = table.astype(dict.fromkeys(["observed", "lower", "upper"], "Float64"))
        return table.assign(note=" ".join([*read.warnings, *made.what_was_missing(), *made.notes]))


def _measured_and_issued(table: pd.DataFrame) -> list[pd.DataFrame]:
    """MLflow passes one table, so the rows of weather and chemistry forecasts come in it, with their issue times."""
    if "issued" not in table:
        return [table]
    is_issued = table["issued"].notna()
    return [rows.dropna(axis="columns", how="all") for rows in (table[~is_issued], table[is_issued]) if len(rows)]


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow's documented entry point for a loader module."""
    return ServedModel(Path(path))
