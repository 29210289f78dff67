"""Champions in MLflow's model registry."""

import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ozonelab.tracking.launches import StoredLaunch
from ozonelab.tracking.store import FORMAT, Store, check_format

ALIAS = "champion"
FOLDER = "champion"


def registered_name(experiment: str) -> str:
    return re.sub(r"[/:%]", "_", experiment)


def find_champion(store: Store, experiment: str) -> ModelVersion | None:
    try:
        version = store.client.get_model_version_by_alias(registered_name(experiment), ALIAS)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise
    check_format(version.tags["ozonelab.format"], "the champion")
    return version


@contextmanager
def downloaded(store: Store, version: ModelVersion) -> Iterator[Path]:
    """The champion's own folder, without the copy of ozonelab that is stored beside it."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(store.client.download_artifacts(str(version.run_id), f"model/data/{FOLDER}", folder))


def register(launch: StoredLaunch, experiment: str, folder: Path, cell_runs: Mapping[str, str]) -> ModelVersion:
    """`cell_runs` gives each station's run in the sweep. The alias moves last, so a failure leaves the old champion."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    store, client, name = launch.store, launch.store.client, registered_name(experiment)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        model = Path(scratch, "model")
        mlflow.pyfunc.save_model(
            str(model),
            loader_module="ozonelab.tracking.served",
            data_path=str(folder),
            # With its own copy of the package, the model loads where ozonelab is not installed.
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=_requirements(),
            signature=ModelSignature(
                params=ParamSchema([ParamSpec(option, "string", "") for option in ("origin", "unit")])
            ),
        )
        run_id = store.open_run(launch.experiment_id, "Promotion", {"kind": "promotion", "launch_run": launch.run_id})
        try:
            client.log_artifacts(run_id, str(model), "model")
        finally:
            client.set_terminated(run_id)
    try:
        client.create_registered_model(
            name, description="Takes ozonelab's observations table and gives its predictions table."
        )
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    links = [
        f"- `{station.replace('`', ' ')}`: [its run](#/experiments/{launch.experiment_id}/runs/{run})"
        for station, run in cell_runs.items()
    ]
    source = f"{client.get_run(run_id).info.artifact_uri}/model"
    tags = {"ozonelab.format": str(FORMAT), "launch_run": launch.run_id}
    version = client.create_model_version(
        name, source, run_id, tags, description="\n".join(links[:40]), await_creation_for=0
    )
    client.set_registered_model_alias(name, ALIAS, version.version)
    return version


def _requirements() -> list[str]:
    names = [re.split(r"[^\w.-]", line)[0] for line in metadata.requires("ozonelab") or [] if "extra ==" not in line]
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names if name not in ("ray", "optuna")]
