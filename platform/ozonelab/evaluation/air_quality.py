"""Scores on the daily table, which say whether a forecast can warn the public.

Each function takes the table with a `label` per model and feature set, and `network` true for the network's rows.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ozonelab.evaluation.daily import MEASURES, hourly_means
from ozonelab.evaluation.losses import block_resamples, bootstrap_margins
from ozonelab.evaluation.metrics import ratio
from ozonelab.evaluation.significance import FEWEST_PERIODS
from ozonelab.standards.daily import Measure, daily_maximum
from ozonelab.standards.limits import Standard, exceeds

OUTCOMES = ["hits", "misses", "false_alarms", "correct_negatives"]
EVENT = ["network", "measure", "limit", "days_ahead"]  # what a warning is about
DATA_NEEDED = 0.75  # of the test's days, for FAIRMODE
PROBABILITY_BINS = 5
ONE_HOUR_PROBABILITIES = ["maximum_probability", "alert_probability"]  # of the first and the second limit


def exceedance_scores(hits: int, misses: int, false_alarms: int, correct_negatives: int) -> dict[str, float]:
    total, happened, warned = hits + misses + false_alarms + correct_negatives, hits + misses, hits + false_alarms
    by_chance = ratio(happened * warned, total)
    return {
        "accuracy": ratio(hits + correct_negatives, total),
        "success_ratio": ratio(hits, warned),
        "pod": ratio(hits, happened),
        "frequency_bias": ratio(warned, happened),
        "threat_score": ratio(hits, happened + false_alarms),
        "gilbert_skill": ratio(hits - by_chance, happened + false_alarms - by_chance),
    }


def outcomes(daily: pd.DataFrame, standard: Standard) -> pd.DataFrame:
    """A row per forecast day and limit that can be judged, with its OUTCOMES as flags, and the `probability` given.

    The table's `warning` is about the 8-hour limit or, where there is no MDA8, the first 1-hour limit.
    The other limits are judged by the forecast maximum.
    """
    keys = ["station", "label", "network", "day", "days_ahead"]
    given = daily.reindex(columns=["warning", "probability", *ONE_HOUR_PROBABILITIES])
    stated = given["warning"].astype("boolean")
    events = [(Measure.MDA8, standard.limit_8h, stated, given["probability"])]
    for limit, column in zip(standard.limits_1h, ONE_HOUR_PROBABILITIES, strict=False):
        is_stated = column == "maximum_probability" and daily["mda8"].isna().all() and given[column].notna().any()
        warning = stated if is_stated else pd.Series(exceeds(daily["maximum"], limit), daily.index)
        events.append((Measure.MAXIMUM, limit, warning, given[column]))
    tables = []
    for measure, limit, warning, probability in events:
        observed, predicted = (daily[name] for name in MEASURES[measure])
        known = observed.notna() & predicted.notna() & warning.notna()
        happened, warned = exceeds(observed[known], limit), warning[known].to_numpy(dtype=bool)
        cases = (happened & warned, happened & ~warned, ~happened & warned, ~happened & ~warned)
        table = daily.loc[known, keys].assign(measure=measure.value, limit=limit, happened=happened)
        flags = dict(zip(OUTCOMES, cases, strict=True))
        tables.append(table.assign(probability=probability[known].astype(float), **flags))
    return pd.concat(tables, ignore_index=True)


def usual_rates(observations: pd.DataFrame, before: pd.Timestamp, standard: Standard) -> pd.Series:
    """The share of days above each limit before the test, by station, measure, limit and month."""
    rates = {}
    for station, own in observations.loc[observations["time"] < before, ["station", "time", "o3"]].groupby("station"):
        times = own["time"].to_numpy()
        step = own["time"].diff().median()
        if not step <= pd.Timedelta(hours=1):
            continue
        days = pd.date_range(own["time"].min().normalize(), own["time"].max().normalize())
        hourly = hourly_means(times, own["o3"].to_numpy(dtype=float), step.to_timedelta64(), days).ravel()
        events = [(Measure.MDA8, standard.limit_8h, standard.mda8(hourly))]
        events += [(Measure.MAXIMUM, limit, daily_maximum(hourly)) for limit in standard.limits_1h]
        for measure, limit, values in events:
            above = pd.Series(exceeds(values, limit), days.month)[~np.isnan(values)]
            for month, rate in above.groupby(level=0).mean().items():
                rates[str(station), measure.value, limit, month] = rate
    return pd.Series(rates, dtype=float)


def warning_scores(outcomes: pd.DataFrame, rates: pd.Series, baselines: dict[str, str]) -> pd.DataFrame:
    """Counts and scores by EVENT and label, pooled over stations.

    `brier_skill` is against the `usual_rates`, and `brier_skill_baseline` against the probabilities of the label's
    baseline. Each uses the days on which that reference has a probability.
    """
    table = outcomes.assign(brier=(outcomes["probability"] - outcomes["happened"]) ** 2)
    keys = [*EVENT, "label"]
    groups = table.groupby(keys, sort=False)
    counts = groups[OUTCOMES].sum()
    scores = pd.DataFrame([exceedance_scores(*row) for row in counts.to_numpy().tolist()], counts.index)
    scores = counts.join(scores).assign(stations=groups["station"].nunique(), brier=groups["brier"].mean())

    table = table.dropna(subset="brier")
    day = [*EVENT, "station", "day"]
    theirs = table[day].assign(label=table["label"].map(baselines)).merge(table[[*day, "label", "brier"]], how="left")
    references = {"brier_skill_baseline": theirs["brier"].to_numpy(), "brier_skill": np.full(len(table), np.nan)}
    if len(rates) and len(table):
        month = pd.MultiIndex.from_frame(table[["station", "measure", "limit"]].assign(month=table["day"].dt.month))
        references["brier_skill"] = (rates.reindex(month).to_numpy() - table["happened"].to_numpy()) ** 2
    for name, reference in references.items():
        sums = table.assign(reference=reference).dropna(subset="reference").groupby(keys)[["brier", "reference"]].sum()
        scores[name] = 1 - sums["brier"] / sums["reference"].where(sums["reference"] > 0)
    return scores.reset_index()


def reliability(outcomes: pd.DataFrame) -> pd.DataFrame:
    """By EVENT, label and fifth of the range: the number of days, their mean probability and observed frequency."""
    given = outcomes.dropna(subset="probability")
    fifth = (given["probability"] * PROBABILITY_BINS).astype(int).clip(upper=PROBABILITY_BINS - 1)
    groups = given.assign(fifth=fifth).groupby([*EVENT, "label", "fifth"], as_index=False)
    return groups.agg(days=("happened", "size"), probability=("probability", "mean"), frequency=("happened", "mean"))


@dataclass(frozen=True)
class WarningRecord:
    label: str
    hits: int
    misses: int
    false_alarms: int
    threat_score: float


@dataclass(frozen=True)
class WarningGap:
    """A model's warnings beside those of the baseline that warns best, on the station-days that they share."""

    measure: Measure
    limit: float
    days_ahead: int
    model: WarningRecord
    baseline: WarningRecord | None
    low: float = math.nan  # the 95% interval of the model's threat score less the baseline's
    high: float = math.nan


