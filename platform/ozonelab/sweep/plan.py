"""An experiment and its data, as a list of cells. Every mistake is found here, before anything starts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import pandas as pd

from ozonelab.data.observations import Observations
from ozonelab.errors import DataError, NotApplicable, SpecError, unknown
from ozonelab.evaluation.launch import BASELINE, CELL, NETWORK
from ozonelab.models.definition import Model
from ozonelab.models.registry import BASELINES, CHEMISTRY_BASELINES
from ozonelab.models.resolve import resolve
from ozonelab.pipeline.daily import Goal
from ozonelab.pipeline.days import check_metric
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.ablations import OZONE
from ozonelab.samples.columns import Columns, chemistry_forecasts, members
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel
from ozonelab.samples.splits import Splits
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.models import ModelEntry
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.task import FeatureSet, Preprocessing, Task
from ozonelab.standards.limits import rule_of
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.inputs import ResolvedInputs, notes_on_inputs_ahead
from ozonelab.sweep.keys import code_key, key
from ozonelab.sweep.periods import Group, OwnTest, Periods, days_with_ozone, shared_groups
from ozonelab.sweep.space import Search

MAX_CELLS = 100_000
Models = dict[str, tuple[Model, ModelEntry, Search]]
Pair = tuple[str, str]
"""A model and a feature set."""


class Skipped(NamedTuple):
    station: str
    model: str
    feature_set: str
    reason: str


def resolve_models(experiment: Experiment) -> Models:
    """The experiment's models, checked. This needs no data, so that a typing mistake is named at once."""
    resolved = {}
    baselines = dict.fromkeys([*BASELINES, *CHEMISTRY_BASELINES], ModelEntry())
    for name, entry in (experiment.models | baselines).items():
        try:
            model = resolve(name, entry, experiment.task)
            search = Search.of(model, entry, experiment.tuning)
            if strangers := [one for one in entry.feature_sets if one not in experiment.feature_sets]:
                raise SpecError(unknown("feature set", strangers[0], experiment.feature_sets))
        except (SpecError, TypeError, ValueError) as error:
            raise SpecError(f"models.{name}: {error}") from None
        resolved[name] = model, entry, search
    return resolved


