"""Whether a retrained model may replace the champion."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.errors import DataError
from ozonelab.evaluation.gaps import Gap, Verdict, gap
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.origins import parse_period
from ozonelab.standards.limits import rule_of
from ozonelab.standards.units import ozone_factor

_FEWEST_DAYS, _MOST_DAYS = 14, 60
"""Half of the new days are held out, but no fewer and no more than these."""
_NOTICEABLE = 1.05
"""A challenger whose error is so many times the champion's is worse, even if the days are too few to prove it."""


@dataclass(frozen=True)
class Challenge:
    first_day: pd.Timestamp
    last_day: pd.Timestamp
    gap: Gap
    """The challenger is `first`."""

    @property
    def is_worse(self) -> bool:
        return self.gap.verdict == Verdict.WORSE or self.gap.first > _NOTICEABLE * self.gap.second

    def __str__(self) -> str:
        return (
            f"From {self.first_day:%Y-%m-%d} to {self.last_day:%Y-%m-%d}, which neither was trained on, the "
            f"challenger's {self.gap.metric.upper()} is {self.gap.first:.3g} and the champion's {self.gap.second:.3g}."
        )


def challenge(
    champion: LoadedChampion,
    challenger_trained_until: Callable[[pd.Timestamp], LoadedChampion],
    observations: Observations,
    data_until: pd.Timestamp,
) -> Challenge | None:
    """Replay both on the newest days, which the challenger is fitted without. None if they share no forecast there."""
    seen = pd.Timestamp(champion.champion.trained_until)
    held_out = pd.Timedelta(days=min(max((data_until - seen).days // 2, _FEWEST_DAYS), _MOST_DAYS))
    cut = max(seen, data_until - held_out)
    challenger = challenger_trained_until(cut)
    stations = sorted({*champion.champion.stations} & {*challenger.champion.stations})
    old_model, new_model = champion.champion.any_model, challenger.champion.any_model
    if not stations or (old_model.task.target, old_model.step) != (new_model.task.target, new_model.step):
        return None
    origins = parse_period((cut.date(), data_until.date()))
    try:
        new, old = (one.forecast(observations, origins, stations).models.predictions for one in (challenger, champion))
    except DataError:
        return None
    if champion.champion.unit and challenger.champion.unit:
        rule = rule_of(champion.champion.standard)
        old[["observed", "predicted"]] *= ozone_factor(champion.champion.unit, challenger.champion.unit, rule)
    # The challenger's calibration has seen these days, so only the points are compared.
    metric = "rmse" if "rmse" in challenger.champion.metric else "mae"
    found = gap(new[new["origin"] >= cut], old[old["origin"] >= cut], metric)
    return Challenge(cut, data_until, found) if found.rows else None
