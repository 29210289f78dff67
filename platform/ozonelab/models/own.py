"""A user's own model, named by its import path or its file."""

import importlib.util
import sys
from dataclasses import replace
from pathlib import Path

from ozonelab.errors import SpecError
from ozonelab.models.definition import Model
from ozonelab.models.sources import gather


def own_model(path: str) -> Model:
    """`file.py:Class`, `package.module:Class` or `package.module.Class`."""
    module, _, name = path.rpartition(":" if ":" in path else ".")
    try:
        model = _from_file(Path(module), name) if module.endswith(".py") else Model(f"{module}:{name}")
        cls = model.load()
    except SpecError:
        raise
    except Exception as error:  # importing runs the user's code
        raise SpecError(f"cannot import the model {path}: {type(error).__name__}: {error}") from None
    bases = {f"{base.__module__}:{base.__name__}" for base in getattr(cls, "__mro__", ())}
    if "torch.nn.modules.module:Module" in bases:
        return Model(
            "ozonelab.models.deep.window:OwnNetwork", inner=model, tabular=False, prunable=True, gpu=True, memory_gb=1
        )
    if "ozonelab.models.forecaster:Forecaster" in bases:
        return replace(model, tabular=False, reads_ozone=True)
    if not all(hasattr(cls, method) for method in ("fit", "predict", "get_params")):
        raise SpecError(
            f"{path} is neither a torch module nor a scikit-learn regressor, "
            "which has fit and predict and derives from "
            "sklearn.base.BaseEstimator."
        )
    return model


def _from_file(file: Path, name: str) -> Model:
    if not file.is_file():
        raise SpecError(f"the model's file {file} does not exist.")
    taken = getattr(sys.modules.get(file.stem), "__spec__", None) or importlib.util.find_spec(file.stem)
    if taken and (file.stem in sys.stdlib_module_names or "site-packages" in str(taken.origin)):
        raise SpecError(f"{file.name} would hide the installed module '{file.stem}'. Give the file another name.")
    return Model(f"{file.stem}:{name}", sources=gather([file.stem], file.parent))
