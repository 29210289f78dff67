"""Judging forecasts that were made elsewhere."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ozonelab.api.observations import Settings
from ozonelab.data.export import write_page
from ozonelab.data.predictions import read_predictions
from ozonelab.evaluation.comparison import Comparison, compare
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.evaluation.launch import Launch
from ozonelab.spec.loading import load_experiment


@dataclass(frozen=True)
class Scored:
    launch: Launch
    comparison: Comparison

    @property
    def results(self) -> pd.DataFrame:
        return self.launch.results

    def write_report(self, out: str | Path) -> Path:
        from ozonelab.report.page import render

        return write_page(render(self.launch, self.comparison).encode(), out)


def score(
    predictions: str | Path | pd.DataFrame,
    unit: str | None = None,
    standard: str | float = "who",
    settings: Settings = None,
) -> Scored:
    """`predictions` needs `time`, `observed` and `predicted`. `settings` can say how to read the file."""
    layout = load_experiment(None, {**(settings or {}), **({"data.unit": unit} if unit else {})}).data
    name = "forecasts" if isinstance(predictions, pd.DataFrame) else Path(predictions).name
    table = predictions if isinstance(predictions, pd.DataFrame) else read_predictions(predictions, layout)
    stated = table.attrs.get("unit") or next(iter(table.get("unit", ())), None)
    launch = launch_from_predictions(table, name, layout.unit or stated or None, standard)
    launch.simulated = bool(table.attrs.get("simulated") or next(iter(table.get("simulated", ())), None) is True)
    launch.caveats += table.attrs.get("warnings", [])
    launch.results.attrs = {"unit": launch.unit, "caveats": launch.caveats, "simulated": launch.simulated}
    return Scored(launch, compare(launch))
