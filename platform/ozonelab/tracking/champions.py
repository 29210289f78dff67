"""Champions in MLflow's model registry: each experiment is a registered model, and the alias marks its champion."""

import hashlib
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import yaml
from filelock import FileLock

from ozonelab.errors import TrackingError
from ozonelab.home import home
from ozonelab.operations.champion import MANIFEST, Champion
from ozonelab.operations.storage.format_1 import CellFacts, upgraded
from ozonelab.operations.storage.zip_files import CALIBRATIONS, Calibrations
from ozonelab.tracking.database import run_folder
from ozonelab.tracking.launches import StoredLaunch
from ozonelab.tracking.registry_lookup import ModelVersion, RegisteredModel, lookup_for
from ozonelab.tracking.store import FORMAT, Store, check_format, server_uri

ALIAS = "champion"
FOLDER = "champion"
_ARTIFACTS = f"model/data/{FOLDER}"
_CALIBRATIONS_APART = "ozonelab.calibrations"
"""The tag of a version whose calibrations are not in its manifest."""
_OWNER = "ozonelab.experiment"
_SHOWN_SCORES = ("rmse", "mae", "skill", "coverage", "brier", "threat_score")
_ABANDONED_SECONDS = 300


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


class Registry:
    """The versions of one experiment's model."""

    def __init__(self, store: Store, experiment: str) -> None:
        found = store.find_experiment(experiment)
        self.store, self._lookup = store, lookup_for(store)
        self.experiment = found.tags.get("ozonelab.name", experiment) if found else experiment
        """The name that it was launched under, which a user may since have changed in the UI."""
        self.name = self._registered_name()

    def champion(self) -> ModelVersion | None:
        found = self._lookup.with_alias(self.name, ALIAS)
        return found and _checked(found)

    def version(self, number: int | None = None) -> ModelVersion:
        """That with this number, or the champion."""
        if number is None:
            if not (champion := self.champion()):
                name = self.experiment
                raise TrackingError(f"'{name}' has no champion. Make one with `ozonelab promote {name}`.")
            return champion
        if not (found := self._lookup.version(self.name, number)):
            raise TrackingError(f"'{self.experiment}' has no version {number}. `ozonelab versions` lists them.")
        return _checked(found)

    def versions(self) -> list[ModelVersion]:
        """The oldest first. They are asked for one by one, as not every name can be quoted in a search."""
        model, found = self._lookup.model(self.name), []
        newest = model.newest if model else 0
        for number in range(1, newest + 1):
            with suppress(TrackingError):  # deleted in the UI
                found.append(self.version(number))
        return found

    def manifest(self, version: ModelVersion) -> bytes:
        """In the current format."""
        manifest = self.store.read(version.run_id, f"{_ARTIFACTS}/{MANIFEST}")
        if int(version.tags["ozonelab.format"]) > 1:
            return manifest

        def facts_of_run(run_id: str) -> CellFacts:
            run = self.store.run(run_id).data
            return CellFacts(dict(run.metrics), run.tags.get("perfect_forecast") == "true")

        settings = yaml.safe_load(self.store.read(version.tags["launch_run"], "experiment.yaml"))
        return upgraded(manifest, facts_of_run, settings["tuning"]["metric"], settings.get("intervals", 0.9))

    @contextmanager
    def downloaded(self, version: ModelVersion) -> Iterator[Path]:
        """The version's own folder in the current format, to be read only. It may lie in the store itself."""
        is_current = int(version.tags["ozonelab.format"]) == FORMAT
        if is_current and (local := run_folder(version.run_id) / _ARTIFACTS).is_dir():
            yield local
            return
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(self.store.client.download_artifacts(version.run_id, _ARTIFACTS, scratch))
            if not is_current:
                (folder / MANIFEST).unlink()
                (folder / MANIFEST).write_bytes(self.manifest(version))
            yield folder

    def calibrations(self, version: ModelVersion) -> Calibrations:
        """Without the version's fits."""
        run_id = version.run_id
        with tempfile.TemporaryDirectory() as folder:
            if _CALIBRATIONS_APART in version.tags:
                Path(folder, CALIBRATIONS).write_bytes(self.store.read(run_id, f"{_ARTIFACTS}/{CALIBRATIONS}"))
            return Calibrations(Path(folder))

    def register(self, launch: StoredLaunch, champion: Champion, folder: Path, note: str = "") -> ModelVersion:
        """A new version. It becomes the champion only through `make_champion`."""
        facts = {"model": champion.model_names, "feature_set": champion.feature_sets, "launch": str(launch.number)}
        facts |= {"stations": str(len(champion.stations)), "trained_until": champion.trained_until}
        facts = {name: text[:200] for name, text in facts.items()}
        names = dict.fromkeys([f"val_{champion.metric}", champion.metric, *_SHOWN_SCORES])
        scores = {name: champion.scores[name] for name in names if name in champion.scores}
        # The registry's Compare page shows the names, parameters and metrics of the versions' runs.
        run_id = self.store.open_run(
            launch.experiment_id,
            f"Promotion of {champion.model_names}, to {champion.trained_until[:10]}",
            {"kind": "promotion", "launch_run": launch.run_id},
        )
        status = "FAILED"
        try:
            self.store.log(run_id, {f"promoted_{name}": value for name, value in scores.items()}, facts)
            with _as_mlflow_model(folder) as model:
                self.store.client.log_artifacts(run_id, str(model), "model")
            status = "FINISHED"
        finally:
            self.store.close_run(run_id, status)
        if not self._lookup.model(self.name):
            self.store.client.create_registered_model(
                self.name, {_OWNER: self.experiment}, "Takes ozonelab's observations table and gives its predictions."
            )
        tags = {"ozonelab.format": str(FORMAT), _CALIBRATIONS_APART: CALIBRATIONS, "launch_run": launch.run_id} | facts
        tags |= {name: f"{value:.4g}" for name, value in scores.items()} | ({"challenge": note} if note else {})
        description = f"{facts['model']} at {facts['stations']} station(s), from launch {launch.number}. {note}"
        source = f"{self.store.client.get_run(run_id).info.artifact_uri}/model"
        created = self.store.client.create_model_version(
            self.name, source, run_id, tags, description=description.strip(), await_creation_for=0
        )
        return ModelVersion.of(created)

    def make_champion(self, version: ModelVersion) -> None:
        self.store.client.set_registered_model_alias(self.name, ALIAS, str(version.version))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One promotion at a time, so that none builds on a champion that another is just replacing."""
        if not server_uri():
            with FileLock(home() / "promotion.lock"):
                yield
            return
        # Machines share only the server, where a name can be registered once.
        lock = f"{self.name} (being promoted)"
        while not self._create(lock):
            held = self._lookup.model(lock)
            if held and time.time() - held.creation_timestamp / 1000 > _ABANDONED_SECONDS:
                self.store.client.delete_registered_model(lock)
            time.sleep(0.5)
        try:
            yield
        finally:
            self.store.client.delete_registered_model(lock)

    def _create(self, name: str) -> bool:
        from mlflow.exceptions import MlflowException

        try:
            self.store.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return False
        return True

    def _registered_name(self) -> str:
        """The experiment's name, or one made from it where that would break an address or is another's."""
        safe = re.sub(r"[/:%?#@\\]", "_", self.experiment)
        unique = f"{safe}-{digest(self.experiment)}"
        if "_" not in safe:
            return safe
        if self._lookup.model(unique):
            return unique
        if model := self._lookup.model(_format_1_name(self.experiment)):
            return model.name if self._is_own(model) else unique
        return safe if safe == self.experiment else unique

    def _is_own(self, model: RegisteredModel) -> bool:
        """Format 1 gave `a/b` and `a_b` one model. It stays with the experiment that promoted last."""
        if _OWNER in model.tags or not (newest := self._lookup.version(model.name, model.newest)):
            return model.tags.get(_OWNER, self.experiment) == self.experiment
        owner = self.store.backend.experiment(self.store.run(newest.run_id).info.experiment_id).name
        was_renamed = _format_1_name(owner) != model.name
        return owner == self.experiment or was_renamed


def runs_in_use(store: Store, experiment: str) -> set[str]:
    """The runs that registered versions, and so issued forecasts, need: their own, their launches' and their cells'."""
    registry, runs = Registry(store, experiment), set()
    for version in registry.versions():
        champion = Champion.from_json(registry.manifest(version))
        fitted_models = [*champion.models.values(), *champion.baselines.values()]
        runs |= {served.run_id for fitted in fitted_models for served in fitted.serves.values()}
        runs |= {version.run_id, version.tags["launch_run"]}
    return runs


def keep_copy(experiment: str, number: int, folder: Path) -> None:
    """Keep a server's champion on this machine, for a morning on which the server does not answer."""
    copies = _copies(experiment)
    with suppress(OSError):
        copies.mkdir(parents=True, exist_ok=True)
        with FileLock(copies.with_suffix(".lock")):
            if not (copies / f"{number}.tar").exists():
                draft = shutil.make_archive(str(copies / "draft"), "tar", folder)
                Path(draft).replace(copies / f"{number}.tar")
            for older in {*copies.glob("*.tar")} - {copies / f"{number}.tar"}:
                older.unlink()


