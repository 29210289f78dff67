"""A network's forecast as the tables that users get, in their data's unit, and as those that are archived."""

from dataclasses import dataclass

import pandas as pd

from ozonelab.data.predictions import labelled
from ozonelab.evaluation.launch import CELL, NETWORK
from ozonelab.operations.network_forecast import NetworkForecast, Tables, concatenated
from ozonelab.operations.outlook import exceedance, outlook, without_false_all_clears
from ozonelab.pipeline import daily, tables
from ozonelab.standards.limits import Standard, standard
from ozonelab.standards.units import ozone_factor

HOURLY_AMOUNTS = ["observed", "predicted", "lower", "upper"]
DAILY_AMOUNTS = ["observed", "mda8", "lower", "upper", "observed_maximum", "maximum", "maximum_lower", "maximum_upper"]


@dataclass(frozen=True)
class Published:
    predictions: pd.DataFrame
    daily: pd.DataFrame
    outlook: pd.DataFrame
    measured: pd.DataFrame
    unit: str | None
    standard: Standard | None

    @property
    def limits_text(self) -> str:
        limits = self.standard
        return f"the {limits.name} standard (8-hour limit {limits.limit_8h:.0f})" if limits else ""


def published(
    made: NetworkForecast, own_unit: str | None, unit: str | None, with_baselines: bool = False, is_replay: bool = False
) -> Published:
    """From the champion's `own_unit` into `unit`. A replay keeps the sweep's probabilities, whatever was missing."""
    unit, limits = unit or own_unit, made.standard
    factor = ozone_factor(own_unit, unit, limits.rule if limits else "eu") if own_unit and unit else 1.0
    if limits:
        limits = standard(limits.limit_8h * factor if limits.name == "custom" else made.standard_name, unit)

    def converted(given: Tables) -> Tables:
        hours, days = given.predictions[[*tables.COLUMNS, "degraded"]].copy(), given.daily.copy()
        hours[HOURLY_AMOUNTS] *= factor
        days[DAILY_AMOUNTS] *= factor
        days["exceedance"] = exceedance(days, limits) if limits else None
        return Tables(hours, days if is_replay else without_false_all_clears(days))

    own = converted(made.models)
    every = concatenated([own, converted(made.baselines)]) if with_baselines and made.baselines else own
    coming = outlook(own.daily[own.daily["station"] != NETWORK])
    if limits:
        coming[["mda8", "mda8_upper"]] = limits.truncated(coming[["mda8", "mda8_upper"]].to_numpy(float))
    # A baseline that was promoted is among the baselines too.
    hours = every.predictions.drop_duplicates([*CELL, "origin", "lead"], ignore_index=True)
    days = every.daily.drop_duplicates(daily.KEYS, ignore_index=True)[[*daily.COLUMNS, "exceedance", "degraded"]]
    return Published(
        labelled(hours, unit, made.simulated).astype({"unit": "str"}),
        labelled(days, unit, made.simulated).astype({"unit": "str"}),
        coming,
        made.measured.assign(o3=made.measured["o3"] * factor),
        unit,
        limits,
    )


def archived_tables(made: NetworkForecast) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions and the daily table, in the champion's unit, with the baselines' rows."""
    parts = [
        Tables(
            one.predictions.drop(columns="observed").assign(champion=one is made.models),
            without_false_all_clears(one.daily).assign(champion=one is made.models),
        )
        for one in (made.models, made.baselines)
        if one
    ]
    joined = concatenated(parts)
    return joined.predictions, joined.daily.drop(columns=["observed", "observed_maximum", "unsafe"])
