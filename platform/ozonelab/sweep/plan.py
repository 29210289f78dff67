"""An experiment and its data, as a list of cells. Every mistake is found here, before anything starts."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from ozonelab.data.store import StationStore
from ozonelab.errors import DataError, SpecError, some, unknown
from ozonelab.evaluation.launch import BASELINE, CELL, NETWORK
from ozonelab.models.definition import Model
from ozonelab.models.registry import BASELINES, CHEMISTRY_BASELINES
from ozonelab.models.resolve import for_features, resolve
from ozonelab.pipeline.daily import Goal
from ozonelab.pipeline.days import check_metric
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.ablations import OZONE
from ozonelab.samples.columns import Columns, chemistry_forecasts, members
from ozonelab.samples.network import Network
from ozonelab.samples.panel import Panel
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.models import ModelEntry
from ozonelab.spec.stations import choose_stations
from ozonelab.spec.task import FeatureSet, Preprocessing, Task
from ozonelab.spread import Spread
from ozonelab.standards.limits import rule_of
from ozonelab.sweep.cell import Cell
from ozonelab.sweep.inputs import ResolvedInputs
from ozonelab.sweep.kept_survey import survey_of
from ozonelab.sweep.keys import code_key, key
from ozonelab.sweep.periods import Group, Periods
from ozonelab.sweep.space import Search
from ozonelab.sweep.survey import BESIDE_CHEMISTRY, CHEMISTRY, PanelFacts, Surveyor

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

    def __init__(
        self, experiment: Experiment, models: Models, observations: StationStore, spread: Spread = map
    ) -> None:
        self.experiment, self.models, self.observations = experiment, models, observations
        self.task = _with_rule(experiment, observations.unit)
        self.network = Network(observations, self.task)
        self.goal = Goal.of(experiment, observations.unit)
        self.cells: list[Cell] = []
        self.skipped: list[Skipped] = []
        self.notes: set[str] = set()
        self.periods: dict[str, Periods] = {}
        self.inputs = ResolvedInputs(experiment.feature_sets, self.network)
        self.feature_sets, self.ablations = self.inputs.feature_sets, self.inputs.ablations
        self.stations = choose_stations(experiment.stations, self.network.stations)
        self._recipes: dict[Pair, tuple[Recipe, Search, str]] = {}

        self._check_stations()
        self._check_delays()
        clock = self.network.clock(observations.index[self.stations[0]].first)
        check_metric(experiment.tuning.metric, self.task, clock, self.goal.standard)
        pairs = self.pairs()
        if len(self.stations) * len(pairs) > MAX_CELLS:
            raise SpecError(f"the experiment has more than {MAX_CELLS:,} cells, the limit.")
        pooled = [pair for pair in pairs if self.models[pair[0]][0].pooled]
        at_stations = [pair for pair in pairs if pair not in pooled]
        self._surveyor = Surveyor(
            self.inputs,
            # Which stations are held out is a matter of a pooled model's panel, and changes no other cell.
            experiment.split.model_copy(update={"held_out": ()}),
            experiment.seed,
            neighbours=experiment.preprocessing.fill == "neighbours",
            held_out=self._stations_held_out(has_pooled=bool(pooled)),
            at_stations=tuple(dict.fromkeys(map(_what_is_read, at_stations))),
            pooled=tuple(dict.fromkeys(map(_what_is_read, pooled))),
        )
        survey = survey_of(self._surveyor, self.network, self.stations, spread)
        self._groups = {station: group for group in survey.groups for station in group.stations}
        for station, reason in survey.unusable.items():
            self._skip((station,), pairs, reason)
        if pooled:
            self._note_groups(survey.groups, pooled)
        for facts in survey.panels:
            self._add(facts, pooled if facts.pooled else at_stations)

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
        """Built when needed, and not kept."""
        return self._surveyor.panel(self.network, stations, self._groups[stations[0]])

    def panel_source(self, stations: tuple[str, ...]) -> Callable[[], Panel]:
        """Holds these stations' data and no more, and builds their panel wherever it is sent."""
        return self._surveyor.panel_source(self.network, stations, self._groups[stations[0]])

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

    def _check_stations(self) -> None:
        if NETWORK in self.stations:
            raise DataError(
                f"the station name '{NETWORK}' stands for the whole network. Give that station another one."
            )
        with_ozone = self.network.with_ozone
        if self.experiment.stations and (without := [name for name in self.stations if name not in with_ozone]):
            raise DataError(f"station '{without[0]}' has no ozone values. These have: {some(list(with_ozone))}.")

    def _stations_held_out(self, has_pooled: bool) -> tuple[str, ...]:
        if not (names := self.experiment.split.held_out):
            return ()
        if not has_pooled:
            raise SpecError("split.held_out keeps stations out of a pooled model's training. Add one, such as blend.")
        held_out = sorted(set(choose_stations(names, self.network.stations)))
        self.notes.add(f"Pooled models never trained on {some(held_out)}. Other models there, baselines too, did.")
        return tuple(held_out)

    def _note_groups(self, groups: list[Group], pooled: list[Pair]) -> None:
        for group in groups:
            if set(group.stations) <= set(self._surveyor.held_out):
                self._skip(group.stations, pooled, "it is held out, and no station to train on shares its test period")
        if len(groups) > 1:
            self.notes.add(
                "The stations' data ends at different times or differs much in length, so pooled models are fitted "
                f"apart to each of: {some(sorted(some(group.stations) for group in groups), '; ')}."
            )

    def _add(self, facts: PanelFacts, pairs: list[Pair]) -> None:
        experiment, stations = self.experiment, facts.stations
        split = self._groups[stations[0]].split
        fitted_once = split.model_copy(update={"refit_every": None})
        self.notes.update(facts.notes)
        self.periods |= dict.fromkeys(stations, facts.periods)
        for pair in pairs:
            name, feature_set = pair
            model, entry, _ = self.models[name]
            reads, (recipe, search, code) = facts.reads[_what_is_read(pair)], self._recipe(pair)
            columns, features = reads.columns, recipe.features
            has_no_input = model.tabular and columns == Columns() and not (features.reads_ozone or features.calendar)
            if reads.skipped or has_no_input:
                self._skip(stations, [pair], reads.skipped or "the feature set gives this model no input")
                continue
            if model.pretrained:
                self.notes.add(f"{name} is pretrained, and may have seen public data such as yours in its training.")
            self.notes.update(reads.notes)
            self.cells.append(
                Cell(
                    stations=stations,
                    model=name,
                    feature_set=feature_set,
                    recipe=replace(recipe, columns=columns),
                    split=split if model.learns else fitted_once,
                    seed=experiment.seed,
                    data=reads.fingerprint,
                    code=code,
                    search=search,
                    refits=facts.refits if model.learns else 1,
                    repeats=1 if feature_set == BASELINE else experiment.repeats,
                    goal=self.goal,
                    gpus=entry.gpus,
                    perfect_forecast=columns.ahead != columns.issued,
                )
            )

    def _recipe(self, pair: Pair) -> tuple[Recipe, Search, str]:
        """Without the columns, which depend on the station, and with its search and the key of its code."""
        if pair not in self._recipes:
            name, feature_set = pair
            model, entry, _ = self.models[name]
            if feature_set == BASELINE:
                as_issued = name in CHEMISTRY_BASELINES
                features, preprocessing = FeatureSet(), Preprocessing(bound_inputs=not as_issued)
            else:
                features, preprocessing = self.feature_sets[feature_set], self.experiment.preprocessing
                features = features.model_copy(update={"select": entry.select or features.select, "ablate": False})
                whole = self.feature_sets[self.ablations[feature_set].of] if feature_set in self.ablations else features
                model = for_features(model, self.task, whole).with_selection(features.select)
            code = key(code_key(model), *self.inputs.code_keys(features))
            search = Search.of(model, entry, self.experiment.tuning)
            self._recipes[pair] = Recipe(model, self.task, features, Columns(), preprocessing), search, code
        return self._recipes[pair]

    def _skip(self, stations: tuple[str, ...], pairs: list[Pair], reason: str) -> None:
        self.skipped += [Skipped(station, *pair, reason) for station in stations for pair in pairs]


def _what_is_read(pair: Pair) -> str:
    model, feature_set = pair
    if model not in CHEMISTRY_BASELINES:
        return feature_set
    return BESIDE_CHEMISTRY if model == "analog" else CHEMISTRY


def _with_rule(experiment: Experiment, unit: str | None) -> Task:
    """The task names the MDA8 rule if its target needs it, or if no standard applies for lack of a unit."""
    task = experiment.task
    if task.mda8_rule or (task.target != "mda8" and unit):
        return task
    return task.model_copy(update={"mda8_rule": rule_of(experiment.standard)})
