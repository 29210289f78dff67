"""Judge forecasts that were made elsewhere, such as a chemistry model's."""

import numpy as np
import pandas as pd

from ozonelab.data.conversions import UNITS, find_unit
from ozonelab.errors import DataError, SpecError, unknown
from ozonelab.evaluation.launch import BASELINE, CELL, PAIR, Launch
from ozonelab.evaluation.metrics import scores, skill
from ozonelab.standards import limits as standards

REQUIRED = ["time", "observed", "predicted"]
NUMBERS = ["lead", "observed", "predicted", "lower", "upper"]
UNNAMED = {"station": "station", "model": "forecast", "feature_set": ""}
ROW = ["station", "origin", "time", "lead"]
OZONE_UNITS = ("ug/m3", "ppb", "ppm")


def launch_from_predictions(
    table: pd.DataFrame, name: str = "forecasts", unit: str | None = None, standard: str | float = "who"
) -> Launch:
    """Score a table with time, observed and predicted, and perhaps the predictions table's other columns.

    At each station the models are compared on the rows that all of them forecast. Ppm becomes ppb.
    """
    given = _typed(table)
    if unit:
        if (spelt := find_unit(unit)) not in OZONE_UNITS:
            raise SpecError(unknown("unit", unit, OZONE_UNITS))
        unit, factor, *_ = UNITS[spelt]
        given[NUMBERS[1:]] *= factor
    standards.standard(standard, unit or "ppb")  # a misspelt name fails here, with or without a unit
    step = _step(given)
    forecasts = _with_leads(given, step).dropna(subset="predicted")
    common = _common_rows(forecasts)
    if common["observed"].isna().all():
        raise DataError("nothing can be scored: no row has an observed value and a prediction from every model.")
    caveats = []
    if dropped := len(forecasts) - len(common):
        caveats.append(
            f"The models cover different rows. They are compared on the common ones at each station, "
            f"which leaves out {dropped:,} of {len(forecasts):,} forecasts."
        )
    if len(given[PAIR].drop_duplicates()) > 1:
        caveats.append("There is no validation period: the models are ranked on the rows that they are scored on.")
    rows = common.groupby("station", observed=True).indices
    return Launch(
        name=name,
        description="Forecasts made elsewhere.",
        results=_results(given, common),
        predictions=lambda station: common.iloc[rows.get(station, [])],
        step=step,
        unit=unit,
        standard=standard,
        caveats=caveats,
        method={"Rows": f"{len(table):,} given, {common['observed'].count():,} scored"},
        observations=given.groupby(["station", "time"], observed=True)["observed"].first().reset_index(name="o3"),
    )


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    if missing := [name for name in REQUIRED if name not in table]:
        found = ", ".join(map(str, table.columns))
        raise DataError(f"the predictions have no column {' or '.join(missing)}. Their columns are: {found}.")
    given = table.reset_index(drop=True).reindex(columns=[*CELL, "origin", "time", *NUMBERS])
    for name, default in UNNAMED.items():
        given[name] = given[name].astype("str").fillna(default).astype("category")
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


def _common_rows(forecasts: pd.DataFrame) -> pd.DataFrame:
    """The rows that all of a station's cells have, in the same order in each, with one measurement a time."""
    if len(twice := forecasts[forecasts.duplicated([*PAIR, *ROW])]):
        raise DataError(
            f"there are several forecasts for {twice['time'].iloc[0]}. "
            "Add a station, model, origin or lead column that tells them apart."
        )
    measured = forecasts.groupby(["station", "time"], observed=True)["observed"]
    observed = measured.transform("first")
    if len(clash := forecasts[(forecasts["observed"] - observed).abs() > 1e-4 * observed.abs()]):
        station, time = clash[["station", "time"]].iloc[0]
        raise DataError(f"the rows for '{station}' at {time} disagree on the observed value. Give one per time.")
    cells = forecasts[CELL].drop_duplicates().groupby("station", observed=False).size()
    present = forecasts.groupby(ROW, observed=True, dropna=False)["time"].transform("size")
    everywhere = present == cells.to_numpy()[forecasts["station"].cat.codes]
    return forecasts.assign(observed=observed)[everywhere].sort_values([*CELL, "origin", "time"], ignore_index=True)


def _results(given: pd.DataFrame, common: pd.DataFrame) -> pd.DataFrame:
    """A row per cell. Skill is against the station's best baseline, if the table has any."""
    found = {cell: scores(*(rows[name] for name in NUMBERS[1:])) for cell, rows in common.groupby(CELL, observed=True)}
    skipped = {"status": "skipped", "reason": "no measured row that every model at this station forecasts"}
    results = pd.DataFrame(
        dict(zip(CELL, cell, strict=True))
        | ({"status": "ok", "reason": ""} | found[cell] if found.get(cell, {}).get("n") else skipped)
        for cell in given.groupby(CELL, observed=True).size().index
    )
    is_baseline = results["feature_set"] == BASELINE
    baselines = results[is_baseline].dropna(subset="rmse").sort_values("rmse", kind="stable")
    fair = baselines.drop_duplicates("station").set_index("station").reindex(results["station"]).set_axis(results.index)
    fair = fair.where(~is_baseline, axis=0)
    return results.assign(baseline=fair["model"], skill=list(map(skill, results["rmse"], fair["rmse"])))
