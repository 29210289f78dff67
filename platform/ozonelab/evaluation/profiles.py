"""Where models fail: their errors by lead, hour and season, at peaks, and over time."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ozonelab.errors import SpecError, unknown
from ozonelab.evaluation.forecasts import DAY, Forecasts
from ozonelab.evaluation.launch import BASELINE, PAIR
from ozonelab.evaluation.leaderboard import leaderboard, scored
from ozonelab.evaluation.losses import LOSSES, DaySums
from ozonelab.evaluation.metrics import Pairs, correlation, ratio, scores
from ozonelab.evaluation.residuals import autocorrelation, breusch_pagan, ljung_box, on_clock
from ozonelab.standards.limits import exceeds

TOP = "highest 5% at each station"
PEAK_BANDS = (1, 5, 10, 15, 20)  # upper ends, in per cent
SEASONS = ["DJF", "MAM", "JJA", "SON"]  # named by their months, as summer depends on the hemisphere
LEVELS = ["lowest fifth", "second", "middle", "fourth", "highest fifth"]


def season_of(times: pd.DatetimeIndex) -> np.ndarray:
    """Positions in SEASONS."""
    return times.month.to_numpy() % 12 // 3


PERIODS: dict[str, Callable[[pd.DataFrame], np.ndarray]] = {
    "season": lambda rows: season_of(pd.DatetimeIndex(rows["time"])),
    "year": lambda rows: rows["time"].dt.year.to_numpy(),
    "month": lambda rows: rows["time"].dt.month.to_numpy(),
    "hour": lambda rows: rows["time"].dt.hour.to_numpy(),
    "lead": lambda rows: rows["lead"].to_numpy(),
}


def hourly_metric(metric: str) -> str:
    """The launch's metric if the predictions table has it row by row, and otherwise RMSE."""
    return "rmse" if LOSSES[metric].daily else metric


def breakdown(results: pd.DataFrame, predictions: Callable[[str], pd.DataFrame], metric: str, by: str) -> pd.DataFrame:
    """Test scores of every model and feature set by one of PERIODS, as means over stations.

    `best` and `baseline` are the launch's own in every period, so that no period picks its favourite.
    """
    if by not in PERIODS:
        raise SpecError(unknown("period", by, PERIODS))
    cells, board = scored(results), leaderboard(results, metric)
    rows = []
    for station in cells["station"].unique():
        table = predictions(station)
        columns = [table[name].to_numpy() for name in ("observed", "predicted", "lower", "upper")]
        crps = table["crps"].to_numpy() if "crps" in table else None
        for key, at in table[PAIR].assign(period=PERIODS[by](table)).groupby([*PAIR, "period"]).indices.items():
            row = dict(zip([*PAIR, by], key, strict=True)) | scores(*(values[at] for values in columns))
            if row["n"]:
                rows.append(row | {"station": station} | ({} if crps is None else {"crps": np.nanmean(crps[at])}))
    if not rows:
        raise SpecError("no cell of the launch made predictions. `ozonelab results` gives the reasons.")
    table, error = pd.DataFrame(rows).merge(board[[*PAIR, "baseline"]]), hourly_metric(metric)
    baselines = table[table["feature_set"] == BASELINE].set_index(["station", by, "model"])[error]
    theirs = baselines.reindex(pd.MultiIndex.from_frame(table[["station", by, "baseline"]])).to_numpy()
    table["skill"] = 1 - table[error] / np.where(theirs > 0, theirs, np.nan)
    groups = table.drop(columns=["station", "baseline"]).groupby([by, *PAIR])
    means = groups.mean().assign(n=groups["n"].sum())
    means.insert(0, "stations", groups.size())
    means = board[[*PAIR, "rank", "best", "baseline"]].merge(means.reset_index()).sort_values(by, kind="stable")
    means.insert(0, by, means.pop(by).map(SEASONS.__getitem__) if by == "season" else means.pop(by))
    return means.reset_index(drop=True)


