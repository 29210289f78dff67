"""An experiment file, what it extends, and the user's overrides, as one validated experiment."""

import glob
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ozonelab.errors import SpecError, unknown
from ozonelab.home import user_path
from ozonelab.spec.experiment import Experiment
from ozonelab.spec.model_objects import entry_of, is_model_object, name_of
from ozonelab.spec.settings import SECTION_OF, key_path
from ozonelab.spec.shipped import shipped
from ozonelab.spec.values import listed
from ozonelab.spec.yaml_text import read_yaml

_ENTRIES = (("models",), ("feature_sets",))  # the keys of the mappings whose entries users name
_SUFFIXES = (".yaml", ".yml")


def load_experiment(
    name: str | Path | Mapping[str, Any] | None,
    settings: Mapping[str, Any] | None = None,
    models: Sequence[Any] | str = (),
) -> Experiment:
    """The experiment with this name or file, or with this content.

    `settings` maps dotted keys to values. `models` narrows the experiment to these, adding any that it lacks.
    Wherever a model is named, a class or a scikit-learn instance may stand.
    """
    if name is None or isinstance(name, Mapping):
        where, content = "", _extended(_normalise(dict(name or {}), Path(), "the experiment"), Path(), ())
    else:
        path = locate(name)
        where, content = f"{path.name}: ", _from_file(path, ())
    content = with_settings(content, settings or {})
    if models:
        known = content.get("models", {})
        names = [name for entry in listed(models) for name in (listed(entry) if isinstance(entry, str) else [entry])]
        chosen = _normalise({"models": names}, Path(), "--models")["models"]
        # A name picks the experiment's entry, while an object, which comes with `params`, replaces it.
        content["models"] = {name: one if "params" in one else known.get(name, one) for name, one in chosen.items()}
    return _validated(content, where)


def override(experiment: Experiment, settings: Mapping[str, Any]) -> Experiment:
    return _validated(with_settings(experiment.model_dump(mode="json", exclude_unset=True), settings), "")


