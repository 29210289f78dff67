import os
from pathlib import Path

import pytest

# The tests run side by side, and the sweep's workers have one thread too.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Tests never write to the developer's own server or cluster.
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def _no_home_in_the_checkout(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OZONELAB_HOME", str(tmp_path_factory.mktemp("session") / "home"))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real measurements, which are not part of the repository."""
    folder = os.environ.get("OZONELAB_TEST_DATA")
    if not folder:
        pytest.skip("OZONELAB_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("OZONELAB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="module")
def module_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("module") / "home"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OZONELAB_HOME", str(folder))
        yield folder


@pytest.fixture(scope="module")
def warm_ray():
    """One Ray for a module's launches, which spares each of them its start."""
    from ozonelab.sweep.runner.connection import connected

    with connected(None, 2):
        yield
