"""Two launches side by side."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from ozonelab.api.history.stored import daily_table
from ozonelab.errors import SpecError
from ozonelab.evaluation.gaps import gap
from ozonelab.evaluation.launch import PAIR
from ozonelab.evaluation.leaderboard import scored
from ozonelab.evaluation.losses import LOSSES
from ozonelab.spec.loading import experiment_name
from ozonelab.standards.limits import standard
from ozonelab.tracking.launches import StoredLaunch, stored_launch, stored_launches
from ozonelab.tracking.provenance import differences
from ozonelab.tracking.store import plain_errors

Pair = tuple[str, str]
_GAP_COLUMNS = ["models", "metric", "first", "second", "gap", "low", "high", "p", "second_is", "stations", "rows"]


@dataclass(frozen=True)
class Compared:
    first: str
    second: str
    differences: pd.DataFrame
    """In the file, the data, the models' code and the versions: `part`, `name`, `first` and `second`."""
    metric: str
    gaps: pd.DataFrame
    """The two winners, then each model that both have, on the test rows that both have.

    `gap` is the second's error less the first's, `low` and `high` its 95% interval, and `second_is` the verdict.
    """
    notes: list[str]


@plain_errors()
def compare(experiment: str | Path, other: str | Path | None = None, launches: Sequence[int] | int = ()) -> Compared:
    """By default an experiment's latest two launches, or the latest of each of two experiments.

    One number in `launches` is for the first, and a second number for the second.
    """
    numbers = [launches] if isinstance(launches, int) else list(launches)
    first, second = _chosen(experiment_name(experiment), experiment_name(other) if other else None, numbers)
    found = [asdict(one) for one in differences(first.provenance, second.provenance)]
    metric, rows, notes = _shared_metric(first, second), [], []
    if first.format != second.format:
        notes.append("One launch is from an earlier ozonelab, so a change in the data or the code cannot be seen.")
    if obstacle := _obstacle(first, second):
        notes.append(f"The scores cannot be compared: {obstacle}.")
    elif not (rows := _gaps(first, second, metric)):
        notes.append("The scores cannot be compared: no test row has the same station, origin, time and measurement.")
    return Compared(
        f"{first.name}, launch {first.number}",
        f"{second.name}, launch {second.number}",
        pd.DataFrame(found, columns=["part", "name", "first", "second"]).astype(str),
        metric,
        pd.DataFrame(rows, columns=_GAP_COLUMNS),
        notes,
    )


def _chosen(name: str, other: str | None, numbers: list[int]) -> tuple[StoredLaunch, StoredLaunch]:
    if len(numbers) > 2:
        raise SpecError("give at most two launches to compare.")
    first, second = [*numbers, None, None][:2]
    if other is None and second is None:
        second = stored_launch(name).number
        if first in (None, second):
            earlier = [one.number for one in stored_launches(name) if one.number < second and not one.deleted]
            if not earlier:
                raise SpecError(f"'{name}' has only one launch. Name another experiment to compare it with.")
            first = earlier[-1]
    return stored_launch(name, first), stored_launch(other or name, second)


def _shared_metric(first: StoredLaunch, second: StoredLaunch) -> str:
    """The second's own if both can be scored by it."""
    scores = [launch.table("results").get(second.metric) for launch in (first, second)]
    same_event = second.metric != "brier" or first.provenance.standard == second.provenance.standard
    return second.metric if same_event and all(one is not None and one.notna().any() for one in scores) else "rmse"


def _obstacle(first: StoredLaunch, second: StoredLaunch) -> str:
    one, two = first.provenance, second.provenance
    if one.unit != two.unit:
        return f"ozone is in {one.unit or 'no stated unit'} in one, and in {two.unit or 'no stated unit'} in the other"
    if one.settings.get("task.target") != two.settings.get("task.target"):
        return "they forecast different targets"
    return ""


def _gaps(first: StoredLaunch, second: StoredLaunch, metric: str) -> list[tuple]:
    boards = [launch.table("leaderboard") for launch in (first, second)]
    ranked = [list(board[PAIR].itertuples(index=False, name=None)) for board in boards]
    if not all(ranked):
        return []
    winners = [pairs[int(board["best"].argmax())] for pairs, board in zip(ranked, boards, strict=True)]
    label = " against ".join(dict.fromkeys(map(" · ".join, winners)))
    contests = {(winners[0], winners[1]): f"winners: {label}"}
    for pair in ranked[1]:
        if pair in ranked[0]:
            contests.setdefault((pair, pair), " · ".join(pair))
    sides = _Forecasts(first, metric), _Forecasts(second, metric)
    rows, stored = [], second.provenance
    limits = standard(stored.standard, stored.unit) if metric == "brier" and stored.standard else None
    for (one, two), name in contests.items():
        found = gap(sides[1].of(two), sides[0].of(one), metric, limits)
        if found.rows:
            scores = found.second, found.first, found.difference, found.low, found.high, found.p
            rows.append((name, metric, *scores, str(found.verdict), found.stations, found.rows))
    return rows


class _Forecasts:
    """A launch's forecasts in the table that the metric needs."""

    def __init__(self, launch: StoredLaunch, metric: str) -> None:
        self._launch, self._cells = launch, scored(launch.table("results"))
        self._daily = daily_table(launch) if LOSSES[metric].daily else None

    def of(self, pair: Pair) -> pd.DataFrame:
        table = self._cells if self._daily is None else self._daily
        rows = table[(table["model"] == pair[0]) & (table["feature_set"] == pair[1])]
        if self._daily is not None:
            return rows
        return pd.concat([self._launch.cell_table(run_id, "predictions") for run_id in rows["run_id"]])
