"""Where models fail: their errors by lead, hour and season, at peaks, and over time."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ozonelab.errors import SpecError, unknown
from ozonelab.evaluation.daily import MEASURES, ForecastDays, month_of
from ozonelab.evaluation.forecasts import DAY, Columns, Forecasts
from ozonelab.evaluation.launch import BASELINE, PAIR, Pair
from ozonelab.evaluation.leaderboard import leaderboard, scored
from ozonelab.evaluation.losses import LOSSES, DaySums, sums_by
from ozonelab.evaluation.metrics import Pairs, correlation, ratio, scores
from ozonelab.evaluation.probability import BOUNDS
from ozonelab.evaluation.residuals import autocorrelation, breusch_pagan, ljung_box, on_clock
from ozonelab.evaluation.sums import Sums, for_mean
from ozonelab.standards.limits import exceeds

TOP = "highest 5% at each station"
PEAK_BANDS = (1, 5, 10, 15, 20)  # upper ends, in per cent
SEASONS = ["DJF", "MAM", "JJA", "SON"]  # named by their months, as summer depends on the hemisphere
LEVELS = ["lowest fifth", "second", "middle", "fourth", "highest fifth"]


def season_of(times: np.ndarray) -> np.ndarray:
    """Positions in SEASONS."""
    return month_of(times) % 12 // 3


PERIODS: dict[str, Callable[[Columns], np.ndarray]] = {
    "season": lambda rows: season_of(np.asarray(rows["time"])),
    "year": lambda rows: pd.DatetimeIndex(rows["time"]).year.to_numpy(),
    "month": lambda rows: pd.DatetimeIndex(rows["time"]).month.to_numpy(),
    "hour": lambda rows: pd.DatetimeIndex(rows["time"]).hour.to_numpy(),
    "lead": lambda rows: np.asarray(rows["lead"]),
}


def hourly_metric(metric: str) -> str:
    """The launch's metric if the predictions table has it row by row, and otherwise RMSE."""
    return "rmse" if LOSSES[metric].daily else metric


def breakdown(
    results: pd.DataFrame, predictions: Callable[[str], Mapping[Pair, Columns]], metric: str, by: str
) -> pd.DataFrame:
    """Test scores of every model and feature set by one of PERIODS, as means over stations.

    `predictions` gives one station's cells.
    `best` and `baseline` are the launch's own in every period, so that no period picks its favourite.
    """
    if by not in PERIODS:
        raise SpecError(unknown("period", by, PERIODS))
    cells, board = scored(results), leaderboard(results, metric)
    parts = [
        pd.DataFrame(_period_scores(predictions(station), by)).assign(station=station)
        for station in cells["station"].unique()
    ]
    if not (parts := [part for part in parts if len(part)]):
        raise SpecError("no cell of the launch made predictions. `ozonelab results` gives the reasons.")
    table, error = pd.concat(parts).merge(board[[*PAIR, "baseline"]]), hourly_metric(metric)
    baselines = table[table["feature_set"] == BASELINE].set_index(["station", by, "model"])[error]
    theirs = baselines.reindex(pd.MultiIndex.from_frame(table[["station", by, "baseline"]])).to_numpy()
    table["skill"] = 1 - table[error] / np.where(theirs > 0, theirs, np.nan)
    groups = table.drop(columns=["station", "baseline"]).groupby([by, *PAIR])
    means = groups.mean().assign(n=groups["n"].sum())
    means.insert(0, "stations", groups.size())
    means = board[[*PAIR, "rank", "best", "baseline"]].merge(means.reset_index()).sort_values(by, kind="stable")
    means.insert(0, by, means.pop(by).map(SEASONS.__getitem__) if by == "season" else means.pop(by))
    return means.reset_index(drop=True)


def _period_scores(cells: Mapping[Pair, Columns], by: str) -> Iterator[dict]:
    """All of a station's cells have the same rows."""
    shared = next(iter(cells.values()))
    period, observed = PERIODS[by](shared), np.asarray(shared["observed"])
    periods = {value: np.flatnonzero(period == value) for value in np.unique(period[~np.isnan(observed)]).tolist()}
    for pair, cell in cells.items():
        columns = [observed, *(np.asarray(cell[name]) for name in ("predicted", "lower", "upper"))]
        crps = np.asarray(cell["crps"]) if "crps" in cell else None
        for value, at in periods.items():
            row = dict(zip([*PAIR, by], [*pair, value], strict=True)) | scores(*(values[at] for values in columns))
            yield row if crps is None else row | {"crps": np.nanmean(crps[at])}


