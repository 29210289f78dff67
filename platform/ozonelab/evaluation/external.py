"""Judge forecasts that were made elsewhere, such as a chemistry model's."""

from contextlib import suppress

import numpy as np
import pandas as pd

from ozonelab.data.conversions import UNITS, find_unit
from ozonelab.errors import DataError, SpecError, unknown
from ozonelab.evaluation.launch import BASELINE, CELL, NETWORK, PAIR, Launch, Status
from ozonelab.evaluation.leaderboard import KNOWLEDGE, with_skill
from ozonelab.evaluation.metrics import scores
from ozonelab.evaluation.probability import daily_metrics
from ozonelab.standards import limits as standards

REQUIRED = ["time", "observed", "predicted"]
AMOUNTS = ["observed", "predicted", "lower", "upper"]
NUMBERS = ["lead", *AMOUNTS, "crps"]
UNNAMED = {"station": "station", "model": "forecast", "feature_set": ""}
ROW = ["station", "origin", "time", "lead"]
OZONE_UNITS = ("ug/m3", "ppb", "ppm")
FEWEST_ROWS = 0.1  # of the rows that the station's fullest model has; with fewer, a model is left out there


def launch_from_predictions(
    table: pd.DataFrame,
    name: str = "forecasts",
    unit: str | None = None,
    standard: str | float = "who",
    *,
    metric: str = "rmse",
    daily: pd.DataFrame | None = None,
) -> Launch:
    """Score a table with time, observed and predicted, and perhaps the predictions table's other columns.

    At each station the models are compared on the rows that all of them forecast. Ppm becomes ppb.
    The columns `reads_ozone` and `reads_chemistry` may say what each model knows; without them, all know the same.
    Without a `daily` table, daily values come from the hourly ones.
    """
    given = _typed(table)
    if unit:
        unit, factor, *_ = UNITS[ozone_unit(unit)]
        given[[*AMOUNTS, "crps"]] *= factor
    standards.standard(standard, unit or "ppb")  # a misspelt name fails here, with or without a unit
    step = _step(given)
    forecasts = _with_leads(given, step).dropna(subset="predicted")
    _check_forecasts(forecasts)
    full = _without_fragments(forecasts)
    common = _common_rows(full)
    if common["observed"].isna().all():
        raise DataError(
            "nothing can be scored: no row has an observed value and a prediction from every model. "
            + _extents(forecasts)
        )
    caveats = []
    if dropped := len(forecasts) - len(common):
        caveats.append(
            f"The models cover different rows. They are compared on the common ones at each station, "
            f"which leaves out {dropped:,} of {len(forecasts):,} forecasts."
        )
    if len(given[PAIR].drop_duplicates()) > 1:
        caveats.append("There is no validation period: the models are ranked on the rows that they are scored on.")
    days = pd.DataFrame() if daily is None or daily.empty else _common_days(daily, common)
    limits = None
    with suppress(standards.UnitNeeded):
        limits = standards.standard(standard, unit)
    rows = common.groupby("station", observed=True).indices
    return Launch(
        name=name,
        description="Forecasts made elsewhere.",
        results=with_skill(_results(given, full, common, days, limits), metric),
        predictions=lambda station: common.iloc[rows.get(station, [])],
        daily=days,
        step=step,
        unit=unit,
        metric=metric,
        standard=standard,
        caveats=caveats,
        method={"Rows": f"{len(table):,} given, {common['observed'].count():,} scored"},
        observations=given.groupby(["station", "time"], observed=True)["observed"].first().reset_index(name="o3"),
    )


