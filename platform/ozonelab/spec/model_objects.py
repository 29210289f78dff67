"""Classes and instances as models: each becomes the entry that an experiment file would hold."""

import base64
import hashlib
import inspect
import io
import os
import sys
from pathlib import Path
from typing import Any

import cloudpickle

from ozonelab.errors import SpecError
from ozonelab.home import home

# What no import can reach is written to a file, which travels to workers and champions like any model of a user's.
_MODULE = '''\
"""A model that was given to ozonelab as a Python object."""

import base64
import copy
import functools
import inspect
import pickle
{imports}
_base, _params = pickle.loads(base64.b64decode("{pickled}"))


class {name}(_base):
    @functools.wraps(_base.__init__)
    def __init__(self, *args, **kwargs):
        given = inspect.signature(_base.__init__).bind_partial(self, *args, **kwargs).arguments
        super().__init__(*args, **kwargs, **{{k: copy.deepcopy(v) for k, v in _params.items() if k not in given}})
'''


def is_model_object(given: Any) -> bool:
    return isinstance(given, type) or hasattr(given, "fit")


def name_of(model: Any) -> str:
    return (model if isinstance(model, type) else type(model)).__name__


def entry_of(model: Any) -> dict[str, Any]:
    """`model` and `params`. Of an instance only the parameters count, not what it may have learned."""
    cls = model if isinstance(model, type) else type(model)
    params = {} if model is cls else _changed_params(model)
    plain = {name: value for name, value in params.items() if _is_plain(value)}
    others = {name: value for name, value in params.items() if name not in plain}
    path = _import_path(cls)
    return {"model": path if path and not others else _written(cls, others), "params": plain}


def _changed_params(model: Any) -> dict[str, Any]:
    if not hasattr(model, "get_params"):
        raise SpecError(
            f"give the class {name_of(model)} and its `params`: an instance needs scikit-learn's get_params."
        )
    defaults = {name: parameter.default for name, parameter in inspect.signature(type(model)).parameters.items()}
    return {
        name: value
        for name, value in model.get_params(deep=False).items()
        if value is not defaults.get(name) and not (_is_plain(value) and value == defaults.get(name))
    }


def _is_plain(value: Any) -> bool:
    """Whether YAML can hold it as it is."""
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _import_path(cls: type) -> str | None:
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None)
    if cls.__module__ == "__main__" or not file or getattr(module, cls.__name__, None) is not cls:
        return None
    is_lone_file = "." not in cls.__module__ and Path(file).stem == cls.__module__
    return f"{file if is_lone_file and 'site-packages' not in file else cls.__module__}:{cls.__name__}"


class _Pickler(cloudpickle.Pickler):
    """Notes the modules that a pickle needs. Naming them in imports makes the user's own travel with the model."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if inspect.ismodule(obj):
            self.modules.add(obj.__name__)
        elif reduced is NotImplemented and (inspect.isclass(obj) or inspect.isfunction(obj)):  # pickled by its name
            self.modules.add(obj.__module__)
        return reduced


def _written(cls: type, params: dict[str, Any]) -> str:
    """A class that is pickled by value gets a new file, and so runs again, in each Python session."""
    stream = io.BytesIO()
    pickler = _Pickler(stream)
    try:
        pickler.dump((cls, params))
    except Exception as error:  # pickling runs the user's code
        raise SpecError(f"the model {cls.__name__} cannot be sent to the workers: {error}") from None
    pickled = stream.getvalue()
    imports = "".join(f"import {module}\n" for module in sorted(pickler.modules - {"__main__"}))
    text = _MODULE.format(name=cls.__name__, imports=imports, pickled=base64.b64encode(pickled).decode())
    file = home() / "models" / f"object_{hashlib.sha256(pickled).hexdigest()[:16]}.py"
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)
    return f"{file}:{cls.__name__}"
