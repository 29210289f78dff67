"""An experiment and its data, as a list of cells. Every mistake is found here, before anything starts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.errors import DataError, NotApplicable, SpecError, unknown
from ozonelab.evaluation.launch import BASELINE, CELL
from ozonelab.models.definition import Model
from ozonelab.models.registry import BASELINES, bagged, find
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.columns import Columns, column_of, members, named_columns
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Splits
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.models import ModelEntry
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.task import FeatureSet, Preprocessing
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.keys import code_key, key
from ozonelab.sweep.space import Search, grid_values

MAX_CELLS = 100_000
_ENOUGH_AHEAD = 0.8
Models = dict[str, tuple[Model, ModelEntry, Search]]


def resolve_models(experiment: Experiment) -> Models:
    """The experiment's models, checked. This needs no data, so that a typing mistake is named at once."""
    resolved = {}
    for name, entry in (experiment.models | dict.fromkeys(BASELINES, ModelEntry())).items():
        try:
            model = find(entry.model or name)
            model = replace(model, params=model.params | model.with_leads) if experiment.task.horizon > 1 else model
            model = bagged(model) if entry.bagged else model
            model = replace(model, cpus=entry.cpus or model.cpus, memory_gb=entry.memory_gb or model.memory_gb)
            search = Search.of(model, entry, experiment.tuning)
            # Building imports the model's library, so it is left to parameters that the registry cannot vouch for.
            if not {*search.defaults, *search.space} <= {*model.params, *model.space}:
                model.build(search.defaults | {name: grid_values(values)[0] for name, values in search.space.items()})
            for feature_set in set(entry.feature_sets) - experiment.feature_sets.keys():
                raise SpecError(unknown("feature set", feature_set, experiment.feature_sets))
        except (SpecError, TypeError, ValueError) as error:
            raise SpecError(f"models.{name}: {error}") from None
        resolved[name] = model, entry, search
    return resolved


def _days_with_ozone(panel: Panel) -> np.ndarray:
    """Whole days and not rows, so that one more station seldom changes the split of the others."""
    day = np.arange(len(panel)) // panel.clock.per_day
    return np.isin(day, day[panel.reported.any(axis=0)])[None]


def _coverage_ahead(panel: Panel, splits: Splits, variable: str) -> float:
    periods = splits.validation[-1].test, splits.test_origins
    return min(
        np.mean(~np.isnan(panel.ahead(variable, origins[:, None], splits.leads[[0, -1]]))) for origins in periods
    )


