"""From a launch to an answer: which model wins, whether the win is real, and where it fails."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.evaluation import profiles
from ozonelab.evaluation.air_quality import OUTCOMES, exceedance_scores, network_mqi
from ozonelab.evaluation.daily import daily_scores
from ozonelab.evaluation.forecasts import Forecasts
from ozonelab.evaluation.launch import BASELINE, PAIR, Launch
from ozonelab.evaluation.leaderboard import leaderboard, scored
from ozonelab.evaluation.losses import DailyLosses
from ozonelab.evaluation.significance import LEVEL, Ranking, friedman
from ozonelab.standards.limits import Standard, UnitNeeded, standard
from ozonelab.standards.units import ozone_factor

FEATURED_MODELS = 6
PEAK_UG = 180
SAMPLE_ROWS, EXCERPT_STEPS = 60_000, 80_000  # shared among the stations


@dataclass
class Comparison:
    """Tables name a model and feature set by its `label` on the leaderboard. Those that do not apply are empty."""

    leaderboard: pd.DataFrame  # adds label, *_low and *_high, p (against the best, after Holm), tied and verdict
    cells: pd.DataFrame  # the scored results, with their labels
    featured: list[str]  # the leading models' best pairs and their rivals among the baselines
    losses: DailyLosses  # runs any other test: losses.pairwise("wilcoxon", by="month")
    pairwise: pd.DataFrame
    ranking: Ranking
    standard: Standard | None  # None when it needs a unit that is not known
    daily: pd.DataFrame  # errors of MDA8 by forecast day
    exceedances: pd.DataFrame
    fairmode: pd.DataFrame
    peaks: pd.DataFrame
    peak_limit: float | None
    profiles: pd.DataFrame  # the metric by lead, hour, weekday and month: a column per label
    diagnostics: pd.DataFrame  # by station and featured pair: r, spread, breusch_pagan_p, robust_p, ljung_box_p
    autocorrelation: pd.DataFrame  # of the errors, by lag: a column per featured pair
    sample: pd.DataFrame
    excerpts: pd.DataFrame


def compare(launch: Launch, test: str = "dm", by: str = "day", seed: int = 0) -> Comparison:
    """Read each station's predictions once and keep aggregates. `test` is dm, wilcoxon or t; `by` is day or month."""
    board = leaderboard(launch.results, launch.metric)
    board.insert(1, "label", _labels(board))
    labels = dict(zip(zip(board["model"], board["feature_set"], strict=True), board["label"], strict=True))
    cells = scored(launch.results).merge(board[[*PAIR, "label"]], on=PAIR)
    featured, limits = _featured(board), None
    with suppress(UnitNeeded):
        limits = standard(launch.standard, launch.unit)
    peak_limit = PEAK_UG * ozone_factor("ug/m3", launch.unit) if launch.unit else None

    def aggregates(forecasts: Forecasts, stations: int) -> Iterator[tuple[str, pd.DataFrame]]:
        yield from zip(("losses", "profiles"), profiles.loss_sums(forecasts, launch.metric), strict=True)
        yield from zip(("diagnostics", "autocorrelation"), profiles.diagnostics(forecasts, featured), strict=True)
        yield from daily_scores(forecasts, launch.target, launch.unit, limits)
        yield from (("peaks", table) for table in profiles.peaks(forecasts, peak_limit))
        yield from (("sample", table) for table in profiles.sample(forecasts, featured, SAMPLE_ROWS // stations, seed))
        yield "excerpts", profiles.excerpt(forecasts, featured, EXCERPT_STEPS // max(stations, 8))

    parts: dict[str, list[tuple[str, pd.DataFrame]]] = defaultdict(list)
    for station in (stations := cells["station"].unique()):
        forecasts = Forecasts.of(launch.predictions(station), labels, launch.step)
        if forecasts and not np.isnan(forecasts.observed).all():
            with np.errstate(over="ignore", invalid="ignore"):  # a model that diverged scores as empty
                for name, table in aggregates(forecasts, len(stations)):
                    parts[name].append((station, table))

    def stacked(name: str) -> pd.DataFrame:
        tables = [table.assign(station=station) for station, table in parts[name] if len(table)]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def averaged(name: str) -> pd.DataFrame:
        table = pd.concat([table for _, table in parts[name]] or [pd.DataFrame()])
        return table.groupby(level=list(range(table.index.nlevels))).mean()

    losses = DailyLosses.of(dict(parts["losses"]), list(board["label"]), launch.metric)
    errors = pd.DataFrame(losses.errors.T, columns=losses.labels)
    return Comparison(
        leaderboard=_with_verdicts(_with_intervals(board, cells, losses, seed), losses, test, by),
        cells=cells,
        featured=featured,
        losses=losses,
        pairwise=losses.pairwise(test, by),
        ranking=friedman(errors.loc[:, errors.count() >= 0.75 * len(errors)]),
        standard=limits,
        daily=_daily_errors(stacked("daily")),
        exceedances=_exceedances(stacked("exceedances")),
        fairmode=_fairmode(stacked("fairmode")),
        peaks=_peaks(stacked("peaks")),
        peak_limit=peak_limit,
        profiles=averaged("profiles"),
        diagnostics=stacked("diagnostics"),
        autocorrelation=averaged("autocorrelation"),
        sample=stacked("sample"),
        excerpts=stacked("excerpts"),
    )


def _labels(board: pd.DataFrame) -> list[str]:
    """A model's name, with its feature set if the launch has several."""
    several = board.loc[board["feature_set"] != BASELINE, "feature_set"].nunique() > 1
    several = several or board["model"].duplicated().any()
    pairs = zip(board["model"], board["feature_set"], strict=True)
    return [f"{model} ({inputs})" if several and inputs != BASELINE else model for model, inputs in pairs]


def _featured(board: pd.DataFrame) -> list[str]:
    is_baseline = board["feature_set"] == BASELINE
    models, baselines = board[~is_baseline].drop_duplicates("model").head(FEATURED_MODELS), board[is_baseline]
    if len(models):
        fair = ", ".join(models["baselines"].dropna()).split(", ")
        baselines = baselines[baselines["best"] | baselines["model"].isin(fair)].head(2)
    return list(pd.concat([models, baselines]).sort_values(["best", "rank"], ascending=[False, True])["label"])


def _with_intervals(board: pd.DataFrame, cells: pd.DataFrame, losses: DailyLosses, seed: int) -> pd.DataFrame:
    judged = cells.reindex(columns=["station", "label", "baseline"]).dropna()
    margins = losses.margins({(station, label): fair for station, label, fair in judged.to_numpy()}, seed)
    ends = {name: board[name.rpartition("_")[0]] + margin.to_numpy() for name, margin in margins.items()}
    return board.assign(
        **{name: end.clip(upper=1) if "skill" in name else end.clip(lower=0) for name, end in ends.items()}
    )


def _with_verdicts(board: pd.DataFrame, losses: DailyLosses, test: str, by: str) -> pd.DataFrame:
    pairs = [(label, best) for best in board["label"][board["best"]] for label in board["label"][~board["best"]]]
    tests = losses.test(pairs, test, by).set_index("first").reindex(board["label"])
    p, alone, difference = (tests[name].to_numpy(dtype=float) for name in ("p_holm", "p", "difference"))
    verdicts = {
        "best": board["best"],
        "untested": np.isnan(p),
        "likely worse": (p >= LEVEL) & (alone < LEVEL) & (difference > 0),  # tied only through Holm's correction
        "tied": p >= LEVEL,
        "better": difference < 0,
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), "worse")
    return board.assign(p=p, tied=board["best"] | (p >= LEVEL), verdict=verdict)


def _summed(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return table.drop(columns="station").groupby(keys, sort=False, as_index=False).sum()


def _daily_errors(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    sums = _summed(table[table["days"] > 0], ["forecast_day", "label"])
    errors = {"rmse": np.sqrt(sums["square"] / sums["days"]), "bias": sums["error"] / sums["days"]}
    return sums.assign(**errors).drop(columns=["square", "error"])


def _exceedances(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    sums = _summed(table[table[OUTCOMES].any(axis=1)], ["measure", "limit", "forecast_day", "label"])
    return sums.join(pd.DataFrame([exceedance_scores(*counts) for counts in sums[OUTCOMES].to_numpy().tolist()]))


def _fairmode(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    stations = table.dropna().groupby(["forecast_day", "label"], sort=False)["mqi"]
    network = stations.agg(stations="size", passing=lambda mqi: (mqi <= 1).sum(), mqi90=network_mqi).reset_index()
    return network.assign(passes=network["mqi90"] <= 1)


def _peaks(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    sums = _summed(table[table["peaks"] > 0], ["rows", "label"])
    return sums.assign(error=sums["error"] / sums["peaks"]).rename(columns={"error": "bias"})
