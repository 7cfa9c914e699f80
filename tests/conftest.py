import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public datasets. Tests that need it are skipped without it."""
    folder = os.environ.get("OSM_DATA_DIR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public datasets: set OSM_DATA_DIR")
    return Path(folder)
