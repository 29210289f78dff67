"""Which stations stand for a network that is too large to show whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import pandas as pd

MOST_SHOWN = 30  # up to this many stations are all shown
OF_EACH_KIND = 5


class Reason(StrEnum):
    BEST = "best"
    TYPICAL = "typical"
    WORST = "worst"
    EXCEEDANCES = "most exceedances"


@dataclass
class Selection:
    """Skill is known from the start, and exceedances only once a station has been read."""

    by_skill: dict[str, Reason]
    most_exceedances: dict[str, int] = field(default_factory=dict)

    def offer(self, exceedance_days: Mapping[str, int]) -> None:
        others = {station: days for station, days in exceedance_days.items() if days and station not in self.by_skill}
        ranked = sorted((self.most_exceedances | others).items(), key=lambda entry: -entry[1])
        self.most_exceedances = dict(ranked[:OF_EACH_KIND])

    @property
    def reasons(self) -> dict[str, Reason]:
        return self.by_skill | dict.fromkeys(self.most_exceedances, Reason.EXCEEDANCES)

    def table(self, exceedance_days: Mapping[str, int]) -> pd.DataFrame:
        rows = [(station, reason.value, exceedance_days.get(station)) for station, reason in self.reasons.items()]
        return pd.DataFrame(rows, columns=["station", "reason", "exceedances"]).astype({"exceedances": float})


def by_skill(results: pd.DataFrame, leader: pd.DataFrame, metric: str) -> Selection | None:
    """None if all stations can be shown. `leader` holds the leading model's cells; without skill, its error decides."""
    if results["station"].nunique() <= MOST_SHOWN:
        return None
    if leader.empty:
        return Selection(dict.fromkeys(results["station"].unique()[:OF_EACH_KIND], Reason.TYPICAL))
    scores = leader.set_index("station").reindex(columns=["skill", metric]).astype(float)
    shortfall = -scores["skill"] if scores["skill"].nunique() > 1 else scores[metric]
    ranked = list(shortfall.dropna().sort_values(kind="stable").index)
    middle = max(len(ranked) - OF_EACH_KIND, 0) // 2
    kinds = {
        Reason.BEST: ranked[:OF_EACH_KIND],
        Reason.TYPICAL: ranked[middle : middle + OF_EACH_KIND],
        Reason.WORST: ranked[-OF_EACH_KIND:],
    }
    return Selection({station: reason for reason, stations in kinds.items() for station in stations})
