"""The shipped experiments, models and data sets, and the schema of experiment files."""

from dataclasses import dataclass
from typing import Any

from ozonelab.data.sources.datasets import DATASETS
from ozonelab.models.registry import MODELS
from ozonelab.spec.shipped import shipped
from ozonelab.spec.yaml_text import read_yaml


@dataclass(frozen=True)
class Catalogue:
    """Names, each with a line about it."""

    experiments: dict[str, str]
    models: dict[str, str]
    datasets: dict[str, str]


def catalogue() -> Catalogue:
    return Catalogue(
        {name: read_yaml(path)["description"] for name, path in shipped().items()},
        {name: model.summary for name, model in MODELS.items()},
        {name: dataset.summary for name, dataset in DATASETS.items()},
    )


def schema() -> dict[str, Any]:
    """The JSON Schema of experiment files."""
    from ozonelab.spec.schema import experiment_schema

    return experiment_schema(list(MODELS))
