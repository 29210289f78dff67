"""A fitted pipeline as a file: skops, which runs no code, or a pickle where the model is the user's own."""

import importlib
import io
import json
import pickle
import pkgutil
import sys
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from ozonelab.errors import TrackingError
from ozonelab.models.definition import Model
from ozonelab.operations.storage.class_names import current_path, is_ours, stable_name
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.preparation import Preparation

_TRUSTED = ("ozonelab.", "sklearn.", "lightgbm.", "numpy.", "scipy.", "collections.")
"""`current_path` has already refused the classes of ours that are no part of a model."""
_LOADS_TORCH = "sklearn.externals.array_api_compat.torch"


def runs_own_code(model: Model) -> bool:
    return any(one.sources or not one.path.startswith(_TRUSTED) for one in model.family())


def save_fit(pipeline: Pipeline, recipe: Recipe, path: Path) -> None:
    unfitted = vars(_preparation(recipe))
    learned = {
        name: value for name, value in vars(pipeline.preparation).items() if value is not unfitted.get(name, ...)
    }
    state = {"model": pipeline.model, "records": pipeline.records} | learned
    if runs_own_code(recipe.model):
        with path.open("wb") as stream:
            _Pickler(stream).dump(state)
    else:
        path.write_bytes(_renamed(_skops().dumps(state), stable_name, zipfile.ZIP_DEFLATED))


def load_fit(recipe: Recipe, path: Path) -> Pipeline:
    if runs_own_code(recipe.model):
        recipe.model.load_all()
        state = _Unpickler(io.BytesIO(path.read_bytes())).load()
    else:
        content = _renamed(path.read_bytes(), current_path, zipfile.ZIP_STORED)
        types = _skops().get_untrusted_types(data=content)
        if foreign := [name for name in types if not name.startswith(_TRUSTED)]:
            raise TrackingError(
                f"the registered model holds {foreign[0]}, which no ozonelab model does. It was not loaded."
            )
        state = _skops().loads(content, trusted=types)
    model, records, preparation = state.pop("model"), state.pop("records", None), _preparation(recipe)
    vars(preparation).update(state)
    return Pipeline(preparation, model, records)


@cache
def _skops() -> ModuleType:
    """On import, skops walks through all of scikit-learn. One of its packages would load PyTorch, for two seconds."""
    sys.modules.setdefault(_LOADS_TORCH, None)  # type: ignore[arg-type]  # None makes its import fail
    try:
        return importlib.import_module("skops.io")
    finally:
        if sys.modules.get(_LOADS_TORCH) is None:
            sys.modules.pop(_LOADS_TORCH, None)


def _preparation(recipe: Recipe) -> Preparation:
    return Preparation(recipe.task, recipe.features, recipe.columns, recipe.preprocessing)


def _renamed(skops_file: bytes, rename: Callable[[str], str], compression: int) -> bytes:
    """A skops file is a zip of arrays and `schema.json`, which names every object's class."""

    def with_new_class(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__module__"), str) and is_ours(node["__module__"]):
            node["__module__"], node["__class__"] = rename(f"{node['__module__']}:{node['__class__']}").split(":")
        return node

    result = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(skops_file)) as source,
        zipfile.ZipFile(result, "w", compression, compresslevel=1) as target,
    ):
        for name in source.namelist():
            content = source.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=with_new_class)).encode()
            target.writestr(name, content)
    return result.getvalue()


class _Pickler(cloudpickle.Pickler):
    def persistent_id(self, obj: Any) -> str | None:
        if isinstance(obj, type) and is_ours(obj.__module__):
            return stable_name(f"{obj.__module__}:{obj.__qualname__}")
        return None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return pkgutil.resolve_name(current_path(name))

    def find_class(self, module: str, name: str) -> Any:
        """Format 1 has no persistent ids. A function of ours, whose name is in lower case, is not looked up."""
        if is_ours(module) and name.lstrip("_")[0].isupper():
            return self.persistent_load(f"{module}:{name}")
        return super().find_class(module, name)
