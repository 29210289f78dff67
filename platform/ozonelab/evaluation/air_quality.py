"""Scores on the daily table, which say whether a forecast can warn the public.

Each `add_` function adds one station's days to sums, and the function after it makes scores of all stations' sums.
`network` is true for the network's rows.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ozonelab.evaluation.daily import MEASURES, ForecastDays, hourly_means
from ozonelab.evaluation.forecasts import DAY, HOUR
from ozonelab.evaluation.losses import block_resamples, bootstrap_margins
from ozonelab.evaluation.metrics import ratio
from ozonelab.evaluation.probability import PROBABILITIES
from ozonelab.evaluation.significance import FEWEST_PERIODS
from ozonelab.evaluation.sums import Sums
from ozonelab.standards.daily import Measure, daily_maximum
from ozonelab.standards.limits import Standard, exceeds

OUTCOMES = ["hits", "misses", "false_alarms", "correct_negatives"]
EVENT = ["network", "measure", "limit", "days_ahead"]  # what a warning is about
DATA_NEEDED = 0.75  # of the test's days, for FAIRMODE
PROBABILITY_BINS = 5
Rates = dict[tuple[Measure, float], np.ndarray]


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


class Judged(NamedTuple):
    """The warnings about one limit. The arrays are labels × days ahead × days, and `outcomes` has one per OUTCOMES."""

    measure: Measure
    limit: float
    known: np.ndarray
    happened: np.ndarray
    outcomes: np.ndarray
    probability: np.ndarray

    def axes(self, days: ForecastDays, network: bool) -> dict[str, list]:
        event: dict[str, list] = {"network": [network], "measure": [self.measure.value], "limit": [self.limit]}
        return event | {"label": days.labels, "days_ahead": days.ahead}


def judge(days: ForecastDays, standard: Standard) -> Iterator[Judged]:
    """Each limit that can be judged.

    The table's `warning` is about the 8-hour limit or, where there is no MDA8, the first 1-hour limit.
    The other limits are judged by the forecast maximum.
    """
    events = [(Measure.MDA8, standard.limit_8h, days["warning"], days["probability"])]
    for limit, column in zip(standard.limits_1h, PROBABILITIES[Measure.MAXIMUM], strict=False):
        is_stated = (
            column == "maximum_probability" and np.isnan(days["mda8"]).all() and not np.isnan(days[column]).all()
        )
        warning = days["warning"] if is_stated else exceeds(days["maximum"], limit)
        events.append((Measure.MAXIMUM, limit, warning, days[column]))
    for measure, limit, warning, probability in events:
        observed, predicted = (days[name] for name in MEASURES[measure])
        known = ~(np.isnan(observed) | np.isnan(predicted) | np.isnan(warning))
        happened, warned = exceeds(observed, limit), warning == 1
        cases = np.array([happened & warned, happened & ~warned, ~happened & warned, ~happened & ~warned])
        if known.any():
            yield Judged(measure, limit, known, happened, cases & known, np.where(known, probability, np.nan))


def usual_rates(times: np.ndarray, ozone: np.ndarray, step: np.timedelta64, standard: Standard) -> Rates:
    """The share of these days above each limit, by month from January."""
    if step > HOUR or not len(times):
        return {}
    days = pd.date_range(times.min().astype("datetime64[D]"), times.max().astype("datetime64[D]"))
    hourly, month = hourly_means(times, ozone, step, days).ravel(), days.month.to_numpy() - 1
    events = {(Measure.MDA8, standard.limit_8h): standard.mda8(hourly)}
    events |= {(Measure.MAXIMUM, limit): daily_maximum(hourly) for limit in standard.limits_1h}
    with np.errstate(invalid="ignore"):
        return {
            (measure, limit): np.bincount(month, exceeds(values, limit), 12) / np.bincount(month, ~np.isnan(values), 12)
            for (measure, limit), values in events.items()
        }


def add_warnings(
    sums: Sums, days: ForecastDays, judged: Judged, network: bool, rates: Rates, baselines: Mapping[str, str]
) -> None:
    brier = (judged.probability - judged.happened) ** 2
    by_label, nothing = dict(zip(days.labels, brier, strict=True)), np.full(brier.shape[1:], np.nan)
    rate = rates.get((judged.measure, judged.limit), np.full(12, np.nan))[days.months - 1]
    references = {
        "brier_skill_baseline": np.array([by_label.get(baselines.get(label, ""), nothing) for label in days.labels]),
        "brier_skill": (rate - judged.happened) ** 2,
    }
    values = dict(zip(OUTCOMES, judged.outcomes.sum(axis=-1), strict=True))
    values["stations"] = judged.known.any(axis=-1).astype(int)
    values |= {"brier": np.nansum(brier, axis=-1), "probabilities": (~np.isnan(brier)).sum(axis=-1)}
    for name, reference in references.items():
        both = ~np.isnan(brier + reference)
        values |= {name: brier.sum(axis=-1, where=both), f"{name}_reference": reference.sum(axis=-1, where=both)}
    sums.add(judged.axes(days, network), values)


def warning_scores(sums: Sums) -> pd.DataFrame:
    """Counts and scores by EVENT and label, pooled over stations.

    `brier_skill` is against the `usual_rates`, and `brier_skill_baseline` against the probabilities of the label's
    baseline. Each uses the days on which that reference has a probability.
    """
    table = sums.table()
    if table.empty:
        return table
    table = table[table["stations"] > 0].reset_index(drop=True)
    scores = pd.DataFrame([exceedance_scores(*row) for row in table[OUTCOMES].to_numpy().tolist()])
    scores = scores.assign(stations=table["stations"], brier=table["brier"] / table["probabilities"])
    for name in ("brier_skill_baseline", "brier_skill"):
        reference = table[f"{name}_reference"]
        scores[name] = 1 - table[name] / reference.where(reference > 0)
    return table[[*EVENT, "label", *OUTCOMES]].join(scores)


def add_reliability(sums: Sums, days: ForecastDays, judged: Judged, network: bool) -> None:
    probability, fifths = judged.probability[..., None, :], np.arange(PROBABILITY_BINS)
    inside = np.floor(probability * PROBABILITY_BINS).clip(max=PROBABILITY_BINS - 1) == fifths[:, None]
    values = {"days": inside, "probability": np.where(inside, probability, 0)}
    values["frequency"] = inside & judged.happened[..., None, :]
    sums.add(judged.axes(days, network) | {"fifth": fifths}, {name: own.sum(axis=-1) for name, own in values.items()})


def reliability(sums: Sums, labels: list[str]) -> pd.DataFrame:
    """By EVENT, label and fifth of the range: the number of days, their mean probability and observed frequency."""
    table = sums.table()
    if table.empty:
        return table
    table = table[(table["days"] > 0) & table["label"].isin(labels)]
    table = table.assign(probability=table["probability"] / table["days"], frequency=table["frequency"] / table["days"])
    return table.sort_values([*EVENT, "label", "fifth"], ignore_index=True)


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


def add_warning_contest(sums: Sums, days: ForecastDays, judged: list[Judged], label: str, baselines: list[str]) -> None:
    """By day, the outcomes of a model and of each baseline where both can be judged. Its first rival is itself."""
    if label not in days.labels:
        return
    own = days.labels.index(label)
    first = next((one for one in judged if one.known[own].any()), None)
    if first is None:
        return
    ahead = min(np.flatnonzero(first.known[own].any(axis=-1)), key=lambda at: days.ahead[at] != 1)
    names = [label, *(name for name in baselines if name in days.labels)]
    rivals = [days.labels.index(name) for name in names]
    both = first.known[own, ahead] & first.known[rivals, ahead]
    values = {"shared": both.astype(int)}
    for name, outcome in zip(OUTCOMES, first.outcomes[:, :, ahead].astype(int), strict=True):
        values |= {f"our_{name}": outcome[own] * both, f"their_{name}": outcome[rivals] * both}
    event: dict[str, list] = {
        "measure": [first.measure.value],
        "limit": [first.limit],
        "days_ahead": [days.ahead[ahead]],
    }
    sums.add(event | {"rival": names, "day": days.days.astype(int).tolist()}, values)


def warning_gap(sums: Sums, label: str, seed: int = 0) -> WarningGap | None:
    """For the first limit that can be judged, and for tomorrow if that is forecast."""
    table = sums.table()
    if table.empty:
        return None
    events = table[table["shared"] > 0].groupby(EVENT[1:])
    (measure, limit, ahead), rows = min(events, key=lambda event: _order(*event[0]))
    by_rival = {str(rival): own.sort_values("day") for rival, own in rows.groupby("rival")}
    alone, event = by_rival.pop(label), (Measure(measure), float(limit), int(ahead))
    rivals = [name for name, own in by_rival.items() if own["shared"].sum() >= alone["shared"].sum() / 2]
    if not rivals:
        return WarningGap(*event, _record(label, _counts(alone, "our")), None)
    rival = max(rivals, key=lambda name: np.nan_to_num(_record(name, _counts(by_rival[name], "their")).threat_score))
    ours, theirs = _counts(by_rival[rival], "our"), _counts(by_rival[rival], "their")
    return WarningGap(*event, _record(label, ours), _record(rival, theirs), *_threat_interval(ours, theirs, seed))


def _order(measure: str, limit: float, days_ahead: int) -> tuple:
    return measure != Measure.MDA8, limit, days_ahead != 1, days_ahead


def _counts(contest: pd.DataFrame, side: str) -> np.ndarray:
    """OUTCOMES × days."""
    return np.array([contest[f"{side}_{name}"] for name in OUTCOMES])


def _record(label: str, by_day: np.ndarray) -> WarningRecord:
    counts = by_day.sum(axis=1).tolist()
    hits, misses, false_alarms, _ = counts
    return WarningRecord(label, hits, misses, false_alarms, exceedance_scores(*counts)["threat_score"])


def _threat_interval(ours: np.ndarray, theirs: np.ndarray, seed: int) -> tuple[float, float]:
    """Whole days are resampled, as an episode covers many stations."""
    if ours.shape[1] < FEWEST_PERIODS:
        return math.nan, math.nan
    weights, widening = block_resamples(ours.shape[1], seed)
    with np.errstate(invalid="ignore"):
        first, second = (counts[0] @ weights / (counts[:3].sum(axis=0) @ weights) for counts in (ours, theirs))
    low, high = np.clip(first[0] - second[0] + bootstrap_margins(first - second, widening), -1, 1)
    return float(low), float(high)


def add_mda8_errors(sums: Sums, days: ForecastDays, network: bool) -> None:
    error = days["mda8"] - days["observed"]
    count = (~np.isnan(error)).sum(axis=-1)
    values = {"stations": (count > 0).astype(int), "days": count}
    values |= {"squares": np.nansum(error**2, axis=-1), "errors": np.nansum(error, axis=-1)}
    sums.add({"network": [network], "label": days.labels, "days_ahead": days.ahead}, values)


def mda8_errors(sums: Sums) -> pd.DataFrame:
    """By days ahead and label, pooled over stations."""
    table, keys = sums.table(), ["network", "days_ahead", "label"]
    if table.empty:
        return table
    table = table[table["days"] > 0].sort_values(keys, ignore_index=True)
    errors = {"rmse": np.sqrt(table["squares"] / table["days"]), "bias": table["errors"] / table["days"]}
    return table[[*keys, "stations", "days"]].assign(**errors)


def uncertainty(mda8: ArrayLike) -> np.ndarray:
    """FAIRMODE's measurement uncertainty for ozone, in µg/m³."""
    return 0.18 * np.sqrt((1 - 0.79**2) * np.square(mda8) + 0.79**2 * 120**2)


