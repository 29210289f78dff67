"""Judge forecasts that were made elsewhere, such as a chemistry model's."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonelab.data.conversions import UNITS, find_unit
from ozonelab.errors import DataError, SpecError, unknown
from ozonelab.evaluation.by_station.given_rows import AMOUNTS, GivenRows, Rows
from ozonelab.evaluation.forecasts import DAY, HOUR
from ozonelab.evaluation.launch import CELL, NETWORK, PAIR, Launch, Status
from ozonelab.evaluation.leaderboard import KNOWLEDGE, with_skill
from ozonelab.evaluation.metrics import scores
from ozonelab.evaluation.probability import daily_metrics
from ozonelab.standards import limits as standards

OZONE_UNITS = ("ug/m3", "ppb", "ppm")
FEWEST_ROWS = 0.1  # of the rows that the station's fullest model has; with fewer, a model is left out there
_COLUMNS = ["origin", "time", "lead", *AMOUNTS]
_NOTHING = "nothing can be scored: no row has an observed value and a prediction from every model."


def launch_from_predictions(
    table: pd.DataFrame | GivenRows,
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
    given = table if isinstance(table, GivenRows) else GivenRows()
    if isinstance(table, pd.DataFrame):
        given.add(table)
    given.check()
    factor = 1.0
    if unit:
        unit, factor, *_ = UNITS[ozone_unit(unit)]
    standards.standard(standard, unit or "ppb")  # a misspelt name fails here, with or without a unit
    stations = _Stations(given, factor, _step(given))
    cells = pd.DataFrame([cell for station in given.stations for cell in stations.cells(station)])
    _check_cells(cells)
    caveats = []
    if dropped := cells["forecasts"].sum() - cells["common"].sum():
        caveats.append(
            f"The models cover different rows. They are compared on the common ones at each station, "
            f"which leaves out {dropped:,} of {cells['forecasts'].sum():,} forecasts."
        )
    if len(given.pairs) > 1:
        caveats.append("There is no validation period: the models are ranked on the rows that they are scored on.")
    days = pd.DataFrame() if daily is None or daily.empty else _common_days(daily, cells[cells["common"] > 0])
    limits = None
    with suppress(standards.UnitNeeded):
        limits = standards.standard(standard, unit)
    return Launch(
        name=name,
        description="Forecasts made elsewhere.",
        results=with_skill(_results(cells, days, limits), metric),
        predictions=stations.predictions,
        daily=days,
        step=pd.Timedelta(stations.step),
        unit=unit,
        metric=metric,
        standard=standard,
        caveats=caveats,
        method={"Rows": f"{given.count:,} given, {int(cells['n'].sum()):,} scored"},
        observations=stations.observations,
    )


def ozone_unit(text: str) -> str:
    """Our spelling of one of OZONE_UNITS."""
    unit = find_unit(text)
    if unit is None or unit not in OZONE_UNITS:
        raise SpecError(unknown("unit", text, OZONE_UNITS))
    return unit


def _step(given: GivenRows) -> np.timedelta64:
    """What a lead counts, if the table says; else the commonest distance between a station's times."""
    spacings, lead_lengths = Counter[np.timedelta64](), Counter[np.timedelta64]()
    for rows in map(given.at, given.stations):
        ahead = rows["lead"] > 0
        for counts, distances in (
            (spacings, np.diff(np.sort(pd.unique(rows["time"])))),
            (lead_lengths, (rows["time"] - rows["origin"])[ahead] / rows["lead"][ahead]),
        ):
            counts.update(dict(zip(*np.unique(distances[distances > 0 * HOUR], return_counts=True), strict=True)))
    short = {spacing: count for spacing, count in spacings.items() if spacing <= HOUR}
    commonest = short or lead_lengths or spacings or {HOUR: 1}
    return min(max(sorted(commonest), key=commonest.__getitem__), DAY).astype("timedelta64[us]")


