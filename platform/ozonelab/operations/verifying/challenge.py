"""Whether a retrained model may replace the champion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ozonelab.evaluation.gaps import Gap, Verdict, gaps
from ozonelab.evaluation.losses import LOSSES, DailyLosses, DaySums
from ozonelab.operations.champion import Champion
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.origins import parse_period
from ozonelab.operations.panels import Feed, Panels
from ozonelab.operations.readiness import Readiness
from ozonelab.operations.recent import without_old_rows
from ozonelab.samples.panel import take
from ozonelab.samples.timing import in_scope
from ozonelab.standards.limits import rule_of
from ozonelab.standards.units import ozone_factor

_FEWEST_DAYS, _MOST_DAYS = 14, 60
"""Half of the new days are held out, but no fewer and no more than these."""
_NOTICEABLE = 1.05
"""A challenger whose error is so many times the champion's is worse, even if the days are too few to prove it."""
_SIDES = "challenger", "champion"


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


class _Replay(NamedTuple):
    """One station's point forecasts. The other arrays are origins × leads, and NaN outside the task's scope."""

    origins: np.ndarray
    leads: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray


def start_of_contest(champion: Champion, data_until: pd.Timestamp) -> pd.Timestamp:
    """The challenger is fitted on nothing after this."""
    seen = pd.Timestamp(champion.trained_until)
    held_out = pd.Timedelta(days=min(max((data_until - seen).days // 2, _FEWEST_DAYS), _MOST_DAYS))
    return max(seen, data_until - held_out)


def challenge(
    challenger: LoadedChampion, champion: LoadedChampion, feed: Feed, start: pd.Timestamp, data_until: pd.Timestamp
) -> Challenge | None:
    """Replay both from `start` on, station by station. None if they share no forecast there."""
    new, old = challenger.champion, champion.champion
    if (old.any_model.task.target, old.any_model.step) != (new.any_model.task.target, new.any_model.step):
        return None
    stations = new.model_at.keys() & old.model_at.keys() & feed.store.index.keys()
    factor = ozone_factor(old.unit, new.unit, rule_of(old.standard)) if old.unit and new.unit else 1.0
    # The challenger's calibration has seen these days, so only the points are compared.
    metric = "rmse" if "rmse" in new.metric else "mae"
    times = parse_period((start.date(), data_until.date()))
    panels = {rule: Panels(feed, rule, times) for rule in {rule_of(new.standard), rule_of(old.standard)}}
    fits = [
        (fitted, loaded, file)
        for loaded in (challenger, champion)
        for file, fitted in loaded.champion.only(stations).models.items()
    ]
    replays: dict[LoadedChampion, dict[str, _Replay]] = {challenger: {}, champion: {}}
    losses = {}
    for fitted, loaded, file in sorted(fits, key=lambda fit: fit[0].trained_on):  # both read a station at once
        own = panels[rule_of(loaded.champion.standard)]
        replays[loaded] |= _replay(fitted, loaded, file, own, Readiness(loaded.champion, feed, own, times), start)
        for station in fitted.serves.keys() & replays[challenger].keys() & replays[champion].keys():
            both = replays[challenger].pop(station), replays[champion].pop(station)
            losses[station] = _losses(*both, factor, np.timedelta64(fitted.step), metric)
    found = gaps(DailyLosses.of(dict(sorted(losses.items())), list(_SIDES), metric), [_SIDES])[0]
    return Challenge(start, data_until, found) if found.rows else None


def _replay(
    fitted: FittedModel, loaded: LoadedChampion, file: str, panels: Panels, readiness: Readiness, start: pd.Timestamp
) -> dict[str, _Replay]:
    readiness.check(fitted)
    times = next(iter(readiness.origins.values()), np.empty(0, "datetime64[us]"))
    if not len(times := times[times >= start]):
        return {}
    panel, task = panels.panel(fitted), fitted.recipe.task
    pipeline, panel, _ = without_old_rows(fitted.recipe, loaded.pipeline(file), panel, panel.clock.row(times[0]))
    origins, leads = panel.clock.rows(times), np.array(task.leads)
    targets = origins[:, None] + leads
    predicted = np.where(in_scope(task, panel.clock, targets), pipeline.predict(panel, origins), np.nan)
    observed = take(panel.observed, targets)
    return {
        station: _Replay(times, leads, predicted[position], observed[position])
        for position, station in enumerate(panel.stations)
        if station in readiness.checks
    }


def _losses(new: _Replay, old: _Replay, factor: float, step: np.timedelta64, metric: str) -> DaySums:
    """A row counts if both forecast it and agree on what was measured. `factor` converts the champion's unit."""
    origins, *rows = np.intersect1d(new.origins, old.origins, return_indices=True)
    leads, *columns = np.intersect1d(new.leads, old.leads, return_indices=True)
    sides = [
        {"predicted": one.predicted[shared].ravel() * scale, "observed": one.observed[shared].ravel() * scale}
        for one, scale, shared in zip((new, old), (1, factor), map(np.ix_, rows, columns), strict=True)
    ]
    losses = np.column_stack([LOSSES[metric].of(side, None) for side in sides])
    counts = np.isclose(sides[0]["observed"], sides[1]["observed"], rtol=1e-4) & ~np.isnan(losses).any(axis=1)
    days = pd.DatetimeIndex((origins[:, None] + leads * step).ravel()[counts]).normalize()
    return DaySums.of(pd.DataFrame(losses[counts], columns=list(_SIDES)), days)
