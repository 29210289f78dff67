"""Reduce one station's forecasts to the aggregates that say where models fail."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ozonelab.evaluation.air_quality import peak_bands
from ozonelab.evaluation.forecasts import DAY, Forecasts
from ozonelab.evaluation.losses import POWERS
from ozonelab.evaluation.metrics import Pairs, correlation, ratio
from ozonelab.evaluation.residuals import autocorrelation, breusch_pagan, ljung_box, on_clock

TOP = "highest 5% at each station"


def loss_sums(forecasts: Forecasts, metric: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Losses summed by target day, for DailyLosses; and `metric` by lead, hour, weekday and month."""
    measured = ~np.isnan(forecasts.observed)
    times, moment = forecasts.moments
    lead, leads = pd.factorize(forecasts.lead, sort=True, use_na_sentinel=False)
    by_time, by_lead = {("rows", ""): np.bincount(moment, measured)}, {}
    for label, predicted in zip(forecasts.labels, forecasts.predicted, strict=True):
        miss = np.where(measured, np.abs(predicted - forecasts.observed), 0)
        for name, power in POWERS.items():
            loss = miss**power
            by_time[name, label] = np.bincount(moment, loss)
            if name == metric:
                by_lead[label] = np.bincount(lead, loss)
    sums = pd.DataFrame(np.column_stack(list(by_time.values())), times, pd.MultiIndex.from_tuples(by_time))
    curves = {"lead": pd.DataFrame(by_lead, leads).div(np.bincount(lead, measured), axis=0)}
    for name in ("hour", "day_of_week", "month"):
        grouped = sums.groupby(getattr(times, name)).sum(skipna=False)
        curves[name] = grouped[metric].div(grouped["rows"], axis=0)
    days = sums.groupby(times.normalize()).sum(skipna=False)
    return days[days["rows"] > 0], pd.concat(curves, names=["by", "value"]) ** (1 / POWERS[metric])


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
