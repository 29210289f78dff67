"""The cells of a launch that a promotion takes: the best on validation at each station."""

import pandas as pd

from ozonelab.api.launch import Names
from ozonelab.errors import SpecError, some, unknown
from ozonelab.evaluation.launch import CELL, PAIR
from ozonelab.evaluation.leaderboard import KNOWLEDGE, leaderboard, scored
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.values import each_name
from ozonelab.tracking.launches import StoredLaunch


def winners_of(
    launch: StoredLaunch, stations: Names, models: Names, feature_sets: Names, dropped: list[str]
) -> pd.DataFrame:
    """The rows of the launch's results that are best on validation at each station."""
    results = launch.table("results")
    chosen = choose_stations(stations, list(results["station"].unique()))
    cells = scored(results)
    cells = cells[cells["station"].isin(chosen) & ~cells["station"].isin(dropped)]
    for column, wanted in ("model", each_name(models)), ("feature_set", each_name(feature_sets)):
        if absent := sorted(set(wanted) - set(cells[column])):
            what = unknown(column.replace("_", " "), absent[0], cells[column].unique())
            raise SpecError(f"launch {launch.number} has no such result: {what}")
        cells = cells[cells[column].isin(wanted)] if wanted else cells
    if each_name(stations) and (unscored := sorted({*chosen} - {*cells["station"]})):
        raise SpecError(f"launch {launch.number} scored nothing at {some(unscored)} that could be promoted.")
    if cells.empty:
        raise SpecError(f"no cell of launch {launch.number} has a result to promote.")
    winners = best_at_each_station(cells, launch.metric)
    launch.require_cells(winners["run_id"])
    return winners


def best_at_each_station(cells: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The first row of each station's own leaderboard."""
    validation = cells.get(f"val_{metric}", cells[metric])
    score = validation.where(validation.notna().groupby(cells["station"]).transform("any"), cells[metric])
    # Which baselines are no rivals depends only on what ran there, which is the same at most stations.
    kinds = cells.reindex(columns=[*PAIR, *KNOWLEDGE]).astype("str").to_numpy()
    knows_more, boards = pd.Series(False, cells.index), {}
    for rows in cells.groupby("station").indices.values():
        if (key := repr(kinds[rows].tolist())) not in boards:
            board = leaderboard(cells.iloc[rows], metric)
            boards[key] = cells.iloc[rows][PAIR].merge(board, on=PAIR, how="left")["knows_more"].to_numpy()
        knows_more.iloc[rows] = boards[key]
    order = (
        cells[CELL].assign(knows_more=knows_more, score=score).sort_values(["station", "knows_more", "score", *PAIR])
    )
    return cells.loc[order.drop_duplicates("station").index].reset_index(drop=True)