def _sums(groups: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """Each pair's losses summed by group: groups × pairs."""
    return np.column_stack([np.bincount(groups, own) for own in losses])


def loss_sums(forecasts: Forecasts, metric: str) -> tuple[DaySums, pd.DataFrame]:
    """`metric`'s losses summed by target day; and `metric` by lead, hour, weekday and month."""
    losses, measured = forecasts.losses(metric), ~np.isnan(forecasts.observed)
    times, moment = forecasts.moments
    sums = pd.DataFrame(_sums(moment, losses), times, forecasts.labels)
    rows = pd.Series(np.bincount(moment, measured), times)
    lead, leads = pd.factorize(forecasts.lead, sort=True, use_na_sentinel=False)
    by_lead = pd.DataFrame(_sums(lead, losses), leads, forecasts.labels)
    curves = {"lead": by_lead.div(np.bincount(lead, measured), axis=0)}
    for name in ("hour", "day_of_week", "month"):
        period = getattr(times, name)
        curves[name] = sums.groupby(period).sum(skipna=False).div(rows.groupby(period).sum(), axis=0)
    days = DaySums(rows.groupby(times.normalize()).sum(), sums.groupby(times.normalize()).sum(skipna=False))
    return days, pd.concat(curves, names=["by", "value"]) ** (1 / LOSSES[metric].power)


def coverage_counts(
    season: np.ndarray, observed: np.ndarray, predicted: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> pd.DataFrame:
    """How many measurements there are, and how many inside the interval, by season and by the forecast's level."""
    known = np.isfinite(observed + predicted + lower + upper)
    if not known.any():
        return pd.DataFrame()
    inside = ((lower <= observed) & (observed <= upper))[known]
    level = np.searchsorted(np.quantile(predicted[known], [0.2, 0.4, 0.6, 0.8]), predicted[known])
    tables = [
        pd.DataFrame({"by": by, "group": names})
        .assign(rows=np.bincount(group, minlength=len(names)), inside=np.bincount(group, inside, len(names)))
        for by, names, group in (("season", SEASONS, season[known]), ("level", LEVELS, level))
    ]  # fmt: skip
    return pd.concat(tables, ignore_index=True)


def coverage(forecasts: Forecasts, featured: list[str]) -> Iterator[pd.DataFrame]:
    """`coverage_counts` for each featured pair."""
    times, moment = forecasts.moments
    season = season_of(times)[moment]
    for pair, label in enumerate(forecasts.labels):
        if label in featured:
            own = forecasts.predicted[pair], forecasts.lower[pair], forecasts.upper[pair]
            yield coverage_counts(season, forecasts.observed, *own).assign(label=label, measure="steps")


def peak_bands(observed: np.ndarray, predicted: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
    """Of the rows observed above `threshold`: their number, their summed error, and the count in each error band."""
    peak = exceeds(observed, threshold)
    error = predicted[..., peak] - observed[peak]
    band = np.searchsorted(PEAK_BANDS, 100 * np.abs(error) / observed[peak])
    names = [f"{low}–{high}%" for low, high in zip((0, *PEAK_BANDS), PEAK_BANDS, strict=False)]
    counts = {name: (band == number).sum(axis=-1) for number, name in enumerate([*names, f"over {PEAK_BANDS[-1]}%"])}
    return {"peaks": peak.sum(), "error": error.sum(axis=-1), **counts}


def peaks(forecasts: Forecasts, limit: float | None) -> Iterator[pd.DataFrame]:
    """Errors on the station's highest values and on those above `limit`, each target time counted once."""
    observed, predicted = forecasts.observed[forecasts.once], forecasts.predicted[:, forecasts.once]
    if np.isnan(observed).all():
        return
    for name, threshold in {TOP: max(np.nanquantile(observed, 0.95), 0), "limit": limit}.items():
        if threshold is not None:
            yield pd.DataFrame({"label": forecasts.labels, "rows": name} | peak_bands(observed, predicted, threshold))


def diagnostics(forecasts: Forecasts, featured: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row of residual tests and Taylor statistics per featured pair, and its errors' autocorrelation by lag."""
    once, measured = forecasts.once, ~np.isnan(forecasts.observed)
    lags = int(np.clip(3 * DAY / forecasts.step, 14, 300))
    rows, correlations = [], {}
    for label, predicted in zip(forecasts.labels, forecasts.predicted, strict=True):
        if label not in featured:
            continue
        errors = predicted[once] - forecasts.observed[once]
        series = on_clock(forecasts.time[once], errors, forecasts.step)
        correlations[label] = autocorrelation(series, lags)
        pairs = Pairs(forecasts.observed[measured], predicted[measured].astype(float))
        rows.append(
            {
                "label": label,
                "r": correlation(pairs),
                "spread": ratio(pairs.predicted.std(), np.sqrt(pairs.variation / pairs.n)),
                "breusch_pagan_p": breusch_pagan(errors, predicted[once].astype(float)).p,
                "robust_p": breusch_pagan(errors, predicted[once].astype(float), robust=True).p,
                "ljung_box_p": ljung_box(series, 10).p,
            }
        )
    return pd.DataFrame(rows), pd.DataFrame(correlations)


def sample(forecasts: Forecasts, featured: list[str], size: int, seed: int) -> Iterator[pd.DataFrame]:
    """The same random measured rows for each featured pair."""
    measured = np.flatnonzero(~np.isnan(forecasts.observed))
    rows = np.random.default_rng(seed).choice(measured, min(size, len(measured)), replace=False)
    for label, predicted in zip(forecasts.labels, forecasts.predicted, strict=True):
        if label in featured:
            yield pd.DataFrame({"label": label, "observed": forecasts.observed[rows], "predicted": predicted[rows]})


def excerpt(forecasts: Forecasts, featured: list[str], steps: int) -> pd.DataFrame:
    """The station's first featured pair over time: at most `steps` steps, around the highest measurement."""
    label = next((label for label in featured if label in forecasts.labels), forecasts.labels[0])
    once, pair = forecasts.once, forecasts.labels.index(label)
    time, span = forecasts.time[once], steps * forecasts.step
    peak = time[np.nan_to_num(forecasts.observed[once], nan=-np.inf).argmax()]
    start = max(time[0], min(peak - span // 2, time[-1] - span))
    rows = once[(time >= start) & (time <= start + span)]
    shared = {name: getattr(forecasts, name)[rows] for name in ("time", "lead", "observed")}
    own = {name: getattr(forecasts, name)[pair, rows] for name in ("predicted", "lower", "upper")}
    return pd.DataFrame({"label": label} | shared | own)
