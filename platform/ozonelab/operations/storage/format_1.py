"""Champions that were stored in format 1: their manifest's upgrade, and their intervals, which they keep."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Intervals:
    """Symmetric conformal intervals, as multiples of the typical error of forecasts of each size."""

    levels: list[float]
    typical_errors: list[float]
    widths: list[float]
    """Per lead, in typical errors."""

    def around(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reach = np.interp(predicted, self.levels, self.typical_errors) * self.widths
        return np.maximum(predicted - reach, 0), predicted + reach


@dataclass(frozen=True)
class CellFacts:
    """What format 1 kept only in a cell's run."""

    scores: dict[str, float]
    perfect_forecast: bool


def upgraded(manifest: bytes, facts_of_run: Callable[[str], CellFacts], metric: str, coverage: float) -> bytes:
    """A format-1 `champion.json` as format 2 writes it. Class names are dealt with when it is read."""
    champion = json.loads(manifest)
    models = champion.pop("members")
    for fitted in models.values():
        fitted["quality"].setdefault("failures", False)
        for served in fitted["serves"].values():
            facts = facts_of_run(served["run_id"])
            served["scores"] = facts.scores
            columns = fitted["recipe"]["columns"]
            columns["issued"] = [] if facts.perfect_forecast else columns["ahead"]
    data_until = max(fitted["trained_until"] for fitted in models.values())
    added = {"models": models, "metric": metric, "coverage": coverage, "data_until": data_until}
    return json.dumps(champion | added).encode()
