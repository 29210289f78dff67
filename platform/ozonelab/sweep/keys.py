"""Keys: hashes of all that decides a result. What has a finished key is not run again."""

import hashlib
import importlib.util
import json
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ozonelab.errors import ClusterError
from ozonelab.models.definition import Model
from ozonelab.models.sources import gather

_ROOT = Path(__file__).parents[2]
_SHARED_CODE = ("ozonelab.sweep.trial", "ozonelab.sweep.scoring")
_NUMERIC_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "lightgbm", "torch")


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
    """The code that computes a model's trials, and the releases of the libraries under it."""
    own = [one.sources or module_key(one.path.partition(":")[0]) for one in model.family()]
    releases = [versions()[name].partition("+")[0] for name in _NUMERIC_LIBRARIES]
    return key([one.path for one in model.family()], own, [module_key(name) for name in _SHARED_CODE], releases)


@cache
def module_key(module: str) -> str:
    package = module.partition(".")[0]
    if package == "ozonelab":
        return key(gather([module], _ROOT))
    found = importlib.util.find_spec(package)
    assert found is not None
    location = Path(next(iter(found.submodule_search_locations or [str(found.origin)])))
    if "site-packages" in location.parts:
        return key([metadata.version(name) for name in metadata.packages_distributions().get(package, [])])
    return key(gather([module], location.parent))