@dataclass(frozen=True)
class _Stations:
    """The given rows, one station at a time."""

    given: GivenRows
    factor: float  # to the launch's unit
    step: np.timedelta64

    def cells(self, station: str) -> list[dict]:
        """For each cell that was given: its extent, and its scores on the station's common rows."""
        rows, cells = self._rows(station), []
        common = _common_rows(rows, station)
        for pair in sorted(pd.unique(rows["pair"]), key=self.given.pairs.__getitem__):
            own = rows["pair"] == pair
            times = rows["time"][own & ~np.isnan(rows["predicted"])]
            cell: dict = dict(zip(CELL, (station, *self.given.pairs[pair]), strict=True))
            cell |= {"forecasts": len(times), "compared": pair in common, "common": 0, "n": 0}
            cell |= {"first": times.min(), "last": times.max()} if len(times) else {}
            if pair in common:
                cell |= {"common": len(common[pair]["time"])} | _scores(common[pair])
            cells.append(cell | {name: bool(rows[name][own].any()) for name in KNOWLEDGE})
        return cells

    def predictions(self, station: str) -> pd.DataFrame:
        common = _common_rows(self._rows(station), station)
        if not common:
            return pd.DataFrame(columns=[*CELL, *_COLUMNS])
        table = {name: np.concatenate([rows[name] for rows in common.values()]) for name in _COLUMNS}
        cells = [(station, *self.given.pairs[pair]) for pair in common]
        length = len(table["time"]) // len(cells)
        names = {
            name: pd.Categorical(own).repeat(length) for name, own in zip(CELL, zip(*cells, strict=True), strict=True)
        }
        return pd.DataFrame(names | table, copy=False)

    def observations(self, station: str) -> pd.DataFrame:
        rows = self.given.at(station)
        moment, times = pd.factorize(rows["time"], sort=True)
        return pd.DataFrame({"time": times, "o3": self.factor * _first_measured(moment, rows["observed"])})

    def _rows(self, station: str) -> Rows:
        """Derive lead from origin, or origin from lead. With neither, both stay empty."""
        rows = self.given.at(station)
        origin = rows["time"] - rows["lead"] * self.step if np.isnat(rows["origin"]).all() else rows["origin"]
        lead = (rows["time"] - origin) / self.step
        if (lead < 0).any():
            time = pd.Timestamp(rows["time"][lead < 0][0])
            raise DataError(f"the forecast for {time} has a later origin, or a negative lead.")
        return rows | {"origin": origin, "lead": lead} | {name: self.factor * rows[name] for name in AMOUNTS}