def ozone_unit(text: str) -> str:
    """Our spelling of one of OZONE_UNITS."""
    unit = find_unit(text)
    if unit is None or unit not in OZONE_UNITS:
        raise SpecError(unknown("unit", text, OZONE_UNITS))
    return unit


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    if missing := [name for name in REQUIRED if name not in table]:
        found = ", ".join(map(str, table.columns))
        raise DataError(f"the predictions have no column {' or '.join(missing)}. Their columns are: {found}.")
    given = table.reset_index(drop=True).reindex(columns=[*CELL, "origin", "time", *NUMBERS, *KNOWLEDGE])
    for name, default in UNNAMED.items():
        given[name] = _one_spelling(given[name], default)
    given[KNOWLEDGE] = given[KNOWLEDGE].astype("boolean").fillna(False).astype(bool)
    for name in ("origin", "time", *NUMBERS):
        try:
            given[name] = given[name].astype(float) if name in NUMBERS else _times(given[name])
        except (ValueError, TypeError) as error:
            kind = "numbers" if name in NUMBERS else "times without a zone, such as 2024-07-01 13:00"
            raise DataError(f"the column {name} must hold {kind}: {str(error).splitlines()[0]}") from error
    given[NUMBERS] = given[NUMBERS].where(np.isfinite(given[NUMBERS]))
    for name in ("time", "origin", "lead"):
        if (empty := given[name].isna().sum()) and (name == "time" or empty < len(given)):
            raise DataError(f"{name} is empty in {empty:,} of {len(given):,} rows. Fill it in, or remove those rows.")
    return given


def _one_spelling(column: pd.Series, default: str) -> pd.Series:
    """Names that differ only in case or spacing are one, spelt as most rows do."""
    commonest: dict[str, str] = {}
    positions, distinct = pd.factorize(column, use_na_sentinel=False)  # millions of rows share a few names
    names = pd.Series(distinct).astype("str").fillna(default)
    counts = pd.Series(np.bincount(positions)).groupby(names).sum().sort_values(ascending=False, kind="stable")
    spelt = {name: commonest.setdefault(" ".join(name.casefold().split()), name) for name in counts.index}
    # The baselines' feature set has a meaning, however it is typed.
    if column.name == "feature_set":
        spelt |= {name: BASELINE for name in spelt if name.strip().casefold() == BASELINE}
    return pd.Series(pd.Categorical(names.map(spelt).astype("str")).take(positions), column.index)


def _times(values: pd.Series) -> pd.Series:
    times = pd.to_datetime(values, format="ISO8601") if values.notna().any() else pd.Series(pd.NaT, values.index)
    if times.dt.tz is not None:
        raise ValueError("give the station's standard time")
    return times.astype("datetime64[us]")


def _step(given: pd.DataFrame) -> pd.Timedelta:
    """What a lead counts, if the table says; else the commonest distance between a station's times."""
    gaps = (given["time"] - given["origin"]) / given["lead"].where(given["lead"] > 0)
    times = given[["station", "time"]].drop_duplicates().sort_values("time")
    spacing = times.groupby("station", observed=True)["time"].diff()
    for distances in (spacing[spacing <= pd.Timedelta(hours=1)], gaps, spacing):
        if len(commonest := distances[distances > pd.Timedelta(0)].mode()):
            return min(commonest.iloc[0], pd.Timedelta(days=1))
    return pd.Timedelta(hours=1)


