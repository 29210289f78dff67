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

    def what_was_missing(self) -> list[str]:
        """A sentence for each problem, with all the stations that have it."""
        return [
            *(f"{station} is left out: {reason}" for station, reason in self.left_out.items()),
            *(f"Degraded at {place}: {text}." for text, place in self._places(self.problems).items()),
            *(f"A minor gap at {place}: {text}." for text, place in self._places(self.minor_gaps).items()),
        ]

    def _places(self, by_station: dict[str, list[str]]) -> dict[str, str]:
        stations: dict[str, list[str]] = {}
        for station, texts in by_station.items():
            for text in dict.fromkeys(texts):
                stations.setdefault(text, []).append(station)
        served = self.models.predictions["station"].nunique()
        return {text: "every station" if len(at) == served > 1 else some(at) for text, at in stations.items()}


def concatenated(tables: Sequence[Tables]) -> Tables:
    return Tables(
        pd.concat([one.predictions for one in tables], ignore_index=True),
        pd.concat([one.daily for one in tables], ignore_index=True),
    )
