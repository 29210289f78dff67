"""Judging forecasts that were made elsewhere."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ozonelab.api.observations import Settings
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

        Path(out).parent.mkdir(parents=True, exist_ok=True)
        Path(out).write_text(render(self.launch, self.comparison), encoding="utf-8")
        return Path(out)


def score(
    predictions: str | Path | pd.DataFrame,
    unit: str | None = None,
    standard: str | float = "who",
    settings: Settings = None,
) -> Scored:
    """`predictions` needs `time`, `observed` and `predicted`. `settings` can say how to read the file."""
    layout = load_experiment(None, {**(settings or {}), "data.unit": unit}).data
    name = "forecasts" if isinstance(predictions, pd.DataFrame) else Path(predictions).name
    table = predictions if isinstance(predictions, pd.DataFrame) else read_predictions(predictions, layout)
    launch = launch_from_predictions(table, name, layout.unit or table.attrs.get("unit"), standard)
    launch.caveats += table.attrs.get("warnings", [])
    launch.results.attrs = {"unit": launch.unit, "caveats": launch.caveats}
    return Scored(launch, compare(launch))
