"""Choose the baseline that each model is held against, and rank the models over stations."""

import numpy as np
import pandas as pd

from ozonelab.evaluation.launch import BASELINE, CELL, PAIR, SCORED, Pair
from ozonelab.evaluation.losses import LOSSES
from ozonelab.evaluation.metrics import skill

SCORES = ["rmse", "mae", "bias", "r2", "r", "ia", "skill", "coverage", "width", "fit_seconds", "predict_seconds"]
OPTIONAL_SCORES = ["crps", "brier", "threat_score", "mda8_rmse", "mda8_mae", "mda8_coverage", "warn_above"]
KNOWLEDGE = ["reads_ozone", "reads_chemistry"]


def scored(results: pd.DataFrame) -> pd.DataFrame:
    """The cells that made predictions for measured rows."""
    kept = results["status"].isin(SCORED)
    if "n" in results:
        kept &= results["n"].fillna(0) > 0
    cells = results[kept]
    return cells.assign(**{name: cells[name].astype(str) for name in CELL})


def run_ids_by_station(results: pd.DataFrame) -> dict[str, dict[Pair, str]]:
    """Of the scored cells. Every station is there, even one without any."""
    run_ids: dict[str, dict[Pair, str]] = {station: {} for station in results["station"].unique()}
    for station, model, feature_set, run_id in scored(results)[[*CELL, "run_id"]].to_numpy():
        run_ids[station][model, feature_set] = run_id
    return run_ids


def ranking_column(results: pd.DataFrame, metric: str) -> str:
    """The validation score. Only results without any, such as forecasts made elsewhere, rank on the rows given."""
    name = f"val_{metric}"
    return name if name in results and results[name].notna().any() else metric


def knowledge(cells: pd.DataFrame) -> pd.DataFrame:
    """By model and feature set: whether it is given past ozone, and a chemistry model's forecast."""
    if "reads_ozone" not in cells:
        # Release 0.1 did not store this. There, only a model without past ozone was always held against climatology.
        cells = cells.assign(reads_ozone=cells["baseline"].ne("climatology") & cells["model"].ne("climatology"))
    given = cells.reindex(columns=KNOWLEDGE).astype("boolean").fillna(False).astype(bool)
    return given.groupby([cells[name] for name in PAIR]).any()


def fair_baselines(known: pd.DataFrame, pair: tuple[str, str]) -> list[str]:
    """The baselines that know no more than this model and feature set. `known` comes from `knowledge`."""
    given = known.to_numpy()
    fair = known.index[(given <= given[known.index.get_loc(pair)]).all(axis=1)]
    return [model for model, feature_set in fair if feature_set == BASELINE]


def with_skill(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Fill in `baseline` and `skill`.

    A model has one baseline at all stations: of those that know no more than it does, the one with the lowest test
    error over the whole launch. One that is missing at most of the model's stations is passed over.
    """
    cells = scored(results)
    errors = cells.reindex(columns=[*CELL, metric]).pivot(index=PAIR, columns="station", values=metric).astype(float)
    known, ran = knowledge(cells), errors.notna()
    baselines = errors[errors.index.get_level_values("feature_set") == BASELINE]
    hardest_first = _comparable_means(baselines).dropna().sort_values(kind="stable").index.get_level_values("model")
    names: dict[int, str] = {}
    skills: dict[int, float] = {}
    for pair, own in cells[CELL].groupby(PAIR):
        fair = fair_baselines(known, pair)
        for name in hardest_first[hardest_first.isin(fair)]:
            if 2 * (ran.loc[pair] & ran.loc[name, BASELINE]).sum() >= ran.loc[pair].sum():
                ours, theirs = (errors.loc[one][own["station"]].tolist() for one in (pair, (name, BASELINE)))
                names |= dict.fromkeys(own.index, name)
                skills |= dict(zip(own.index, map(skill, ours, theirs), strict=True))
                break
    return results.assign(baseline=pd.Series(names, dtype="str"), skill=pd.Series(skills, dtype=float))


def leaderboard(results: pd.DataFrame, metric: str = "rmse") -> pd.DataFrame:
    """A row per model and feature set with its means over stations, ordered by the validation score.

    `best` marks the first row. A baseline that `knows_more` than every model is no rival: it comes last, with no rank.
    """
    ranked_by, cells = ranking_column(results, metric), scored(results)
    known = knowledge(cells)
    optional = [name for name in OPTIONAL_SCORES if name in cells and cells[name].notna().any()]
    columns = list(dict.fromkeys([ranked_by, metric, *SCORES, *optional]))
    cells = pd.concat(
        [cells.reindex(columns=[*CELL, "baseline"]), cells.reindex(columns=columns).astype(float)], axis=1
    )
    pairs = cells.groupby(PAIR)
    board = pairs[columns].mean()
    board.insert(0, "stations", pairs.size())
    board["baseline"] = pairs["baseline"].first()
    if LOSSES[metric].pools_skill:
        board["skill"] = _pooled_skill(cells, metric)
    board["knows_more"] = pd.Series(_knows_more(known), known.index, dtype=bool)
    board["order"] = _comparable_means(cells.pivot(index=PAIR, columns="station", values=ranked_by))
    board = board.sort_values(["knows_more", "order", "stations"], ascending=[True, True, False], kind="stable")
    board = board.drop(columns="order").reset_index()
    board.insert(0, "rank", pd.Series(board.index + 1, dtype="Int64").mask(board["knows_more"]))
    return board.assign(best=board.index == 0)


def _pooled_skill(cells: pd.DataFrame, metric: str) -> pd.Series:
    """Each pair's skill from its errors and its baseline's, summed over stations."""
    theirs = cells.loc[cells["feature_set"] == BASELINE, ["station", "model", metric]]
    both = cells.astype({"baseline": "str"}).merge(theirs.set_axis(["station", "baseline", "theirs"], axis=1))
    sums = both.dropna(subset=[metric, "theirs"]).groupby(PAIR)[[metric, "theirs"]].sum()
    return 1 - sums[metric] / sums["theirs"].where(sums["theirs"] > 0)


def _knows_more(known: pd.DataFrame) -> list[bool]:
    """For each pair: is it a baseline that is fair to none of the models?"""
    models = [pair for pair in known.index if pair[1] != BASELINE]
    rivals = {name for pair in models for name in fair_baselines(known, pair)}
    return [bool(models) and feature_set == BASELINE and model not in rivals for model, feature_set in known.index]


def _comparable_means(errors: pd.DataFrame) -> pd.Series:
    """Each pair's mean over all stations, so that none wins by missing the hard ones.

    Where a pair did not run it gains nothing on the best baseline (without one, on the station's worst pair),
    and if it trails that reference elsewhere, it trails by the same factor there.
    """
    values = errors.to_numpy(dtype=float)
    ran = ~np.isnan(values)
    reference = np.fmax.reduce(values, axis=0, initial=-np.inf)
    values, reference, ran = (array[..., ran.any(axis=0)] for array in (values, reference, ran))
    baselines = np.where(ran, values, reference)[(errors.index.get_level_values(1) == BASELINE) & ran.any(axis=1)]
    if len(baselines):
        reference = baselines[baselines.sum(axis=1).argmin()]
    with np.errstate(divide="ignore", invalid="ignore"):
        trails = np.fmax(np.nansum(values, axis=1) / np.where(ran, reference, 0).sum(axis=1), 1)
        means = np.where(ran, values, trails[:, None] * reference).sum(axis=1) / values.shape[1]
    return pd.Series(means, errors.index).where(ran.any(axis=1))
