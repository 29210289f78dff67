"""The deployment files that need Docker or Kubernetes to run, checked with their own tools."""

import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import ozonelab

INFRA = Path(__file__).parents[2] / "infra"
SECRETS = ["RAY_AUTH_TOKEN", "MLFLOW_TRACKING_PASSWORD", "POSTGRES_PASSWORD"]
MANIFESTS = [
    manifest
    for name in YAML(typ="safe").load(INFRA / "kubernetes/kustomization.yaml")["resources"]
    for manifest in YAML(typ="safe").load_all(INFRA / "kubernetes" / name)
]


def tool(name, *arguments, **environment):
    program = shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if not program:
        pytest.skip(f"needs {name}")
    return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("linter", "file"), [("shellcheck", "ozonelab-node"), ("hadolint", "Dockerfile")])
def test_linters_find_nothing(linter, file):
    result = tool(linter, INFRA / file, LANG="C.UTF-8")
    assert (result.returncode, result.stdout) == (0, "")


def compose_config(secrets):
    arguments = "--file", INFRA / "compose.yaml", "--env-file", os.devnull, "config", "--format", "json"
    return tool("docker-compose", *arguments, **dict.fromkeys(secrets, "a-secret-value"))


def test_compose_publishes_on_loopback_and_keeps_secrets_out_of_commands():
    result = compose_config(SECRETS)
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert "a-secret-value" not in str([(one.get("command"), one.get("healthcheck")) for one in services.values()])
    assert services["worker"]["image"] == f"ozonelab:{ozonelab.__version__}"


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing):
    result = compose_config({*SECRETS} - {missing})
    assert result.returncode and missing in result.stderr


def test_manifests_and_rays_pods_fit_the_kubernetes_schemas(tmp_path):
    (ray,) = (one["spec"] for one in MANIFESTS if one["kind"] == "RayCluster")
    assert ray["rayVersion"].split(".")[:2] == metadata.version("ray").split(".")[:2]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}} | group["template"]
        for group in (ray["headGroupSpec"], *ray["workerGroupSpecs"])
    ]
    YAML().dump_all([one for one in MANIFESTS if one["kind"] != "RayCluster"] + pods, tmp_path / "all.yaml")
    result = tool("kubernetes-validate", "--strict", tmp_path / "all.yaml")
    assert result.returncode == 0 and result.stdout.count("passed") == len(MANIFESTS) + 2, result.stdout


def test_rays_autoscaler_reads_the_cluster():
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    (cluster,) = (one for one in MANIFESTS if one["kind"] == "RayCluster")
    config = _derive_autoscaling_config_from_ray_cr(
        cluster | {"metadata": {"name": "ozonelab", "namespace": "default"}}
    )
    groups = config["available_node_types"]
    assert {name: group["resources"]["CPU"] for name, group in groups.items()} == {"headgroup": 0, "cpu": 8, "gpu": 4}
    assert groups["gpu"]["resources"]["GPU"] == 1


@pytest.mark.parametrize("secret", ["", "short"])
@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["head"], "RAY_AUTH_TOKEN"),
        (["worker", "localhost"], "RAY_AUTH_TOKEN"),
        (["mlflow", "localhost"], "MLFLOW_AUTH_ADMIN_PASSWORD"),
    ],
)
def test_no_node_starts_without_its_secret(arguments, name, secret, tmp_path):
    # With this empty PATH, nothing could start even if the check were broken.
    result = tool("bash", INFRA / "ozonelab-node", *arguments, PATH=str(tmp_path), HOME=str(tmp_path), **{name: secret})
    assert result.returncode == 2 and name in result.stderr
