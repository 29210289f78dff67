"""What a champion forecast for the whole network, and what was wrong with the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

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
    left_out: dict[str, str]
    """By station, why it has no forecast."""
    notes: list[str]
    simulated: bool

    def what_was_missing(self) -> list[str]:
        """A sentence for each problem, with all the stations that have it."""
        stations: dict[str, list[str]] = {}
        for station, problems in self.problems.items():
            for problem in dict.fromkeys(problems):
                stations.setdefault(problem, []).append(station)
        left_out = [f"{station} is left out: {reason}" for station, reason in self.left_out.items()]
        served = self.models.predictions["station"].nunique()
        places = {text: "every station" if len(at) == served > 1 else ", ".join(at) for text, at in stations.items()}
        return [*left_out, *(f"Degraded at {place}: {problem}." for problem, place in places.items())]


def concatenated(tables: Sequence[Tables]) -> Tables:
    return Tables(
        pd.concat([one.predictions for one in tables], ignore_index=True),
        pd.concat([one.daily for one in tables], ignore_index=True),
    )
