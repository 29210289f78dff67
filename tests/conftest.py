import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real measurements, which are not part of the repository."""
    folder = os.environ.get("OZONELAB_TEST_DATA")
    if not folder:
        pytest.skip("OZONELAB_TEST_DATA is not set")
    return Path(folder).resolve()
