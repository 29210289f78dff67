"""Whether a retrained model may replace the champion."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.evaluation.gaps import Gap, Verdict, gap_over, shared_losses
from ozonelab.operations.champion import Champion
from ozonelab.operations.fitted_model import FittedModel
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.model_tables import Columns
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
    replays: dict[LoadedChampion, dict[str, Columns]] = {challenger: {}, champion: {}}
    losses = {}
    for fitted, loaded, file in sorted(fits, key=lambda fit: fit[0].trained_on):  # both read a station at once
        own = panels[rule_of(loaded.champion.standard)]
        replays[loaded] |= _replay(fitted, loaded, file, own, Readiness(loaded.champion, feed, own, times), start)
        for station in fitted.serves.keys() & replays[challenger].keys() & replays[champion].keys():
            ours, theirs = replays[challenger].pop(station), replays[champion].pop(station)
            theirs |= {name: theirs[name] * factor for name in ("observed", "predicted")}
            losses[station] = shared_losses(ours, theirs, metric, None)
    found = gap_over(dict(sorted(losses.items())), metric)
    return Challenge(start, data_until, found) if found.rows else None


def _replay(
    fitted: FittedModel, loaded: LoadedChampion, file: str, panels: Panels, readiness: Readiness, start: pd.Timestamp
) -> dict[str, Columns]:
    """The point forecasts at each of the model's stations that can be forecast."""
    readiness.check(fitted)
    times = next(iter(readiness.origins.values()), np.empty(0, "datetime64[us]"))
    if not len(times := times[times >= start]):
        return {}
    panel, task = panels.panel(fitted), fitted.recipe.task
    pipeline, panel, _ = without_old_rows(fitted.recipe, loaded.pipeline(file), panel, panel.clock.row(times[0]))
    origins = panel.clock.rows(times)
    targets = origins[:, None] + np.array(task.leads)
    scope = in_scope(task, panel.clock, targets)
    rows = {"origin": times[np.nonzero(scope)[0]], "time": panel.clock.times(targets[scope])}
    predicted, observed = pipeline.predict(panel, origins)[:, scope], take(panel.observed, targets[scope])
    return {
        station: rows | {"predicted": predicted[position], "observed": observed[position]}
        for position, station in enumerate(panel.stations)
        if station in readiness.checks
    }
