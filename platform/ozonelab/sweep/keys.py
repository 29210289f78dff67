"""Keys: hashes of all that decides a result. What has a finished key is not run again."""

import hashlib
import json
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ozonelab.errors import ClusterError
from ozonelab.models.definition import Model
from ozonelab.own_sources import gather, parse

_ROOT = Path(__file__).parents[2]
_SHARED_CODE = ("ozonelab.sweep.trial", "ozonelab.sweep.scoring")
_LEFT_OUT = {f"ozonelab.models.{name}" for name in ("registry", "resolve", "own", "parameters")}
"""These choose or refuse models and settings, and what they choose is in the key by itself."""
_NUMERIC_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "lightgbm", "torch")
_PRETRAINED_LIBRARIES = ("chronos-forecasting", "transformers")


def key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(parts), sort_keys=True).encode()).hexdigest()[:24]


@cache
def versions() -> dict[str, str]:
    # A job on a cluster runs from shipped source, so ozonelab's own version cannot come from its metadata.
    from ozonelab import __version__

    return {"ozonelab": __version__} | {
        name: metadata.version(name) for name in (*_NUMERIC_LIBRARIES, "ray", "optuna", "mlflow")
    }


def check_versions(place: str, found: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    """Another release may give another result. A CPU and a CUDA build count as the same."""
    for name, version in wanted.items():
        if found[name].partition("+")[0] != version.partition("+")[0]:
            raise ClusterError(
                f"{place} has {name} {found[name]}, but the sweep was launched with {version}. Install the same "
                "version on both."
            )


def code_key(model: Model) -> str:
    """The code that computes a model's trials, the releases of the libraries under it, and how it is used.

    Comments, docstrings, ozonelab's version and the code of other models are no part of it.
    """
    family = model.family()
    paths = [one.path for one in family]
    ours = [path.partition(":")[0] for path in [*paths, *model.helpers()] if path.startswith("ozonelab.")]
    releases = [versions()[name].partition("+")[0] for name in _NUMERIC_LIBRARIES]
    releases += [metadata.version(name) for one in family if one.weights for name in _PRETRAINED_LIBRARIES]
    use = model.strategy, model.transforms, model.pooled, model.column_names, model.reads_gaps
    revisions = [one.revision for one in family]
    own = [own_code_key(one) for one in family if not one.is_shipped]
    return key(paths, [module_key(name) for name in (*_SHARED_CODE, *ours)], own, releases, use, revisions)


@cache
def module_key(module: str) -> str:
    """The code of one of ozonelab's modules, and of those that it imports."""
    return key(_code(gather([module], [_ROOT], _is_left_out)))


def _is_left_out(module: str) -> bool:
    return module in _LEFT_OUT or not module.startswith("ozonelab.")


def _code(sources: Mapping[str, str]) -> dict[str, str]:
    return {file: parse(text, file).code for file, text in sources.items()}


def own_code_key(model: Model) -> str:
    """A user's code and files, with the releases of the libraries and the modules of ours that the code imports."""
    imports = {name for file, text in model.sources.items() for name in parse(text, file).imports}
    packages = {name.partition(".")[0] for name in (*imports, model.path.partition(":")[0])}
    packages -= {"ozonelab", "sklearn", *_NUMERIC_LIBRARIES, *sys.stdlib_module_names}
    packages -= {Path(file).parts[0].removesuffix(".py") for file in model.sources}
    releases = {name: metadata.version(name) for package in packages for name in _distributions().get(package, ())}
    ours = [module_key(name) for name in sorted(imports) if not _is_left_out(name)]
    return key(_code(model.sources), model.files, releases, ours)


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
