"""Save a launch as one folder for a reviewer, and repeat it from there."""

import base64
import io
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from ozonelab.api import own_code
from ozonelab.api.launch import run
from ozonelab.api.observations import Data, sources
from ozonelab.data.export import to_csv_text
from ozonelab.data.sources.datasets import DATASETS
from ozonelab.errors import DataError, SpecError, TrackingError
from ozonelab.evaluation.launch import CELL
from ozonelab.home import user_path
from ozonelab.spec.loading import experiment_name
from ozonelab.spec.yaml_text import parse_yaml, to_yaml
from ozonelab.tracking.launches import stored_launch
from ozonelab.tracking.store import plain_errors

_SCORES = ["n", "rmse", "mae", "crps", "brier", "mda8_rmse", "val_rmse", "val_mae"]
_SECRET_KEY = re.compile(r"(^|_)(token|secret|password|passwd|credentials?|(api|access|private)_?key)$", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_ABSOLUTE = re.compile(r"(~?/|[A-Za-z]:[\\/])\S")
_PRIVATE_IN_CODE = re.compile(
    rb"""["'](~/|/\w+/|[A-Za-z]:\\)|://[^/\s]*@|(token|secret|password|api_?key)\w*\s*=\s*["']|pickle\.loads""", re.I
)
_README = """\
# {name}, launch {number}

To repeat this launch and compare its scores with `results.csv`, in Python {python}:

    pip install -r requirements.txt
    ozonelab repeat .{data_option}

The data was: {source}. `bundle.json` has its fingerprints.
Repeating runs any code in this folder, so read that first.
"""


class Manifest(BaseModel):
    name: str
    launch: int
    needs_data: bool
    """False if the launch read only named data sets."""
    data: dict[str, str]
    """By station, its period and a fingerprint of its values."""
    versions: dict[str, str]


@dataclass(frozen=True)
class Bundled:
    folder: Path
    warnings: list[str]


@dataclass(frozen=True)
class Repeated:
    name: str
    """The new experiment that holds the repetition."""
    cells: int
    differences: pd.DataFrame
    """`station`, `model`, `feature_set`, `score`, `saved` and `repeated`, for each score that does not agree."""
    changes: list[str]
    """How the data and the versions differ from those that were saved."""

    @property
    def agrees(self) -> bool:
        return self.differences.empty


@plain_errors()
def bundle(experiment: str | Path, out: str | Path, *, launch: int | None = None) -> Bundled:
    """Write the launch's experiment, own code, scores, versions and data fingerprints into a new folder."""
    folder = user_path(out)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SpecError(f"{folder} exists already. Name another folder with --out.")
    stored = stored_launch(experiment_name(experiment), launch)
    if stored.format == 1:
        raise TrackingError(f"launch {stored.number} is too old to hold its code. Run the experiment again.")
    provenance = stored.provenance
    content = parse_yaml(stored.read("experiment.yaml").decode(), "the stored experiment")
    read_from = content.setdefault("data", {}).pop("source", ["demo"])
    needs_data = not read_from or not set(read_from) <= set(DATASETS)
    content["data"]["source"] = [PurePath(source).name for source in read_from]
    files, references = _code_files(own_code.parse_own_code(stored.read(own_code.FILE)))
    warnings = [
        f"{file} may hold a path of this machine or a secret. Read it before you share the folder."
        for file, text in files.items()
        if file.endswith(".py") and _PRIVATE_IN_CODE.search(text)
    ]
    manifest = Manifest(
        name=stored.name,
        launch=stored.number,
        needs_data=needs_data,
        data=provenance.data,
        versions=provenance.versions,
    )
    libraries = {name: version.partition("+")[0] for name, version in manifest.versions.items() if name != "Python"}
    texts = {
        "experiment.yaml": to_yaml(_portable(content, references, "", warnings)),
        "results.csv": _scores_text(stored.table("results")),
        "bundle.json": manifest.model_dump_json(indent=1),
        "requirements.txt": "".join(f"{name}=={version}\n" for name, version in libraries.items()),
        "README.md": _README.format(
            name=stored.name,
            number=stored.number,
            python=manifest.versions["Python"],
            data_option=" --data FILES" if needs_data else "",
            source=provenance.source,
        ),
    }
    _write_folder(folder, files | {name: text.encode() for name, text in texts.items()})
    return Bundled(folder, warnings)


def repeat(
    folder: str | Path, data: Data = None, *, tolerance: float = 0.001, workers: int | None = None, quiet: bool = False
) -> Repeated:
    """Run a bundle's launch afresh. Its scores agree if each is within `tolerance`, as a share, of the saved one."""
    if not 0 <= tolerance < 1:
        raise SpecError("the tolerance is a share, such as 0.001.")
    folder = user_path(folder).resolve()
    try:
        manifest = Manifest.model_validate_json((folder / "bundle.json").read_bytes())
        saved = _scores((folder / "results.csv").read_text(encoding="utf-8"))
    except (OSError, ValidationError, ValueError, KeyError):
        raise DataError(f"{folder} is not a whole folder as `ozonelab bundle` writes it.") from None
    if manifest.needs_data and not sources(data):
        raise SpecError(f"give the launch's data with --data. {folder / 'README.md'} says which it was.")
    # Under a name of its own, so that nothing is reused from an earlier launch.
    name = f"{manifest.name[:70]}_repeat_{time.strftime('%Y%m%d_%H%M%S')}"
    code_folders = [str(path) for path in sorted(folder.glob("code*"))]
    sys.path[:0] = code_folders
    try:
        finished = run(folder / "experiment.yaml", data, settings={"name": name}, workers=workers, quiet=quiet)
    finally:
        sys.path[:] = [entry for entry in sys.path if entry not in code_folders]
    both = pd.concat({"saved": saved, "repeated": _scores(_scores_text(finished.results))}, axis=1)
    agree = np.isclose(both["repeated"], both["saved"], rtol=tolerance, atol=1e-9, equal_nan=True)
    with plain_errors():
        now = stored_launch(name).provenance
    changes = [
        f"{what}: {then.get(what, 'none')} then, {present.get(what, 'none')} now"
        for then, present in ((manifest.data, now.data), (manifest.versions, now.versions))
        for what in then | present
        if then.get(what) != present.get(what)
    ]
    return Repeated(name, len(saved.index.droplevel("score").unique()), both[~agree].reset_index(), changes)


def _code_files(codes: list[own_code.OwnCode]) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files by their path in the bundle, and for each reference in the experiment its new spelling."""
    files: dict[str, bytes] = {}
    references = {}
    for number, code in enumerate(codes, 1):
        # A declared file may lie above its model, which must not lead out of the bundle.
        own = {file: base64.b64decode(text) for file, text in code.files.items()}
        if any(PurePath(file).is_absolute() or ".." in PurePath(file).parts for file in own):
            raise SpecError(f"{code.path} reads a file outside its own folder. Move it there, and run it again.")
        clashes = any(files.get(f"code/{file}", content) != content for file, content in own.items())
        root = f"code_{number}" if clashes else "code"
        files |= {f"{root}/{file}": content for file, content in own.items()}
        module, _, name = code.path.partition(":")
        references[code.reference] = f"{root}/{module}.py:{name}" if f"{module}.py" in own else code.path
    return files, references


def _portable(value: Any, references: dict[str, str], where: str, warnings: list[str]) -> Any:
    """An experiment's content with its code inside the bundle, and without other paths, logins and secrets."""
    if isinstance(value, dict):
        kept = {}
        for key, item in value.items():
            if isinstance(item, str) and _SECRET_KEY.search(str(key)):
                warnings.append(f"{where}{key} was left out, as it looks like a secret.")
            else:
                # A model without a name of its own is called by its path.
                name = PurePath(key).name if where == "models." and _ABSOLUTE.match(key) else key
                kept[name] = _portable(item, references, f"{where}{key}.", warnings)
        return kept
    if isinstance(value, list):
        return [_portable(item, references, where, warnings) for item in value]
    if not isinstance(value, str):
        return value
    if value in references:
        return references[value]
    shown = PurePath(value).name if _ABSOLUTE.match(value) else _LOGIN.sub("", value)
    if shown != value:
        warnings.append(f"{where.rstrip('.')} was shortened to {shown}. Whoever repeats the launch must complete it.")
    return shown


def _scores_text(results: pd.DataFrame) -> str:
    """Without reasons and parameters, which may quote paths."""
    numbers = [name for name in results.select_dtypes("number") if not name.endswith("_seconds")]
    models = results["model"].astype(str).map(lambda name: PurePath(name).name if _ABSOLUTE.match(name) else name)
    return to_csv_text(results.assign(model=models)[[*CELL, "status", *numbers]])


def _scores(text: str) -> pd.Series:
    table = pd.read_csv(io.StringIO(text), dtype=dict.fromkeys(CELL, str), keep_default_na=False, na_values=[""])
    scores = table.melt(CELL, [name for name in _SCORES if name in table], "score")
    return scores.set_index([*CELL, "score"])["value"].astype(float)


def _write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """The folder appears only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch) / "bundle"
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        draft.replace(folder)
