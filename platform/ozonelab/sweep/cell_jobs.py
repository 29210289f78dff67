"""A cell's jobs that join several steps, or spare the driver what it has no use for."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ozonelab.samples.panel import Panel
from ozonelab.sweep import scoring, trial
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.keys import key
from ozonelab.sweep.time_limit import restart_time_limit

Rank = tuple[float, str]


@dataclass
class TrialResult:
    scores: dict[str, float]
    """Those that are defined. MLflow stores no others, and a resumed search must see what this one sees."""
    details: dict[str, Any]
    validation: trial.Validation | None = None
    """With its forecasts, only if the setting may be the cell's best."""


def rank(cell: Cell, setting: dict[str, Any], scores: dict[str, float]) -> Rank:
    """Ties go by the setting, not by which trial ended first."""
    return scores.get(f"val_{cell.search.metric}", math.inf), key(setting)


def try_settings(
    panel: Panel, cell: Cell, settings: list[dict[str, Any]], prune_above: list[float] | None, to_beat: Rank | None
) -> list[TrialResult]:
    results, best = [], None
    for setting, validation in zip(settings, trial.validate(panel, cell, settings, prune_above), strict=True):
        scores = {name: value for name, value in validation.scores.items() if math.isfinite(value)}
        results.append(TrialResult(scores, validation.details))
        place = rank(cell, setting, scores)
        if not validation.details.get("pruned") and (to_beat is None or place < to_beat):
            to_beat, best = place, (results[-1], validation)
    if best:
        best[0].validation = best[1]
    return results


def test_and_score(
    panel: Panel, cell: Cell, setting: dict[str, Any], validation: trial.Validation | None
) -> list[scoring.CellResult]:
    """The setting is validated first, unless tuning has done that."""
    validation = validation or trial.validate(panel, cell, [setting], None)[0]
    repeats = []
    for repeat in range(cell.repeats):
        restart_time_limit()
        repeats.append([trial.test(panel, cell, setting, repeat, range(cell.refits))])
    restart_time_limit()
    results = scoring.station_results(panel, cell, validation, repeats)
    return [replace(result, files=_as_arrays(result.files)) for result in results]


def _as_arrays(files: dict[str, bytes]) -> dict[str, Any]:
    """Ray sends bytes with a copy at each end, and arrays without. A pooled cell's files can take a gigabyte."""
    return {name: np.frombuffer(file, np.uint8) for name, file in files.items()}