def warning_gap(outcomes: pd.DataFrame, label: str, baselines: list[str], seed: int = 0) -> WarningGap | None:
    """For the first limit that can be judged, and for tomorrow if that is forecast."""
    own = outcomes[(outcomes["label"] == label) & ~outcomes["network"]]
    if own.empty:
        return None
    measure, limit = own["measure"].iloc[0], own["limit"].iloc[0]
    own = own[(own["measure"] == measure) & (own["limit"] == limit)]
    days_ahead = 1 if (own["days_ahead"] == 1).any() else int(own["days_ahead"].min())
    own, day = own[own["days_ahead"] == days_ahead], [*EVENT, "station", "day"]
    rivals = outcomes[outcomes["label"].isin(baselines)].merge(own[day])
    rivals = rivals[rivals.groupby("label")["day"].transform("size") >= len(own) / 2]
    if rivals.empty:
        return WarningGap(Measure(measure), limit, days_ahead, _record(own), None)
    by_label = [rows for _, rows in rivals.groupby("label")]
    theirs = max(by_label, key=lambda rows: np.nan_to_num(_record(rows).threat_score))
    own = own.merge(theirs[day])
    return WarningGap(
        Measure(measure), limit, days_ahead, _record(own), _record(theirs), *_threat_interval(own, theirs, seed)
    )