@contextmanager
def kept_copy(experiment: str) -> Iterator[tuple[int, Path] | None]:
    """The number and the folder of the champion that was last used here."""
    archives = [file for file in _copies(experiment).glob("*.tar") if file.stem.isdecimal()]
    with tempfile.TemporaryDirectory() as folder:
        if archives:
            shutil.unpack_archive(archives[0], folder, filter="data")
        yield (int(archives[0].stem), Path(folder)) if archives else None


def local_folder(kind: str, experiment: str) -> Path:
    """Where this machine keeps things of one experiment in one store."""
    return home() / kind / digest(repr((server_uri(), experiment)))


def _copies(experiment: str) -> Path:
    return local_folder("champions", experiment)


def _format_1_name(experiment: str) -> str:
    return re.sub(r"[/:%]", "_", experiment)


def _checked(version: ModelVersion) -> ModelVersion:
    if "ozonelab.format" not in version.tags:
        raise TrackingError(f"version {version.version} of the model '{version.name}' was not registered by ozonelab.")
    check_format(version.tags["ozonelab.format"], f"version {version.version}")
    return version


@contextmanager
def _as_mlflow_model(folder: Path) -> Iterator[Path]:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    options = ParamSchema([ParamSpec(option, "string", "") for option in ("origin", "unit")])
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        mlflow.pyfunc.save_model(
            str(Path(scratch, "model")),
            loader_module="ozonelab.tracking.served",
            data_path=str(folder),
            # With its own copy of the package, the model loads where ozonelab is not installed.
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=_requirements(),
            signature=ModelSignature(params=options),
        )
        yield Path(scratch, "model")


@cache
def _requirements() -> list[str]:
    names = [re.split(r"[^\w.-]", line)[0] for line in metadata.requires("ozonelab") or [] if "extra ==" not in line]
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names if name not in ("ray", "optuna")]