class Plan:
    def __init__(self, experiment: Experiment, models: Models, observations: Observations) -> None:
        self.experiment, self.models, self.observations = experiment, models, observations
        self.network = network = Network(observations, experiment.quality, experiment.task)
        self.cells: list[Cell] = []
        self.skipped: list[tuple[str, str, str, str]] = []
        """Station, model, feature set and reason."""
        self.notes: set[str] = set()
        self.test_periods: dict[str, tuple[str, str]] = {}
        self._code = {name: code_key(model) for name, (model, _, _) in self.models.items()}
        self._columns = [
            name
            for features in experiment.feature_sets.values()
            for name in named_columns(features, network.columns, network.forecast_columns)
        ]
        for entry in experiment.task.delay if isinstance(experiment.task.delay, dict) else ():
            if members(entry) == [entry] and entry not in network.columns:
                raise SpecError("task.delay: " + unknown("column", entry, network.columns))

        self.stations = choose_stations(experiment.stations, network.stations)
        served = tuple(station for station in self.stations if station in network.with_ozone)
        for station in [station for station in self.stations if station not in served]:
            if experiment.stations:
                raise DataError(
                    f"station '{station}' has no ozone values. These have: {', '.join(network.with_ozone)}."
                )
            self._skip((station,), self.pairs(), "no ozone values")
        if len(served) * len(self.pairs()) > MAX_CELLS:
            raise SpecError(f"the experiment has more than {MAX_CELLS:,} cells, the limit.")

        pooled = [pair for pair in self.pairs() if self.models[pair[0]][0].pooled]
        # A pooled model has one training period, so with one in the experiment all stations share their split.
        self._shared = _days_with_ozone(network.panel(served, (), network.span(served))) if pooled else None
        self._served = served
        if pooled:
            self._add(served, pooled)
        for station in served:
            self._add((station,), [pair for pair in self.pairs() if pair not in pooled])
        if not any(cell.feature_set != BASELINE or experiment.models.keys() <= {*BASELINES} for cell in self.cells):
            station, model, _, reason = self.skipped[0]
            raise DataError(f"nothing can run. For example, {model} at {station}: {reason}.")

    def pairs(self) -> list[tuple[str, str]]:
        """Every model with each of its feature sets."""
        return [
            (name, feature_set)
            for name, (_, entry, _) in self.models.items()
            for feature_set in ([BASELINE] if name in BASELINES else entry.feature_sets or self.experiment.feature_sets)
        ]

    def panel(self, stations: tuple[str, ...]) -> Panel:
        """Built when needed and not kept, so that the driver holds the data once."""
        span = self.network.span(stations if self._shared is None else self._served)
        panel = self.network.panel(stations, self._columns, span, self.experiment.preprocessing.fill == "neighbours")
        return panel if self._shared is None else replace(panel, reported=self._shared)

    def table(self) -> pd.DataFrame:
        """A row per cell, with its number of trials or the reason why it is skipped."""
        rows = [
            (station, cell.model, cell.feature_set, cell.search.trials * (station == cell.stations[0]), "")
            for cell in self.cells
            for station in cell.stations
        ]
        rows += [(station, model, features, 0, reason) for station, model, features, reason in self.skipped]
        return pd.DataFrame(rows, columns=[*CELL, "trials", "skipped"]).sort_values(
            "station", kind="stable", ignore_index=True
        )

    def _add(self, stations: tuple[str, ...], pairs: list[tuple[str, str]]) -> None:
        experiment, panel = self.experiment, self.panel(stations)
        try:
            splits = Splits(panel, experiment.task, experiment.split, experiment.seed)
        except NotApplicable as reason:
            self._skip(stations, pairs, str(reason))
            return
        self.notes.update(splits.notes)
        first, last = panel.clock.times(splits.test_origins[[0, -1]] + splits.leads[[0, -1]]).astype("datetime64[D]")
        self.test_periods |= dict.fromkeys(stations, (str(first), str(last)))
        fingerprints = panel.fingerprints()
        for name, feature_set in pairs:
            model, entry, search = self.models[name]
            features = experiment.feature_sets.get(feature_set, FeatureSet())
            features = features.model_copy(update={"select": entry.select}) if entry.select else features
            try:
                columns = Columns.of(features, panel, splits.training_rows)
            except NotApplicable as reason:
                self._skip(stations, [(name, feature_set)], str(reason))
                continue
            if unissued := [variable for variable in columns.ahead if variable not in panel.issued]:
                self.notes.add(
                    f"Feature set {feature_set} reads {', '.join(unissued)} ahead without issue times, "
                    "so its results are a "
                    "perfect-forecast upper bound."
                )
            for variable in columns.ahead:
                if _coverage_ahead(panel, splits, variable) < _ENOUGH_AHEAD:
                    self.notes.add(
                        f"{column_of(variable)} is known ahead for under {_ENOUGH_AHEAD:.0%} of some stations' "
                        "validation or test forecasts. Its mean fills the rest, which hides its worth."
                    )
            preprocessing = Preprocessing() if name in BASELINES else experiment.preprocessing
            self.cells.append(
                Cell(
                    stations=stations,
                    model=name,
                    feature_set=feature_set,
                    recipe=Recipe(model, experiment.task, features, columns, preprocessing),
                    split=experiment.split
                    if model.learns
                    else experiment.split.model_copy(update={"refit_every": None}),
                    seed=experiment.seed,
                    data=key([fingerprints[variable] for variable in (*columns.past, *columns.ahead)]),
                    code=self._code[name],
                    search=search,
                    refits=splits.refits if model.learns else 1,
                    repeats=1 if name in BASELINES else experiment.repeats,
                    coverage=experiment.intervals,
                    gpus=entry.gpus,
                    perfect_forecast=bool(unissued),
                )
            )

    def _skip(self, stations: tuple[str, ...], pairs: list[tuple[str, str]], reason: str) -> None:
        self.skipped += [(station, *pair, reason) for station in stations for pair in pairs]