def _with_leads(given: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    """Derive lead from origin, or origin from lead. With neither, both stay empty."""
    origin = given["origin"] if given["origin"].notna().any() else given["time"] - given["lead"] * step
    lead = (given["time"] - origin) / step
    if (lead < 0).any():
        raise DataError(f"the forecast for {given['time'][lead < 0].iloc[0]} has a later origin, or a negative lead.")
    return given.assign(origin=origin, lead=lead)


def _check_forecasts(forecasts: pd.DataFrame) -> None:
    if len(twice := forecasts[forecasts.duplicated([*PAIR, *ROW])]):
        raise DataError(
            f"there are several forecasts for {twice['time'].iloc[0]}. Add a station, model, origin or lead column "
            "that tells them apart. Names that differ only in case count as one."
        )
    cells = forecasts[CELL].drop_duplicates()
    if len(cells[PAIR].drop_duplicates()) > 1 and not cells["station"].duplicated().any():
        places = "; ".join(f"{model} is at {station}" for station, model, _ in cells.head(6).to_numpy())
        raise DataError(
            f"no two models have a station in common, so they cannot be compared: {places}. "
            "Spell each station's name in one way, or score each model by itself."
        )


def _extents(forecasts: pd.DataFrame) -> str:
    times = forecasts.groupby("model", observed=True)["time"].agg(["min", "max", "size"]).head(6)
    return " ".join(f"{name} has {rows:,} from {first} to {last}." for name, first, last, rows in times.itertuples())


def _without_fragments(forecasts: pd.DataFrame) -> pd.DataFrame:
    """A model with a few rows, such as a mistyped name, must not cut the others down to those."""
    rows = forecasts.groupby(CELL, observed=True)["time"].transform("size")
    return forecasts[rows >= FEWEST_ROWS * rows.groupby(forecasts["station"], observed=True).transform("max")]


def _common_rows(forecasts: pd.DataFrame) -> pd.DataFrame:
    """The rows that all of a station's cells have, in the same order in each, with one measurement a time."""
    measured = forecasts.groupby(["station", "time"], observed=True)["observed"]
    observed = measured.transform("first")
    if len(clash := forecasts[(forecasts["observed"] - observed).abs() > 1e-4 * observed.abs()]):
        station, time = clash[["station", "time"]].iloc[0]
        raise DataError(f"the rows for '{station}' at {time} disagree on the observed value. Give one per time.")
    cells = forecasts[CELL].drop_duplicates().groupby("station", observed=False).size()
    present = forecasts.groupby(ROW, observed=True, dropna=False)["time"].transform("size")
    everywhere = present == cells.to_numpy()[forecasts["station"].cat.codes]
    return forecasts.assign(observed=observed)[everywhere].sort_values([*CELL, "origin", "time"], ignore_index=True)


def _common_days(daily: pd.DataFrame, common: pd.DataFrame) -> pd.DataFrame:
    """The daily rows that all of a station's scored cells have, and likewise the network's."""
    days = daily.astype(dict.fromkeys(CELL, str))
    scored_cells = pd.MultiIndex.from_frame(common[CELL].drop_duplicates().astype(str))
    days = days[pd.MultiIndex.from_frame(days[CELL]).isin(scored_cells) | (days["station"] == NETWORK)]
    cells = days[CELL].drop_duplicates().groupby("station").size()
    present = days.groupby(["station", "origin", "day"])["model"].transform("size")
    return days[present == days["station"].map(cells)]


def _results(
    given: pd.DataFrame, full: pd.DataFrame, common: pd.DataFrame, days: pd.DataFrame, limits: standards.Standard | None
) -> pd.DataFrame:
    """A row per cell that was given."""
    found = {}
    for cell, rows in common.groupby(CELL, observed=True):
        found[cell] = scores(*(rows[name] for name in AMOUNTS))
        if rows["crps"].notna().any():
            found[cell]["crps"] = rows["crps"][rows["observed"].notna()].mean()
    for cell, rows in days.groupby(CELL) if len(days) else ():
        if cell in found:
            found[cell] |= daily_metrics(rows, limits)
    compared = set(full[CELL].drop_duplicates().itertuples(index=False, name=None))
    results = []
    for cell, known in given.groupby(CELL, observed=True)[KNOWLEDGE].any().iterrows():
        if found.get(cell, {}).get("n"):
            outcome = {"status": Status.OK.value, "reason": ""} | found[cell]
        elif cell in compared:
            outcome = {"status": Status.SKIPPED.value, "reason": "no measured row that every model here forecasts"}
        else:
            reason = f"under {FEWEST_ROWS:.0%} of the forecasts that another model has here. Is a name mistyped?"
            outcome = {"status": Status.SKIPPED.value, "reason": reason}
        results.append(dict(zip(CELL, cell, strict=True)) | outcome | known.to_dict())
    return pd.DataFrame(results)