def day_sums(forecasts: Forecasts, metric: str) -> DaySums:
    days, day = forecasts.days
    rows = np.bincount(day, ~np.isnan(forecasts.observed))
    return DaySums(forecasts.labels, days, rows, sums_by(day, forecasts.losses(metric)))


def add_profiles(sums: Sums, forecasts: Forecasts, metric: str) -> None:
    """`metric` by lead, hour, weekday and month."""
    by_row = np.vstack([~np.isnan(forecasts.observed), forecasts.losses(metric)])
    times, moment = forecasts.moments
    by_time = sums_by(moment, by_row)
    groupings = {name: (getattr(times, name).to_numpy(), by_time) for name in ("hour", "day_of_week", "month")}
    if not np.isnan(forecasts.lead).any():
        groupings["lead"] = forecasts.lead, by_row
    for name, (keys, values) in groupings.items():
        group, distinct = pd.factorize(keys, sort=True)
        rows, *losses = sums_by(group, values)
        errors = (np.array(losses) / rows) ** (1 / LOSSES[metric].power)
        sums.add({"by": [name], "label": forecasts.labels, "value": distinct.astype(float)}, for_mean(errors))


def _featured(labels: list[str], featured: list[str]) -> list[tuple[int, str]]:
    return [(pair, label) for pair, label in enumerate(labels) if label in featured]


class Covered(NamedTuple):
    """One pair's forecasts of one measure that can be judged, and whether each interval held the measurement."""

    label: str
    measure: str
    season: np.ndarray
    predicted: np.ndarray
    inside: np.ndarray

    @classmethod
    def of(cls, label: str, measure: str, season: np.ndarray, *columns: np.ndarray) -> "Covered":
        observed, predicted, lower, upper = columns
        known, inside = np.isfinite(observed + predicted + lower + upper), (lower <= observed) & (observed <= upper)
        return cls(label, measure, season[known], predicted[known], inside[known])

    def thinned(self, most: int) -> "Covered":
        kept = np.random.default_rng(0).permutation(len(self.inside))[:most]
        return Covered(self.label, self.measure, self.season[kept], self.predicted[kept], self.inside[kept])


def covered_steps(forecasts: Forecasts, featured: list[str]) -> Iterator[Covered]:
    days, day = forecasts.days
    season, observed = season_of(days)[day], forecasts.observed
    for pair, label in _featured(forecasts.labels, featured):
        yield Covered.of(label, "steps", season, observed, forecasts.predicted[pair], *forecasts.interval(pair))


def covered_days(days: ForecastDays, featured: list[str]) -> Iterator[Covered]:
    season = np.tile(season_of(days.days).astype(np.int8), len(days.ahead))
    for pair, label in _featured(days.labels, featured):
        for measure, bounds in BOUNDS.items():
            columns = (days[name][pair].ravel() for name in (*MEASURES[measure], *bounds))
            yield Covered.of(label, measure.value, season, *columns)


def add_coverage_by_season(sums: Sums, covered: Covered) -> None:
    _add_coverage(sums, [covered], "season", SEASONS, covered.season)


def add_coverage_by_level(sums: Sums, parts: list[Covered]) -> None:
    """The parts are of one pair and measure, and their forecasts are cut into fifths together."""
    if len(predicted := np.concatenate([part.predicted for part in parts])):
        level = np.searchsorted(np.quantile(predicted, [0.2, 0.4, 0.6, 0.8]), predicted)
        _add_coverage(sums, parts, "level", LEVELS, level)


def _add_coverage(sums: Sums, parts: list[Covered], by: str, names: list[str], group: np.ndarray) -> None:
    inside = np.concatenate([part.inside for part in parts])
    counts = {"rows": np.bincount(group, minlength=len(names)), "inside": np.bincount(group, inside, len(names))}
    sums.add({"measure": [parts[0].measure], "by": [by], "label": [parts[0].label], "group": names}, counts)


