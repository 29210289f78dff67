"""A user's own model, named by its import path or its file."""

import base64
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ozonelab.errors import SpecError, unknown
from ozonelab.models.capabilities import Capabilities
from ozonelab.models.definition import Model
from ozonelab.models.registry import COUNTERPARTS, MODELS
from ozonelab.own_sources import forget, gather, parse

_MOST_FILE_BYTES = 20_000_000
"""Declared files travel with every trial."""


def own_model(path: str, files: Sequence[str] = ()) -> Model:
    """`file.py:Class`, `package.module:Class` or `package.module.Class`. It reads `files`, and those it declares."""
    module, _, name = path.rpartition(":" if ":" in path else ".")
    for model in MODELS.values():
        if model.path == f"{module}:{name}" and not (model.inner or model.parts):
            return replace(model, params={}, space={})
    model = own_code(path)
    found = model.load()
    declared: dict[str, Any] = dict(_declared(found, path))
    model = replace(model, files=_read(model, [*files, *declared.pop("files", ())]))
    return replace(_by_kind(model, found, path), **declared)


def own_code(path: str, kind: str = "model") -> Model:
    """Any object of the user's, with the code that it needs. `load` gives the object, on any node."""
    module, _, name = path.rpartition(":" if ":" in path else ".")
    try:
        model = _from_file(Path(module), name, kind) if module.endswith(".py") else _from_module(module, name)
        forget(model.sources)
        model.load()
        model = _with_other_folders(model)  # only now is `sys.path` as the user's code leaves it
        model.load()
    except SpecError:
        raise
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise SpecError(f"cannot import the {kind} {path}: {type(error).__name__}: {error}") from None
    return model


def is_installed(path: Path) -> bool:
    """Whether a file or folder belongs to Python, an installed library or ozonelab, and not to the user."""
    return any(path.resolve().is_relative_to(folder) for folder in _installed_folders())


@cache
def _installed_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [one for one in sys.path if Path(one).name in ("site-packages", "dist-packages")]
    return [Path(one).resolve() for one in folders] + [Path(__file__).resolve().parents[1]]


def _by_kind(model: Model, found: Any, path: str) -> Model:
    from sklearn.base import BaseEstimator

    from ozonelab.models.forecaster import Forecaster

    cls = found if isinstance(found, type) else type(found)
    torch = sys.modules.get("torch")  # a module's class cannot exist without it
    if torch and issubclass(cls, torch.nn.Module) and not issubclass(cls, BaseEstimator):
        if found is not cls:
            raise SpecError(f"{path} is a torch module that is already built. Give its class, with params.")
        network = "ozonelab.models.deep.window:OwnNetwork"
        return Model(network, inner=model, tabular=False, prunable=True, gpu=True, memory_gb=1)
    if issubclass(cls, Forecaster):
        return replace(model, tabular=False, reads_ozone=True)
    if not all(hasattr(found, method) for method in ("fit", "predict", "get_params")):
        raise SpecError(
            f"{path} is neither a torch module nor a scikit-learn regressor, which has fit and predict and derives "
            "from sklearn.base.BaseEstimator."
        )
    shipped = _counterpart(found)
    return replace(model, strategy=shipped.strategy, rows=shipped.rows) if shipped else model


def _counterpart(found: Any) -> Model | None:
    """The shipped model that is the same estimator. A scikit-learn pipeline goes by its last step."""
    from sklearn.pipeline import Pipeline

    if isinstance(found, type) and issubclass(found, Pipeline):
        with suppress(TypeError):  # a subclass may bring its own steps
            found = found()
    if isinstance(found, Pipeline):
        found = found.steps[-1][1]
    for path, name in COUNTERPARTS.items():
        module, _, class_name = path.partition(":")
        library = sys.modules.get(module)
        if library and issubclass(found if isinstance(found, type) else type(found), getattr(library, class_name)):
            return MODELS[name]
    return None


def _declared(found: Any, path: str) -> Capabilities:
    given = getattr(found, "capabilities", {})
    try:
        return TypeAdapter(Capabilities).validate_python(given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0] if problem["loc"] else "capabilities"
        if problem["type"] == "extra_forbidden":
            raise SpecError(f"{path}: " + unknown("capability", name, Capabilities.__annotations__)) from None
        raise SpecError(f"{path}: {name}: {problem['msg']}.") from None


def _from_file(file: Path, name: str, kind: str) -> Model:
    if not file.is_file():
        raise SpecError(f"the {kind}'s file {file} does not exist.")
    taken = getattr(sys.modules.get(file.stem), "__spec__", None) or importlib.util.find_spec(file.stem)
    if file.stem in sys.stdlib_module_names or (taken and taken.origin and is_installed(Path(taken.origin))):
        raise SpecError(f"{file.name} would hide the installed module '{file.stem}'. Give the file another name.")
    # A file that imports from the package that it lies in is imported as a part of it.
    module, folder = file.stem, file.resolve().parent
    while (folder / "__init__.py").is_file():
        module, folder = f"{folder.name}.{module}", folder.parent
    package = re.escape(module.partition(".")[0])
    if not re.search(rf"^\s*(from \.|(from|import) {package}\b)", file.read_text(errors="replace"), re.MULTILINE):
        module, folder = file.stem, file.resolve().parent
    return _carried(f"{module}:{name}", [folder])


def _from_module(module: str, name: str) -> Model:
    folder = _folder_of(module)
    return _carried(f"{module}:{name}", [folder]) if folder else Model(f"{module}:{name}")


def _carried(path: str, folders: list[Path]) -> Model:
    sources = gather([path.partition(":")[0]], folders, lambda module: module.partition(".")[0] == "ozonelab")
    return Model(path, sources=sources, folders=tuple(map(str, folders)))


def _with_other_folders(model: Model) -> Model:
    """Add the user's modules that it imports from elsewhere on `sys.path`, and those that they import."""
    folders = [*map(Path, model.folders)]
    imports = {name for file, text in model.sources.items() for name in parse(text, file).imports}
    found = {_folder_of(package) for package in {name.partition(".")[0] for name in imports}}
    if new := sorted(folder for folder in found if folder and folder not in folders):
        return _with_other_folders(_carried(model.path, folders + new))
    return model


def _folder_of(module: str) -> Path | None:
    """The folder from which a module of the user's is imported. An installed one has none."""
    package = module.partition(".")[0]
    importlib.invalidate_caches()
    spec = None if package in sys.stdlib_module_names else PathFinder.find_spec(package)
    if not spec:
        return None
    location = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
    return None if is_installed(location) else location.resolve().parent


def _read(model: Model, names: list[str]) -> dict[str, str]:
    """The declared files, by their path from the model's first folder."""
    package = Path(*model.path.partition(":")[0].split(".")[:-1]) if model.folders else Path()
    folder = Path(model.folders[0]) if model.folders else Path()
    paths = {(package / name).as_posix(): folder / package / name for name in sorted(names)}
    for path in paths.values():
        if not path.is_file():
            raise SpecError(f"the model's file {path} does not exist.")
    if sum(path.stat().st_size for path in paths.values()) > _MOST_FILE_BYTES:
        raise SpecError(
            f"the model's files hold more than {_MOST_FILE_BYTES // 10**6} MB, and travel with every trial. Put them "
            "on every node, and declare their version as `revision` instead."
        )
    return {name: base64.b64encode(path.read_bytes()).decode() for name, path in paths.items()}