def _first_measured(moment: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each moment, the first of its rows' measurements."""
    measured = np.flatnonzero(~np.isnan(observed))
    first = np.full(moment.max() + 1, len(observed))
    np.minimum.at(first, moment[measured], measured)
    return np.append(observed, np.nan)[first]


def _common_rows(rows: Rows, station: str) -> dict[int, Rows]:
    """By pair, the rows that all of a station's cells forecast, in the same order, with one measurement a time."""
    kept = np.flatnonzero(~np.isnan(rows["predicted"]))
    if not len(kept):
        return {}
    pair, time = rows["pair"][kept], rows["time"][kept]
    moment, moments = pd.factorize(time, sort=True)
    issue = pd.factorize(rows["origin"][kept], sort=True, use_na_sentinel=False)[0]
    target, targets = pd.factorize(issue * len(moments) + moment, sort=True)
    if (twice := pd.Index(target * (pair.max() + 1) + pair).duplicated()).any():
        raise DataError(
            f"there are several forecasts for {pd.Timestamp(time[twice][0])}. Add a station, model, origin or lead "
            "column that tells them apart. Names that differ only in case count as one."
        )
    # A model with a few rows, such as a mistyped name, must not cut the others down to those.
    counts = np.bincount(pair)
    is_full = counts >= FEWEST_ROWS * counts.max()
    kept, pair, moment, target = (values[is_full[pair]] for values in (kept, pair, moment, target))
    measured = _first_measured(moment, rows["observed"][kept])[moment]
    if (clash := np.abs(rows["observed"][kept] - measured) > 1e-4 * np.abs(measured)).any():
        when = pd.Timestamp(moments[moment[clash][0]])
        raise DataError(f"the rows for '{station}' at {when} disagree on the observed value. Give one per time.")
    everywhere = (np.bincount(target, minlength=len(targets)) == is_full.sum())[target]
    common = {}
    for one in np.flatnonzero(is_full):
        own = np.flatnonzero(everywhere & (pair == one))
        own = own[np.argsort(target[own], kind="stable")]
        common[int(one)] = {name: rows[name][kept[own]] for name in _COLUMNS} | {"observed": measured[own]}
    return common


def _scores(rows: Rows) -> dict[str, float]:
    found = scores(*(rows[name] for name in ("observed", "predicted", "lower", "upper")))
    crps = rows["crps"][~np.isnan(rows["observed"] + rows["crps"])]
    return found | {"crps": crps.mean()} if len(crps) else found


def _check_cells(cells: pd.DataFrame) -> None:
    forecasting = cells[cells["forecasts"] > 0] if len(cells) else cells
    if forecasting.empty:
        raise DataError(_NOTHING)
    if len(forecasting[PAIR].drop_duplicates()) > 1 and not forecasting["station"].duplicated().any():
        examples = forecasting.sort_values("model", kind="stable")[CELL].head(6).to_numpy()
        places = "; ".join(f"{model} is at {station}" for station, model, _ in examples)
        raise DataError(
            f"no two models have a station in common, so they cannot be compared: {places}. "
            "Spell each station's name in one way, or score each model by itself."
        )
    if not cells["n"].any():
        models = forecasting.groupby("model").agg({"first": "min", "last": "max", "forecasts": "sum"}).head(6)
        extents = (f"{name} has {rows:,} from {first} to {last}." for name, first, last, rows in models.itertuples())
        raise DataError(" ".join([_NOTHING, *extents]))


def _common_days(daily: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """The daily rows that all of these cells at a station have, and likewise the network's."""
    days = daily.astype(dict.fromkeys(CELL, str))
    is_scored = pd.MultiIndex.from_frame(days[CELL]).isin(pd.MultiIndex.from_frame(cells[CELL]))
    days = days[is_scored | (days["station"] == NETWORK)]
    counts = days[CELL].drop_duplicates().groupby("station").size()
    present = days.groupby(["station", "origin", "day"])["model"].transform("size")
    return days[present == days["station"].map(counts)]


def _results(cells: pd.DataFrame, days: pd.DataFrame, limits: standards.Standard | None) -> pd.DataFrame:
    """A row per cell that was given."""
    is_scored = cells["n"] > 0
    fragment = f"under {FEWEST_ROWS:.0%} of the forecasts that another model has here. Is a name mistyped?"
    reasons = np.where(cells["compared"], "no measured row that every model here forecasts", fragment)
    outcomes = cells[CELL].assign(
        status=np.where(is_scored, Status.OK.value, Status.SKIPPED.value), reason=np.where(is_scored, "", reasons)
    )
    figures = cells.drop(columns=[*CELL, *KNOWLEDGE, "forecasts", "compared", "common", "first", "last"])[is_scored]
    if len(days):
        by_cell = days.groupby(CELL).indices
        columns = {str(name): column.array for name, column in days.items() if name not in CELL}
        daily = {
            row: daily_metrics({name: column[by_cell[cell]] for name, column in columns.items()}, limits)
            for row, cell in zip(figures.index, map(tuple, cells.loc[is_scored, CELL].to_numpy()), strict=True)
            if cell in by_cell
        }
        figures = figures.join(pd.DataFrame.from_dict(daily, orient="index"))
    return pd.concat([outcomes, figures, cells[KNOWLEDGE]], axis=1)
