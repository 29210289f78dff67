"""Rank model and feature-set pairs over stations."""

import pandas as pd

from ozonelab.evaluation.launch import BASELINE, PAIR, SCORED

SCORES = ["rmse", "mae", "bias", "r2", "r", "ia", "skill", "coverage", "width", "fit_seconds", "predict_seconds"]


def scored(results: pd.DataFrame) -> pd.DataFrame:
    """The cells that made predictions."""
    return results[results["status"].isin(SCORED)]


def ranking_column(results: pd.DataFrame, metric: str) -> str:
    """The validation score. Only forecasts made elsewhere, which have none, are ranked on the rows given."""
    return f"val_{metric}" if f"val_{metric}" in results else metric


def label(model: str, feature_set: str) -> str:
    return model if feature_set in (BASELINE, "") else f"{model} ({feature_set})"


def leaderboard(results: pd.DataFrame, metric: str = "rmse") -> pd.DataFrame:
    """A row per model and feature set with its means over stations, the best on validation first.

    Stations differ in difficulty, so where a pair lacks one, the order counts it as having scored there what a user
    would be left with: the best baseline's score, or the worst score at that station if it has no baseline.
    """
    cells = scored(results).astype(dict.fromkeys(["station", *PAIR], str))
    ranked_by = ranking_column(results, metric)
    columns = [name for name in dict.fromkeys([ranked_by, *SCORES]) if name in cells]
    cells = cells.astype(dict.fromkeys(columns, float))
    pairs = cells.groupby(PAIR)
    board = pairs[columns].mean()
    board.insert(0, "stations", pairs.size())
    if len(board):
        wide = cells.pivot(index=PAIR, columns="station", values=ranked_by)
        baselines = wide[wide.index.get_level_values("feature_set") == BASELINE]
        filled = wide.fillna(baselines.min()).fillna(wide.max())
        # A pair that ran only where it is poor must not be lifted by the baselines that stand in for it.
        behind = (wide - baselines.min()).mean(axis=1).clip(lower=0).fillna(0)
        order = filled.mean(axis=1) + behind * (wide.isna() & filled.notna()).mean(axis=1)
        order = order.where(wide.notna().any(axis=1))
        keys = pd.DataFrame({"order": order, "absent": -board["stations"]})
        board = board.loc[keys.sort_values(["order", "absent"], kind="stable").index]
    board = board.reset_index()
    board.insert(0, "rank", range(1, len(board) + 1))
    return board