def _record(rows: pd.DataFrame) -> WarningRecord:
    counts = rows[OUTCOMES].sum().tolist()
    hits, misses, false_alarms, _ = counts
    return WarningRecord(rows["label"].iloc[0], hits, misses, false_alarms, exceedance_scores(*counts)["threat_score"])


def _threat_interval(ours: pd.DataFrame, theirs: pd.DataFrame, seed: int) -> tuple[float, float]:
    """Whole days are resampled, as an episode covers many stations."""
    by_day = [rows.groupby("day")[OUTCOMES[:3]].sum().to_numpy(dtype=float).T for rows in (ours, theirs)]
    if by_day[0].shape[1] < FEWEST_PERIODS:
        return math.nan, math.nan
    weights, widening = block_resamples(by_day[0].shape[1], seed)
    with np.errstate(invalid="ignore"):
        first, second = (counts[0] @ weights / (counts.sum(axis=0) @ weights) for counts in by_day)
    low, high = np.clip(first[0] - second[0] + bootstrap_margins(first - second, widening), -1, 1)
    return float(low), float(high)


def mda8_errors(daily: pd.DataFrame) -> pd.DataFrame:
    """By days ahead and label, pooled over stations."""
    table = daily.assign(error=daily["mda8"] - daily["observed"]).dropna(subset="error")
    groups = table.assign(square=table["error"] ** 2).groupby(["network", "days_ahead", "label"], as_index=False)
    errors = groups.agg(
        stations=("station", "nunique"), days=("error", "size"), rmse=("square", "mean"), bias=("error", "mean")
    )
    return errors.assign(rmse=np.sqrt(errors["rmse"]))


def uncertainty(mda8: ArrayLike) -> np.ndarray:
    """FAIRMODE's measurement uncertainty for ozone, in µg/m³."""
    return 0.18 * np.sqrt((1 - 0.79**2) * np.square(mda8) + 0.79**2 * 120**2)


def fairmode(daily: pd.DataFrame, step: pd.Timedelta, to_ug: float) -> pd.DataFrame:
    """FAIRMODE's forecast objective by days ahead and label. Its indicator, MQI, is the error over persistence's."""
    table = daily[~daily["network"]]
    # Persistence is the newest day that was complete at the origin.
    newest = (table["origin"] + step).dt.normalize().fillna(table["day"]) - pd.Timedelta(days=1)
    measured = table.groupby(["station", "day"])["observed"].first()
    persistence = to_ug * measured.reindex(pd.MultiIndex.from_arrays([table["station"], newest])).to_numpy()
    error = to_ug * (table["mda8"] - table["observed"])
    allowed = (to_ug * table["observed"] - persistence).abs() + uncertainty(persistence)
    known = error.notna() & allowed.notna()
    parts = table[["days_ahead", "label", "station"]].assign(
        days=error.notna(), error=error.where(known) ** 2, allowed=allowed.where(known) ** 2
    )
    sums = parts.groupby(["days_ahead", "label", "station"]).sum()
    period = table.groupby("station")["day"].agg(_days_in_season).reindex(sums.index, level="station")
    enough = (sums["days"] >= DATA_NEEDED * period) & (sums["allowed"] > 0)
    stations = np.sqrt(sums["error"] / sums["allowed"])[enough].groupby(["days_ahead", "label"])
    network = stations.agg(judged="size", passing=lambda mqi: (mqi <= 1).sum(), mqi90=network_mqi).reset_index()
    return network.assign(passes=network["mqi90"] <= 1)


def _days_in_season(days: pd.Series) -> int:
    """How many days a test should cover: all from its first to its last, in the months that it has."""
    return int(pd.date_range(days.min(), days.max()).month.isin(days.dt.month.unique()).sum())


def network_mqi(mqis: ArrayLike) -> float:
    """The stations' 90th percentile, as FAIRMODE interpolates it. The network passes at 1 or less."""
    values = np.asarray(mqis, dtype=float)
    ordered = np.sort(values[~np.isnan(values)])
    n = len(ordered)
    return float(np.interp(0.9 * n, np.arange(n + 1), [0, *ordered])) if n else math.nan