def with_settings(content: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """An experiment file's content with these settings merged into it."""
    for key, value in settings.items():
        if key_path(key)[0] == "extends":
            raise SpecError("extends cannot be a setting. Write it in the experiment file.")
        for part in reversed(key_path(key)):
            value = {part: value}
        content = _merge(content, _normalise(value, Path(), "--set"), replace_search=".search." not in key)
    return content


def _validated(content: dict[str, Any], where: str) -> Experiment:
    try:
        return Experiment.model_validate(content)
    except ValidationError as error:
        raise SpecError(where + _explain(error)) from None


def locate(name: str | Path, folder: Path = Path()) -> Path:
    path = folder / user_path(name)
    if path.suffix.lower() in _SUFFIXES or len(Path(name).parts) > 1:
        if not path.is_file():
            raise SpecError(f"the experiment file {path} does not exist.")
        return path
    if str(name) in shipped():
        return shipped()[str(name)]
    for candidate in (path.with_name(path.name + suffix) for suffix in (*_SUFFIXES, "") if path.name):
        if candidate.is_file():
            return candidate
    raise SpecError(unknown("experiment", name, shipped()))


def experiment_name(name: str | Path | Mapping[str, Any]) -> str:
    """The name under which launches are stored, given that name, or the experiment or its file."""
    is_name = not isinstance(name, Mapping) and Path(name).suffix.lower() not in _SUFFIXES
    return str(name) if is_name else load_experiment(name).name


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"] if "[" not in str(part) and not isinstance(part, int))
    if problem["type"] == "literal_error":
        message = unknown("value", problem["input"], problem["ctx"]["expected"].split("'")[1::2])
    elif problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
    else:
        wanted = "Input should be a mapping of keys to values" if problem["type"] == "model_type" else problem["msg"]
        message = (
            f"{wanted.replace('Input should', 'should').replace('tuple', 'list')} (found {problem['input']!r:.60})"
        )
    return f"{where}: {message}" if where else message


def _from_file(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise SpecError(f"{path.name} extends itself.")
    content = {"name": path.stem} | _normalise(read_yaml(path), path.parent, path.name)
    return _extended(content, path.parent, (*children, path.resolve()))


def _extended(content: dict[str, Any], folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """The content on top of the experiment that it extends, if any."""
    parent = content.pop("extends", None)
    return _merge(_from_file(locate(str(parent), folder), children) if parent else {}, content)


class _Whole(dict):
    """A mapping that was written as a list, and so replaces the one that it extends."""


def _normalise(content: Any, folder: Path, where: str) -> dict[str, Any]:
    """One spelling for what has several, and paths that no longer depend on the file's folder."""
    if not isinstance(content, dict):
        raise SpecError(f"{where} must hold keys and values, such as `models: [ridge, rf]`.")
    content = {key: value for key, value in _lower_keys(content).items() if value is not None}
    if isinstance(content.get("data"), str | list):
        content["data"] = {"source": content["data"]}
    for section in {*SECTION_OF.values()} & content.keys():
        content[section] = _lower_keys(content[section])
    if isinstance(content.get("data"), dict) and (source := content["data"].get("source")):
        content["data"]["source"] = [
            _beside(str(one), folder) for one in (source if isinstance(source, list) else [source])
        ]
    if "feature_sets" in content:
        complete = partial(_feature_set_entry, folder=folder)
        content["feature_sets"] = _entries(content["feature_sets"], f"{where}: feature_sets", complete)
    if "models" in content:
        content["models"] = _entries(content["models"], f"{where}: models", partial(_model_entry, folder=folder))
    return content


def _entries(given: Any, where: str, completed: Callable[[str, Any], Any]) -> dict[str, Any]:
    """Entries by their names in lower case, from a mapping or a list."""
    given = [given] if is_model_object(given) else listed(given)
    entries: dict[str, Any]
    if isinstance(given, dict):
        entries, pairs = {}, list(given.items())
    elif isinstance(given, list | tuple):
        entries, pairs = _Whole(), [pair for item in given for pair in _named(item).items()]
    else:
        raise SpecError(f"{where} must be a list of names, or entries by name.")
    for name, entry in pairs:
        key, entry = str(name).strip().lower(), completed(str(name), {} if entry is None else _lower_keys(entry))
        if entries.setdefault(key, entry) != entry:
            raise SpecError(f"{where} has two entries called {key}. Give each a name of its own.")
    return entries


def _named(item: Any) -> dict[Any, Any]:
    if isinstance(item, dict):
        return item
    return {name_of(item): item} if is_model_object(item) else {str(item): None}


def _model_entry(name: str, entry: Any, folder: Path) -> Any:
    entry = {"model": entry} if is_model_object(entry) else entry
    if not isinstance(entry, dict):
        return entry
    if ":" in name:  # the name is lower-cased, which an import path does not survive
        entry = {"model": name} | entry
    if is_model_object(entry.get("model")):
        own = entry_of(entry["model"])
        entry = entry | {"model": own["model"], "params": own["params"] | entry.get("params", {})}
    # Weights that are not found beside the file may be a name on a model hub.
    if entry.get("weights") and (weights := folder / user_path(str(entry["weights"]))).exists():
        entry = entry | {"weights": str(weights.resolve())}
    return _with_code_path(entry, "model", folder)


def _feature_set_entry(_: str, entry: Any, folder: Path) -> Any:
    if not isinstance(entry, dict) or not isinstance(entry.get("derived"), dict):
        return entry
    derived = {name: _with_code_path(_lower_keys(one), "function", folder) for name, one in entry["derived"].items()}
    return entry | {"derived": derived}


def _with_code_path(entry: Any, key: str, folder: Path) -> Any:
    """The entry with the `file.py:name` under `key` made absolute. A module's name may stand for a file in `folder`."""
    if not isinstance(entry, dict) or ":" not in str(entry.get(key)):
        return entry
    module, _, attribute = str(entry[key]).rpartition(":")
    file = folder / (user_path(module) if module.endswith(".py") else module.replace(".", "/") + ".py")
    return entry | {key: f"{file.resolve()}:{attribute}"} if module.endswith(".py") or file.is_file() else entry


def _lower_keys(content: Any) -> Any:
    return {str(key).strip().lower(): value for key, value in content.items()} if isinstance(content, dict) else content


def _beside(source: str, folder: Path) -> str:
    """A path in a file is relative to that file. What is not found there may be the name of a data set."""
    path = folder / user_path(source)
    return str(path.absolute()) if path.exists() or glob.has_magic(source) or path.suffix else source


def _merge(
    base: dict[str, Any], change: dict[str, Any], replace_search: bool = True, keys: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Mappings are merged and all else is replaced. `false` removes an entry. `keys` lead to these two mappings."""
    merged = dict(base)
    for key, value in change.items():
        if value is False and keys in _ENTRIES:
            if key not in merged:
                raise SpecError(f"{keys[0]}: " + unknown("entry to remove", key, base))
            del merged[key]
        elif isinstance(value, dict):
            whole = (
                isinstance(value, _Whole) or (key == "search" and replace_search) or not isinstance(base.get(key), dict)
            )
            merged[key] = _merge({} if whole else base[key], value, replace_search, (*keys, key))
        else:
            merged[key] = value
    return merged
