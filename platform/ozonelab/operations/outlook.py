"""The daily table as the public hears it: whether an exceedance is likely, possible or unlikely."""

from enum import StrEnum

import numpy as np
import pandas as pd

from ozonelab.evaluation.launch import NETWORK
from ozonelab.standards.limits import Standard, exceeds

COLUMNS = ["station", "origin", "day", "maximum", "maximum_upper", "mda8", "mda8_upper", "exceedance"]


class Exceedance(StrEnum):
    LIKELY = "likely"
    POSSIBLE = "possible"
    UNLIKELY = "unlikely"
    NOT_JUDGED = "not judged"


def exceedance(days: pd.DataFrame, standard: Standard) -> np.ndarray:
    """Likely if the forecast is above a limit, and possible if its upper bound is, or a warning is given."""
    hourly_limit = min(standard.limits_1h, default=np.inf)

    def above(mda8: str, maximum: str) -> np.ndarray:
        eight_hours = exceeds(standard.truncated(days[mda8].to_numpy()), standard.limit_8h)
        return eight_hours | exceeds(days[maximum], hourly_limit)

    has_bound = days["upper"].notna() | (days["maximum_upper"].notna() & days["mda8"].isna() & bool(standard.limits_1h))
    verdicts = {
        Exceedance.LIKELY: above("mda8", "maximum"),
        Exceedance.POSSIBLE: above("upper", "maximum_upper") | days["warning"].to_numpy(bool, na_value=False),
        Exceedance.UNLIKELY: (has_bound & ~days["unsafe"]).to_numpy(),
    }
    return np.select(list(verdicts.values()), [str(one) for one in verdicts], str(Exceedance.NOT_JUDGED))


def without_false_all_clears(days: pd.DataFrame) -> pd.DataFrame:
    """Where too much was missing, a warning stands, but its absence, a low chance and a mild category say nothing."""
    withheld = days["unsafe"] & ~days["warning"].fillna(False).astype(bool)
    blanked = ["probability", "maximum_probability", "alert_probability", "warning"]
    return days.assign(
        **{name: days[name].mask(withheld) for name in blanked}, category=days["category"].mask(withheld, "")
    )


def chance_text(probability: float) -> str:
    """No forecast is certain, so none is rounded to 0% or 100%."""
    if probability <= 0.005:
        return "<1%"
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def most_pressing(days: pd.DataFrame, predictions: pd.DataFrame) -> list[str]:
    """The stations in order: those with a warning first, and then by their highest forecast."""
    if days.empty:
        highest = predictions.groupby("station", observed=True)["predicted"].max()
        return list(highest.sort_values(ascending=False, kind="stable").index)
    order = ["warning", "mda8", "maximum"]
    days = days[days["station"] != NETWORK]
    worst = days.assign(warning=days["warning"].fillna(False)).groupby("station", observed=True)[order].max()
    return list(worst.sort_values(order, ascending=False, kind="stable").index)


def outlook(days: pd.DataFrame) -> pd.DataFrame:
    """The coming days of a daily table that has an `exceedance`."""
    coming = days[days["days_ahead"] > 0]
    return coming.assign(day=coming["day"].dt.date, mda8_upper=coming["upper"])[COLUMNS].reset_index(drop=True)
