import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public photos and tables; tests that use it are skipped without it."""
    folder = os.environ.get("CROPLOAD_DATA")
    if not folder:
        pytest.skip("CROPLOAD_DATA is not set")
    return Path(folder)
