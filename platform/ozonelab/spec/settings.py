"""Settings: single keys of an experiment file, as `--set` or the `settings` of the Python API give them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ozonelab.errors import SpecError, unknown
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.section import Section
from ozonelab.spec.task import FeatureSet
from ozonelab.spec.yaml_text import NAME_KEYS, parse_yaml

# A setting may leave out its section: `trials` is `tuning.trials`.
SECTION_OF = {
    key: section
    for section, field in Experiment.model_fields.items()
    if isinstance(field.default, Section)
    for key in type(field.default).model_fields
    if key not in Experiment.model_fields
}


def key_path(key: str) -> tuple[str, ...]:
    """The keys that lead from the top of an experiment file to a setting."""
    first, *rest = key.strip().split(".")
    first = first.lower()
    if first in SECTION_OF:
        return (SECTION_OF[first], first, *rest)
    if first not in Experiment.model_fields:
        nested = [f"feature_sets.NAME.{name}" for name in FeatureSet.model_fields]
        raise SpecError("--set: " + unknown("key", first, [*Experiment.model_fields, *SECTION_OF, *nested]))
    return (first, *rest)


def parse_settings(assignments: Sequence[str]) -> dict[str, Any]:
    """`key=value` texts. A value is YAML, except that a name stays as it was typed."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SpecError(f"--set takes key=value, as in --set tuning.trials=20, and not '{assignment}'.")
        path, text = key_path(key), text.strip()
        is_yaml = text.startswith(("[", "{", "'", '"')) or text in ("", "null", "true", "false")
        settings[key] = text if path[0] in NAME_KEYS and not is_yaml else parse_yaml(text, f"--set {key}", path)
    return settings


def settings_under(settings: Mapping[str, Any] | None, keys: Collection[str]) -> dict[str, Any]:
    """The settings that lie under one of these keys, such as `data` or `task.delay`."""
    return {
        key: value
        for key, value in (settings or {}).items()
        if any(f"{'.'.join(key_path(key))}.".lower().startswith(f"{wanted}.") for wanted in keys)
    }


def refuse_other_settings(settings: Mapping[str, Any] | None, applied: Collection[str], command: str) -> None:
    """Stop at a setting that would have no effect, because the command applies only those under `applied`."""
    used = settings_under(settings, applied)
    if ignored := [key for key in settings or {} if key not in used]:
        raise SpecError(
            f"`{command}` cannot apply the setting {ignored[0]}. It takes only those under: {', '.join(applied)}."
        )
