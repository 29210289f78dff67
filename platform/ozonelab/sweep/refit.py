"""Fitting a launch's cells again, to be promoted. The cells of one panel are one job."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ozonelab.errors import NotApplicable, SpecError
from ozonelab.models import threads
from ozonelab.operations.data_extent import DataExtent
from ozonelab.operations.fitted_model import FittedModel, Served
from ozonelab.operations.storage.fit_files import fit_from_bytes, fit_to_bytes
from ozonelab.samples.columns import Columns
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Fold
from ozonelab.spec.quality import Quality
from ozonelab.sweep.cell import Cell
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


class Candidate(NamedTuple):
    cell: Cell
    launched: dict[str, LaunchedCell]
    """By station: those of the cell's that it is promoted for."""
    contests: bool
    """Whether it is a winner, and not only a baseline to be issued beside one."""


class RefitJob(NamedTuple):
    panel: Callable[[], Panel]
    candidates: list[Candidate]


class Refitted(NamedTuple):
    fitted: FittedModel
    content: bytes
    """The fit's file."""


class Outcome(NamedTuple):
    final: Refitted
    for_contest: Refitted | None


@dataclass(frozen=True)
class Refitter:
    """What all of a promotion's jobs share."""

    step: timedelta
    units: dict[str, str]
    quality: Quality
    simulated: bool
    new_data: bool
    training_only: bool
    contest_start: pd.Timestamp | None

    def __call__(self, job: RefitJob) -> list[Outcome]:
        panel, start = job.panel(), self.contest_start
        checked: set[str] = set()
        for cell, launched, _ in job.candidates:
            _check_code(cell, launched)
            if not self.new_data:
                _check_same_data(cell, launched)
                continue
            for station in [name for name in launched if name not in checked]:
                _check_holds_launch(panel, station, launched[station].extent)
                checked.add(station)
        outcomes = []
        for cell, launched, contests in job.candidates:
            for_contest = self._refit(cell, panel, launched, start) if start and contests else None
            outcomes.append(Outcome(self._refit(cell, panel, launched, None), for_contest))
        return outcomes

    def _refit(
        self, cell: Cell, panel: Panel, launched: dict[str, LaunchedCell], until: pd.Timestamp | None
    ) -> Refitted:
        """On all the data or on the sweep's training period, and on nothing after `until`."""
        splits = splits_of(cell, panel)
        fold = splits.test_fold(0) if self.training_only else splits.whole_fold()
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
            serves={
                name: replace(record.served, lacks=_lacks(panel, name, columns)) for name, record in launched.items()
            },
            step=self.step,
            units=self.units,
            quality=self.quality,
            trained_until=str(pd.Timestamp(panel.clock.times(fold.seen.nonzero()[0])[-1])),
            ranges={name: _range(panel, name) for name in (*columns.past, *columns.ahead)},
            simulated=self.simulated,
            usual_reach={name: _usual_reach(panel, name, fold, splits.leads) for name in columns.issued},
        )
        content = fit_to_bytes(pipeline, cell.recipe)
        fit_from_bytes(content, cell.recipe)  # a model that cannot be read back must not become the champion
        return Refitted(fitted, content)


def _check_code(cell: Cell, launched: dict[str, LaunchedCell]) -> None:
    if any(record.code != cell.code for record in launched.values()):
        raise SpecError(
            f"the code of {cell.model}, or a library under it, has changed since the launch, so its scores no "
            "longer hold. Run the experiment first."
        )


def _check_same_data(cell: Cell, launched: dict[str, LaunchedCell]) -> None:
    if changed := [station for station, record in launched.items() if record.data != cell.data]:
        raise SpecError(
            f"the data of {changed[0]} has changed since the launch. Run the experiment first or, if days were "
            "only added, give the files with --data."
        )


def _check_holds_launch(panel: Panel, station: str, extent: DataExtent) -> None:
    """Refuse new data on which a model would be another than the launch tested: one with other inputs or less ozone."""
    position = panel.stations.index(station)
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


def _lacks(panel: Panel, station: str, columns: Columns) -> tuple[str, ...]:
    position, read = panel.stations.index(station), {*columns.past, *columns.ahead}
    measured = {name for name in read & panel.values.keys() if not np.isnan(panel.values[name][position]).all()}
    issued = {name for name, archives in panel.issued.items() if len(archives[position].values)}
    return tuple(sorted((read & {*panel.values, *panel.issued}) - measured - issued))


def _range(panel: Panel, variable: str) -> tuple[float, float]:
    parts = [*panel.values.get(variable, ()), *(one.values for one in panel.issued.get(variable, ()))]
    lowest, highest = ([end.reduce(part, initial=np.nan) for part in parts] for end in (np.fmin, np.fmax))
    return float(np.nanmin(lowest)), float(np.nanmax(highest))


def _usual_reach(panel: Panel, variable: str, fold: Fold, leads: np.ndarray) -> int:
    """The last lead that the archive covered from most of the recent origins that it covered at all."""
    covered = ~np.isnan(panel.ahead(variable, fold.train[-_RECENT_ORIGINS:, None], leads))
    last_leads = (covered * leads).max(axis=2)[covered.any(axis=2)]
    return int(np.quantile(last_leads, 0.25, method="lower")) if len(last_leads) else int(leads[-1])