class Plan:
    """The cells that can run, and why the others cannot."""

    def __init__(self, experiment: Experiment, models: Models, observations: Observations) -> None:
        self.experiment, self.models, self.observations = experiment, models, observations
        self.task = _with_rule(experiment, observations.unit)
        self.network = Network(observations, experiment.quality, self.task)
        self.goal = Goal.of(experiment, observations.unit)
        self.cells: list[Cell] = []
        self.skipped: list[Skipped] = []
        self.notes: set[str] = set()
        self.periods: dict[str, Periods] = {}
        self.inputs = ResolvedInputs(experiment.feature_sets, self.network)
        self.feature_sets, self.ablations = self.inputs.feature_sets, self.inputs.ablations
        self.stations = choose_stations(experiment.stations, self.network.stations)
        self._groups: dict[str, Group] = {}
        self._code: dict[Pair, str] = {}

        if NETWORK in self.stations:
            raise DataError(
                f"the station name '{NETWORK}' stands for the whole network. Give that station another one."
            )
        self._check_delays()
        pairs = self.pairs()
        if len(self.stations) * len(pairs) > MAX_CELLS:
            raise SpecError(f"the experiment has more than {MAX_CELLS:,} cells, the limit.")
        pooled = [pair for pair in pairs if self.models[pair[0]][0].pooled]
        self._held_out = self._stations_held_out(has_pooled=bool(pooled))
        self._group_stations(share_periods=bool(pooled))
        for stations in dict.fromkeys(group.stations for group in self._groups.values()) if pooled else ():
            if set(stations) <= self._held_out:
                self._skip(stations, pooled, "it is held out, and no station to train on shares its test period")
            else:
                self._add(tuple(sorted(stations, key=self._held_out.__contains__)), pooled)
        for station in self._groups:
            self._add((station,), [pair for pair in pairs if pair not in pooled])

        only_baselines = all(feature_set == BASELINE for _, feature_set in pairs)
        if not any(only_baselines or cell.feature_set != BASELINE for cell in self.cells):
            example = self.skipped[0]
            raise DataError(f"nothing can run. For example, {example.model} at {example.station}: {example.reason}.")

    def pairs(self) -> list[Pair]:
        """Every model with each of its feature sets."""
        pairs = []
        for name, (model, entry, _) in self.models.items():
            if name in BASELINES | CHEMISTRY_BASELINES:
                continue
            for whole in entry.feature_sets or self.experiment.feature_sets:
                pairs.append((name, whole))
                # Ozone cannot be taken from a model that reads it whatever the feature set says.
                pairs += [
                    (name, ablation.name)
                    for ablation in self.ablations.values()
                    if ablation.of == whole and not (ablation.without == OZONE and model.reads_ozone)
                ]
        in_use = {feature_set for _, feature_set in pairs} or self.feature_sets
        reads_chemistry = any(chemistry_forecasts(self.inputs.archive_columns(name)) for name in in_use)
        chemistry = [name for name in CHEMISTRY_BASELINES if reads_chemistry or name in self.experiment.models]
        return pairs + [(name, BASELINE) for name in (*BASELINES, *chemistry)]

    def panel(self, stations: tuple[str, ...]) -> Panel:
        """Built when needed and not kept, so that the driver holds the data once."""
        group = self._groups[stations[0]]
        neighbours = self.experiment.preprocessing.fill == "neighbours"
        panel = group.applied_to(
            self.network.panel(stations, self.inputs.columns, group.span, neighbours, self.inputs.archived)
        )
        return replace(panel, held_out=len(self._held_out.intersection(stations)) if len(stations) > 1 else 0)

    def table(self) -> pd.DataFrame:
        """A row per cell, with its number of trials or the reason why it is skipped."""
        rows = [
            (station, cell.model, cell.feature_set, cell.search.trials if station == cell.stations[0] else 0, "")
            for cell in self.cells
            for station in cell.stations
        ]
        rows += [(station, model, features, 0, reason) for station, model, features, reason in self.skipped]
        return pd.DataFrame(rows, columns=[*CELL, "trials", "skipped"]).sort_values(
            "station", kind="stable", ignore_index=True
        )

    def _check_delays(self) -> None:
        for entry in self.task.delay if isinstance(self.task.delay, dict) else ():
            if members(entry) == [entry] and entry not in self.network.columns:
                raise SpecError("task.delay: " + unknown("column", entry, self.network.columns))

    def _stations_held_out(self, has_pooled: bool) -> set[str]:
        if not (names := self.experiment.split.held_out):
            return set()
        if not has_pooled:
            raise SpecError("split.held_out keeps stations out of a pooled model's training. Add one, such as blend.")
        held_out = set(choose_stations(names, self.network.stations))
        self.notes.add(
            f"Pooled models never trained on {', '.join(sorted(held_out))}. Other models there, baselines too, did."
        )
        return held_out

    def _group_stations(self, share_periods: bool) -> None:
        """Give each station that can be scored its periods, and skip the others."""
        tests = {}
        for station in self.stations:
            if station not in self.network.with_ozone and self.experiment.stations:
                others = ", ".join(self.network.with_ozone)
                raise DataError(f"station '{station}' has no ozone values. These have: {others}.")
            try:
                if station not in self.network.with_ozone:
                    raise NotApplicable("no ozone values")
                group, splits, panel = self._group([station])
                if reason := splits.lack_of_ozone(panel, 0):
                    raise NotApplicable(reason)
            except NotApplicable as reason:
                self._skip((station,), self.pairs(), str(reason))
                continue
            self._groups[station], tests[station] = group, OwnTest.of(splits)

        def join(stations: Sequence[str]) -> tuple[Group, list[str]]:
            group, splits, panel = self._group(stations)
            return group, [one for position, one in enumerate(stations) if splits.lack_of_ozone(panel, position)]

        for group in shared_groups(tests, join) if share_periods else ():
            self._groups |= dict.fromkeys(group.stations, group)
        if share_periods and len(apart := {group.stations for group in self._groups.values()}) > 1:
            self.notes.add(
                "The stations' data ends at different times or differs much in length, so pooled models are fitted "
                f"apart to each of: {'; '.join(sorted(', '.join(stations) for stations in apart))}."
            )

    def _group(self, stations: Sequence[str]) -> tuple[Group, Splits, Panel]:
        span = self.network.span(stations)
        panel = self.network.panel(stations, (), span, ahead=self.inputs.archived)
        # Which stations are held out is a matter of a pooled model's panel, and changes no other cell.
        split = self.experiment.split.model_copy(update={"held_out": ()})
        group = Group(tuple(stations), span, split, days_with_ozone(panel) if len(stations) > 1 else None)
        splits = Splits(group.applied_to(panel), self.task, group.split, self.experiment.seed)
        return replace(group, split=splits.split), splits, panel

    def _add(self, stations: tuple[str, ...], pairs: list[Pair]) -> None:
        experiment, panel = self.experiment, self.panel(stations)
        check_metric(experiment.tuning.metric, self.task, panel.clock, self.goal.standard)
        splits = Splits(panel, self.task, self._groups[stations[0]].split, experiment.seed)
        self.notes.update(splits.notes)
        self.periods |= dict.fromkeys(stations, Periods.of(splits))
        fingerprint = cache(panel.fingerprint)
        for name, feature_set in pairs:
            model, entry, search = self.models[name]
            try:
                recipe = self._recipe(name, feature_set, panel, splits)
            except NotApplicable as reason:
                self._skip(stations, [(name, feature_set)], str(reason))
                continue
            columns = recipe.columns
            if (name, feature_set) not in self._code:
                self._code[name, feature_set] = key(code_key(recipe.model), *self.inputs.code_keys(recipe.features))
            if model.pretrained:
                self.notes.add(f"{name} is pretrained, and may have seen public data such as yours in its training.")
            self.notes.update(notes_on_inputs_ahead(feature_set, columns, panel, splits))
            read = [*map(fingerprint, columns.past), *(fingerprint(variable, ahead=True) for variable in columns.ahead)]
            self.cells.append(
                Cell(
                    stations=stations,
                    model=name,
                    feature_set=feature_set,
                    recipe=recipe,
                    split=splits.split if model.learns else splits.split.model_copy(update={"refit_every": None}),
                    seed=experiment.seed,
                    data=key(read),
                    code=self._code[name, feature_set],
                    search=search,
                    refits=splits.refits if model.learns else 1,
                    repeats=1 if feature_set == BASELINE else experiment.repeats,
                    goal=self.goal,
                    gpus=entry.gpus,
                    perfect_forecast=columns.ahead != columns.issued,
                )
            )

    def _recipe(self, name: str, feature_set: str, panel: Panel, splits: Splits) -> Recipe:
        model, entry, _ = self.models[name]
        if name in CHEMISTRY_BASELINES:
            issued = self.inputs.beside_chemistry(panel, splits)
            if name != "analog":
                issued = tuple(chemistry_forecasts(issued))
            as_issued = Preprocessing(bound_inputs=False)
            return Recipe(model, self.task, FeatureSet(), Columns(ahead=issued, issued=issued), as_issued)
        if feature_set == BASELINE:
            return Recipe(model, self.task, FeatureSet(), Columns(), Preprocessing())
        features = self.feature_sets[feature_set]
        features = features.model_copy(update={"select": entry.select or features.select, "ablate": False})
        columns = self.inputs.at(feature_set, panel, splits)
        if model.tabular and columns == Columns() and not (features.reads_ozone or features.calendar):
            raise NotApplicable("the feature set gives this model no input")
        return Recipe(
            model.with_selection(features.select), self.task, features, columns, self.experiment.preprocessing
        )

    def _skip(self, stations: tuple[str, ...], pairs: list[Pair], reason: str) -> None:
        self.skipped += [Skipped(station, *pair, reason) for station in stations for pair in pairs]


def _with_rule(experiment: Experiment, unit: str | None) -> Task:
    """The task names the MDA8 rule if its target needs it, or if no standard applies for lack of a unit."""
    task = experiment.task
    if task.mda8_rule or (task.target != "mda8" and unit):
        return task
    return task.model_copy(update={"mda8_rule": rule_of(experiment.standard)})
