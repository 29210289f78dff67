"""A fitted pipeline as a file. Reading one runs no stored code, unless the model is the user's own.

A plain fit holds only arrays, our own classes and scikit-learn's estimators, and is a pickle that can name nothing
else. Other fits, such as those with scikit-learn's trees, are left to skops, which is many times slower.
"""

import gzip
import importlib
import io
import json
import pickle
import pkgutil
import sys
import zipfile
from collections.abc import Callable
from functools import cache
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, Literal

import cloudpickle
import numpy as np

from ozonelab.errors import TrackingError
from ozonelab.models.definition import Model
from ozonelab.operations.storage.class_names import current_path, is_ours, stable_name
from ozonelab.pipeline.pipeline import Pipeline
from ozonelab.pipeline.recipe import Recipe
from ozonelab.samples.preparation import Preparation

_TRUSTED = ("ozonelab.", "sklearn.", "lightgbm.", "numpy.", "scipy.", "collections.")
"""`current_path` has already refused the classes of ours that are no part of a model."""
_LOADS_TORCH = "sklearn.externals.array_api_compat.torch"
_PLAIN_KINDS = "biufmM"
"""Of NumPy's types: truth values, numbers and times."""
_GZIP = b"\x1f\x8b"


def runs_own_code(model: Model) -> bool:
    return any(one.sources or not one.path.startswith(_TRUSTED) for one in model.family())


def fit_to_bytes(pipeline: Pipeline, recipe: Recipe) -> bytes:
    unfitted = vars(_preparation(recipe))
    learned = {
        name: value for name, value in vars(pipeline.preparation).items() if value is not unfitted.get(name, ...)
    }
    state, stream = {"model": pipeline.model, "records": pipeline.records} | learned, io.BytesIO()
    if runs_own_code(recipe.model):
        _Pickler(stream).dump(state)
        return stream.getvalue()
    try:
        _PlainPickler(stream).dump(state)
    except _NotPlain:
        return _renamed(_skops().dumps(state), stable_name, zipfile.ZIP_DEFLATED)
    return gzip.compress(stream.getvalue(), compresslevel=1, mtime=0)


def fit_from_bytes(content: bytes, recipe: Recipe) -> Pipeline:
    if runs_own_code(recipe.model):
        recipe.model.load_all()
        state = _Unpickler(io.BytesIO(content)).load()
    elif content.startswith(_GZIP):
        state = _PlainUnpickler(io.BytesIO(gzip.decompress(content))).load()
    else:
        content = _renamed(content, current_path, zipfile.ZIP_STORED)
        types = _skops().get_untrusted_types(data=content)
        if foreign := [name for name in types if not name.startswith(_TRUSTED)]:
            raise _refusal(foreign[0])
        state = _skops().loads(content, trusted=types)
    model, records, preparation = state.pop("model"), state.pop("records", None), _preparation(recipe)
    vars(preparation).update(state)
    return Pipeline(preparation, model, records)


def _refusal(name: str) -> TrackingError:
    return TrackingError(f"the registered model holds {name}, which no ozonelab model does. It was not loaded.")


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


class _NotPlain(Exception):
    pass


def _is_estimator(cls: object) -> bool:
    if not isinstance(cls, type) or not cls.__module__.startswith("sklearn."):
        return False
    from sklearn.base import BaseEstimator

    return issubclass(cls, BaseEstimator)


class _PlainPickler(pickle.Pickler):
    """Writes classes by name and arrays as their bytes, so that reading needs to look up no function."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=5)
        self._arrays: dict[int, tuple[object, tuple]] = {}
        """By id, so that a shared array is written once. The array is held, so that its id stays its own."""

    def persistent_id(self, obj: Any) -> tuple | None:
        if (type(obj) is np.ndarray or isinstance(obj, np.generic)) and obj.dtype.kind in _PLAIN_KINDS:
            if id(obj) not in self._arrays:
                order: Literal["C", "F"] = "F" if obj.flags.f_contiguous else "C"
                self._arrays[id(obj)] = obj, (obj.tobytes(order), obj.dtype.str, obj.shape, order)
            return "array" if type(obj) is np.ndarray else "scalar", self._arrays[id(obj)][1]
        if not isinstance(obj, type | FunctionType | BuiltinFunctionType):
            return None
        if isinstance(obj, type) and is_ours(obj.__module__):
            return "class", stable_name(f"{obj.__module__}:{obj.__qualname__}")
        if _is_estimator(obj):
            return "class", f"{obj.__module__}:{obj.__qualname__}"
        raise _NotPlain

    def reducer_override(self, obj: Any) -> Any:
        """Asked of all but Python's own values and containers. Another library's object may name anything."""
        if is_ours(type(obj).__module__) or _is_estimator(type(obj)):
            return NotImplemented
        raise _NotPlain


class _PlainUnpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self._arrays: dict[int, tuple[tuple, np.ndarray]] = {}

    def persistent_load(self, stored: tuple[str, Any]) -> Any:
        kind, content = stored
        if kind != "class":
            if id(content) not in self._arrays:
                values, dtype, shape, order = content
                # `frombuffer` refuses arrays of objects.
                self._arrays[id(content)] = content, np.frombuffer(bytearray(values), dtype).reshape(shape, order=order)
            array = self._arrays[id(content)][1]
            return array if kind == "array" else array[()]
        module = content.partition(":")[0]
        if is_ours(module):
            return pkgutil.resolve_name(current_path(content))
        if module.startswith("sklearn.") and _is_estimator(cls := pkgutil.resolve_name(content)):
            return cls
        raise _refusal(content)

    def find_class(self, module: str, name: str) -> Any:
        raise _refusal(f"{module}.{name}")
