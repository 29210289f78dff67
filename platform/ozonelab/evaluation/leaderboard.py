"""Rank model and feature-set pairs over stations."""

import pandas as pd

from ozonelab.evaluation.launch import BASELINE, CELL, PAIR, SCORED

SCORES = ["rmse", "mae", "bias", "r2", "r", "ia", "skill", "coverage", "width", "fit_seconds", "predict_seconds"]


def scored(results: pd.DataFrame) -> pd.DataFrame:
    """The cells that made predictions."""
    return results[results["status"].isin(SCORED)].astype(dict.fromkeys(CELL, str))


def ranking_column(results: pd.DataFrame, metric: str) -> str:
    """The validation score. Only results without any, such as forecasts made elsewhere, rank on the rows given."""
    name = f"val_{metric}"
    return name if name in results and results[name].notna().any() else metric


def leaderboard(results: pd.DataFrame, metric: str = "rmse") -> pd.DataFrame:
    """A row per model and feature set with its means over stations, ordered by the validation score.

    `baselines` lists the pair's fair baselines, which may differ by station, and `baseline` is the commonest.
    `best` marks the first row, passing over baselines that know
    more than every model: where the models get no past ozone, persistence may lead the table but is no rival.
    """
    ranked_by = ranking_column(results, metric)
    columns = list(dict.fromkeys([ranked_by, *SCORES]))
    cells = scored(results).reindex(columns=[*CELL, "baseline", *columns]).astype(dict.fromkeys(columns, float))
    pairs = cells.groupby(PAIR)
    board = pairs[columns].mean()
    board.insert(0, "stations", pairs[metric].count())
    named = cells.groupby([*PAIR, "baseline"]).size().sort_values(ascending=False, kind="stable")
    fair = named.reset_index("baseline")["baseline"].groupby(PAIR)
    board["baseline"], board["baselines"] = fair.first().reindex(board.index), fair.agg(", ".join).reindex(board.index)
    if len(board):
        board["order"] = _comparable_means(cells.pivot(index=PAIR, columns="station", values=ranked_by))
        board = board.sort_values(["order", "stations"], ascending=[True, False], kind="stable").drop(columns="order")
    board = board.reset_index()
    board.insert(0, "rank", range(1, len(board) + 1))
    contends = (board["feature_set"] != BASELINE) | ~board["model"].isin(_unfair(cells, ranked_by))
    board["best"] = contends & (contends.cumsum() == 1)
    return board


def _unfair(cells: pd.DataFrame, ranked_by: str) -> pd.Series:
    """Baselines that know more than every model: none is judged against them even where they are the best."""
    is_baseline = cells["feature_set"] == BASELINE
    baselines, judged = cells[is_baseline], cells.loc[~is_baseline, ["station", "baseline"]].dropna()
    named = set(zip(judged["station"], judged["baseline"], strict=True))
    fair = baselines.loc[[cell in named for cell in zip(baselines["station"], baselines["model"], strict=True)]]
    ahead = baselines[ranked_by] < fair.groupby("station")[ranked_by].min().reindex(baselines["station"]).to_numpy()
    return baselines["model"][ahead & ~baselines["model"].isin(judged["baseline"])]


def _comparable_means(errors: pd.DataFrame) -> pd.Series:
    """Each pair's mean over all stations, so that none wins by missing the hard ones.

    Where a pair did not run it gains nothing on the best baseline (without one, on the station's worst pair),
    and if it trails that reference elsewhere, it trails by the same factor there.
    """
    baselines = errors[errors.index.get_level_values("feature_set") == BASELINE].dropna(how="all")
    reference = errors.max()
    if len(baselines):
        reference = baselines.loc[baselines.fillna(reference).mean(axis=1).idxmin()].fillna(reference)
    trails = (errors.sum(axis=1) / (errors.notna() * reference).sum(axis=1)).clip(lower=1).fillna(1)
    filled = errors.fillna(errors.isna().mul(trails, axis=0) * reference)
    return filled.mean(axis=1).where(errors.notna().any(axis=1))
