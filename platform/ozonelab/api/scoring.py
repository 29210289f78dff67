"""Judging forecasts that were made elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ozonelab.data.export import write_page
from ozonelab.data.predictions import PredictionsFile, read_predictions_file
from ozonelab.errors import DataError, SpecError
from ozonelab.evaluation.by_station.given_rows import GivenRows
from ozonelab.evaluation.comparison import Comparison, compare
from ozonelab.evaluation.external import launch_from_predictions, ozone_unit
from ozonelab.evaluation.launch import Launch
from ozonelab.report.finding import headlines
from ozonelab.report.reader import Report
from ozonelab.spec.loading import load_experiment
from ozonelab.spec.settings import refuse_other_settings

SETTINGS = ["standard", "tuning.metric", "data.unit", "data.station_name"]
FILE_SETTINGS = ["data.time", "data.day_first", "data.decimal", "data.encoding", "data.unit_column"]
FILE_SETTINGS += ["data.timezone", "data.clock", "data.stamp"]
METRICS = ("rmse", "mae")  # the others need distributions


@dataclass(frozen=True)
class Scored:
    launch: Launch
    comparison: Comparison

    @property
    def results(self) -> pd.DataFrame:
        return self.launch.results

    @property
    def finding(self) -> list[str]:
        """The lines that open the report."""
        return headlines(self.launch, self.comparison)

    @cached_property
    def report(self) -> Report:
        """The report's charts and tables."""
        from ozonelab.report.page import render

        return Report(render(self.launch, self.comparison))

    def write_report(self, out: str | Path) -> Path:
        return write_page(self.report.html.encode(), out)


def score(
    predictions: str | Path | pd.DataFrame,
    unit: str | None = None,
    standard: str | float | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Scored:
    """Judge forecasts that were made elsewhere. `predictions` needs `time`, `observed` and `predicted`.

    `standard` is `who` by default. `settings` can give it too, choose `tuning.metric`, and say how to read the file.
    """
    refuse_other_settings(
        settings, SETTINGS if isinstance(predictions, pd.DataFrame) else SETTINGS + FILE_SETTINGS, "score"
    )
    experiment = load_experiment(None, settings)
    if (metric := experiment.tuning.metric) not in METRICS:
        raise SpecError(f"`score` cannot rank by {metric}. Choose from: {', '.join(METRICS)}.")
    if standard is not None and "standard" in experiment.model_fields_set:
        raise SpecError("the standard is given twice. Give either --standard or --set standard.")
    if isinstance(predictions, pd.DataFrame):
        simulated = "simulated" in predictions and bool(predictions["simulated"].eq(True).any())
        name, parts = "forecasts", iter([PredictionsFile(predictions, None, simulated, [])])
    else:
        name, parts = Path(predictions).name, read_predictions_file(predictions, experiment.data)
    given, units, warnings, simulated = GivenRows(), set[str | None](), list[str](), False
    for part in parts:
        unnamed = experiment.data.station_name and "station" not in part.table
        given.add(part.table.assign(station=experiment.data.station_name) if unnamed else part.table)
        units |= {part.unit, *(part.table["unit"].dropna().unique() if "unit" in part.table else [])}
        warnings += part.warnings
        simulated |= part.simulated

    unit = _one_unit(units, [unit, experiment.data.unit])
    standard = experiment.standard if standard is None else standard
    launch = launch_from_predictions(given, name, unit, standard, metric=metric)
    launch.simulated = simulated
    launch.caveats += dict.fromkeys(warnings)
    launch.results.attrs = {
        "unit": launch.unit,
        "metric": metric,
        "caveats": launch.caveats,
        "simulated": launch.simulated,
    }
    return Scored(launch, compare(launch))


def _one_unit(in_table: set[str | None], options: list[str | None]) -> str | None:
    """A unit that is given names the numbers of a table that states none. It never relabels them."""
    stated = sorted({ozone_unit(str(unit)) for unit in in_table if unit})
    given = sorted({ozone_unit(unit) for unit in options if unit})
    if len(stated) > 1:
        raise DataError(f"the predictions are partly in {' and partly in '.join(stated)}. Convert them to one unit.")
    if len(given) > 1:
        raise SpecError(f"the unit is given twice, as {' and as '.join(given)}. Give one.")
    if stated and given and stated != given:
        raise SpecError(
            f"the predictions state that they are in {stated[0]}, not {given[0]}. Leave the unit out: "
            "it is only for a table that states none, and limits are converted to the table's unit."
        )
    return next(iter(stated or given), None)