def peak_bands(observed: np.ndarray, predicted: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
    """Of the rows observed above `threshold`: their number, their summed error, and the count in each error band."""
    peak = exceeds(observed, threshold)
    error = predicted[..., peak] - observed[peak]
    band = np.searchsorted(PEAK_BANDS, 100 * np.abs(error) / observed[peak])
    names = [f"{low}–{high}%" for low, high in zip((0, *PEAK_BANDS), PEAK_BANDS, strict=False)]
    counts = {name: (band == number).sum(axis=-1) for number, name in enumerate([*names, f"over {PEAK_BANDS[-1]}%"])}
    return {"peaks": peak.sum(), "error": error.sum(axis=-1), **counts}


def add_peaks(sums: Sums, forecasts: Forecasts, limit: float | None) -> None:
    """Errors on the station's highest values and on those above `limit`, each target time counted once."""
    observed, predicted = forecasts.observed[forecasts.once], forecasts.predicted[:, forecasts.once]
    if np.isnan(observed).all():
        return
    for name, threshold in {TOP: max(np.nanquantile(observed, 0.95), 0), "limit": limit}.items():
        if threshold is not None:
            counts = peak_bands(observed, predicted, threshold) | {"stations": np.array(1)}
            sums.add({"rows": [name], "label": forecasts.labels}, counts)


def diagnostics(autocorrelations: Sums, forecasts: Forecasts, featured: list[str]) -> Iterator[dict]:
    """A row of residual tests and Taylor statistics per featured pair. Adds its errors' autocorrelation by lag."""
    once, measured = forecasts.once, ~np.isnan(forecasts.observed)
    lags = int(np.clip(3 * DAY / forecasts.step, 14, 300))
    for pair, label in _featured(forecasts.labels, featured):
        predicted = forecasts.predicted[pair].astype(float)
        errors = predicted[once] - forecasts.observed[once]
        series = on_clock(forecasts.time[once], errors, forecasts.step)
        autocorrelations.add({"label": [label], "lag": range(lags + 1)}, for_mean(autocorrelation(series, lags)))
        pairs = Pairs(forecasts.observed[measured], predicted[measured])
        yield {
            "label": label,
            "r": correlation(pairs),
            "spread": ratio(pairs.predicted.std(), np.sqrt(pairs.variation / pairs.n)),
            "breusch_pagan_p": breusch_pagan(errors, predicted[once]).p,
            "robust_p": breusch_pagan(errors, predicted[once], robust=True).p,
            "ljung_box_p": ljung_box(series, 10).p,
        }


def sample(forecasts: Forecasts, featured: list[str], size: int, seed: int) -> Iterator[dict[str, np.ndarray]]:
    """The same random measured rows for each featured pair."""
    measured = np.flatnonzero(~np.isnan(forecasts.observed))
    rows = np.random.default_rng(seed).choice(measured, min(size, len(measured)), replace=False)
    for pair, label in _featured(forecasts.labels, featured):
        labels = np.array([label], dtype=object).repeat(len(rows))
        yield {"label": labels, "observed": forecasts.observed[rows], "predicted": forecasts.predicted[pair, rows]}


class Excerpt(NamedTuple):
    """One pair's forecasts over time. The arrays but `lead` have a value for every step from `start`."""

    label: str
    start: pd.Timestamp
    lead: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    scattered: bool
    """Whether there are too many gaps to draw a line."""


def excerpt(forecasts: Forecasts, featured: list[str], steps: int) -> Excerpt:
    """The station's first featured pair: at most `steps` steps, around the highest measurement."""
    label = next((label for label in featured if label in forecasts.labels), forecasts.labels[0])
    once, pair, step = forecasts.once, forecasts.labels.index(label), forecasts.step
    time, span = forecasts.time[once], steps * step
    peak = time[np.nan_to_num(forecasts.observed[once], nan=-np.inf).argmax()]
    start = max(time[0], min(peak - span // 2, time[-1] - span))
    rows = once[(time >= start) & (time <= start + span)]
    time, columns = forecasts.time[rows], (forecasts.observed, forecasts.predicted[pair], *forecasts.interval(pair))
    observed, predicted, lower, upper = (on_clock(time, values[rows], step) for values in columns)
    scattered = bool((np.diff(time) > step).sum() > 0.3 * len(rows) or len(rows) < 3)
    return Excerpt(label, pd.Timestamp(time[0]), forecasts.lead[rows], observed, predicted, lower, upper, scattered)
