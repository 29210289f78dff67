"""Fitting a launch's cell again, to be promoted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ozonelab.errors import NotApplicable, SpecError
from ozonelab.models import threads
from ozonelab.operations.data_extent import DataExtent
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Fold
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.plan import Plan
from ozonelab.sweep.trial import splits_of

_RECENT_ORIGINS = 200


@dataclass(frozen=True)
class LaunchedCell:
    """What a launch recorded of one cell at one station."""

    served: Served
    params: dict[str, Any]
    """The chosen setting, with what was learned on validation."""
    code: str
    data: str
    extent: DataExtent


def check_launched(cell: Cell, panel: Panel, launched: dict[str, LaunchedCell], new_data: bool) -> None:
    """Refuse a model that the launch did not test: one with other code, other inputs or less data."""
    for station, record in launched.items():
        if record.code != cell.code:
            raise SpecError(
                f"the code of {cell.model}, or a library under it, has changed since the launch, so its scores no "
                "longer hold. Run the experiment first."
            )
        if not new_data:
            if record.data != cell.data:
                raise SpecError(
                    f"the data of {station} has changed since the launch. Run the experiment first or, if days were "
                    "only added, give the files with --data."
                )
            continue
        position, extent = panel.stations.index(station), record.extent
        if other := {*DataExtent.of(panel, position).variables} ^ {*extent.variables}:
            raise SpecError(
                f"at {station}, this data and the launch's differ in holding {', '.join(sorted(other))}. "
                "Run the experiment on it first."
            )
        if not extent.is_held_by(panel, position):
            raise SpecError(
                f"this data does not hold the ozone that the launch had at {station}, from {extent.first[:10]} to "
                f"{extent.last[:10]}, so the launch's scores would not hold. Give the old files and the new ones "
                "together, or run the experiment on it first."
            )


def refit(
    plan: Plan,
    cell: Cell,
    panel: Panel,
    launched: dict[str, LaunchedCell],
    training_only: bool,
    until: pd.Timestamp | None = None,
) -> tuple[FittedModel, Pipeline]:
    """On all the data or on the sweep's training period, and on nothing after `until`."""
    splits = splits_of(cell, panel)
    fold = splits.test_fold(0) if training_only else splits.whole_fold()
    if until is not None:
        rows = max(panel.clock.row(until.to_datetime64()) + 1, 0)
        fold = replace(fold, seen=fold.seen[:rows], train=fold.train[fold.train + splits.leads[0] < rows])
    pipeline = cell.recipe.pipeline(next(iter(launched.values())).params, cell.seed)
    try:
        # As many threads as in the sweep give the same numbers.
        with threads.limit(cell.recipe.model.cpus):
            pipeline.fit(panel, fold)
    except NotApplicable as reason:
        raise SpecError(f"{cell.model} cannot be fitted on this data at {cell.stations[0]}: {reason}.") from None
    columns = cell.recipe.columns
    fitted = FittedModel(
        model=cell.model,
        feature_set=cell.feature_set,
        recipe=cell.recipe,
        trained_on=cell.stations,
        serves={name: replace(record.served, lacks=_lacks(panel, name)) for name, record in launched.items()},
        step=plan.network.step,
        units=plan.observations.units,
        quality=plan.experiment.quality,
        trained_until=str(pd.Timestamp(panel.clock.times(fold.seen.nonzero()[0])[-1])),
        ranges={name: _range(panel, name) for name in (*columns.past, *columns.ahead)},
        simulated=plan.observations.simulated,
        usual_reach={name: _usual_reach(panel, name, fold, splits.leads) for name in columns.issued},
    )
    return fitted, pipeline


def _lacks(panel: Panel, station: str) -> tuple[str, ...]:
    position = panel.stations.index(station)
    measured = {name for name, values in panel.values.items() if not np.isnan(values[position]).all()}
    issued = {name for name, archives in panel.issued.items() if len(archives[position].values)}
    return tuple(sorted({*panel.values, *panel.issued} - measured - issued))


def _range(panel: Panel, variable: str) -> tuple[float, float]:
    values = np.concatenate([*panel.values.get(variable, ()), *(one.values for one in panel.issued.get(variable, ()))])
    return float(np.nanmin(values)), float(np.nanmax(values))


def _usual_reach(panel: Panel, variable: str, fold: Fold, leads: np.ndarray) -> int:
    """The last lead that the archive covered from most of the recent origins that it covered at all."""
    covered = ~np.isnan(panel.ahead(variable, fold.train[-_RECENT_ORIGINS:, None], leads))
    last_leads = (covered * leads).max(axis=2)[covered.any(axis=2)]
    return int(np.quantile(last_leads, 0.25, method="lower")) if len(last_leads) else int(leads[-1])