def station_mqis(days: ForecastDays, step: np.timedelta64, to_ug: float) -> list[tuple[int, str, float]]:
    """FAIRMODE's indicator, the error over persistence's, for each day ahead and label that has enough days."""
    # Persistence is the newest day that was complete at the origin.
    issued = np.where(np.isnat(days.origin), days.days, (days.origin + step).astype("datetime64[D]"))
    newest = (issued - DAY - days.days[0]).astype(int)
    measured = np.fmax.reduce(days["observed"], axis=(0, 1))
    persistence = to_ug * np.where(newest >= 0, measured.take(newest, mode="clip"), np.nan)
    error = to_ug * (days["mda8"] - days["observed"])
    allowed = np.abs(to_ug * days["observed"] - persistence) + uncertainty(persistence)
    known = ~np.isnan(error) & ~np.isnan(allowed)
    errors, allowances = (np.square(values).sum(axis=-1, where=known) for values in (error, allowed))
    # A test should cover all days from its first to its last, in the months that it has.
    period = np.isin(days.months, days.months[days.has_row.any(axis=(0, 1))]).sum()
    enough = ((~np.isnan(error)).sum(axis=-1) >= DATA_NEEDED * period) & (allowances > 0)
    return [
        (days.ahead[ahead], days.labels[pair], math.sqrt(errors[pair, ahead] / allowances[pair, ahead]))
        for pair, ahead in np.argwhere(enough)
    ]


def fairmode(mqis: list[tuple[int, str, float]]) -> pd.DataFrame:
    """FAIRMODE's forecast objective by days ahead and label, from all `station_mqis`."""
    if not mqis:
        return pd.DataFrame()
    stations = pd.DataFrame(mqis, columns=["days_ahead", "label", "mqi"]).groupby(["days_ahead", "label"])["mqi"]
    network = stations.agg(judged="size", passing=lambda mqi: (mqi <= 1).sum(), mqi90=network_mqi).reset_index()
    return network.assign(passes=network["mqi90"] <= 1)


def network_mqi(mqis: ArrayLike) -> float:
    """The stations' 90th percentile, as FAIRMODE interpolates it. The network passes at 1 or less."""
    values = np.asarray(mqis, dtype=float)
    ordered = np.sort(values[~np.isnan(values)])
    n = len(ordered)
    return float(np.interp(0.9 * n, np.arange(n + 1), [0, *ordered])) if n else math.nan
