"""Two launches side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from ozonelab.api.history.stored import read_cells
from ozonelab.errors import SpecError
from ozonelab.evaluation.forecasts import Columns
from ozonelab.evaluation.gaps import gap_over, shared_losses
from ozonelab.evaluation.launch import PAIR, Pair
from ozonelab.evaluation.leaderboard import run_ids_by_station
from ozonelab.evaluation.losses import LOSSES, DaySums
from ozonelab.spec.loading import experiment_name
from ozonelab.standards.limits import standard
from ozonelab.tracking.launches import StoredLaunch, stored_launch, stored_launches
from ozonelab.tracking.provenance import differences
from ozonelab.tracking.store import plain_errors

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
    rows, sums = [], _shared_losses(first, second, list(contests), metric)
    for contest, name in contests.items():
        found = gap_over(sums[contest], metric)
        if found.rows:
            scores = found.second, found.first, found.difference, found.low, found.high, found.p
            rows.append((name, metric, *scores, str(found.verdict), found.stations, found.rows))
    return rows


def _shared_losses(
    first: StoredLaunch, second: StoredLaunch, contests: list[tuple[Pair, Pair]], metric: str
) -> dict[tuple[Pair, Pair], dict[str, DaySums]]:
    """By contest and station, with one station in memory at a time."""
    stored = second.provenance
    limits = standard(stored.standard, stored.unit) if metric == "brier" and stored.standard else None
    earlier_runs, later_runs = (run_ids_by_station(launch.table("results")) for launch in (first, second))
    sums: dict[tuple[Pair, Pair], dict[str, DaySums]] = {contest: {} for contest in contests}
    for station in sorted(earlier_runs.keys() & later_runs.keys()):
        held = [(one, two) for one, two in contests if one in earlier_runs[station] and two in later_runs[station]]
        earlier = _forecasts(first, {one: earlier_runs[station][one] for one, _ in held}, metric)
        later = _forecasts(second, {two: later_runs[station][two] for _, two in held}, metric)
        for one, two in held:
            sums[one, two][station] = shared_losses(later[two], earlier[one], metric, limits)
    return sums


def _forecasts(launch: StoredLaunch, run_ids: Mapping[Pair, str], metric: str) -> Mapping[Pair, Columns]:
    """The cells' test forecasts, in the table that the metric needs."""
    if not LOSSES[metric].daily:
        return read_cells(launch, run_ids, "predictions")
    tables = read_cells(launch, run_ids, "daily")
    return {pair: days.arrow().filter(days["tested"]).to_pandas() for pair, days in tables.items()}
