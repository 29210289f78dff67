"""Issued forecasts beside what was then measured, as the tables that a launch is scored from."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from ozonelab.data.variables import is_chemistry_forecast
from ozonelab.evaluation.launch import CELL
from ozonelab.models.registry import BASELINES
from ozonelab.operations.champion import CHAMPION, Champion
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.operations.issues import IssueLabel
from ozonelab.operations.panels import Panels
from ozonelab.operations.storage.zip_files import Calibrations
from ozonelab.operations.verifying.monitoring import DailyScores
from ozonelab.pipeline.calibration import numeric_columns
from ozonelab.pipeline.daily import OBSERVED
from ozonelab.pipeline.days import Days
from ozonelab.pipeline.scores import row_losses
from ozonelab.samples.panel import Panel, take
from ozonelab.standards.limits import Standard

ISSUED = "issued"
"""The feature set of the champion's rows, whose model is `CHAMPION`: it may differ by station and by version."""
_CURVE_DAYS = 14


class Version(NamedTuple):
    """What is needed of a version that issued forecasts."""

    cells: dict[tuple[str, ...], Served]
    calibrations: Calibrations
    reach: timedelta

    @classmethod
    def of(cls, champion: Champion, calibrations: Calibrations) -> "Version":
        cells: dict[tuple[str, ...], Served] = {
            (station, fitted.model, fitted.feature_set): served
            for fitted in (*champion.baselines.values(), *champion.models.values())
            for station, served in fitted.serves.items()
        }
        reach = max(fitted.recipe.task.horizon * fitted.step for fitted in champion.models.values())
        return cls(cells, calibrations, reach)


def first_issues(table: pd.DataFrame) -> pd.DataFrame:
    """Each station's origin counts once, by the first issue that forecast from it."""
    first = table.groupby(["station", "origin"], observed=True)["issue"].transform("min")
    return table[table["issue"] == first].reset_index(drop=True)


def with_measurements(hours: pd.DataFrame, champion: Champion, panels: Panels) -> pd.DataFrame:
    observed, times = np.full(len(hours), np.nan), hours["time"].to_numpy()
    for station, rows in hours.groupby("station", observed=True).indices.items():
        if panel := panels.ozone(champion.any_model, str(station)):
            observed[rows] = take(panel.observed, (times[rows] - panel.clock.start) // panel.clock.step)[0]
    return hours.assign(observed=observed)


def with_daily_measurements(
    days: pd.DataFrame, champion: Champion, panels: Panels, standard: Standard | None
) -> pd.DataFrame:
    """Of stations, and from all issues."""
    days, first_day = days.astype(dict.fromkeys(CELL, "str")), days["day"].min()
    measured = [
        _daily_values(panel, champion.any_model, standard, first_day).assign(station=station)
        for station in days["station"].unique()
        if (panel := panels.ozone(champion.any_model, station))
    ]
    return days.merge(pd.concat(measured), how="left", on=["station", "day"]) if measured else days.iloc[:0]


def highest(days: pd.DataFrame) -> pd.DataFrame:
    """The network's measurements: the highest among the stations that were forecast with it."""
    return days.groupby(["issue", "origin", "day"], as_index=False)[list(OBSERVED.values())].max()


def _daily_values(
    panel: Panel, fitted: FittedModel, standard: Standard | None, first_day: pd.Timestamp
) -> pd.DataFrame:
    """Each day as the day ahead of the evening before. The day on which the data ends may not be over."""
    per_day = panel.clock.per_day
    task = fitted.recipe.task.model_copy(update={"origin_hour": None, "horizon": per_day})
    last_row = np.flatnonzero(panel.reported[0]).max(initial=-1)
    first_row = max(panel.clock.row(first_day.to_datetime64()) // per_day - 1, 0) * per_day
    days = Days(panel, task, np.arange(first_row - 1, last_row - per_day + 1, per_day))
    values = days.of_measured(panel.observed, standard)
    return days.index()[["day"]].assign(**{OBSERVED[measure]: array.ravel() for measure, array in values.items()})


def with_losses(hours: pd.DataFrame, labels: Sequence[IssueLabel], versions: Mapping[int, Version]) -> pd.DataFrame:
    """Adds each row's `version`, and its `crps` and `pinball` from the calibration of that version."""
    losses = np.full((2, len(hours)), np.nan)
    columns, observed = numeric_columns(hours), hours["observed"].to_numpy()
    hours = hours.assign(version=np.array([label.version for label in labels])[hours["issue"]])
    for (number, *cell), rows in hours.groupby(["version", *CELL], observed=True).indices.items():
        if (version := versions.get(number)) and (served := version.cells.get(tuple(cell))):
            own = {name: values[rows] for name, values in columns.items() if not np.isnan(values[rows[0]])}
            losses[:, rows] = row_losses(own, observed[rows], version.calibrations.of(served))
    return hours.assign(crps=losses[0], pinball=losses[1])


def marked_late(hours: pd.DataFrame, labels: Sequence[IssueLabel], utc_offset: timedelta | None) -> pd.DataFrame:
    issued = np.array([label.issued_on_clock(utc_offset) for label in labels], "datetime64[us]")[hours["issue"]]
    return hours.assign(issued=issued, late=issued > hours["time"])


def as_one_model(table: pd.DataFrame) -> pd.DataFrame:
    """The champion's rows under one name. A baseline that was not issued with all of them would cut them down."""
    renamed = {}
    for column, name in ("model", CHAMPION), ("feature_set", ISSUED):
        names = table[column].astype("category")
        names = names.cat.set_categories(names.cat.categories.union([name]))
        renamed[column] = names.mask(table["champion"], name)
    table = table.assign(**renamed)
    sizes = table.groupby(CELL, observed=True)["issue"].transform("size")
    return table[sizes == sizes.groupby(table["station"], observed=True).transform("max")]


def with_knowledge(hours: pd.DataFrame, champion: Champion) -> pd.DataFrame:
    """Adds what each model is given, which decides the baselines that are fair to it."""
    recipes = {fitted.model: [fitted.recipe] for fitted in champion.baselines.values()}
    recipes[CHAMPION] = [fitted.recipe for fitted in champion.models.values()]
    ozone = [name for name, model in BASELINES.items() if model.reads_ozone]
    ozone += [name for name, own in recipes.items() if any(recipe.reads_ozone for recipe in own)]
    chemistry = [
        name
        for name, own in recipes.items()
        if any(is_chemistry_forecast(column) for recipe in own for column in recipe.columns.ahead)
    ]
    return hours.assign(reads_ozone=hours["model"].isin(ozone), reads_chemistry=hours["model"].isin(chemistry))


def curves(scores: DailyScores, metric: str) -> pd.DataFrame:
    """The network's scores by day, without the newest day, whose measurements may still be arriving."""
    table = pd.DataFrame(
        {
            metric: scores.error.mean(axis=1),
            f"baseline_{metric}": scores.baseline_error.mean(axis=1),
            "coverage": scores.coverage.mean(axis=1),
        }
    )
    smooth = table.rolling(_CURVE_DAYS, min_periods=1).mean()
    table[f"skill_{_CURVE_DAYS}_days"] = 1 - smooth[metric] / smooth[f"baseline_{metric}"]
    table[f"coverage_{_CURVE_DAYS}_days"] = smooth["coverage"]
    return table.iloc[:-1]
