"""An entry of an experiment file as a model, with every setting checked before anything runs."""

import inspect
from dataclasses import replace
from typing import Any

from ozonelab.errors import SpecError
from ozonelab.models import parameters
from ozonelab.models.definition import Model, take_part
from ozonelab.models.pretrained.weights import pin, require_library
from ozonelab.models.registry import bagged, find
from ozonelab.spec.methods import DEPARTURES, Strategy, Transform
from ozonelab.spec.models import ModelEntry, Range
from ozonelab.spec.task import FeatureSet, Task

_SET_BY_ENTRY = ("cpus", "memory_gb", "strategy", "transform", "pooled", "column_names", "weights", "revision")


def resolve(name: str, entry: ModelEntry, task: Task) -> Model:
    model = find(entry.model or name, entry.files)
    if task.horizon > 1 and (entry.strategy or model.strategy) == Strategy.LEAD_INPUT:
        model = replace(model, params=model.params | model.with_leads)
    if entry.bagged:
        model = bagged(model)
    if not model.tabular and (entry.strategy or entry.column_names):
        raise SpecError("strategy and column_names are settings of tabular models, and this one is not.")
    if (entry.pooled or model.pooled) and not _can_be_pooled(model):
        raise SpecError("this model takes one station at a time. Tabular models and your own Forecaster can be pooled.")
    if entry.weights and not model.weights:
        raise SpecError("weights are a setting of chronos2 and chronos_bolt.")
    model = replace(model, **{key: getattr(entry, key) for key in _SET_BY_ENTRY if getattr(entry, key) is not None})
    _check_transforms(model)
    if model.weights:
        require_library()
        if entry.params.keys() & {"weights", "revision"} or (entry.search or {}).keys() & {"weights", "revision"}:
            raise SpecError("write weights and revision beside params, not in it.")
        weights, revision = pin(model.weights, model.revision)
        model = replace(model, weights=weights, revision=revision)
    _check_parameters(model, entry)
    return model


def for_features(model: Model, task: Task, features: FeatureSet) -> Model:
    """The model with the defaults that suit a feature set, which its ablations keep.

    One origin a day and nothing known ahead leave little to learn, and a smaller model learns it as well.
    """
    is_daily = task.origin_hour is not None and task.horizon > 1
    from_past = features.ozone_lags and features.calendar and not features.known_ahead
    takes_defaults = model.strategy == Strategy.LEAD_INPUT and model.transform is None and not model.pooled
    if not (model.from_past and is_daily and from_past and takes_defaults):
        return model
    return replace(model, params=model.params | model.from_past, transform=(Transform.ANOMALY,))


def _can_be_pooled(model: Model) -> bool:
    """A torch module's training loop reads one station, as the shipped series models do."""
    family = model.family()
    if any(one.prunable for one in family):
        return False
    return model.tabular or model.pooled or not family[-1].is_shipped


def _check_transforms(model: Model) -> None:
    departures = DEPARTURES.intersection(model.transforms)
    if len(departures) > 1:
        raise SpecError("transform: give fade or anomaly, not both.")
    if departures and (not model.tabular or model.strategy == Strategy.RECURSIVE):
        raise SpecError(f"transform: {min(departures)} is for tabular models with the strategy lead_input or per_lead.")
    if model.transforms and model.parts:
        raise SpecError("a blend takes no transform, as its parts scale ozone themselves.")


def _check_parameters(model: Model, entry: ModelEntry) -> None:
    candidates = {name: _candidates(values) for name, values in (entry.search or {}).items()}
    candidates |= {name: [value] for name, value in entry.params.items()}
    for name, values in candidates.items():
        for value in values:
            check_values(model, {name: value})
    # Building imports the model's library, so it is left to names that the registry cannot vouch for.
    if not candidates.keys() <= {*model.params, *model.space}:
        model.build({name: values[0] for name, values in candidates.items()})


def check_values(model: Model, params: dict[str, Any]) -> None:
    """Refuse a value that a shipped model cannot take. What a user's own class takes is its own affair."""
    params = dict(params)
    for part, one in model.parts.items():
        check_values(one, take_part(params, part))
    family = model.family()
    if model.parts or all(one.is_shipped for one in family):
        parameters.check(family[0 if model.parts else -1].path.partition(":")[2], params)
    elif model.inner:
        ours = inspect.signature(model.load()).parameters
        parameters.check("", {name: value for name, value in params.items() if name in ours})


def _candidates(values: Range | list[Any]) -> list[Any]:
    """A list's values, or a range's ends and, if it is of real numbers, one between them."""
    if not isinstance(values, Range):
        return values
    if isinstance(values.low, int) and isinstance(values.high, int):
        return [values.low, values.high]
    return [values.low, values.high, values.low + (values.high - values.low) / 3]
