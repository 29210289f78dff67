"""What a champion forecast for the whole network, and what was wrong with the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ozonelab.errors import some
from ozonelab.standards.limits import Standard


@dataclass
class Tables:
    """The predictions table and the daily table. Both have `degraded`, and the daily one `unsafe`."""

    predictions: pd.DataFrame
    daily: pd.DataFrame


@dataclass
class NetworkForecast:
    """Ozone is in the champion's unit."""

    models: Tables
    baselines: Tables | None
    standard: Standard | None
    standard_name: str | float
    measured: pd.DataFrame
    """`station`, `time` and `o3`, at the task's step and after quality checks."""
    problems: dict[str, list[str]]
    """By station, why its forecast is degraded."""
    minor_gaps: dict[str, list[str]]
    """By station, what was filled in without degrading it."""
    left_out: dict[str, str]
    """By station, why it has no forecast."""
    notes: list[str]
    simulated: bool

    def what_was_missing(self, most: int | None = None) -> list[str]:
        """A sentence for each problem, with the stations that have it. Past `most` of a kind, one names the rest."""
        left_out = {f"{station} is left out: {reason}": [station] for station, reason in self.left_out.items()}
        degraded, minor = self._sentences("Degraded", self.problems), self._sentences("A minor gap", self.minor_gaps)
        lines = []
        for rest, sentences in ("Also left out", left_out), ("Also degraded", degraded), ("Other minor gaps", minor):
            shown = list(sentences)
            if most and len(shown) > most:
                shown.sort(key=lambda sentence: len(sentences[sentence]), reverse=True)
                others = sorted({station for sentence in shown[most:] for station in sentences[sentence]})
                shown[most:] = [f"{rest}: {some(others)}."]
            lines += shown
        return lines

    def _sentences(self, kind: str, by_station: dict[str, list[str]]) -> dict[str, list[str]]:
        stations: dict[str, list[str]] = {}
        for station, texts in by_station.items():
            for text in dict.fromkeys(texts):
                stations.setdefault(text, []).append(station)
        served = self.models.predictions["station"].nunique()
        return {
            f"{kind} at {'every station' if len(at) == served > 1 else some(at)}: {text}.": at
            for text, at in stations.items()
        }


def concatenated(tables: Sequence[Tables]) -> Tables:
    return Tables(
        pd.concat([one.predictions for one in tables], ignore_index=True),
        pd.concat([one.daily for one in tables], ignore_index=True),
    )
